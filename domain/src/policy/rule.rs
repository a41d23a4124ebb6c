//! One entry of a list: a command, written as it would be typed.

use std::fmt;

use super::{
    Verdict,
    arguments::Arguments,
    exemptions::Exemption,
    files::{self, Access, Search},
    shell::{Step, Word, bash},
};
use crate::{pasted, paths, patterns::fits};

const MAX_BYTES: usize = 1000;
/// One bit for each, and one more, must fit in the state of a match.
const MAX_WORDS: usize = 60;

/// Why some text is not a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    /// It is empty, a chain, or has expansions or redirections.
    #[error(
        "a rule is one plain command, such as \"git push --force\", without variables, pipes or \
         redirections"
    )]
    NotOneCommand,
    /// Its first word is a pattern.
    #[error("a rule starts with the name of a program, in which `*` cannot be used")]
    NoProgram,
    /// It is past the limit.
    #[error("a rule has at most {MAX_WORDS} words and {MAX_BYTES} bytes; shorten it")]
    TooLong,
}

/// A command pattern, and the verdict for commands that match it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    verdict: Verdict,
    text: String,
    program: String,
    words: Vec<Word>,
    /// Sorted, so that spellings compare equal.
    options: Vec<(String, Option<String>)>,
    operands: Vec<String>,
    files: Vec<(Access, String)>,
    /// What else it may mean, if it was pasted from a document.
    other_readings: Vec<Rule>,
    /// Set on built-in rules.
    pub(super) why: Option<&'static str>,
    pub(super) unless: Exemption,
    pub(super) reach: Reach,
}

/// How far the effect of a command goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    Local,
    /// It needs the network.
    Network,
    /// It puts something where other people get it.
    Public,
}

impl Rule {
    /// The rule that `text` states, for the list of `verdict`.
    pub fn new(verdict: Verdict, text: &str) -> Result<Self, RuleError> {
        let readings = pasted::readings(text);
        let mut rules = readings.iter().filter_map(|reading| Self::parse(verdict, reading).ok());
        match rules.next() {
            Some(rule) if verdict == Verdict::Allow => Ok(rule),
            Some(rule) => Ok(Self { other_readings: rules.collect(), ..rule }),
            None => Self::parse(verdict, text),
        }
    }

    fn parse(verdict: Verdict, text: &str) -> Result<Self, RuleError> {
        if text.len() > MAX_BYTES {
            return Err(RuleError::TooLong);
        }
        let script = bash::read(text);
        let words = match &script.steps[..] {
            [Step::Run(words, _)] if !script.is_faulty && words.iter().all(Word::is_literal) => {
                words
            }
            _ => return Err(RuleError::NotOneCommand),
        };
        Self::of_words(verdict, text, words.clone())
    }

    pub(super) fn of_words(
        verdict: Verdict,
        text: &str,
        words: Vec<Word>,
    ) -> Result<Self, RuleError> {
        if words.len() > MAX_WORDS {
            return Err(RuleError::TooLong);
        }
        let program = words.first().and_then(Word::program);
        let program = program.filter(|name| !["", "*"].contains(&name.as_str()));
        let program = program.ok_or(RuleError::NoProgram)?;
        let arguments = Arguments::parse(&program, &words[1..]);
        let operands = arguments.texts().map(Into::into).collect();
        let files = files_of(&program, &arguments);
        let options = arguments.options.into_iter();
        let mut options =
            Vec::from_iter(options.map(|(name, value)| (name, value.map(|it| it.text))));
        options.sort();
        Ok(Self {
            verdict,
            text: text.into(),
            program,
            words,
            options,
            operands,
            files,
            other_readings: Vec::new(),
            why: None,
            unless: Exemption::None,
            reach: Reach::Local,
        })
    }

    pub(super) fn readings(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.other_readings)
    }

    /// The files that it is about, as patterns. The rule applies to them in any tool.
    pub fn files(&self) -> impl Iterator<Item = &(Access, String)> {
        self.readings().flat_map(|reading| &reading.files)
    }

    /// The list that it is on.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The program that it is about.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// Whether Annals ships it.
    pub fn is_built_in(&self) -> bool {
        self.why.is_some()
    }

    /// Why a command that matches gets its verdict.
    pub fn why(&self) -> &'static str {
        self.why.unwrap_or(match self.verdict {
            Verdict::Allow => "is on your allow list",
            Verdict::Ask => "is on your ask list",
            Verdict::Deny => "is on your deny list",
        })
    }

    /// Describes the harmless uses that a built-in rule exempts.
    pub fn except(&self) -> Option<&'static str> {
        self.unless.description()
    }

    /// Whether both name the same commands, however they are spelt and whichever list they are on.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.program, &self.options, &self.operands)
            == (&other.program, &other.options, &other.operands)
    }

    /// When two rules match, the more detailed one gives the reason.
    pub(super) fn detail(&self) -> usize {
        self.options.len() + self.operands.len()
    }

    pub(super) fn names_operands(&self) -> bool {
        !self.operands.is_empty()
    }

    /// Whether `given` has all of the rule's options and operands, among any others.
    pub(super) fn matches(&self, given: &Arguments) -> bool {
        let has_option = |(name, value): &(String, Option<String>)| {
            given.options.iter().any(|(given_name, given_value)| {
                let given_value = given_value.as_ref().map_or("", |word| &word.text);
                given.syntax.shortens(given_name, name)
                    && value.as_ref().is_none_or(|value| fits(value, given_value))
            })
        };
        self.has_operands(given)
            && self.options.iter().all(has_option)
            && !self.unless.covers(given)
    }

    /// Whether it is `rm -r` of one folder or of all in it, and removing `path` would do that.
    pub(super) fn is_about_emptying(&self, path: &str) -> bool {
        let folder = |path: &str| paths::resolve("", path.strip_suffix("/*").unwrap_or(path));
        let ("rm", [operand]) = (self.program.as_str(), self.operands.as_slice()) else {
            return false;
        };
        let (own, is_recursive) =
            (folder(operand), self.options.iter().any(|(name, _)| name == "--recursive"));
        let fits = |pattern: &str| crate::patterns::fits_path(pattern, &folder(path));
        is_recursive
            && !["", ".", "..", "*"].contains(&own.as_str())
            && (fits(&own) || operand.ends_with("/*") && fits(&format!("{own}/*")))
    }

    fn has_operands(&self, given: &Arguments) -> bool {
        // Bit n says that the rule's first n operands have been seen.
        let (mut seen, all) = (1u64, 1 << self.operands.len());
        for operand in &given.operands {
            if seen & all != 0 || seen == 0 {
                break;
            }
            let text = &operand.word.text;
            let mut next = 0;
            for (index, wanted) in self.operands.iter().enumerate() {
                let is_here = seen >> index & 1 == 1;
                // A subcommand has its place: `git log push` pushes nothing.
                let is_placed = given.syntax.has_subcommands && wanted != ".";
                let is_wanted = is_here
                    && (is_same_operand(wanted, text)
                        || given.syntax.ignores_case && wanted.eq_ignore_ascii_case(text));
                next |= u64::from(is_wanted) << (index + 1);
                next |= u64::from(is_here && (operand.may_be_value || !is_placed)) << index;
            }
            seen = next;
        }
        seen & all != 0
    }

    /// Whether `words` equal the rule's, word for word. A final `*` stands for any further words.
    ///
    /// This is stricter than `matches`, because it lets a command through.
    pub(super) fn permits(&self, words: &[Word]) -> bool {
        match self.words.split_last() {
            Some((last, start)) if last.text == "*" => words.starts_with(start),
            _ => words == self.words,
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// Whether the operand `text` is `wanted`, or another way to write the same path.
fn is_same_operand(wanted: &str, text: &str) -> bool {
    let is_roundabout = |it: &str| it.contains("./") || it.contains("//") || it.ends_with('/');
    fits(wanted, text)
        || (is_roundabout(wanted) || is_roundabout(text))
            && fits(&paths::resolve("", wanted), &paths::resolve("", text))
}

/// The files that a command only reads, or only writes. A rule against it is about those files.
fn files_of(program: &str, given: &Arguments) -> Vec<(Access, String)> {
    let named = files::named(program, given).unwrap_or_default();
    // `rm -r /` is about removing a folder, not about each file in it.
    let is_about_files = !given.has("--recursive")
        && Search::by(program, given).is_none()
        && named.iter().all(|(access, _)| *access == named[0].0);
    let named = named.into_iter().filter(|_| is_about_files);
    let mut files =
        Vec::from_iter(named.map(|(access, word)| (access, paths::resolve("", &word.text))));
    files.retain(|(access, path)| {
        !["", "*", ".", "-"].contains(&path.as_str())
            && (*access == Access::Read || !path.contains('*'))
    });
    files
}
