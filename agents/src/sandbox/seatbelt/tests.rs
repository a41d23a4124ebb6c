//! The profile's text is judged by a model of Seatbelt, so that these tests run on any system.
//! Only `the_trial_passes_on_a_mac` and the end-to-end tests show what the real one does.

use std::{cell::RefCell, collections::HashMap, os::unix::net::UnixListener};

use regex::Regex;

use super::*;
use crate::{
    sandbox::{
        folders::FolderAccess,
        network::NetworkAccess,
        protected::{Change, ProtectedPaths},
    },
    util::os,
};

/// Its name would end a string, and match other names in a pattern.
const SHOP: &str = r#"/Users/ada/.annals/worktrees/sh"op) (a.*\"#;
const FILE: &str = "REGULAR-FILE";
const FOLDER: &str = "DIRECTORY";

enum Form {
    Word(String),
    List(Vec<Form>),
}

impl Form {
    fn parse<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut forms = Vec::new();
        while let Some(token) = tokens.next().filter(|it| *it != ")") {
            forms.push(match token {
                "(" => Self::List(Self::parse(tokens)),
                word => Self::Word(word.trim_matches('"').into()),
            });
        }
        forms
    }

    fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    fn parts(&self) -> (&str, &[Self]) {
        let Self::List(forms) = self else { panic!("not a list") };
        (forms[0].word().unwrap(), &forms[1..])
    }
}

struct Model {
    rules: Vec<Form>,
    paths: Vec<PathBuf>,
    patterns: RefCell<HashMap<String, Regex>>,
}

impl Model {
    fn of(sandbox: &Sandbox) -> Self {
        let Profile { text, paths } = profile::of(sandbox, &["/private/tmp/ssh-1".into()]);
        let token = Regex::new(r#";.*|"[^"\\]*"|[()]|[^\s()]+"#).unwrap();
        let tokens = token.find_iter(&text).map(|it| it.as_str());
        let tokens = Vec::from_iter(tokens.filter(|it| !it.starts_with(';')));
        let count = |mark| tokens.iter().filter(|it| **it == mark).count();
        assert_eq!(count("("), count(")"));
        Self { rules: Form::parse(&mut tokens.into_iter()), paths, patterns: RefCell::default() }
    }

    /// The last rule that names the operation decides, or else the last for its family.
    fn allows(&self, operation: &str, target: &str, kind: &str) -> bool {
        let decide = |name: &str| {
            self.rules.iter().rev().map(Form::parts).find_map(|(action, rest)| {
                let filters = Vec::from_iter(rest.iter().filter(|it| it.word().is_none()));
                let applies = rest.iter().any(|it| it.word() == Some(name))
                    && (filters.is_empty()
                        || filters.iter().any(|it| self.holds(it, target, kind)));
                applies.then_some(action == "allow")
            })
        };
        let family = format!("{}*", operation.rsplit_once('-').unwrap().0);
        decide(operation).or_else(|| decide(&family)).unwrap_or(operation == "file-link")
    }

    fn holds(&self, filter: &Form, target: &str, kind: &str) -> bool {
        let holds = |it| self.holds(it, target, kind);
        match filter.parts() {
            ("require-all", parts @ [_, _, ..]) => parts.iter().all(holds),
            ("require-any", parts @ [_, _, ..]) => parts.iter().any(holds),
            ("require-not", [inner]) => !holds(inner),
            ("literal" | "global-name", [value]) => self.text(value) == target,
            ("subpath", [value]) => Path::new(target).starts_with(self.text(value)),
            ("vnode-type", [value]) => self.text(value) == kind,
            ("extension", _) => false,
            ("regex", [value]) => {
                let mut patterns = self.patterns.borrow_mut();
                let pattern = patterns.entry(self.text(value));
                pattern.or_insert_with_key(|it| Regex::new(it).unwrap()).is_match(target)
            }
            ("remote" | "local", [_, inner @ Form::List(_)]) => holds(inner),
            ("remote" | "local", [_, address]) => {
                let (address, target) = (self.text(address), target.split_once(':'));
                let (host, port) = address.split_once(':').unwrap();
                target.is_some_and(|it| ["*", it.0].contains(&host) && ["*", it.1].contains(&port))
            }
            (other, _) => panic!("{other} is malformed or unknown"),
        }
    }

    fn text(&self, form: &Form) -> String {
        form.word().map(String::from).unwrap_or_else(|| match form.parts() {
            ("param", [name]) => {
                self.paths[self.text(name)[1..].parse::<usize>().unwrap()].display().to_string()
            }
            ("regex-quote", [inner]) => regex::escape(&self.text(inner)),
            ("string-append", parts) => parts.iter().map(|it| self.text(it)).collect(),
            (other, _) => panic!("{other} is malformed or unknown"),
        })
    }
}

fn shop(path: &str) -> PathBuf {
    Path::new(SHOP).join(path).components().collect()
}

fn sandbox() -> Sandbox {
    let paths = |all: &[&str]| Vec::from_iter(all.iter().map(|it| shop(it)));
    let own = paths(&["", "/Users/ada/shop/.git"]);
    let free = paths(&["/private/tmp", "/private/var/folders/a/T", "/Users/ada/.npm", "/scratch"]);
    Sandbox {
        protected: ProtectedPaths {
            roots: own.clone(),
            git_folders: paths(&["/Users/ada/shop/.git"]),
            paths: paths(&["tools/hooks"]),
            fixed: [paths(&["tools/hooks"]), own.clone(), free.clone()].concat(),
            approved: paths(&[".cursor/mcp.json"]),
        },
        folders: FolderAccess {
            guarded: own.clone(),
            own,
            free,
            scratch: "/scratch".into(),
            forbidden: paths(&["/Users/ada/.annals", "private/vault"]),
            hidden: paths(&["/Users/ada/.ssh", "/Users/ada/.npmrc"]),
            absent: paths(&["/Users/ada/.npmrc"]),
            opened: paths(&[""]),
            ..FolderAccess::default()
        },
        network: NetworkAccess::default(),
        landlock: 0,
    }
}

#[test]
fn paths_are_parameters_and_never_part_of_the_text() {
    let profile = profile::of(&sandbox(), &[]);
    assert!(!profile.text.contains("/Users") && !profile.text.contains('\\'), "{}", profile.text);
    let mut command = Command::new("-sh");
    command.arg("a b").env("KEPT", "1").env_remove("GONE").current_dir(SHOP);
    let confined = confined(Path::new(SANDBOX_EXEC), &profile, &command);
    let words = Vec::from_iter(confined.get_args().map(|it| it.to_str().unwrap()));
    let index = profile.paths.iter().position(|it| it == Path::new(SHOP)).unwrap();
    assert_eq!(words[..2], ["-p", &profile.text]);
    assert_eq!(words[2 + index], format!("-DP{index}={SHOP}"));
    assert_eq!(words[2 + profile.paths.len()..], ["--", "-sh", "a b"]);
    assert!(confined.get_envs().eq(command.get_envs()));
    assert_eq!(confined.get_current_dir(), Some(Path::new(SHOP)));
}

#[test]
fn it_reads_all_but_what_is_closed_and_writes_only_in_its_folders() {
    let model = Model::of(&sandbox());
    for (operation, path, kind, expected) in [
        ("file-read-data", "/usr/lib/dyld", FILE, true),
        ("file-read-data", "cart.py", FILE, true),
        ("file-read-data", "private/vault/gold", FILE, false),
        ("file-read-data", "/Users/ada/.annals/settings.jsonc", FILE, false),
        ("file-read-data", "/Users/ada/.ssh/id_rsa", FILE, false),
        ("file-read-data", "/dev/ttys001", "TTY", false),
        ("file-read-metadata", "/Users/ada/.annals/worktrees", FOLDER, true),
        ("file-read-metadata", "/Users/ada/.npmrc", FILE, false),
        ("file-write-data", "cart.py", FILE, true),
        ("file-write-data", "/dev/null", "CHARACTER-DEVICE", true),
        ("file-write-data", "/Users/ada/.npm/a/.git/config", FILE, true),
        ("file-write-data", "/Users/ada/notes.txt", FILE, false),
        ("file-write-data", "/Users/ada/shop/cart.py", FILE, false),
        ("file-write-data", "private/vault/gold", FILE, false),
        ("file-write-data", "/private/var/folders/a/T/xcrun_db", FILE, false),
        ("file-write-create", ".mcp.j\u{17f}on", FILE, false),
        ("file-write-create", "src/head", FILE, false),
        ("file-write-create", "src/head", FOLDER, true),
        ("file-write-create", "/Users/ada/shop/.git/objects/ab", FOLDER, true),
        ("file-write-create", "/Users/ada/shop/.git/worktrees/a/rebase-merge", FOLDER, true),
        ("file-write-create", "/Users/ada/shop/.git/modules/a/objects/ab", FOLDER, true),
        ("file-write-create", "/Users/ada/shop/.git/modules/a", FOLDER, false),
        ("file-write-create", "/scratch/own.sock", "SOCKET", true),
        ("file-write-unlink", "src", FOLDER, true),
        ("file-write-unlink", "private", FOLDER, false),
        ("file-write-unlink", "tools", FOLDER, false),
        ("file-write-unlink", "/Users/ada/shop/.git", FOLDER, false),
        ("file-write-unlink", "/private/tmp/made", FOLDER, true),
        ("file-write-unlink", "/private/tmp/ssh-1", FOLDER, false),
        ("file-write-unlink", "/private/tmp/ssh-1/agent", "SOCKET", false),
        ("file-link", "cart.py", FILE, true),
        ("file-link", "/Users/ada/notes.txt", FILE, false),
        ("file-link", "/Users/ada/shop/.git/config", FILE, false),
    ] {
        let allowed = model.allows(operation, shop(path).to_str().unwrap(), kind);
        assert_eq!(allowed, expected, "{operation} {path}");
    }
}

#[test]
fn it_refuses_every_change_that_linux_refuses_and_few_others() {
    let (sandbox, mut paths) = (sandbox(), vec![shop(""), shop("/Users/ada/shop/.git")]);
    let names = "src .git a.GIT config hooks refs modules worktrees remotes node_modules .Claude .vscode tasks.json HEAD tools";
    let mut last = paths.clone();
    for _ in 0..3 {
        last = last.iter().flat_map(|it| names.split(' ').map(|name| it.join(name))).collect();
        paths.extend(last.clone());
    }
    let deeper = ".git/worktrees/a/refs/config .git/worktrees/a/commondir a.git/refs/b.git/config \
        .claude/node_modules/.claude/a node_modules/a/.claude/a .cursor/mcp.json .cursor/hooks.json";
    paths.extend(deeper.split(' ').map(shop));
    let (model, mut refusals) = (Model::of(&sandbox), 0);
    for path in &paths[2..] {
        let text = path.to_str().unwrap();
        // The patterns are stricter where git folders and packages hold each other.
        let is_apart = |name: &&str| name.ends_with(".git") || *name == "node_modules";
        let is_nested = text.to_lowercase().split('/').filter(is_apart).count() > 1;
        for (change, operation, kind) in [
            (Change::Write, "file-write-data", FILE),
            (Change::Write, "file-write-create", FILE),
            (Change::Remove, "file-write-unlink", FILE),
            (Change::Redirect, "file-write-create", "SYMLINK"),
        ] {
            let on_linux = sandbox.protected.refuses(path, change);
            let on_macos = !model.allows(operation, text, kind);
            assert!(on_macos == on_linux || on_macos && is_nested, "{change:?} {text}: {on_macos}");
            refusals += usize::from(on_linux);
        }
    }
    assert!(refusals > paths.len() && refusals < paths.len() * 3, "{refusals} of {}", paths.len());
}

#[test]
fn other_machines_sockets_and_the_keychain_need_a_grant() {
    let mut sandbox = sandbox();
    sandbox.network.upstream.https = "localhost:3128".into();
    let before = Model::of(&sandbox);
    (sandbox.network.is_open, sandbox.folders.has_keychain) = (true, true);
    sandbox.folders.sockets.push("/private/tmp/ssh-1/agent".into());
    let granted = Model::of(&sandbox);
    for (operation, target, expected) in [
        ("network-outbound", "localhost:3000", [true, true]),
        ("network-outbound", "/scratch/own.sock", [true, true]),
        ("network-outbound", "localhost:53", [false, true]),
        ("network-outbound", "localhost:3128", [false, true]),
        ("network-outbound", "example.com:443", [false, true]),
        ("network-outbound", "/private/var/run/mDNSResponder", [false, true]),
        ("network-outbound", "/private/tmp/ssh-1/agent", [false, true]),
        ("network-outbound", "/private/var/run/docker.sock", [false, false]),
        ("mach-lookup", "com.apple.SecurityServer", [false, true]),
        ("mach-lookup", "com.apple.coreservices.launchservicesd", [false, false]),
    ] {
        assert_eq!(
            [&before, &granted].map(|it| it.allows(operation, target, "")),
            expected,
            "{target}"
        );
    }
}

#[test]
fn folders_that_hold_a_socket_are_found() {
    let top = tempfile::tempdir().unwrap();
    ["agent", "other"].iter().for_each(|it| fs::create_dir(top.path().join(it)).unwrap());
    let _socket = UnixListener::bind(top.path().join("agent/socket")).unwrap();
    assert_eq!(socket_folders([top.path().into()].into_iter()), [top.path().join("agent")]);
}

#[test]
fn the_trial_fails_if_the_program_is_missing_refuses_or_confines_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("sandbox-exec");
    assert_eq!(trial::run(&program).unwrap_err().kind(), io::ErrorKind::NotFound);
    let all = r#"["work", "outside", "hidden", "settings", "config", "link", "folder", "repository", "signal"]"#;
    for (script, expected) in [
        ("echo sandbox_apply: Operation not permitted >&2; exit 71", "[]. sandbox_apply"),
        ("until [ \"$1\" = -- ]; do shift; done; shift; exec \"$@\"", all),
    ] {
        // Written by another process, since a file that one of our threads holds open cannot be run.
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(&program).arg(script);
        assert!(write.status().unwrap().success());
        os::make_runnable(&fs::File::open(&program).unwrap()).unwrap();
        let error = trial::run(&program).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
#[cfg(target_os = "macos")]
fn the_trial_passes_on_a_mac() {
    trial::run(Path::new(SANDBOX_EXEC)).unwrap();
}
