//! What one approved command may do beyond the sandbox's defaults.

use std::{collections::BTreeSet, path::PathBuf};

use annals_domain::{
    credentials, plain_shell,
    policy::{self, Policy},
};
use annals_sources::Environment;

use super::{paths::places, tool_settings::ToolSettings};
use crate::gate::Cause;

/// With these, git still only fetches from a configured remote.
const FETCH_OPTIONS: &str = "--all --prune -p --tags -t --no-tags --quiet -q --verbose -v \
    --unshallow --ff-only --ff --no-ff --rebase -r --no-rebase --no-edit --autostash --heads";

#[derive(Default)]
pub(crate) struct Grants {
    /// Whether it may reach any machine.
    pub(super) network: bool,
    /// The programs whose credentials it gets.
    pub(super) programs: BTreeSet<String>,
    /// Whether it runs only those programs and harmless system tools.
    runs_nothing_else: bool,
    /// Whether the user approved the command, directly or by a rule.
    pub(super) is_approved: bool,
    pub(super) reads: Vec<PathBuf>,
    pub(super) writes: Vec<PathBuf>,
    /// Whether it may change the repository's configuration in any way.
    pub(super) configures_git: bool,
}

impl Grants {
    /// The grants for `line`. It runs only with the user's approval, direct or by a rule, if the
    /// gate found `causes` or the model `wants_network`.
    pub fn new(
        line: &str,
        causes: &[Cause],
        wants_network: bool,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Self {
        let is_approved = wants_network || !causes.is_empty();
        // A command that the default policy asks about runs only if the user allowed it in some
        // way.
        let judged = Policy::default().classify(line);
        let mut programs = match wants_network {
            true => judged.programs.iter().cloned().collect(),
            false => judged.online_programs(),
        };
        let is_known = |it: &String| programs.contains(it) || plain_shell::is_inert(it);
        let plain = plain_shell::commands(line);
        let runs_nothing_else =
            plain.as_ref().is_some_and(|all| all.iter().filter_map(|it| it.first()).all(is_known));
        // A command on the user's allow list does not open the network for the rest of its line.
        if !is_approved && !runs_nothing_else {
            programs.clear();
        }
        let network = wants_network || !programs.is_empty();
        let mut grants =
            Self { network, programs, runs_nothing_else, is_approved, ..Self::default() };
        if is_approved {
            let invocations = policy::invocations(line).unwrap_or_default();
            let words = invocations.iter().flat_map(|it| it.words.iter().skip(1));
            // The gate also follows globs, and names each file that it asks about.
            let asked = causes.iter().filter_map(|cause| match cause {
                Cause::SensitiveFile { path, .. } => Some(path.clone()),
                _ => None,
            });
            let named =
                asked.chain(words.chain(&judged.reads).map(|it| path_in(it))).map(|it| locate(&it));
            grants.configures_git = plain.is_some_and(|commands| {
                let starts = |words: &[String], start: &[&str]| {
                    words.get(..start.len()).is_some_and(|it| it == start)
                };
                let configures = |it: &Vec<String>| {
                    starts(it, &["git", "config"]) || starts(it, &["git", "remote"])
                };
                let is_inert =
                    |it: &Vec<String>| it.first().is_some_and(|it| plain_shell::is_inert(it));
                commands.iter().any(configures)
                    && commands.iter().all(|it| configures(it) || is_inert(it))
            });
            grants.reads = named.filter(|path| path.exists()).take(100).collect();
            grants.writes = judged.writes.iter().map(|path| locate(path)).collect();
        }
        grants
    }

    /// The grants for `line` if it only fetches from the project's git remotes. None of the agent's
    /// code runs then, so git may sign in and use any transport.
    pub fn of_plain_fetch(line: &str, tool_settings: &ToolSettings) -> Option<Self> {
        let is_fetch = |words: &[&str]| {
            let ["git", action, arguments @ ..] = words else { return false };
            let (options, operands): (Vec<&str>, Vec<&str>) =
                arguments.iter().partition(|it| it.starts_with('-'));
            let is_known = |option: &&str| FETCH_OPTIONS.split_whitespace().any(|it| it == *option);
            let is_name =
                |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "/._-:+".contains(c));
            tool_settings.runs_only_git(action)
                && options.iter().all(is_known)
                && operands.iter().all(is_name)
                && operands.first().is_none_or(|it| tool_settings.has_remote(it))
        };
        let commands = plain_shell::commands(line)?;
        let [words] = &commands[..] else { return None };
        is_fetch(&Vec::from_iter(words.iter().map(String::as_str))).then(|| Self {
            network: true,
            programs: ["git".to_owned()].into(),
            runs_nothing_else: true,
            ..Self::default()
        })
    }

    /// What the user is asked when the model wants the network.
    pub fn question(&self) -> String {
        let signs_in = |it: &&String| credentials::stores().any(|store| store.is_for(it));
        match &Vec::from_iter(self.programs.iter().filter(signs_in).map(String::as_str))[..] {
            [] => "it could reach any machine".into(),
            all => {
                format!("it could reach any machine, with your credentials for {}", all.join(", "))
            }
        }
    }

    fn uses(&self, store: &str) -> bool {
        let mut stores = credentials::stores().filter(|it| it.path == store);
        stores.any(|store| self.programs.iter().any(|it| store.is_for(it)))
    }

    /// Whether it may use the desktop's keyring. That holds every program's passwords, and on Linux
    /// the way to it, the session bus, can also start programs outside the sandbox.
    pub(super) fn has_keyring(&self) -> bool {
        self.uses(".config/gh") && self.runs_nothing_else
    }

    /// The sockets through which its programs sign in.
    pub(super) fn sockets(&self, environment: &Environment) -> Vec<PathBuf> {
        let variable = |name: &str| environment.variables.get(name).map(PathBuf::from);
        let mut sockets = Vec::from_iter(variable("SSH_AUTH_SOCK").filter(|_| self.uses(".ssh")));
        if self.has_keyring() {
            sockets.extend(variable("XDG_RUNTIME_DIR").map(|it| it.join("bus")));
            sockets.extend(places(".cache/git/credential/socket", environment));
        }
        sockets.iter().filter_map(|it| it.canonicalize().ok()).collect()
    }
}

/// The path in an argument such as `--config=$HOME/x`, `@x` or `x/*`, up to any glob.
fn path_in(word: &str) -> String {
    let path = word.rsplit_once('=').map_or(word, |(_, value)| value).trim_start_matches('@');
    let path = path.replacen("${HOME}", "~", 1).replacen("$HOME", "~", 1);
    match path.split_once(['*', '?']) {
        Some((start, _)) => start.rsplit_once('/').unwrap_or_default().0.into(),
        None => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_approved_use_of_the_network_opens_it() {
        for (line, expected) in [
            ("curl https://example.com", &["curl"][..]),
            ("npm test && git push", &["git"]),
            ("gh pr create --fill", &["gh"]),
            ("kubectl apply -f a.yaml", &["kubectl"]),
            ("aws s3 cp a s3://b", &["aws"]),
            ("rm -rf build && curl localhost:3000 && python3 t.py", &[]),
            ("npm install && python3 t.py", &[]),
        ] {
            let grants = Grants::new(line, &[Cause::NoSandbox], false, |path| path.into());
            assert_eq!(Vec::from_iter(&grants.programs), expected, "{line}");
            assert_eq!(grants.network, !expected.is_empty(), "{line}");
        }
        let listed = ["curl https://example.com | head", "curl https://example.com; python3 t.py"];
        assert_eq!(
            listed.map(|it| Grants::new(it, &[], false, |it| it.into()).network),
            [true, false]
        );
    }
}
