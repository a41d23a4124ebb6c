//! What one command gets beyond the usual bounds, and the credentials that the rest do not get.

use std::{
    collections::{BTreeSet, HashMap},
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use annals_domain::{
    credentials, plain_shell,
    policy::{self, Policy},
};
use annals_sources::Environment;

use super::{
    SandboxRequest,
    folders::{self, FolderAccess},
    tool_settings::ToolSettings,
};
use crate::{gate::Cause, util::disk};

/// With these, git still only fetches from a configured remote.
const FETCH_OPTIONS: &str = "--all --prune -p --tags -t --no-tags --quiet -q --verbose -v \
    --unshallow --ff-only --ff --no-ff --rebase -r --no-rebase --no-edit --autostash --heads";

/// npm and pip keep their registries and their passwords in one file, and pass over one that
/// they cannot read. Each gets a copy with no passwords, through this variable.
const COPIED: [(&str, &[&str]); 2] = [
    ("NPM_CONFIG_USERCONFIG", &[".npmrc"]),
    ("PIP_CONFIG_FILE", &[".config/pip/pip.conf", ".pip/pip.conf"]),
];

#[derive(Default)]
pub(crate) struct Grants {
    /// Whether it may reach any machine.
    pub(super) network: bool,
    /// The programs whose credentials it gets.
    pub(super) programs: BTreeSet<String>,
    /// Whether those programs are all that it runs, the system's plain tools aside.
    runs_nothing_else: bool,
    /// Whether the person saw the line, or has a rule for it.
    is_approved: bool,
    pub(super) reads: Vec<PathBuf>,
    pub(super) writes: Vec<PathBuf>,
    /// Whether it may change the repository's configuration in any way.
    pub(super) configures_git: bool,
}

impl Grants {
    /// For `line`, which the person or a rule of theirs must approve if there are `causes`.
    /// `wants_network` says that the model asked for the network, which the person must approve.
    pub fn new(
        line: &str,
        causes: &[Cause],
        wants_network: bool,
        locate: impl Fn(&str) -> PathBuf,
    ) -> Self {
        let is_approved = wants_network || !causes.is_empty();
        // What the default policy asks about runs only if the person allowed it, in some way.
        let judged = Policy::default().classify(line);
        let mut programs = match wants_network {
            true => judged.programs.iter().cloned().collect(),
            false => judged.online_programs(),
        };
        let is_known = |it: &String| programs.contains(it) || plain_shell::is_inert(it);
        let plain = plain_shell::commands(line);
        let runs_nothing_else =
            plain.as_ref().is_some_and(|all| all.iter().filter_map(|it| it.first()).all(is_known));
        // A command on their allow list does not carry the rest of its line along.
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

    /// Those of `line` if it only has git fetch from the project's remotes. None of the agent's
    /// code runs then, so git can sign in and use any transport.
    pub fn of_plain_fetch(line: &str, survey: &ToolSettings) -> Option<Self> {
        let is_fetch = |words: &[&str]| {
            let ["git", action, arguments @ ..] = words else { return false };
            let (options, operands): (Vec<&str>, Vec<&str>) =
                arguments.iter().partition(|it| it.starts_with('-'));
            let is_known = |option: &&str| FETCH_OPTIONS.split_whitespace().any(|it| it == *option);
            let is_name =
                |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "/._-:+".contains(c));
            survey.runs_only_git(action)
                && options.iter().all(is_known)
                && operands.iter().all(is_name)
                && operands.first().is_none_or(|it| survey.has_remote(it))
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

    /// What the person is asked when the model wants the network.
    pub fn question(&self) -> String {
        let signs_in = |it: &&String| credentials::stores().any(|store| store.is_for(it));
        match &Vec::from_iter(self.programs.iter().filter(signs_in).map(String::as_str))[..] {
            [] => "it could reach any machine".into(),
            all => {
                format!("it could reach any machine, with your credentials for {}", all.join(", "))
            }
        }
    }

    /// The sockets through which its programs sign in.
    pub(super) fn sockets(&self, environment: &Environment) -> Vec<PathBuf> {
        let variable = |name: &str| environment.variables.get(name).map(PathBuf::from);
        let uses = |path: &str| {
            let mut stores = credentials::stores().filter(|store| store.path == path);
            stores.any(|store| self.programs.iter().any(|it| store.is_for(it)))
        };
        let mut sockets = Vec::from_iter(variable("SSH_AUTH_SOCK").filter(|_| uses(".ssh")));
        // The session's bus has the keyring, and can also start programs outside the sandbox.
        if uses(".config/gh") && self.runs_nothing_else {
            sockets.extend(variable("XDG_RUNTIME_DIR").map(|it| it.join("bus")));
            sockets.extend(folders::places(".cache/git/credential/socket", environment));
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

/// Takes out of `variables` the credentials that the command is not granted.
pub(super) fn withhold(
    SandboxRequest { plan, environment, grants, line, scratch, .. }: &SandboxRequest,
    folders: &FolderAccess,
    variables: &mut HashMap<String, OsString>,
) -> io::Result<()> {
    let named = Vec::from_iter(line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let is_granted = |name: &String| {
        plan.settings.engine.sandbox_variables.contains(name)
            || grants.is_approved && named.contains(&name.as_str())
            || grants.programs.iter().any(|program| credentials::is_variable_for(name, program))
            || grants.network && name.to_ascii_lowercase().ends_with("_proxy")
    };
    variables.retain(|name, value| {
        let text = value.to_string_lossy().into_owned();
        if is_granted(name) || !credentials::is_variable(name, &text) {
            return true;
        }
        // Without its registry's address, a package manager would turn to the public one.
        let address = without_logins(&text);
        let is_safe = !credentials::is_variable(name, &address);
        *value = address.into();
        is_safe
    });

    for (variable, files) in COPIED {
        let files =
            files.iter().filter_map(|file| folders::places(file, environment).into_iter().next());
        let hidden =
            files.filter_map(|it| it.canonicalize().ok()).find(|it| folders.hidden.contains(it));
        if let Some(settings) = hidden.and_then(|file| fs::read_to_string(file).ok()) {
            let copy = scratch.join(variable.to_ascii_lowercase());
            disk::write(&copy, without_credentials(&settings).as_bytes(), None)?;
            variables.remove(&variable.to_ascii_lowercase());
            variables.insert(variable.into(), copy.into());
        }
    }

    // With the network and no question, it must find no program of the agent's making.
    if grants.network
        && !grants.is_approved
        && let Some(path) = variables.get_mut("PATH")
    {
        let is_safe = |folder: &PathBuf| {
            let is_writable = |it: &Path| {
                folders::is_within(it, &folders.guarded) || folders::is_within(it, &folders.free)
            };
            folder.is_absolute()
                && !is_writable(folder)
                && folder.canonicalize().is_ok_and(|it| !is_writable(&it))
        };
        let safe = env::split_paths(path).filter(is_safe).chain(["/usr/bin".into()]);
        *path = env::join_paths(safe).map_err(io::Error::other)?;
    }
    Ok(())
}

fn without_credentials(settings: &str) -> String {
    let is_setting = |line: &&str| {
        let name = line.split_once('=').map(|(name, _)| name.trim());
        let is_other = line.starts_with('[') || line.trim_start().starts_with("http");
        (is_other || name.is_some_and(|name| name != "key" && !name.starts_with(['/', '#', ';'])))
            && !credentials::is_in(line)
    };
    without_logins(settings).lines().filter(is_setting).flat_map(|line| [line, "\n"]).collect()
}

/// `text` with what comes before the host taken out of each address.
fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, part| {
        let authority = part.split(['/', ' ', '\n']).next().unwrap_or_default();
        kept + "://" + &part[authority.rfind('@').map_or(0, |at| at + 1)..]
    })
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
