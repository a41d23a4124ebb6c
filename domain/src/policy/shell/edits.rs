//! Finds the edits that a line spells out, such as a here-document that is saved to a file.
//!
//! Only commands that run once and in order are read, so nothing in a loop, a branch or a subshell.

use tree_sitter::Node;

use super::{
    Word, parser, printing,
    words::{self, Variables, source},
};
use crate::policy::{
    arguments::Arguments,
    files::{MAX_PATH_BYTES, WorkingDirectory},
    syntax::listed,
};

const MAX_BYTES: usize = 1 << 20;
/// How many shells deep a command is followed.
const MAX_DEPTH: usize = 3;
const MAX_VARIABLES: usize = 32;
/// Each edit holds a copy of its text.
const MAX_EDITS: usize = 200;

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
    variables: Variables,
    depth: usize,
    edits: Vec<ShellEdit>,
    /// How many of the edits came before a command that may have changed their files again.
    outdated: usize,
}

/// The edits that the text of `line` spells out, in order.
pub fn edits(line: &str) -> Vec<ShellEdit> {
    edits_from(line, &WorkingDirectory::START, 0)
}

fn edits_from(line: &str, directory: &WorkingDirectory, depth: usize) -> Vec<ShellEdit> {
    let read = |text: &str| read(text, directory.clone(), depth);
    let mended = || line.contains("<<").then(|| read(&parser::with_plain_here_documents(line)))?;
    read(line).or_else(mended).unwrap_or_default()
}

fn read(text: &str, directory: WorkingDirectory, depth: usize) -> Option<Vec<ShellEdit>> {
    // The grammar knows no here-string after another redirection. It reads this as one from a file,
    // and the operator is taken from `text`.
    let tree = (text.len() <= MAX_BYTES).then(|| parser::parse(&text.replace("<<<", "<  ")))??;
    let node = Some(tree.root_node()).filter(|root| !root.has_error())?;
    let mut reader = Reader {
        text,
        directory,
        variables: Variables::new(),
        depth,
        edits: Vec::new(),
        outdated: 0,
    };
    let mut pending = vec![Statement { node, redirects: Vec::new(), is_piped: false }];
    let mut printed = None;
    while let Some(statement) = pending.pop() {
        match statement.node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" | "variable_assignments" => {
                pending.extend(statement.parts().into_iter().rev());
            }
            "command" => printed = reader.command(&statement, printed),
            "variable_assignment" => reader.assign(statement.node),
            "declaration_command" if source(statement.node, text).starts_with("export ") => {
                statement.node.named_children(&mut node.walk()).for_each(|it| reader.assign(it));
            }
            kind => {
                // A loop or a branch may set any variable that it does more than read.
                let code = source(statement.node, text);
                reader.variables.retain(|name, _| {
                    code.match_indices(name).all(|(at, _)| !is_bare_name(code, at, name))
                });
                if kind != "subshell" && source(statement.node, text).contains("cd ") {
                    reader.directory = WorkingDirectory::UNKNOWN;
                }
                reader.outdated = reader.edits.len();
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
    /// Notes the value of a variable, if the shell would hand it on as one word wherever it is used.
    fn assign(&mut self, assignment: Node) {
        let Some(name) = assignment.child_by_field_name("name") else { return };
        let name = source(name, self.text);
        let value = assignment.child_by_field_name("value").map(|value| self.word(value));
        let is_sure = source(assignment, self.text).starts_with(&format!("{name}="))
            && !self.text.contains(&format!("|| {name}="));
        let is_plain = |it: &Word| {
            it.text.len() <= MAX_PATH_BYTES && !it.text.contains([' ', '\t', '\n', '*', '?', '['])
        };
        match value.filter(|value| is_sure && is_plain(value)) {
            Some(value) if self.variables.len() < MAX_VARIABLES => {
                self.variables.insert(name.into(), value)
            }
            _ => self.variables.remove(name),
        };
    }

    fn word(&self, node: Node) -> Word {
        words::expanded(node, self.text, &self.variables)
    }

    /// Notes the edits of a command, and returns what it prints if its text shows that.
    fn command(&mut self, statement: &Statement, piped: Stream) -> Stream {
        let (node, text) = (statement.node, self.text);
        let mut parts = Vec::from_iter(node.child_by_field_name("name"));
        parts.extend(node.children_by_field_name("argument", &mut node.walk()));
        let words = Vec::from_iter(parts.iter().map(|part| self.word(*part)));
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
                    let word = self.word(last);
                    input = Some((format!("{}\n", word.text), word.is_literal()));
                }
                (_, "<") => input = None,
                (_, ">" | ">|" | "&>") => output = Some((self.word(last), false)),
                (_, ">>" | "&>>") => output = Some((self.word(last), true)),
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
            "mv" | "cp" => {
                self.copy(&given, program == "mv");
                None
            }
            "git" | "patch" if applies_patch(&program, rest) => {
                let (patch, is_exact) = input.unwrap_or_default();
                for (path, text) in created_by(&patch) {
                    self.write(&Word::literal(path), &Some((text, is_exact)), false);
                }
                None
            }
            "bash" | "sh" | "zsh" | "dash" => {
                self.shell(rest);
                None
            }
            _ => printing::output(&program, rest)
                .map(|text| (text, rest.iter().all(Word::is_literal))),
        };
        if !listed("cat cd chmod echo mkdir printf tee", &program) {
            self.outdated = self.edits.len();
        }
        self.directory.follow(&program, &given);
        if listed("read source . eval mapfile getopts", &program)
            || program == "printf" && given.has("-v")
        {
            self.variables.clear();
        }
        let Some((file, appends)) = output else { return printed };
        self.write(&file, &printed, appends);
        None
    }

    /// Follows a file whose whole text the line has just written to its new name.
    fn copy(&mut self, given: &Arguments, is_move: bool) {
        let [from, to] = &given.operands[..] else { return };
        let (from, to) = (from.word, to.word);
        let (source, _) = self.directory.resolve(from);
        let latest = self.edits[self.outdated..].iter().rfind(|edit| edit.path == source);
        let written = latest.and_then(|edit| edit.written.clone()).filter(|it| !it.appends);
        // Any other target may be a folder.
        let name = crate::files::path::name(&to.text).trim_end_matches('.');
        let is_file = name.contains('.') || from.text.starts_with(&format!("{}.", to.text));
        let always_replaces = given.options.iter().all(|(it, _)| listed("-f --force -v", it));
        if written.is_some() && is_file && always_replaces {
            self.edit(to, written);
            if is_move {
                self.edit(from, None);
            }
        }
    }

    /// Notes the edits of the code that a shell is given with `-c`.
    fn shell(&mut self, arguments: &[Word]) {
        let options = arguments.iter().take_while(|word| word.text.starts_with('-')).count();
        let is_code = |word: &Word| !word.text.starts_with("--") && word.text.contains('c');
        let code = arguments.get(options).filter(|_| arguments[..options].iter().any(is_code));
        if let Some(code) = code.filter(|code| code.is_literal() && self.depth < MAX_DEPTH) {
            self.edits.extend(edits_from(&code.text, &self.directory, self.depth + 1));
            self.edits.truncate(MAX_EDITS);
        }
    }

    fn write(&mut self, file: &Word, stream: &Stream, appends: bool) {
        match stream.clone() {
            Some((text, is_exact)) => {
                self.edit(file, Some(WrittenText { text, appends, is_exact }))
            }
            None => self.outdated = self.edits.len(),
        }
    }

    fn edit(&mut self, file: &Word, written: Option<WrittenText>) {
        let (path, is_known) = self.directory.resolve(file);
        let is_file = !path.is_empty() && !crate::paths::is_device(&path);
        if is_known && is_file && self.edits.len() < MAX_EDITS {
            self.edits.push(ShellEdit { path, written });
        }
    }
}

/// Whether a command applies the patch on its input to the files that it names after `b/`.
fn applies_patch(program: &str, arguments: &[Word]) -> bool {
    let (needed, harmless) = match program {
        "git" => ("apply", "- -v --verbose --index -3 --3way --recount --whitespace=nowarn"),
        _ => ("-p1", "-s -N --forward"),
    };
    let words = arguments.iter().map(|word| word.text.as_str());
    words.filter(|word| !listed(harmless, word)).eq([needed])
}

/// The path and text of each file that a unified diff creates.
fn created_by(patch: &str) -> impl Iterator<Item = (&str, String)> {
    patch.split("--- /dev/null\n+++ b/").skip(1).filter_map(|file| {
        let (path, hunk) = file.split_once("\n@@")?;
        let mut text = String::new();
        for line in hunk.split_inclusive('\n').skip(1) {
            match line.split_at_checked(1) {
                Some(("+", added)) => text.push_str(added),
                // `\ No newline at end of file`
                Some(("\\", _)) => _ = text.pop(),
                _ => break,
            }
        }
        Some((path.split('\t').next()?, text))
    })
}

/// Whether the `name` at byte `at` of `code` is a word of its own, and no expansion.
fn is_bare_name(code: &str, at: usize, name: &str) -> bool {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    !code[..at].ends_with(|c| is_in_name(c) || "${-".contains(c))
        && !code[at + name.len()..].starts_with(is_in_name)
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
            ("cat > a <<< 'x y'", "a>x y\n"),
            ("tee -a a <<< \"x\" >/dev/null && cat >> b <<<y; ls", "a>>x\n b>>y\n"),
            ("f=a; cat > \"$f\" <<'E'\nx\nE\nf=b\necho y > $f", "a>x\n b>y\n"),
            ("export d=s && f=\"${d}/a\" && cd $d && echo x > $f.txt", "s/s/a.txt>x\n"),
            ("f=$HOME/a; if [ -f \"$f\" ]; then ls; fi; echo x > $f", "~/a>x\n"),
            ("cd s; sudo bash -lc 'cd t; echo x > a'; echo y > b", "s/t/a>x\n s/b>y\n"),
            (": > a; rm -f a b", "a> -a -b"),
            ("cat > a.tmp <<'E'\nx\nE\nmv -f a.tmp a", "a.tmp>x\n a>x\n -a.tmp"),
            ("echo x > a; cp a b.py", "a>x\n b.py>x\n"),
            ("echo x > a; mv a src", "a>x\n"),
            ("echo x > a; sed -i s/x/y/ a; mv a b.py", "a>x\n"),
            ("echo x > a; cat c >> a; mv a b.py", "a>x\n"),
            (
                "git apply <<'E'\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+x\n--- a/b\n+++ b/b\n@@ -1 +1 @@\n-y\n+z\nE",
                "a>x\n",
            ),
        ];
        assert_eq!(cases.map(|(line, _)| (line, found(line))), cases.map(|(a, b)| (a, b.into())));
    }

    #[test]
    fn nothing_is_guessed() {
        for line in [
            "make > a",
            "cat b > a",
            "git apply --check <<'E'\n--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+x\nE",
            "echo x 2> a",
            "echo x > /dev/null",
            "echo * > a",
            "echo 'x\\ny' > a",
            "echo x > $file",
            "f=$(mktemp); echo x > $f",
            "f=a; f+=b; echo x > $f",
            "f=a; test -e a || f=b; echo x > $f",
            "f=a; for f in b c; do ls; done; echo x > $f",
            "f=a; read f; echo x > $f",
            "f=a ls; echo x > $f",
            "f=a; bash -c 'echo x > $f'",
            "bash run.sh -c 'echo x > a'",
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
