//! Finds the edits that a line spells out, such as a here-document that is saved to a file.
//!
//! Only commands that run once and in order are read, so nothing in a loop, a branch or a subshell.

use tree_sitter::Node;

use super::{
    Word, parser, printing,
    words::{self, source},
};
use crate::policy::{arguments::Arguments, files::WorkingDirectory, syntax::listed};

const MAX_BYTES: usize = 1 << 20;

/// What one command does to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShellEdit {
    /// The file as written, but resolved against an earlier `cd`.
    pub path: String,
    /// What is written to it. `None` if it is removed.
    pub written: Option<WrittenText>,
}

/// Text that a command writes to a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WrittenText {
    /// The text.
    pub text: String,
    /// Whether it goes after what the file holds, instead of replacing that.
    pub appends: bool,
    /// False if it has expansions, so that only its other lines reach the file as they are.
    pub is_exact: bool,
}

/// Text on its way through a pipe, and whether it is exact.
type Stream = Option<(String, bool)>;

struct Statement<'a> {
    node: Node<'a>,
    redirects: Vec<Node<'a>>,
    is_piped: bool,
}

struct Reader<'a> {
    text: &'a str,
    directory: WorkingDirectory,
    edits: Vec<ShellEdit>,
}

/// The edits that the text of `line` spells out, in order.
pub fn edits(line: &str) -> Vec<ShellEdit> {
    let mended = || line.contains("<<").then(|| read(&parser::with_plain_here_documents(line)))?;
    read(line).or_else(mended).unwrap_or_default()
}

fn read(text: &str) -> Option<Vec<ShellEdit>> {
    let tree = (text.len() <= MAX_BYTES).then(|| parser::parse(text))??;
    let node = Some(tree.root_node()).filter(|root| !root.has_error())?;
    let mut reader = Reader { text, directory: WorkingDirectory::START, edits: Vec::new() };
    let mut pending = vec![Statement { node, redirects: Vec::new(), is_piped: false }];
    let mut printed = None;
    while let Some(statement) = pending.pop() {
        match statement.node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" => {
                pending.extend(statement.parts().into_iter().rev());
            }
            "command" => printed = reader.command(&statement, printed),
            kind => {
                if kind != "subshell" && source(statement.node, text).contains("cd ") {
                    reader.directory = WorkingDirectory::UNKNOWN;
                }
                printed = None;
            }
        }
    }
    Some(reader.edits)
}

impl Statement<'_> {
    /// The statements in this one. The grammar attaches redirections to a whole list, and puts the
    /// rest of the line inside a here-document's redirection.
    fn parts(self) -> Vec<Self> {
        let (mut parts, mut redirects) = (Vec::new(), Vec::new());
        let (mut is_piped, mut is_fallback) = (self.is_piped, false);
        let mut pending = Vec::from_iter(self.node.children(&mut self.node.walk()));
        pending.reverse();
        let hand_over = |parts: &mut Vec<Self>, redirects: &mut Vec<_>| {
            parts.last_mut().into_iter().for_each(|last| last.redirects.append(redirects));
        };
        while let Some(node) = pending.pop() {
            match node.kind() {
                "|" => is_piped = true,
                "||" => is_fallback = true,
                "heredoc_start" | "heredoc_body" | "heredoc_end" | "comment" => {}
                "heredoc_redirect" => {
                    redirects.push(node);
                    let inside = Vec::from_iter(node.children(&mut node.walk()));
                    pending.extend(inside.into_iter().rev());
                }
                "file_redirect" | "herestring_redirect" => redirects.push(node),
                _ if node.is_named() && !is_fallback => {
                    hand_over(&mut parts, &mut redirects);
                    parts.push(Self { node, redirects: Vec::new(), is_piped });
                    is_piped = false;
                }
                _ => {}
            }
        }
        // What follows `||` may not run, and the outer redirections are its own.
        redirects.extend(self.redirects.into_iter().filter(|_| !is_fallback));
        hand_over(&mut parts, &mut redirects);
        parts
    }
}

impl Reader<'_> {
    /// Notes the edits of a command, and returns what it prints if its text shows that.
    fn command(&mut self, statement: &Statement, piped: Stream) -> Stream {
        let (node, text) = (statement.node, self.text);
        let mut parts = Vec::from_iter(node.child_by_field_name("name"));
        parts.extend(node.children_by_field_name("argument", &mut node.walk()));
        let words = Vec::from_iter(parts.iter().map(|part| words::word(*part, text)));
        let mut is_plain = parts.iter().all(|part| is_as_written(*part, text));

        let (mut input, mut output) = (piped.filter(|_| statement.is_piped), None);
        let own = Vec::from_iter(node.children_by_field_name("redirect", &mut node.walk()));
        for &redirect in own.iter().chain(&statement.redirects) {
            // The grammar takes arguments that follow a redirection for a part of it.
            is_plain &= redirect.child_by_field_name("argument").is_none()
                && redirect.children_by_field_name("destination", &mut node.walk()).count() < 2;
            let last = redirect.named_children(&mut node.walk()).last()?;
            let operator = text.get(redirect.start_byte()..last.start_byte())?.trim();
            match (redirect.kind(), operator.trim_start_matches('1')) {
                ("heredoc_redirect", _) => input = here_document(redirect, text),
                (_, "<<<") => {
                    let word = words::word(last, text);
                    input = Some((format!("{}\n", word.text), word.is_literal()));
                }
                (_, "<") => input = None,
                (_, ">" | ">|" | "&>") => output = Some((words::word(last, text), false)),
                (_, ">>" | "&>>") => output = Some((words::word(last, text), true)),
                _ => {}
            }
        }

        let skip = words.iter().take_while(|word| listed("sudo command", &word.text)).count();
        let (first, rest) = words[skip..].split_first()?;
        let program = first.program()?;
        let given = Arguments::parse(&program, rest);
        let operands = given.operands.iter().map(|operand| operand.word);
        let printed = match program.as_str() {
            _ if !is_plain => None,
            "cat" if rest.iter().all(|word| word.text == "-") => input,
            "tee" => {
                operands.for_each(|file| self.write(file, &input, given.has("-a --append")));
                input
            }
            "rm" | "unlink" => {
                operands.for_each(|file| self.edit(file, None));
                None
            }
            _ => printing::output(&program, rest)
                .map(|text| (text, rest.iter().all(Word::is_literal))),
        };
        self.directory.follow(&program, &given);
        let Some((file, appends)) = output else { return printed };
        self.write(&file, &printed, appends);
        None
    }

    fn write(&mut self, file: &Word, stream: &Stream, appends: bool) {
        if let Some((text, is_exact)) = stream.clone() {
            self.edit(file, Some(WrittenText { text, appends, is_exact }));
        }
    }

    fn edit(&mut self, file: &Word, written: Option<WrittenText>) {
        /// Each edit holds a copy of its text.
        const MAX_EDITS: usize = 200;
        let (path, is_known) = self.directory.resolve(file);
        let is_file = !path.is_empty() && !crate::paths::is_device(&path);
        if is_known && is_file && self.edits.len() < MAX_EDITS {
            self.edits.push(ShellEdit { path, written });
        }
    }
}

/// Whether the shell hands this word on as one argument, with only its quotes removed.
fn is_as_written(word: Node, text: &str) -> bool {
    let is_pattern = |part: Node| {
        let written = source(part, text);
        matches!(part.kind(), "word" | "brace_expression")
            && written.contains(['*', '?', '{', '\n'])
    };
    !is_pattern(word) && !word.children(&mut word.walk()).any(is_pattern)
}

fn here_document(redirect: Node, text: &str) -> Stream {
    let parts = Vec::from_iter(redirect.children(&mut redirect.walk()));
    let find = |kind| parts.iter().position(|part| part.kind() == kind);
    let (start, end) = (find("heredoc_start")?, find("heredoc_end")?);
    // The grammar's body lacks the spacing at its start, so it is taken from between the lines.
    let opening = parts.get(find("heredoc_body").unwrap_or(end).checked_sub(1)?)?;
    let (_, body) = text.get(opening.end_byte()..parts[end].start_byte())?.split_once('\n')?;
    let body = &body[..body.rfind('\n').map_or(0, |at| at + 1)];
    let margin: &[char] = if find("<<-").is_some() { &['\t'] } else { &[] };
    let body: String = body.split_inclusive('\n').map(|it| it.trim_start_matches(margin)).collect();
    if source(parts[start], text).contains(['\'', '"', '\\']) {
        return Some((body, true));
    }
    let mut unescaped = String::new();
    words::unescape(&mut unescaped, &body, "$`\\");
    let live = body.replace("\\\\", "").replace("\\$", "").replace("\\`", "");
    Some((unescaped, !live.contains(['$', '`'])))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each edit as `PATH>TEXT`, with `>>` if it appends and `~` if it is not exact, or as `-PATH`.
    fn found(line: &str) -> String {
        let describe = |ShellEdit { path, written }| match written {
            Some(WrittenText { text, appends, is_exact }) => {
                let sign = if appends { ">>" } else { ">" };
                format!("{path}{sign}{}{text}", if is_exact { "" } else { "~" })
            }
            None => format!("-{path}"),
        };
        Vec::from_iter(edits(line).into_iter().map(describe)).join(" ")
    }

    #[test]
    fn text_that_a_line_saves_is_found_exactly() {
        let cases = [
            ("cat > a <<'EOF'\n\n  é $x \\n\nEOF", "a>\n  é $x \\n\n"),
            ("cat <<\"EOF\" >> a\nx\nEOF\n", "a>>x\n"),
            ("cat > a <<EOF\ny \\$x\nEOF", "a>y $x\n"),
            ("cat > a <<EOF\n$x\ny\nEOF", "a>~$x\ny\n"),
            ("cat > a <<-EOF\n\tx\n\t y\n\tEOF", "a>x\n y\n"),
            ("cat > a <<'EOF'\nEOF", "a>"),
            (
                "mkdir -p s && cd s && cat > a <<'E' && make\nx\nE\ncat >b <<'E'\ny\nE",
                "s/a>x\n s/b>y\n",
            ),
            ("cat <<'E' | sudo tee -a a b >/dev/null\nx\nE", "a>>x\n b>>x\n"),
            ("tee a <<'E' >/dev/null\nx\nE", "a>x\n"),
            ("cat > a <<'E'; make\nx\nE", "a>x\n"),
            ("cat <<< 'x y' > a", "a>x y\n"),
            ("echo 'x  y' z > a; echo -n w 1>>a 2>b", "a>x  y z\n a>>w"),
            ("echo -e 'x\\ny' | tee a", "a>x\ny\n"),
            ("printf '%s=%d%%\\n' x 1 y 2 > a || true", "a>x=1%\ny=2%\n"),
            (": > a; rm -f a b", "a> -a -b"),
        ];
        assert_eq!(cases.map(|(line, _)| (line, found(line))), cases.map(|(a, b)| (a, b.into())));
    }

    #[test]
    fn nothing_is_guessed() {
        for line in [
            "make > a",
            "cat b > a",
            "echo x 2> a",
            "echo x > /dev/null",
            "echo * > a",
            "echo 'x\\ny' > a",
            "echo x > $file",
            "echo x > a y",
            "echo x | sort > a",
            "echo x; tee a",
            "printf '%5s' x > a",
            "{ echo x; echo y; } > a",
            "grep -q x a || echo x >> a",
            "if true; then echo x > a; fi",
            "cd $dir && echo x > a",
            "ssh host 'echo x > a'",
            "python3 - <<'E' > a\nprint(1)\nE",
            "cat > a <<'E\nx",
        ] {
            assert_eq!(found(line), "", "{line}");
        }
    }
}
