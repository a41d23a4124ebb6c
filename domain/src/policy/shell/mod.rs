//! Parses a command line into the steps that it performs.

pub mod bash;
pub mod edits;
mod parser;
pub mod powershell;
mod printing;
mod words;

use std::rc::Rc;

/// A placeholder for a part of a word that is only known once the line runs.
pub const UNKNOWN: &str = "${_}";
/// Stands for `<(…)`.
pub const PIPE_FILE: &str = "/dev/fd/63";

/// A word with its quoting removed. A variable stays as it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    pub text: String,
    /// Where the last expansion ends; 0 if there is none.
    literal_from: usize,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), literal_from: 0 }
    }

    pub fn unknown() -> Self {
        Self { text: UNKNOWN.into(), literal_from: UNKNOWN.len() }
    }

    pub fn is_literal(&self) -> bool {
        self.literal_from == 0
    }

    /// The word from byte `start` on.
    pub fn tail(&self, start: usize) -> Self {
        let literal_from = self.literal_from.saturating_sub(start);
        Self { text: self.text[start..].into(), literal_from }
    }

    /// The name of the program that the word would run, if its text is enough to tell.
    ///
    /// Case and Windows extensions are dropped, since macOS and Windows ignore them.
    pub fn program(&self) -> Option<String> {
        let start = self.text.rfind(['/', '\\']).map_or(0, |slash| slash + 1);
        let name = &self.text[start..];
        if start < self.literal_from || name.len() > 1 && name.contains(['*', '?', '[', '{']) {
            return None;
        }
        let mut name = crate::text::clip(name, 100).to_lowercase().replace('\0', "");
        if name.starts_with("mkfs.") {
            name.truncate("mkfs".len());
        } else if [".exe", ".cmd", ".bat"].iter().any(|ending| name.ends_with(ending)) {
            name.truncate(name.len() - ".exe".len());
        }
        Some(name)
    }

    fn push_expansion(&mut self, text: &str) {
        self.text.push_str(text);
        self.literal_from = self.text.len();
    }
}

/// `words` as the line that `eval` or `ssh` makes of them.
pub fn joined(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| word.text.as_str())).join(" ")
}

/// What a command gets on standard input.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Input {
    /// A terminal or a file.
    #[default]
    Other,
    /// Another command's output.
    Pipe,
    /// A here-document or here-string.
    Text(Rc<str>),
}

/// One thing that a line does.
#[derive(Debug)]
pub enum Step {
    /// Runs a program: the first of the words.
    Run(Vec<Word>, Input),
    /// Sets a variable.
    Assign(String, Word),
    Read(Word),
    Write(Word),
    /// Runs more shell code, which is still to be read.
    Script(String),
    /// Starts a subshell, whose `cd` ends with it.
    Enter,
    Leave,
    ForkBomb,
}

/// A parsed line.
#[derive(Debug, Default)]
pub struct Script {
    pub steps: Vec<Step>,
    /// Whether part of it could not be parsed, so that steps may be missing.
    pub is_faulty: bool,
}

impl Script {
    /// The first word of each command.
    pub fn programs(&self) -> impl Iterator<Item = &Word> {
        self.steps.iter().filter_map(|step| match step {
            Step::Run(words, _) => words.first(),
            _ => None,
        })
    }
}
