//! Decides which shell commands may run, which need the user's permission, and which are denied.
//!
//! `shell` parses a line into commands, `wrappers` and `interpreters` find the commands that those
//! run in turn, and `classifier` checks each against the rules. Nothing is ever run.

mod arguments;
mod classifier;
mod dangers;
mod defaults;
mod exemptions;
mod files;
mod git_config;
mod interpreters;
mod mentions;
mod rule;
mod rule_match;
mod shell;
mod syntax;
#[cfg(test)]
mod tests;
mod wrappers;

use std::{collections::BTreeSet, fmt};

pub use files::{Access, Certainty, FileUse, Search};
pub use rule::{Rule, RuleError};
use serde::{Deserialize, Serialize};
pub use shell::edits::{ShellEdit, WrittenText, edits};

/// What is to be done about a command, the most lenient first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It may run.
    Allow,
    /// The user must give permission first.
    #[default]
    Ask,
    /// It may not run.
    Deny,
}

impl Verdict {
    /// Every verdict, the strictest first.
    pub const ALL: [Self; 3] = [Self::Deny, Self::Ask, Self::Allow];

    /// As it is typed and stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The result of checking a command line against the policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classification {
    /// The strictest verdict on any part of it.
    pub verdict: Verdict,
    /// Why it is not simply allowed, most serious first. The reasons quote rules, never the line.
    pub reasons: Vec<String>,
    /// The base name of every program that it runs, in lower case.
    pub programs: Vec<String>,
    /// Files that it clearly reads, as written but resolved against an earlier `cd`. At most 50.
    pub reads: Vec<String>,
    /// Files that it clearly writes or removes, in the same form.
    pub writes: Vec<String>,
    /// The files, folders and globs that it removes, in the same form.
    pub removes: Vec<String>,
    /// Those of `writes` to which it does something other than remove them.
    pub alters: Vec<String>,
    /// The rules that deny it or ask about it.
    pub rules: Vec<Rule>,
    /// Whether the shell itself connects to another machine, through `/dev/tcp`.
    pub opens_socket: bool,
}

impl Classification {
    /// The programs that it is asked about because they use the network.
    pub fn online_programs(&self) -> BTreeSet<String> {
        let online = self.rules.iter().filter(|rule| rule.reach != rule::Reach::Local);
        let socket = self.opens_socket.then_some("/dev/tcp");
        online.map(Rule::program).chain(socket).map(Into::into).collect()
    }

    /// Whether the line publishes something to other people, which no stored rule can allow.
    pub fn publishes(&self) -> bool {
        self.rules.iter().any(|rule| rule.reach == rule::Reach::Public)
    }
}

/// One command of a line, or one redirection of output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invocation {
    /// The program's base name, then its arguments unquoted. An expansion starts with `$`.
    pub words: Vec<String>,
    /// The file that a redirection writes. A redirection has no words.
    pub writes: Vec<String>,
}

/// The commands that `line` runs, in order, each wrapper before its command. `None` if that cannot
/// be determined.
pub fn invocations(line: &str) -> Option<Vec<Invocation>> {
    classifier::invocations(line)
}

/// The rules by which commands are judged: the built-in ones, and the user's changes to them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    added: Vec<Rule>,
    removed: Vec<Rule>,
    is_bare: bool,
}

impl Policy {
    /// A policy with only `rules`, and none of the built-in ones.
    pub fn only(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { added: rules.into_iter().collect(), removed: Vec::new(), is_bare: true }
    }

    /// Judges `command` by its text. Nothing is run.
    pub fn classify(&self, command: &str) -> Classification {
        classifier::classify(self, command)
    }

    /// Like [`Self::classify`], but returns the files that `command` names instead of judging them,
    /// for the gate, which can look at the disk.
    pub fn inspect(&self, command: &str) -> (Classification, Vec<FileUse>) {
        classifier::inspect(self, command)
    }

    /// The user's own rules that deny or ask.
    pub fn restrictions(&self) -> impl Iterator<Item = &Rule> {
        self.added.iter().filter(|rule| rule.verdict() != Verdict::Allow)
    }

    /// The programs about which this policy may be stricter than the default.
    pub fn programs(&self) -> Vec<String> {
        let mut programs =
            BTreeSet::from_iter(self.restrictions().flat_map(Rule::readings).map(Rule::program));
        if self.restrictions().any(|rule| rule.files().next().is_some()) {
            programs.extend(files::programs().map(|program| -> &str { program }));
        }
        programs.into_iter().map(Into::into).collect()
    }

    /// The rules in force, the built-in ones first.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        defaults::all().iter().filter(|rule| self.keeps(rule)).chain(&self.added)
    }

    /// The built-in rules that were taken out.
    pub fn removed(&self) -> &[Rule] {
        &self.removed
    }

    /// Adds one of the user's own rules.
    pub fn add(&mut self, rule: Rule) {
        self.added.push(rule);
    }

    /// Turns off a rule that [`Rule::built_in`] returned.
    pub fn remove(&mut self, built_in: &Rule) {
        self.removed.push(built_in.clone());
    }

    fn rules_for(&self, program: &str) -> impl Iterator<Item = &Rule> {
        let readings = self.added.iter().flat_map(Rule::readings);
        let own = readings.filter(move |rule| rule.program() == program);
        defaults::of(program).iter().filter(|rule| self.keeps(rule)).chain(own)
    }

    fn keeps(&self, built_in: &Rule) -> bool {
        !self.is_bare && !self.removed.contains(built_in)
    }
}
