//! A project's stored rules: `tool`, `tool(exact subject)` or `tool(prefix*)`.

use std::{fmt, str::FromStr};

use annals_domain::{
    Action,
    gate::Call,
    pasted, paths, patterns,
    policy::{self, Access, Verdict},
};

use super::tool::Tool;

const SHELL: &str = "run_shell";
const MAX_RULE_BYTES: usize = 4096;

/// One stored rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PermissionRule {
    tool: String,
    /// As written. A final `*` matches anything, and a final `\*` matches a literal star.
    pattern: Option<String>,
}

/// The error for text that is not a valid rule.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a rule. Write a tool, with a pattern if you like: edit_file, or run_shell(git clean *)"
)]
pub struct PermissionRuleError(String);

/// The rules in force.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PermissionRules {
    /// Calls that need no permission.
    pub allow: Vec<PermissionRule>,
    /// Calls that are denied.
    pub deny: Vec<PermissionRule>,
}

/// The tool name that rules use for `call`, which is the same for every vendor.
fn tool_of(call: &Call) -> &str {
    match call.action {
        Action::RunCommand => SHELL,
        Action::Read => "read_file",
        Action::Edit => "edit_file",
        Action::Search => "list_dir",
        Action::Delegate | Action::Other => &call.tool,
    }
}

impl PermissionRule {
    /// The rule that covers every use of the same tool.
    #[must_use]
    pub fn widened(&self) -> Self {
        Self { tool: self.tool.clone(), pattern: None }
    }

    /// The tool that it applies to, as written.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// What its tool does, under any vendor's name for it.
    fn action(&self) -> Option<Action> {
        Tool::ALL.iter().find(|tool| tool.is_named(&self.tool)).map(|tool| tool.action())
    }

    /// The kind of file access that it restricts, if its tool works on files.
    pub(super) fn access(&self) -> Option<Access> {
        match self.action()? {
            Action::Search if self.tool == "list_dir" => Some(Access::List),
            Action::Read => Some(Access::Read),
            Action::Edit => Some(Access::Write),
            _ => None,
        }
    }

    /// The command that it denies, if that is one plain command.
    pub(super) fn command(&self) -> Option<policy::Rule> {
        let pattern =
            self.pattern.as_ref().filter(|_| self.action() == Some(Action::RunCommand))?;
        policy::Rule::new(Verdict::Deny, pattern.trim_end_matches(":*")).ok()
    }

    /// Every pattern that a deny rule could be read as. A `*` in these matches anything.
    pub(super) fn readings(&self) -> Vec<String> {
        let readings = self.pattern.iter().flat_map(|pattern| pasted::readings(pattern));
        // Claude Code's form of a prefix.
        readings.map(|it| it.strip_suffix(":*").map_or(it.clone(), |it| format!("{it}*"))).collect()
    }

    /// Matches more loosely than [`Self::matches`], since denying too much is the safer mistake.
    fn denies(&self, subject: &str) -> bool {
        let (plain, is_literal) = (plain_words(subject), |it: &str| it.ends_with(r"\*"));
        let fits = |reading: &String| {
            let pattern = plain_words(reading);
            !is_literal(reading)
                && (patterns::fits(&pattern, &plain) || pattern.strip_suffix(" *") == Some(&plain))
        };
        self.matches(subject) || self.readings().iter().any(fits)
    }

    /// The rule that allows exactly this call, if there can be one.
    pub(super) fn narrowest(call: &Call, files: &[&str]) -> Option<Self> {
        let subject = match (call.action, files) {
            (Action::RunCommand, _) if call.is_opaque => return None,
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
        // Rules are kept in a file that may be committed, so none may hold a secret.
        text.parse().ok().filter(|_| annals_domain::secrets::find(subject).is_empty())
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

impl PermissionRules {
    pub(super) fn denying(&self, call: &Call, files: &[&str]) -> Option<&PermissionRule> {
        let commands = commands(call).unwrap_or_default();
        let named = if call.action == Action::RunCommand { &[] } else { files };
        let parts = || commands.iter().map(String::as_str).chain(named.iter().copied());
        let is_alike = |rule: &PermissionRule| {
            matches!(call.action, Action::RunCommand | Action::Read | Action::Edit)
                && rule.action() == Some(call.action)
                && (rule.pattern.is_some() || Tool::named(&rule.tool).is_none())
        };
        let mut rules = self.deny.iter().filter(|rule| rule.is_for(call) || is_alike(rule));
        rules.find(|rule| parts().chain([call.subject.trim()]).any(|part| rule.denies(part)))
    }

    /// Whether a rule lets a file tool use `file` with this `access`.
    pub(super) fn allows_file(&self, access: Access, file: &str) -> bool {
        let tool = if access == Access::Write { "edit_file" } else { "read_file" };
        self.allow.iter().any(|rule| rule.tool == tool && rule.matches(file))
    }

    /// The rule that allows `call`. A prefix must not also allow whatever follows it on the line,
    /// so every command of a line, and every file of a call, needs a rule.
    pub(super) fn allowing(&self, call: &Call, files: &[&str]) -> Option<&PermissionRule> {
        let rules = || self.allow.iter().filter(|rule| rule.is_for(call));
        let is_whole = |rule: &&PermissionRule| {
            let is_exact = rule.prefix().is_none() && rule.matches(call.subject.trim());
            rule.pattern.is_none()
                || is_exact && call.action == Action::RunCommand && !call.is_opaque
        };
        rules().find(is_whole).or_else(|| {
            let parts = match call.action {
                Action::RunCommand if call.is_opaque => return None,
                Action::RunCommand => commands(call)?,
                Action::Delegate | Action::Other => vec![call.subject.trim().into()],
                _ => files.iter().map(|file| (*file).into()).collect(),
            };
            let covering = parts.iter().map(|part| rules().find(|rule| rule.matches(part)));
            covering.collect::<Option<Vec<_>>>()?.pop()
        })
    }
}

/// `text` without quotes or repeated spaces, and with its paths normalised.
fn plain_words(text: &str) -> String {
    let words = text.split_ascii_whitespace().map(|word| match word.replace(['"', '\''], "") {
        path if path.contains('/') && !path.contains("://") => paths::resolve("", &path),
        word => word,
    });
    Vec::from_iter(words).join(" ")
}

/// The commands and redirections in a command line, or `None` if they cannot be determined.
fn commands(call: &Call) -> Option<Vec<String>> {
    let line = Some(&call.subject).filter(|_| call.action == Action::RunCommand)?;
    let written = |invocation: policy::Invocation| match &invocation.writes[..] {
        [file, ..] => (!paths::is_device(file)).then(|| format!("> {file}")),
        [] => Some(invocation.words.join(" ")),
    };
    Some(policy::invocations(line)?.into_iter().filter_map(written).collect())
}

impl FromStr for PermissionRule {
    type Err = PermissionRuleError;

    fn from_str(text: &str) -> Result<Self, PermissionRuleError> {
        let fault = || PermissionRuleError(annals_domain::text::one_line(text, 100));
        let clean = |text| pasted::readings(text).swap_remove(0);
        let (tool, pattern) = match text.split_once('(') {
            Some((tool, rest)) => {
                let closed = rest.rsplit_once(')').filter(|(_, after)| clean(after).is_empty());
                (clean(tool), Some(closed.ok_or_else(fault)?.0))
            }
            None => (clean(text), None),
        };
        let is_name = tool.chars().all(|c| c.is_alphanumeric() || "_-.:/@".contains(c));
        let pattern = pattern.map(str::trim);
        if tool.is_empty() || !is_name || pattern == Some("") || text.len() > MAX_RULE_BYTES {
            return Err(fault());
        }
        Ok(Self { tool, pattern: pattern.map(Into::into) })
    }
}

impl fmt::Display for PermissionRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{}({pattern})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}
