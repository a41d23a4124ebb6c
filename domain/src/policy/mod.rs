//! Which shell commands may run, which need a person's word, and which may not.

use serde::{Deserialize, Serialize};

/// What is to be done about a command, the most lenient first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It may run.
    Allow,
    /// A person must agree first.
    #[default]
    Ask,
    /// It may not run.
    Deny,
}

/// What was made of a command line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classification {
    /// The strictest verdict on any part of it.
    pub verdict: Verdict,
    /// Why it is not simply allowed.
    pub reasons: Vec<String>,
    /// The base name of every program that it runs.
    pub programs: Vec<String>,
}

/// The lists by which commands are judged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {}

impl Policy {
    /// Judges `command` by its text. Nothing is run.
    pub fn classify(&self, _command: &str) -> Classification {
        Classification::default()
    }

    /// The programs about which this policy may be stricter than the default.
    pub fn programs(&self) -> Vec<String> {
        Vec::new()
    }
}
