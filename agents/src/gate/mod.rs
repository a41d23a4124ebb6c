//! The one gate for every tool call: the mode, then the policy, then stored rules, then the person.

mod files;
mod limits;
mod permission_files;
mod restrictions;
mod rights;
mod rules;
#[cfg(test)]
pub(crate) mod tests;
mod tool;

use annals_domain::{
    Action,
    gate::{Call, Mode},
    paths,
    policy::{Access, Certainty, Classification, Policy, Verdict},
};

use self::files::{FileFinder, UsedFile};
pub(crate) use self::tool::{MCP_PREFIX, tool_meant_by};
pub use self::{
    files::FileSystem,
    limits::Limits,
    permission_files::{PermissionFiles, ProjectPermissions},
    restrictions::FileRestriction,
    rights::{AgentRole, Rights},
    rules::{PermissionRule, PermissionRuleError, PermissionRules},
    tool::Tool,
};

/// The folders of a project that hold its rules.
pub const RULE_FOLDERS: [&str; 2] = [".annals", ".orgii"];

const MAX_REASONS: usize = 12;

/// What the gate made of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// [`Verdict::Ask`] leaves it to the person.
    pub verdict: Verdict,
    /// Why, unless nothing stood in its way.
    pub reasons: Vec<String>,
    /// The narrowest rule that would allow it from now on, if any rule can.
    pub rule: Option<PermissionRule>,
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
    pub rules: &'a PermissionRules,
    /// The folder in which relative paths start.
    pub folder: &'a str,
    /// The files that calls name.
    pub disk: &'a dyn FileSystem,
}

impl Gate<'_> {
    /// Decides on `call`.
    pub fn decide(&self, call: &Call) -> Decision {
        let restrictions = self.restrictions();
        let (judged, found, is_complete) = self.examine(call, &restrictions);
        let decided = |verdict, reasons| Decision { verdict, reasons, rule: None };
        let mut files = Vec::from_iter(found.iter().map(|file| self.relative(&file.real)));
        files.dedup();

        let writes = call.action == Action::Edit || found.iter().any(UsedFile::is_written);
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
            None => Decision {
                verdict: Verdict::Ask,
                reasons,
                rule: PermissionRule::narrowest(call, &files),
            },
        }
    }

    /// The policy's view of a command, the files that `call` uses, and whether those are all.
    fn examine(
        &self,
        call: &Call,
        restrictions: &[FileRestriction],
    ) -> (Classification, Vec<UsedFile>, bool) {
        let is_restricted = |path: &str| {
            restrictions.iter().any(|it| it.access == Access::Read && self.is_covered(path, it))
        };
        let mut finder =
            FileFinder::new(self.disk, self.limits, &is_restricted, call.folder.as_deref());
        let (judged, words) = match call.action {
            Action::RunCommand => self.policy.inspect(&call.subject),
            _ => Default::default(),
        };
        words.iter().for_each(|word| finder.add_word(word));
        let access = if call.action == Action::Edit { Access::Write } else { Access::Read };
        call.paths.iter().for_each(|path| finder.add_path(path, access));
        (judged, finder.files, finder.is_complete)
    }

    fn trespass(&self, file: &UsedFile) -> Option<String> {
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
        file: &'r UsedFile,
        all: &'r [FileRestriction],
    ) -> impl Iterator<Item = &'r FileRestriction> {
        // Most programs only read the paths that they are given.
        let is_guessed_write = file.access == Access::Write && file.certainty == Certainty::Guess;
        all.iter().filter(move |it| {
            it.access == file.access
                && !is_guessed_write
                && (self.is_covered(&file.real, it) || self.is_covered(&file.named, it))
        })
    }

    /// Why the person is to be asked about `file`.
    fn doubt(
        &self,
        call: &Call,
        file: &UsedFile,
        restrictions: &[FileRestriction],
    ) -> Option<String> {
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
