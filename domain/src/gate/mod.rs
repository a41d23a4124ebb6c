//! The one gate for every tool call: the mode, then the policy, then stored rules, then the person.

mod mode;
mod rules;
#[cfg(test)]
mod tests;

pub use mode::Mode;
pub use rules::{Rule, RuleError, Rules};

use crate::{
    Action,
    agent::Rights,
    paths,
    policy::{Classification, Policy, Verdict},
    text,
};

/// Opens what a model is told of a denied call.
pub const DENIAL: &str = "Denied by Annals";
/// The folders of a project that hold its rules.
pub const RULE_FOLDERS: [&str; 2] = [".annals", ".orgii"];

/// Whether a tool's output is the gate's denial, which a vendor may have put a few words before.
pub fn is_denial(output: &str) -> bool {
    text::clip(output, 200).contains(DENIAL)
}

/// A call that an agent wants to make.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The vendor's name for the tool.
    pub tool: String,
    /// What it does.
    pub action: Action,
    /// The command, path or address.
    pub subject: String,
    /// The files or folders that it names, unless it is a command.
    pub paths: Vec<String>,
    /// Whether it reaches further than its arguments show, as a fetch or an MCP tool does.
    pub is_opaque: bool,
}

/// What an agent may do whatever its mode. All paths are absolute, with links resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The folders that it works in.
    pub workspace: Vec<String>,
    /// Whether files elsewhere are out of bounds. If not, writing to one needs a person's word.
    pub workspace_only: bool,
    /// What it may neither read nor write.
    pub forbidden: Vec<String>,
    /// Folders that may be read wherever they are, such as its skills'.
    pub lent: Vec<String>,
    /// Its own lists of tools and commands.
    pub rights: Rights,
    /// Whether its commands should run in a sandbox, and there is none.
    pub lacks_sandbox: bool,
}

impl Limits {
    fn doubt_without_sandbox(&self, call: &Call) -> Option<String> {
        let is_unconfined = self.lacks_sandbox && call.action == Action::RunCommand;
        (is_unconfined && crate::plain_shell::can_run_code(&call.subject))
            .then(|| "it can run code, and there is no sandbox".into())
    }

    /// Whether `path` may be read in spite of the other limits.
    pub fn lends(&self, path: &str) -> bool {
        self.lent.iter().any(|folder| paths::is_within(path, folder))
    }

    /// Whether what the file at `path` holds is to be kept from the model and the record.
    pub fn keeps_private(&self, path: &str) -> bool {
        let within =
            self.workspace.iter().find_map(|root| path.strip_prefix(root)?.strip_prefix('/'));
        self.forbids(path) || paths::sensitivity(within.unwrap_or(path)).is_some()
    }

    /// Whether `path` is forbidden. A workspace can lie in a forbidden folder, as Annals' own
    /// worktrees do.
    pub fn forbids(&self, path: &str) -> bool {
        let is_opened = |folder: &str| {
            let mut roots = self.workspace.iter().filter(|root| *root != folder);
            roots.any(|root| paths::is_within(root, folder) && paths::is_within(path, root))
        };
        self.forbidden.iter().any(|folder| paths::is_within(path, folder) && !is_opened(folder))
    }
}

/// What the gate made of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// [`Verdict::Ask`] leaves it to the person.
    pub verdict: Verdict,
    /// Why, unless nothing stood in its way.
    pub reasons: Vec<String>,
    /// The narrowest rule that would allow it from now on, if any rule can.
    pub rule: Option<Rule>,
}

/// Everything that a decision depends on.
pub struct Gate<'a> {
    /// The mode.
    pub mode: Mode,
    /// The bounds of the agent.
    pub limits: &'a Limits,
    /// The lists by which commands are judged.
    pub policy: &'a Policy,
    /// The project's rules that are in force.
    pub rules: &'a Rules,
    /// The folder in which relative paths start.
    pub folder: &'a str,
    /// Where a path, as an agent wrote it, really leads.
    pub locate: &'a dyn Fn(&str) -> String,
}

impl Gate<'_> {
    /// Decides on `call`.
    pub fn decide(&self, call: &Call) -> Decision {
        let judged = match call.action {
            Action::RunCommand => self.policy.classify(&call.subject),
            Action::Edit => Classification { writes: call.paths.clone(), ..Default::default() },
            _ => Classification { reads: call.paths.clone(), ..Default::default() },
        };
        let [reads, writes] = [&judged.reads, &judged.writes].map(|paths| {
            let files = paths.iter().filter(|path| !paths::is_device(path));
            Vec::from_iter(files.map(|path| (self.locate)(path)))
        });
        let decided = |verdict, reasons| Decision { verdict, reasons, rule: None };
        let files = Vec::from_iter(reads.iter().chain(&writes).map(|path| self.relative(path)));

        if !self.mode.changes_files() && (call.action == Action::Edit || !writes.is_empty()) {
            return decided(Verdict::Deny, vec![format!("{} mode changes no files", self.mode)]);
        }
        if let Some(reason) = self.trespass(&reads, &writes) {
            return decided(Verdict::Deny, vec![reason]);
        }
        if judged.verdict == Verdict::Deny {
            return decided(Verdict::Deny, judged.reasons);
        }
        let own = self.limits.rights.judge(call);
        if let Some((Verdict::Deny, reason)) = own {
            return decided(Verdict::Deny, vec![reason]);
        }
        if let Some(rule) = self.rules.denying(call, &files) {
            return decided(Verdict::Deny, vec![format!("the project denies {rule}")]);
        }
        // Not even the person's own allow list stands in for their word on publishing.
        let is_usual = call.action != Action::RunCommand || *self.policy == Policy::default();
        let usual = (!is_usual).then(|| Policy::default().classify(&call.subject));
        if let Some(judged) = Some(usual.as_ref().unwrap_or(&judged)).filter(|it| it.publishes()) {
            return decided(Verdict::Ask, judged.reasons.clone());
        }
        if let Some((_, reason)) = own {
            return decided(Verdict::Ask, vec![reason]);
        }
        let mut reasons = match call.action {
            Action::RunCommand if !call.is_opaque => judged.reasons,
            _ => self.doubts(call, &reads, &writes),
        };
        reasons.extend(self.limits.doubt_without_sandbox(call));
        if reasons.is_empty() {
            return decided(Verdict::Allow, reasons);
        }
        match self.rules.allowing(call, &files) {
            Some(rule) => decided(Verdict::Allow, vec![format!("the project allows {rule}")]),
            None => {
                Decision { verdict: Verdict::Ask, reasons, rule: Rule::narrowest(call, &files) }
            }
        }
    }

    fn trespass(&self, reads: &[String], writes: &[String]) -> Option<String> {
        for path in reads.iter().filter(|path| !self.limits.lends(path)).chain(writes) {
            if self.limits.forbids(path) {
                return Some(format!("{path} is a forbidden path"));
            }
            if self.limits.workspace_only && !self.is_inside(path) {
                return Some(format!("{path} is outside the workspace"));
            }
        }
        let holds_rules = |path: &&String| {
            let path = path.to_ascii_lowercase();
            let folder = path.strip_suffix("/permissions.json").unwrap_or(&path);
            RULE_FOLDERS.contains(&folder.rsplit('/').next().unwrap_or_default())
        };
        writes.iter().find(holds_rules).map(|_| "an agent may not change its own rules".into())
    }

    /// Why a call that is no command needs a person's word.
    fn doubts(&self, call: &Call, reads: &[String], writes: &[String]) -> Vec<String> {
        let mut doubts = Vec::new();
        for path in reads.iter().chain(writes).map(|path| self.relative(path)) {
            doubts.extend(
                paths::sensitivity(path).map(|what| format!("{path} is sensitive: {what}")),
            );
        }
        let outside = writes.iter().filter(|path| !self.is_inside(path));
        doubts.extend(outside.map(|path| format!("{path} is outside the workspace")));
        if call.is_opaque || call.action == Action::Edit && writes.is_empty() {
            doubts.push(format!("what {} does cannot be told from its arguments", call.tool));
        }
        doubts
    }

    fn is_inside(&self, path: &str) -> bool {
        self.limits.workspace.iter().any(|root| paths::is_within(path, root))
    }

    /// Rules name a project's files from its folder, so that they hold in every checkout.
    fn relative<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(self.folder).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
    }
}
