//! Runs tree-sitter's Bash grammar with a work limit proportional to the text.
//!
//! Its parser keeps its stack on the heap and can be stopped after a number of operations. A
//! recursive, backtracking parser could be guarded against deep nesting only by another parser.

use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// The lexer is fed in pieces so that its going back over the text can be counted.
const PIECE_BYTES: usize = 256;
/// The parser reports after every hundred operations, and sound text needs a few for each byte.
const BYTES_PER_REPORT: usize = 8;
/// Recovering from errors is the slow part, and the line will ask anyway.
const MAX_REPORTS_IN_ERROR: usize = 8;
const MAX_HERE_DOCUMENTS: usize = 500;
const MAX_PIPES: usize = 500;

thread_local! {
    static PARSER: RefCell<Option<Parser>> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok().map(|()| parser)
    });
}

/// The syntax tree of `text`, or none if that takes too much work.
pub fn parse(text: &str) -> Option<Tree> {
    let bytes = simplified(text);
    let pieces_left = Cell::new(256 + bytes.len() / 16);
    let mut read = |offset: usize, _| {
        let rest = bytes.get(offset..).filter(|_| pieces_left.get() > 0).unwrap_or_default();
        pieces_left.set(pieces_left.get().saturating_sub(1));
        &rest[..rest.len().min(PIECE_BYTES)]
    };
    let (mut reports, mut in_error) = (0, 0);
    let mut report = |state: &ParseState| {
        reports += 1;
        in_error += usize::from(state.has_error());
        let is_spent =
            reports > 16 + bytes.len() / BYTES_PER_REPORT || in_error > MAX_REPORTS_IN_ERROR;
        if is_spent { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let tree = PARSER.with_borrow_mut(|parser| {
        let parser = parser.as_mut()?;
        // Otherwise a parse that was stopped would be resumed.
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut report);
        parser.parse_with_options(&mut read, None, Some(options))
    });
    tree.filter(|_| pieces_left.get() > 0)
}

/// Replaces the bytes that the grammar mishandles, keeping every offset. Words are taken from the
/// original text.
fn simplified(text: &str) -> Vec<u8> {
    let mut bytes = Vec::from(text);
    for index in 0..bytes.len() {
        let is_mishandled = match bytes[index] {
            // The scanner indexes C's character tables with code points, and ends at a NUL.
            0 | 0x0b | 0x0c | b'\r' | 0x80.. => true,
            // A line that starts `\rm` would be joined to the one before.
            b'\\' => {
                index > 0
                    && bytes[index - 1] == b'\n'
                    && bytes.get(index + 1).is_some_and(u8::is_ascii_alphanumeric)
            }
            _ => false,
        };
        if is_mishandled {
            bytes[index] = b'_';
        }
    }
    // In arithmetic, the grammar knows no number that is partly an expansion: `10#$n`, `0x$n`.
    if text.contains("((") {
        for (index, _) in text.match_indices('$') {
            if matches!(bytes[..index], [.., b'0'..=b'9', b'#'] | [.., b'0', b'x']) {
                bytes[index - 1] = b'+';
            }
        }
    }
    if text.contains("<<") {
        hide_false_ends(text, &mut bytes);
    }
    // The scanner slows with each open here-document, and error recovery with each pipe. A stray
    // bracket in their place is an error in code, and changes nothing in quotes or documents.
    let documents = text.match_indices("<<").skip(MAX_HERE_DOCUMENTS).map(|(index, _)| index + 1);
    let pipes = text.match_indices('|').skip(MAX_PIPES).map(|(index, _)| index);
    documents.chain(pipes).for_each(|index| bytes[index] = b')');
    // Some constructs, such as a here-document, are only complete at the end of a line.
    bytes.push(b'\n');
    bytes
}

/// The grammar would end `<<PY` at a line such as `PYTHON=3` or an indented `PY`.
fn hide_false_ends(text: &str, bytes: &mut [u8]) {
    let (mut open, mut end) = (None::<(&str, bool)>, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        let Some((delimiter, strips_tabs)) = open else {
            open = line.split_once("<<").and_then(|(_, rest)| {
                let name = rest.trim_start_matches(['-', ' ', '\'', '"', '\\']);
                let name = name
                    .split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c))
                    .next()?;
                name.starts_with(char::is_alphabetic).then_some((name, rest.starts_with('-')))
            });
            continue;
        };
        let (indented, bare) = (line.trim_start(), line.trim_end_matches('\n'));
        let bare = if strips_tabs { bare.trim_start_matches('\t') } else { bare };
        if bare.strip_prefix(delimiter).is_some_and(|it| it.is_empty() || it.starts_with(')')) {
            open = None;
        } else if indented.starts_with(delimiter) {
            bytes[end - indented.len()] = b'_';
        }
    }
}

/// `text` with the same commands, in the forms that the grammar knows for the line that opens a
/// here-document: `a <<E 2>&1 | b; c` becomes `a 2>&1 <<E | b && c`.
pub fn with_plain_here_documents(text: &str) -> String {
    let mend = |line: &str| {
        let (command, rest) = line.split_once("<<").filter(|(_, rest)| !rest.starts_with('<'))?;
        let start = rest.len() - rest.trim_start_matches(['-', ' ']).len();
        let (delimiter, rest) = rest.split_at(start + rest[start..].find([' ', ';', '|', '>'])?);
        let rest = rest.trim_end_matches([' ', ';', '&']);
        let end = rest.find(['|', ';']).into_iter().chain(rest.find("&&")).min();
        let (redirects, others) = rest.split_at(end.unwrap_or(rest.len()));
        Some(format!("{command} {redirects} <<{delimiter} {}", others.replace(';', " && ")))
    };
    Vec::from_iter(text.lines().map(|line| mend(line).unwrap_or_else(|| line.into()))).join("\n")
}
