//! The one gate for every tool call: the mode, then the policy, then stored rules, then the person.

mod files;
mod mode;
mod restrictions;
mod rules;
#[cfg(test)]
pub(crate) mod tests;

pub use files::Disk;
pub use mode::Mode;
pub use restrictions::Restriction;
pub use rules::{Rule, RuleError, Rules};

use self::files::{File, Finder};
use crate::{
    Action,
    agent::Rights,
    paths,
    policy::{Access, Certainty, Classification, Policy, Verdict},
    text,
};

/// Opens what a model is told of a denied call.
pub const DENIAL: &str = "Denied by Annals";
/// The folders of a project that hold its rules.
pub const RULE_FOLDERS: [&str; 2] = [".annals", ".orgii"];

const MAX_REASONS: usize = 12;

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
    /// Where a command starts, if that is not the agent's own folder.
    pub folder: Option<String>,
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
    /// Folders outside the workspace to which a command may write without a question.
    pub scratch: Vec<String>,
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
    /// The files that calls name.
    pub disk: &'a dyn Disk,
}

impl Gate<'_> {
    /// Decides on `call`.
    pub fn decide(&self, call: &Call) -> Decision {
        let restrictions = self.restrictions();
        let (judged, found, is_complete) = self.examine(call, &restrictions);
        let decided = |verdict, reasons| Decision { verdict, reasons, rule: None };
        let mut files = Vec::from_iter(found.iter().map(|file| self.relative(&file.real)));
        files.dedup();

        let writes = call.action == Action::Edit || found.iter().any(File::is_written);
        if writes && !self.mode.changes_files() {
            return decided(Verdict::Deny, vec![format!("{} mode changes no files", self.mode)]);
        }
        let likely = || found.iter().filter(|file| !file.is_unlikely);
        if let Some(reason) = likely().find_map(|file| self.trespass(file)) {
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
        let applying = || likely().flat_map(|file| self.restrictions_on(file, &restrictions));
        if let Some(denial) = applying().find(|it| it.verdict == Verdict::Deny) {
            return decided(Verdict::Deny, vec![denial.reason.clone()]);
        }
        // Not even the person's own allow list stands in for their word on publishing.
        let is_usual = call.action != Action::RunCommand || *self.policy == Policy::default();
        let usual = (!is_usual).then(|| Policy::default().classify(&call.subject));
        if let Some(judged) = Some(usual.as_ref().unwrap_or(&judged)).filter(|it| it.publishes()) {
            return decided(Verdict::Ask, judged.reasons.clone());
        }
        let insisting = || applying().find(|it| it.always_asks).map(|it| it.reason.clone());
        if let Some(reason) = own.map(|(_, reason)| reason).or_else(insisting) {
            return decided(Verdict::Ask, vec![reason]);
        }
        let mut reasons = judged.reasons;
        for doubt in found.iter().filter_map(|file| self.doubt(call, file, &restrictions)) {
            if reasons.len() < MAX_REASONS && !reasons.contains(&doubt) {
                reasons.push(doubt);
            }
        }
        if !is_complete {
            reasons.push("it names more files than can be checked".into());
        }
        if call.is_opaque || call.action == Action::Edit && found.is_empty() {
            reasons.push(format!("what {} does cannot be told from its arguments", call.tool));
        }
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

    /// The policy's view of a command, the files that `call` uses, and whether those are all.
    fn examine(
        &self,
        call: &Call,
        restrictions: &[Restriction],
    ) -> (Classification, Vec<File>, bool) {
        let is_restricted = |path: &str| {
            restrictions.iter().any(|it| it.access == Access::Read && self.is_covered(path, it))
        };
        let mut finder =
            Finder::new(self.disk, self.limits, &is_restricted, call.folder.as_deref());
        let (judged, words) = match call.action {
            Action::RunCommand => self.policy.inspect(&call.subject),
            _ => Default::default(),
        };
        words.iter().for_each(|word| finder.add_word(word));
        let access = if call.action == Action::Edit { Access::Write } else { Access::Read };
        call.paths.iter().for_each(|path| finder.add_path(path, access));
        (judged, finder.files, finder.is_complete)
    }

    fn trespass(&self, file: &File) -> Option<String> {
        let path = &file.real;
        if self.limits.lends(path) && !file.is_written() {
            return None;
        }
        if self.limits.forbids(path) {
            return Some(format!("{path} is a forbidden path"));
        }
        let is_exact = file.certainty == Certainty::Exact;
        if self.limits.workspace_only && is_exact && !self.is_inside(path) {
            return Some(format!("{path} is outside the workspace"));
        }
        let path = path.to_ascii_lowercase();
        let folder = path.strip_suffix("/permissions.json").unwrap_or(&path);
        let holds_rules = RULE_FOLDERS.contains(&folder.rsplit('/').next().unwrap_or_default());
        (holds_rules && file.is_written()).then(|| "an agent may not change its own rules".into())
    }

    fn restrictions_on<'r>(
        &'r self,
        file: &'r File,
        all: &'r [Restriction],
    ) -> impl Iterator<Item = &'r Restriction> {
        // Most programs only read the paths that they are given.
        let is_guessed_write = file.access == Access::Write && file.certainty == Certainty::Guess;
        all.iter().filter(move |it| {
            it.access == file.access
                && !is_guessed_write
                && (self.is_covered(&file.real, it) || self.is_covered(&file.named, it))
        })
    }

    /// Why the person is to be asked about `file`.
    fn doubt(&self, call: &Call, file: &File, restrictions: &[Restriction]) -> Option<String> {
        let (path, is_command) = (self.relative(&file.real), call.action == Action::RunCommand);
        if let Some(reason) = self.trespass(file) {
            return Some(reason);
        }
        // A program that is given a file that it may read is not assumed to change it.
        let is_allowed = self.rules.allows_file(file.access, path)
            || file.certainty == Certainty::Guess
                && paths::holds_secrets(path)
                && self.rules.allows_file(Access::Read, path);
        if file.is_permitted || is_command && is_allowed {
            return None;
        }
        if let Some(restriction) = self.restrictions_on(file, restrictions).next() {
            return Some(restriction.reason.clone());
        }
        let sensitivity = |path: &String| {
            let in_lent = self.limits.lent.iter().find_map(|it| path.strip_prefix(it.as_str()));
            let inner = in_lent.filter(|_| !file.is_written()).unwrap_or(self.relative(path));
            let what = match file.access {
                Access::List => None,
                Access::Read => paths::sensitivity(inner),
                Access::Write => paths::sensitivity_to_change(inner),
            };
            what.map(|what| format!("{} is sensitive: {what}", self.relative(path)))
        };
        let is_scratch = self.limits.scratch.iter().any(|it| paths::is_within(&file.real, it));
        let strays =
            file.is_written() && !self.is_inside(&file.real) && !(is_command && is_scratch);
        let outside = || strays.then(|| format!("{path} is outside the workspace"));
        [&file.real, &file.named].into_iter().find_map(sensitivity).or_else(outside)
    }

    fn is_inside(&self, path: &str) -> bool {
        self.limits.workspace.iter().any(|root| paths::is_within(path, root))
    }

    /// Rules name a project's files from its folder, so that they hold in every checkout.
    fn relative<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(self.folder).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
    }
}
