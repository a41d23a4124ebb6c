//! What rules say about files. A rule against `cat .env` is about `.env`, whichever tool reads it.

use annals_domain::{
    paths, patterns,
    policy::{self, Access, Verdict},
};

use super::Gate;

/// Files that a rule denies, or asks about.
#[derive(Clone, Debug)]
pub struct FileRestriction {
    /// What may not be done with them.
    pub access: Access,
    /// A path in which `*` stands for anything. One that is relative holds in any folder.
    pub pattern: String,
    /// [`Verdict::Deny`] or [`Verdict::Ask`].
    pub verdict: Verdict,
    pub(super) reason: String,
    /// Whether it asks whatever rule is stored.
    pub(super) always_asks: bool,
}

impl Gate<'_> {
    /// Those of the person's policy, the agent's definition and the project's rules.
    pub fn restrictions(&self) -> Vec<FileRestriction> {
        let mut all = Vec::new();
        let mut add = |access, pattern: &str, verdict, reason: &str, always_asks| {
            // The rule may name a link, or start from the home folder.
            let located = (!pattern.starts_with('*')).then(|| self.disk.locate(pattern));
            all.extend([pattern.to_owned()].into_iter().chain(located).map(|pattern| {
                FileRestriction { access, pattern, verdict, reason: reason.into(), always_asks }
            }));
        };
        let mut add_command = |rule: &policy::Rule, reason: String, always_asks| {
            for (access, pattern) in rule.files() {
                add(*access, pattern, rule.verdict(), &reason, always_asks);
            }
        };
        for rule in self.policy.restrictions() {
            add_command(rule, format!("{rule} {}", rule.why()), false);
        }
        for rule in self.limits.rights.command_rules() {
            add_command(&rule, format!("{rule} is on this agent's {} list", rule.verdict()), true);
        }
        for rule in &self.rules.deny {
            if let Some(command) = rule.command() {
                add_command(&command, format!("the project denies {rule}"), false);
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
                        &format!("the project denies {rule}"),
                        false,
                    );
                }
            }
        }
        all
    }

    pub(super) fn is_covered(
        &self,
        path: &str,
        FileRestriction { pattern, .. }: &FileRestriction,
    ) -> bool {
        let path = if paths::is_absolute(pattern) { path } else { self.relative(path) };
        patterns::fits_path(pattern, path)
    }
}
