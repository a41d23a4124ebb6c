//! A project's stored rules: `tool`, `tool(exact subject)` or `tool(prefix*)`.

use std::{fmt, str::FromStr};

use super::Call;
use crate::{Action, policy};

const SHELL: &str = "run_shell";
const MAX_RULE_BYTES: usize = 4096;

/// One stored rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    tool: String,
    /// As written: a last `*` stands for anything, and a last `\*` for a star.
    pattern: Option<String>,
}

/// Text that is no rule.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a rule. Write a tool, with a pattern if you like: edit_file, or run_shell(git clean *)"
)]
pub struct RuleError(String);

/// The rules in force.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    /// What need not be asked about.
    pub allow: Vec<Rule>,
    /// What is refused.
    pub deny: Vec<Rule>,
}

/// Rules name the usual tools alike for every agent.
fn tool_of(call: &Call) -> &str {
    match call.action {
        Action::RunCommand => SHELL,
        Action::Read => "read_file",
        Action::Edit => "edit_file",
        Action::Search => "list_dir",
        Action::Delegate | Action::Other => &call.tool,
    }
}

impl Rule {
    /// The rule for the whole of this one's tool.
    #[must_use]
    pub fn widened(&self) -> Self {
        Self { tool: self.tool.clone(), pattern: None }
    }

    /// The rule for this very call, if it can be written.
    pub(super) fn narrowest(call: &Call, files: &[&str]) -> Option<Self> {
        let subject = match (call.action, files) {
            (Action::RunCommand | Action::Delegate | Action::Other, _) => call.subject.trim(),
            (_, [file]) => file,
            _ => return None,
        };
        let tool = tool_of(call);
        let text = match subject.strip_suffix('*') {
            _ if subject.is_empty() => tool.into(),
            Some(start) => format!(r"{tool}({start}\*)"),
            None => format!("{tool}({subject})"),
        };
        // Rules are kept in a file that may be committed.
        text.parse().ok().filter(|_| crate::secrets::find(subject).is_empty())
    }

    fn is_for(&self, call: &Call) -> bool {
        let tool = if self.tool == "apply_patch" { "edit_file" } else { &self.tool };
        tool.eq_ignore_ascii_case(tool_of(call)) || tool.eq_ignore_ascii_case(&call.tool)
    }

    fn prefix(&self) -> Option<&str> {
        let Some(pattern) = &self.pattern else { return Some("") };
        pattern.strip_suffix('*').filter(|start| !start.ends_with('\\'))
    }

    fn matches(&self, subject: &str) -> bool {
        let pattern = self.pattern.as_deref().unwrap_or_default();
        match (self.prefix(), pattern.strip_suffix(r"\*")) {
            (Some(prefix), _) => subject.starts_with(prefix) || subject == prefix.trim_end(),
            (None, Some(start)) => subject.strip_suffix('*') == Some(start),
            (None, None) => subject == pattern,
        }
    }
}

impl Rules {
    pub(super) fn denying(&self, call: &Call, files: &[&str]) -> Option<&Rule> {
        let commands = commands(call).unwrap_or_default();
        let named = if call.action == Action::RunCommand { &[] } else { files };
        let parts = || commands.iter().map(String::as_str).chain(named.iter().copied());
        let mut rules = self.deny.iter().filter(|rule| rule.is_for(call));
        rules.find(|rule| parts().chain([call.subject.trim()]).any(|part| rule.matches(part)))
    }

    /// A prefix must not carry along whatever follows it on the line, so every command of a line,
    /// and every file of a call, needs a rule.
    pub(super) fn allowing(&self, call: &Call, files: &[&str]) -> Option<&Rule> {
        let rules = || self.allow.iter().filter(|rule| rule.is_for(call));
        let is_whole = |rule: &&Rule| {
            let is_exact = rule.prefix().is_none() && rule.matches(call.subject.trim());
            rule.pattern.is_none() || is_exact && call.action == Action::RunCommand
        };
        rules().find(is_whole).or_else(|| {
            let parts = match call.action {
                Action::RunCommand => commands(call)?,
                Action::Delegate | Action::Other => vec![call.subject.trim().into()],
                _ => files.iter().map(|file| (*file).into()).collect(),
            };
            let covering = parts.iter().map(|part| rules().find(|rule| rule.matches(part)));
            covering.collect::<Option<Vec<_>>>()?.pop()
        })
    }
}

/// What a command line runs, a command or a redirection each; none if that cannot be told.
fn commands(call: &Call) -> Option<Vec<String>> {
    let line = Some(&call.subject).filter(|_| call.action == Action::RunCommand)?;
    let written = |invocation: policy::Invocation| match &invocation.writes[..] {
        [file, ..] => (!crate::paths::is_device(file)).then(|| format!("> {file}")),
        [] => Some(invocation.words.join(" ")),
    };
    Some(policy::invocations(line)?.into_iter().filter_map(written).collect())
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let fault = || RuleError(crate::text::one_line(text, 100));
        let (tool, pattern) = match text.trim().split_once('(') {
            Some((tool, rest)) => (tool.trim(), Some(rest.strip_suffix(')').ok_or_else(fault)?)),
            None => (text.trim(), None),
        };
        let is_name = tool.chars().all(|c| c.is_alphanumeric() || "_-.:/@".contains(c));
        let pattern = pattern.map(str::trim);
        if tool.is_empty() || !is_name || pattern == Some("") || text.len() > MAX_RULE_BYTES {
            return Err(fault());
        }
        Ok(Self { tool: tool.into(), pattern: pattern.map(Into::into) })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{}({pattern})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}
