//! Flattens Bash's syntax tree into a list of steps. The tree may be deep, so nothing recurses.

use std::collections::HashMap;

use tree_sitter::Node;

use super::{
    Input, PIPE_FILE, Script, Step, Word, parser,
    words::{self, source},
};
use crate::policy::syntax::listed;

const KEYWORDS: &str = "if then elif else fi case esac for select while until do done function";

pub fn read(text: &str) -> Script {
    if let Some(words) = plain_words(text) {
        return Script { steps: vec![Step::Run(words, Input::Other)], is_faulty: false };
    }
    let script = read_as_written(text);
    if script.is_faulty && text.contains("<<") {
        let mended = read_as_written(&parser::with_plain_here_documents(text));
        if !mended.is_faulty {
            return mended;
        }
    }
    script
}

/// The words of a line that has no syntax at all, as most have. This is many times faster.
fn plain_words(text: &str) -> Option<Vec<Word>> {
    let words = text.split_ascii_whitespace();
    let first = words.clone().next()?;
    let is_plain = text.bytes().all(|b| b.is_ascii_alphanumeric() || b" -_./:,+=@~".contains(&b));
    (is_plain && !first.contains('=') && !listed(KEYWORDS, first))
        .then(|| words.map(Word::literal).collect())
}

fn read_as_written(text: &str) -> Script {
    let Some(tree) = parser::parse(text) else {
        return Script { steps: Vec::new(), is_faulty: true };
    };
    let root = tree.root_node();
    let mut reader =
        Reader { text, steps: Vec::new(), redirects: HashMap::new(), is_misread: false };
    let mut pending = vec![Some((root, Context::default()))];
    while let Some(next) = pending.pop() {
        let Some((node, mut context)) = next else {
            reader.steps.push(Step::Leave);
            continue;
        };
        if !reader.visit(node, &mut context) {
            continue;
        }
        if matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution") {
            reader.steps.push(Step::Enter);
            pending.push(None);
        }
        let first = pending.len();
        for child in node.children(&mut node.walk()) {
            match child.kind() {
                // To Bash, `[` is a command like any other, which these would end.
                "||" | "&&" | "|" | "&" if context.is_in_test => reader.is_misread = true,
                "[" if node.kind() == "test_command" => context.is_in_test = true,
                "$(" | "$((" => context.is_in_test = false,
                "|" | "|&" | ">(" => context.input = Input::Pipe,
                _ if child.is_named() => pending.push(Some((child, context.clone()))),
                _ => {}
            }
        }
        pending[first..].reverse();
    }
    Script { steps: reader.steps, is_faulty: root.has_error() || reader.is_misread }
}

/// What a node inherits from its ancestors.
#[derive(Clone, Default)]
struct Context<'a> {
    input: Input,
    /// The function being defined.
    function: &'a str,
    is_in_test: bool,
}

struct Reader<'a> {
    text: &'a str,
    steps: Vec<Step>,
    /// The redirections of commands yet to be visited, by the command's id.
    redirects: HashMap<usize, Vec<Node<'a>>>,
    /// Whether the grammar accepted something that Bash reads otherwise.
    is_misread: bool,
}

impl<'a> Reader<'a> {
    /// Records what `node` itself does, and returns whether to visit its children.
    fn visit(&mut self, node: Node<'a>, context: &mut Context<'a>) -> bool {
        let text = self.text;
        let field = |name| node.child_by_field_name(name);
        let mut redirects = self.redirects.remove(&node.id()).unwrap_or_default();
        let mut cursor = node.walk();
        match node.kind() {
            "redirected_statement" | "list" | "pipeline" | "negated_command" => {
                // The grammar attaches redirections to a whole list, but they belong to its last
                // command.
                let owner = field("body").or_else(|| node.named_children(&mut cursor).last());
                let own = node.named_children(&mut cursor);
                let own = own.filter(|child| child.kind().ends_with("_redirect"));
                redirects.splice(..0, own);
                if let Some(owner) = owner.filter(|_| !redirects.is_empty()) {
                    self.redirects.insert(owner.id(), redirects);
                }
            }
            "command" => {
                redirects.splice(..0, node.children_by_field_name("redirect", &mut cursor));
                self.command(node, &redirects, context);
            }
            "function_definition" => {
                context.function = field("name").map_or("", |name| source(name, text));
            }
            "variable_assignment" => {
                if let (Some(name), Some(value)) = (field("name"), field("value")) {
                    let name = crate::text::clip(source(name, text), 100);
                    self.steps.push(Step::Assign(name.into(), words::word(value, text)));
                }
            }
            "for_statement" => {
                let name = field("variable").map_or("", |name| source(name, text));
                let values = node.children_by_field_name("value", &mut cursor);
                let name = crate::text::clip(name, 100);
                self.steps
                    .extend(values.map(|it| Step::Assign(name.into(), words::word(it, text))));
                context.input = self.input(&redirects).unwrap_or_else(|| context.input.clone());
            }
            "file_redirect" => self.steps.extend(self.file_step(node)),
            "heredoc_redirect" => {
                let (is_quoted, body) = self.here_document(node);
                if !is_quoted {
                    self.substitutions(body);
                }
            }
            // The grammar ends a delimiter only at a space, and finds it at the start of a word.
            "heredoc_start" => self.is_misread |= source(node, text).contains([';', '|', '&', '>']),
            "heredoc_end" => {
                let next = text.as_bytes().get(node.end_byte());
                self.is_misread |= next.is_some_and(|next| !b"\n)".contains(next));
            }
            "heredoc_body" => return false,
            "command_substitution" if source(node, text).trim_start().starts_with('`') => {
                self.substitutions(source(node, text));
                return false;
            }
            // Within double quotes, those in `${a:-'…'}` do not quote.
            "expansion" => {
                let quoted = node.children(&mut cursor).filter(|it| it.kind() == "raw_string");
                quoted.for_each(|child| self.substitutions(source(child, text)));
            }
            "word" | "regex" | "extglob_pattern" => self.substitutions(source(node, text)),
            _ => context.input = self.input(&redirects).unwrap_or_else(|| context.input.clone()),
        }
        true
    }

    fn substitutions(&mut self, text: &str) {
        self.steps.extend(words::substitutions(text).into_iter().map(Step::Script));
    }

    fn command(&mut self, node: Node<'a>, redirects: &[Node<'a>], context: &Context) {
        let mut cursor = node.walk();
        let mut parts = Vec::from_iter(node.child_by_field_name("name"));
        parts.extend(node.children_by_field_name("argument", &mut cursor));
        for redirect in redirects {
            // The grammar takes arguments that follow a redirection for a part of it.
            parts.extend(redirect.children_by_field_name("destination", &mut cursor).skip(1));
            parts.extend(redirect.children_by_field_name("argument", &mut cursor));
        }
        let input = self.input(redirects).unwrap_or_else(|| context.input.clone());
        let (mut words, mut end) = (Vec::<Word>::with_capacity(parts.len()), None);
        for part in parts {
            let gap = end.and_then(|end| self.text.get(end..part.start_byte()));
            end = Some(part.end_byte());
            let is_joined = gap.is_some_and(|gap| gap.split("\\\n").all(str::is_empty));
            let starts_line = source(part, self.text).starts_with('\n')
                || gap.is_some_and(|gap| gap.starts_with('\n'));
            if starts_line {
                self.steps.push(Step::Run(std::mem::take(&mut words), input.clone()));
            }
            match words.last_mut() {
                Some(word) if is_joined => words::append(word, part, self.text),
                _ => {
                    let word = words::word(part, self.text);
                    let skip = usize::from(starts_line && word.text.starts_with('\n'));
                    words.push(if skip == 0 { word } else { word.tail(skip) });
                }
            }
        }
        let recurses = |words: &[Word]| words.first().is_some_and(|w| w.text == context.function);
        if input == Input::Pipe
            && recurses(&words)
            && matches!(self.steps.last(), Some(Step::Run(before, _)) if recurses(before))
        {
            self.steps.push(Step::ForkBomb);
        }
        self.steps.push(Step::Run(words, input));
    }

    /// The standard input that `redirects` select. The last one that applies wins.
    fn input(&self, redirects: &[Node]) -> Option<Input> {
        redirects.iter().rev().find_map(|&redirect| match redirect.kind() {
            "heredoc_redirect" => {
                let (is_quoted, body) = self.here_document(redirect);
                let mut text = String::new();
                words::unescape(&mut text, if is_quoted { "" } else { body }, "$`\\");
                Some(Input::Text(if is_quoted { body } else { &text }.into()))
            }
            "herestring_redirect" => {
                let word = redirect.named_children(&mut redirect.walk()).last()?;
                Some(Input::Text(words::word(word, self.text).text.into()))
            }
            _ => {
                matches!(self.file_step(redirect), Some(Step::Read(file)) if file.text == PIPE_FILE)
                    .then_some(Input::Pipe)
            }
        })
    }

    /// Whether the delimiter is quoted, and the body.
    fn here_document(&self, node: Node) -> (bool, &'a str) {
        let part = |kind| {
            let found = node.children(&mut node.walk()).find(|child| child.kind() == kind);
            found.map_or("", |child| source(child, self.text))
        };
        (part("heredoc_start").contains(['\'', '"', '\\']), part("heredoc_body"))
    }

    fn file_step(&self, node: Node) -> Option<Step> {
        let file = words::word(node.child_by_field_name("destination")?, self.text);
        let operator = node.children(&mut node.walk()).find(|child| !child.is_named())?;
        match operator.kind() {
            "<" => Some(Step::Read(file)),
            ">&" if file.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => None,
            ">" | ">>" | ">|" | "&>" | "&>>" | ">&" => Some(Step::Write(file)),
            _ => None,
        }
    }
}
