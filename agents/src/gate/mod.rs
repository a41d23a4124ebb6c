//! The permission gate, which decides every tool call: by mode, policy, stored rules, then the
//! user.

mod decision;
mod files;
mod limits;
mod permission_files;
mod rights;
mod rules;
#[cfg(test)]
pub(crate) mod tests;
mod tool;

use annals_domain::{
    Action,
    gate::{Call, Mode},
    paths, patterns,
    policy::{Access, Certainty, Classification, Policy, Verdict},
};

use self::files::{FileFinder, UsedFile};
pub(crate) use self::tool::{MCP_PREFIX, tool_meant_by};
pub use self::{
    decision::{Cause, Decision},
    files::FileSystem,
    limits::Limits,
    permission_files::{PermissionFiles, ProjectPermissions},
    rights::{AgentRole, Rights},
    rules::{PermissionRule, PermissionRuleError, PermissionRules},
    tool::Tool,
};

/// The folders of a project that hold its rules.
pub const RULE_FOLDERS: [&str; 2] = [".annals", ".orgii"];

const MAX_CAUSES: usize = 12;

/// Everything that a decision depends on.
pub struct Gate<'a> {
    /// The mode.
    pub mode: Mode,
    /// The agent's folders and rights.
    pub limits: &'a Limits,
    /// The command policy.
    pub policy: &'a Policy,
    /// The project's rules that are in force.
    pub rules: &'a PermissionRules,
    /// The folder in which relative paths start.
    pub folder: &'a str,
    /// The file system in which paths are resolved.
    pub disk: &'a dyn FileSystem,
}

impl Gate<'_> {
    /// Decides on `call`.
    pub fn decide(&self, call: &Call) -> Decision {
        let restrictions = self.restrictions();
        let (judged, found, is_complete) = self.examine(call, &restrictions);
        let deny = |cause| Decision::new(Verdict::Deny, vec![cause]);
        let of_policy = |judged: &Classification| {
            Vec::from_iter(judged.reasons.iter().cloned().map(Cause::Policy))
        };
        let mut files = Vec::from_iter(found.iter().map(|file| self.relative(&file.real)));
        files.dedup();

        let writes = call.action == Action::Edit || found.iter().any(UsedFile::is_written);
        if writes && !self.mode.changes_files() {
            return deny(Cause::ReadOnlyMode(self.mode));
        }
        let likely = || found.iter().filter(|file| !file.is_unlikely);
        if let Some(cause) = likely().find_map(|file| self.violation(file)) {
            return deny(cause);
        }
        if judged.verdict == Verdict::Deny {
            return Decision::new(Verdict::Deny, of_policy(&judged));
        }
        let of_rights = self.limits.rights.judge(call);
        if let Some((Verdict::Deny, cause)) = of_rights {
            return deny(cause);
        }
        if let Some(rule) = self.rules.denying(call, &files) {
            return deny(Cause::ProjectDenies(rule.clone()));
        }
        let applying = || likely().flat_map(|file| self.restrictions_on(file, &restrictions));
        if let Some(denial) = applying().find(|it| it.verdict == Verdict::Deny) {
            return deny(denial.cause.clone());
        }

        // Publishing is always asked about, even if it is on the user's allow list.
        let is_default = call.action != Action::RunCommand || *self.policy == Policy::default();
        let by_default = (!is_default).then(|| Policy::default().classify(&call.subject));
        let by_default = by_default.as_ref().unwrap_or(&judged);
        if by_default.publishes() {
            return Decision::new(Verdict::Ask, of_policy(by_default));
        }
        let of_files = || applying().find(|it| it.always_asks).map(|it| it.cause.clone());
        if let Some(cause) = of_rights.map(|(_, cause)| cause).or_else(of_files) {
            return Decision::new(Verdict::Ask, vec![cause]);
        }

        let mut causes = of_policy(&judged);
        for cause in found.iter().filter_map(|file| self.cause_to_ask(call, file, &restrictions)) {
            if causes.len() < MAX_CAUSES && !causes.contains(&cause) {
                causes.push(cause);
            }
        }
        causes.extend((!is_complete).then_some(Cause::TooManyFiles));
        if call.is_opaque || call.action == Action::Edit && found.is_empty() {
            causes.push(Cause::OpaqueTool(call.tool.clone()));
        }
        causes.extend(self.limits.runs_code_unconfined(call).then_some(Cause::NoSandbox));
        if causes.is_empty() {
            return Decision::new(Verdict::Allow, causes);
        }
        match self.rules.allowing(call, &files) {
            Some(rule) => Decision::new(Verdict::Allow, vec![Cause::ProjectAllows(rule.clone())]),
            None => {
                let rule = PermissionRule::narrowest(call, &files);
                Decision { verdict: Verdict::Ask, causes, rule }
            }
        }
    }

    /// Whether a rule that the user wrote or a forbidden path may apply to `call`, or it uses Annals
    /// to get round those.
    pub fn is_restricted_by_user(&self, call: &Call) -> bool {
        let restrictions = self.restrictions();
        let (judged, found, _) = self.examine(call, &restrictions);
        judged.rules.iter().any(|rule| !rule.is_built_in() || rule.program() == "annals")
            || found.iter().any(|file| {
                self.violation(file).is_some()
                    || self.restrictions_on(file, &restrictions).next().is_some()
            })
    }

    /// Returns the policy's verdict on a command, the files that `call` uses, and whether that list
    /// is complete.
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

    fn violation(&self, file: &UsedFile) -> Option<Cause> {
        let path = &file.real;
        if self.limits.is_readable_anyway(path) && !file.is_written() {
            return None;
        }
        if self.limits.forbids(path) {
            return Some(Cause::ForbiddenPath(path.clone()));
        }
        let is_exact = file.certainty == Certainty::Exact;
        if self.limits.workspace_only && is_exact && !self.is_inside(path) {
            return Some(Cause::OutsideWorkspace(path.clone()));
        }
        let path = path.to_ascii_lowercase();
        let folder = path.strip_suffix("/permissions.json").unwrap_or(&path);
        let holds_rules = RULE_FOLDERS.contains(&folder.rsplit('/').next().unwrap_or_default());
        (holds_rules && file.is_written()).then_some(Cause::ChangesOwnRules)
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

    /// Why the user must be asked about `file`, if at all.
    fn cause_to_ask(
        &self,
        call: &Call,
        file: &UsedFile,
        restrictions: &[FileRestriction],
    ) -> Option<Cause> {
        let (path, is_command) = (self.relative(&file.real), call.action == Action::RunCommand);
        if let Some(cause) = self.violation(file) {
            return Some(cause);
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
            return Some(restriction.cause.clone());
        }
        let sensitivity = |path: &String| {
            let in_lent = self.limits.readable.iter().find_map(|it| path.strip_prefix(it.as_str()));
            let inner = in_lent.filter(|_| !file.is_written()).unwrap_or(self.relative(path));
            let kind = match file.access {
                Access::List => None,
                Access::Read => paths::sensitivity(inner),
                Access::Write => paths::sensitivity_to_change(inner),
            };
            kind.map(|kind| Cause::SensitiveFile {
                path: self.relative(path).into(),
                kind: kind.to_string(),
            })
        };
        let is_scratch = self.limits.scratch.iter().any(|it| paths::is_within(&file.real, it));
        let is_outside =
            file.is_written() && !self.is_inside(&file.real) && !(is_command && is_scratch);
        let outside = || is_outside.then(|| Cause::OutsideWorkspace(path.into()));
        [&file.real, &file.named].into_iter().find_map(sensitivity).or_else(outside)
    }

    /// The files restricted by the user's policy, the agent's definition and the project's rules.
    pub fn restrictions(&self) -> Vec<FileRestriction> {
        let mut all = Vec::new();
        let mut add = |access, pattern: &str, verdict, cause: &Cause, always_asks| {
            // The rule may name a link, or start from the home folder.
            let located = (!pattern.starts_with('*')).then(|| self.disk.locate(pattern));
            all.extend([pattern.to_owned()].into_iter().chain(located).map(|pattern| {
                FileRestriction { access, pattern, verdict, cause: cause.clone(), always_asks }
            }));
        };
        let mut add_command = |rule: &annals_domain::policy::Rule, cause: Cause, always_asks| {
            for (access, pattern) in rule.files() {
                add(*access, pattern, rule.verdict(), &cause, always_asks);
            }
        };
        for rule in self.policy.restrictions() {
            add_command(rule, Cause::Policy(format!("{rule} {}", rule.why())), false);
        }
        for rule in self.limits.rights.command_rules() {
            add_command(&rule, Cause::AgentRule(rule.verdict(), rule.to_string()), true);
        }
        for rule in &self.rules.deny {
            if let Some(command) = rule.command() {
                add_command(&command, Cause::ProjectDenies(rule.clone()), false);
            }
        }
        for rule in &self.rules.deny {
            let Some(access) = rule.access() else { continue };
            for path in rule.readings() {
                let path = match path.trim_start_matches("**/") {
                    anywhere if path.starts_with('*') || path.starts_with('~') => anywhere.into(),
                    _ => paths::resolve(self.folder, &path),
                };
                for pattern in [format!("{}/*", path.trim_end_matches('/')), path] {
                    add(
                        access,
                        &pattern,
                        Verdict::Deny,
                        &Cause::ProjectDenies(rule.clone()),
                        false,
                    );
                }
            }
        }
        all
    }

    fn is_covered(&self, path: &str, FileRestriction { pattern, .. }: &FileRestriction) -> bool {
        let path = if paths::is_absolute(pattern) { path } else { self.relative(path) };
        patterns::fits_path(pattern, path)
    }

    fn is_inside(&self, path: &str) -> bool {
        self.limits.workspace.iter().any(|root| paths::is_within(path, root))
    }

    /// Rules name a project's files from its folder, so that they hold in every checkout.
    fn relative<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(self.folder).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
    }
}

/// Files that a rule denies or asks about. A rule against `cat .env` covers `.env` for every tool.
#[derive(Clone, Debug)]
pub struct FileRestriction {
    /// The kind of access that is restricted.
    pub access: Access,
    /// A path in which `*` matches anything. A relative one applies in any folder.
    pub pattern: String,
    /// [`Verdict::Deny`] or [`Verdict::Ask`].
    pub verdict: Verdict,
    cause: Cause,
    /// Whether it is asked about even if a stored rule allows the call.
    always_asks: bool,
}
