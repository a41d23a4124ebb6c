//! Recorded paths, which may come from another machine and another system.

/// Whether `path` means the same from any folder.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\', '~']) || matches!(path.as_bytes(), [_, b':', b'/' | b'\\', ..])
}

/// Resolves `path` against `folder`, with `/` as the separator and without `.` and `..`. This works
/// on the text alone, so symlinks are not followed.
pub fn resolve(folder: &str, path: &str) -> String {
    let joined = match path.strip_prefix("~/").zip(home_above(folder)) {
        Some((rest, home)) => format!("{home}/{rest}"),
        None if is_absolute(path) || folder.is_empty() => path.into(),
        None => format!("{folder}/{path}"),
    };
    let joined = if joined.starts_with('/') { joined } else { joined.replace('\\', "/") };
    // The root is empty for `/`, or else a drive or a home. Only a home has anything above it.
    let (root, rest) = match joined.split_once('/') {
        Some((root, rest)) if is_absolute(&joined) => (Some(root), rest),
        _ => (None, joined.as_str()),
    };
    let mut parts = Vec::new();
    for part in rest.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            ".." if root.is_some_and(|root| !root.starts_with('~')) => {}
            _ => parts.push(part),
        }
    }
    match root {
        Some("") if parts.is_empty() => "/".into(),
        None if parts.is_empty() && !joined.is_empty() => ".".into(),
        _ => Vec::from_iter(root.into_iter().chain(parts)).join("/"),
    }
}

/// The home folder that `folder` is in, if it is in a usual one.
fn home_above(folder: &str) -> Option<&str> {
    let users = ["/home/", "/Users/"].into_iter().find(|users| folder.starts_with(users));
    let is_roots = folder == "/root" || folder.starts_with("/root/");
    let start = users.map(str::len).or(is_roots.then_some(1))?;
    Some(&folder[..folder[start..].find('/').map_or(folder.len(), |end| start + end)])
}

/// `path` without its `~`, for a home in an unusual place such as `/var/home/pat`. The home is taken
/// to be the part of `folder` that the same name follows, so this must not decide a permission.
pub fn guess_home(folder: &str, path: &str) -> Option<String> {
    let rest = path.strip_prefix("~/")?;
    let (folder, first) = (resolve("", folder) + "/", rest.split('/').next()?);
    let (home, _) = folder.split_once(&format!("/{first}/"))?;
    let is_home = home.rsplit('/').take(2).any(|name| matches!(name, "home" | "Users"));
    is_home.then(|| format!("{home}/{rest}"))
}

/// Whether the [resolved](resolve) `path` is `folder` or in it.
pub fn is_within(path: &str, folder: &str) -> bool {
    let folder = resolve("", folder);
    let folder = folder.trim_end_matches('/');
    let Some((start, rest)) = path.split_at_checked(folder.len()) else { return false };
    let is_windows = folder.as_bytes().get(1) == Some(&b':');
    (start == folder || is_windows && start.eq_ignore_ascii_case(folder))
        && (rest.is_empty() || rest.starts_with('/'))
}

/// The folders in a home where agents keep their own files, each with those in it that hold the
/// plans, notes and output of sessions.
const AGENT_FOLDERS: &[(&str, &[&str])] = &[
    (".claude", &["plans", "projects", "tasks", "teams", "todos"]),
    (".codex", &["memories", "sessions", "tmp"]),
    (".copilot", &["session-state"]),
    (".cursor", &["plans", "projects"]),
    (".gemini", &["tmp"]),
    (".agents", &[]),
];

/// Whether the [resolved](resolve) `path` is in one of the system's temporary folders.
pub fn is_temporary(path: &str) -> bool {
    let path = path.strip_prefix("/private").unwrap_or(path);
    ["/tmp", "/var/tmp", "/var/folders", "/dev/shm"].iter().any(|folder| is_within(path, folder))
        || in_home(path).is_some_and(|rest| is_within(rest, "AppData/Local/Temp"))
}

/// Whether using the [resolved](resolve) `path` is an agent's housekeeping: reading from an agent's
/// folder, or changing what a session keeps there. Changing its skills or instructions is not.
pub fn is_agents_own(path: &str, changes: bool) -> bool {
    let mut parts = in_home(path).unwrap_or_default().split('/');
    let (top, inner) = (parts.next(), parts.next().unwrap_or_default());
    let known = AGENT_FOLDERS.iter().find(|(folder, _)| Some(*folder) == top);
    known.is_some_and(|(_, working)| working.contains(&inner) || !changes && inner != "worktrees")
}

/// `path` from the home folder that it is in.
fn in_home(path: &str) -> Option<&str> {
    let path = path.get(1..).and_then(|rest| rest.strip_prefix(':')).unwrap_or(path);
    path.strip_prefix(home_above(path).unwrap_or("~"))?.strip_prefix('/')
}

/// Checks the text of a path that a model wrote, and describes what is wrong with it.
pub fn malformation(path: &str) -> Option<&'static str> {
    let lower = path.to_ascii_lowercase().replace("%25", "%");
    let decoded = [("%2e", "."), ("%2f", "/"), ("%5c", "/"), ("%c0%ae", "."), ("%00", "\0")]
        .iter()
        .fold(lower, |text, (code, plain)| text.replace(code, plain));
    if path.trim().is_empty() || path.len() > 4096 {
        Some("is empty, or too long for a path")
    } else if decoded.contains('\0') {
        Some("has a NUL in it")
    } else if decoded.split(['/', '\\']).any(|part| part == "..") {
        Some("has `..` in it, plain or encoded. Give the whole path")
    } else {
        None
    }
}

/// Whether `path` names a device such as `/dev/null`, and no file that is reached through `/dev`.
pub fn is_device(path: &str) -> bool {
    let name = path.strip_prefix("/dev/fd/").or(path.strip_prefix("/dev/"));
    name.is_some_and(|name| !name.contains('/') && name != "..")
}

const START_UP: &str = "shell start-up";
const GIT_SETTINGS: &str = "git hooks and settings";
const AGENT_SETTINGS: &str = "agent permissions";

/// Each kind of sensitive file, with its patterns. A pattern with a leading `/` matches whole names
/// anywhere in the path, and one without matches the end of a file's name.
const SENSITIVE: &[(&str, &[&str])] = &[
    ("SSH keys", &["/.ssh", "/id_rsa", "/id_ed25519", "/id_ecdsa", "/id_dsa"]),
    ("private key", &["/.gnupg", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore", ".kdbx"]),
    (
        "cloud credentials",
        &[
            "/.aws",
            "/.azure",
            "/.config/gcloud",
            "/.kube/config",
            "/kubeconfig",
            "/.docker/config.json",
            ".tfstate",
            ".tfvars",
        ],
    ),
    (
        "credentials",
        &[
            "/.netrc",
            "/.npmrc",
            "/.pypirc",
            "/.pgpass",
            "/.my.cnf",
            "/.git-credentials",
            "/.htpasswd",
            "/.vault-token",
            "/.config/gh",
            "/.cargo/credentials.toml",
            "/.password-store",
            "/keychains",
            "credentials.json",
            "/.codex/auth.json",
            "/oauth_creds.json",
            "/secrets.json",
            "/secrets.yaml",
            "/secrets.yml",
            "/secrets.toml",
        ],
    ),
    ("system accounts", &["/etc/passwd", "/etc/shadow", "/etc/sudoers", "/etc/sudoers.d"]),
    ("shell history", &["/.bash_history", "/.zsh_history", "/.psql_history", "/.mysql_history"]),
    (START_UP, &["/.bashrc", "/.bash_profile", "/.profile", "/.zshrc", "/.zshenv", "/.zprofile"]),
    (GIT_SETTINGS, &["/.git/hooks", "/.git/config", "/.gitconfig"]),
    (
        AGENT_SETTINGS,
        &[
            "/.claude/settings.json",
            "/.claude/settings.local.json",
            "/.codex/config.toml",
            "/.gemini/settings.json",
            "/.mcp.json",
            "/.annals",
        ],
    ),
];

/// Files that anyone may read, but whose content git or an agent later runs or obeys.
const SENSITIVE_TO_CHANGE: &[(&str, &[&str])] = &[
    (
        GIT_SETTINGS,
        &[
            "/.git/modules",
            "/.git/worktrees",
            "/.git/commondir",
            "/.git/config.worktree",
            "/.git/info/attributes",
            "/.config/git",
            "/.githooks",
            "/.husky",
        ],
    ),
    (
        AGENT_SETTINGS,
        &[
            "/.claude.json",
            "/.claude/agents",
            "/.claude/hooks",
            "/.codex/hooks.json",
            "/.codex/rules",
            "/.copilot",
            "/.cursor/cli.json",
            "/.cursor/cli-config.json",
            "/.cursor/hooks",
            "/.cursor/hooks.json",
            "/.cursor/mcp.json",
            "/.cursor/permissions.json",
            "/.cursor/sandbox.json",
            "/.gemini/policies",
            "/.github/hooks",
            "/.kimi-code/config.toml",
            "/.kimi-code/local.toml",
            "/.kimi-code/mcp.json",
            "/.kiro/agents",
            "/.kiro/hooks",
            "/.kiro/settings",
            "/.config/opencode",
            "/.opencode",
            "/opencode.json",
            "/opencode.jsonc",
        ],
    ),
];

const OPEN_FOLDERS: [&str; 5] = [
    "/.annals/plans/",
    "/.annals/research/",
    "/.annals/rules/",
    "/.annals/skills/",
    "/.annals/worktrees/",
];

/// The kind of sensitive file that the [resolved](resolve) `path` is, if any.
pub fn sensitivity(path: &str) -> Option<&'static str> {
    let path = format!("/{}", path.to_ascii_lowercase());
    // These folders hold work and prose, not permissions.
    let open = |folder: &&str| Some(path.rfind(folder)? + folder.len() - 1);
    let path = &path[OPEN_FOLDERS.iter().filter_map(open).max().unwrap_or(0)..];
    let name = path.rsplit('/').next().unwrap_or_default();
    if [".example", ".sample", ".template", ".dist", ".pub"].iter().any(|end| name.ends_with(end)) {
        return None;
    }
    if name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc" {
        return Some("environment file");
    }
    // Every pattern has one of these, and most paths have none but their last dot.
    let has_folders = path.contains("/.") || path.contains("/etc/") || path.contains("/keychains/");
    let matches = |pattern: &&str| {
        path.ends_with(pattern)
            || has_folders && pattern.starts_with('/') && path.contains(&format!("{pattern}/"))
    };
    let listed = SENSITIVE.iter().find(|(_, patterns)| patterns.iter().any(matches));
    listed
        .map(|(why, _)| *why)
        .or_else(|| crate::credentials::is_store(path).then_some("credentials"))
}

/// Like [`sensitivity`], for writing or removing `path`. More files are sensitive to that.
pub fn sensitivity_to_change(path: &str) -> Option<&'static str> {
    sensitivity(path).or_else(|| {
        let path = format!("/{}/", path.to_ascii_lowercase());
        let name = path.rsplit('/').nth(1).unwrap_or_default();
        // Replacing a folder replaces the settings in it.
        let is_replaced = |pattern: &str| {
            pattern.split('/').nth(1) == Some(name) && ![".config", ".github"].contains(&name)
        };
        let matches =
            |pattern: &&str| path.contains(&format!("{pattern}/")) || is_replaced(pattern);
        let found = SENSITIVE_TO_CHANGE.iter().find(|(_, it)| it.iter().any(matches));
        found.map(|(why, _)| *why)
    })
}

/// Whether `path` is sensitive for the secrets that it holds, and not as a program's settings.
pub fn holds_secrets(path: &str) -> bool {
    sensitivity(path).is_some_and(|why| ![START_UP, GIT_SETTINGS, AGENT_SETTINGS].contains(&why))
}

/// The sensitive files as globs, for a program that takes its rules in advance.
pub fn sensitive_globs(to_change: bool) -> Vec<String> {
    let lists = SENSITIVE.iter().chain(SENSITIVE_TO_CHANGE.iter().filter(|_| to_change));
    let patterns = lists.flat_map(|(_, patterns)| *patterns);
    let globs = patterns.chain(&[".env", "/.env.*", "/.envrc"]).flat_map(|pattern| {
        match pattern.starts_with('/') {
            true => vec![format!("**{pattern}"), format!("**{pattern}/**")],
            false => vec![format!("**/*{pattern}")],
        }
    });
    let stores = crate::credentials::stores().filter(|store| !store.is_settings);
    let stores = stores.map(|store| store.path.trim_start_matches('/'));
    globs.chain(stores.flat_map(|path| [format!("**/{path}"), format!("**/{path}/**")])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_by_their_text() {
        for (folder, path, expected) in [
            ("/home/ada/shop", "./src//../a.py", "/home/ada/shop/a.py"),
            ("/home/ada/shop", "../../../../etc/passwd", "/etc/passwd"),
            ("/home/ada/shop", "~/shop/a", "/home/ada/shop/a"),
            ("/root", "~/.ssh", "/root/.ssh"),
            ("/srv/shop", "~/a", "~/a"),
            (r"C:\Users\ada\shop", r"..\b.txt", "C:/Users/ada/b.txt"),
            ("", "src/a.py", "src/a.py"),
            ("/a", "..", "/"),
            ("/dev/shop", "../shop/./src//x/../a.rs", "/dev/shop/src/a.rs"),
            ("/dev", r"D:\..\a.rs", "D:/a.rs"),
            ("", "./src/../a.rs", "a.rs"),
            ("", "../../a.rs", "../../a.rs"),
            ("", "~/../a", "~/../a"),
            ("", "a/..", "."),
        ] {
            assert_eq!(resolve(folder, path), expected);
        }
    }

    #[test]
    fn a_folder_does_not_hold_one_whose_name_is_longer() {
        assert!(is_within("/a/shop/x", "/a/shop/") && is_within("c:/Shop/x", r"C:\shop"));
        assert!(!is_within("/a/shop-old/x", "/a/shop") && !is_within("/a/é", "/a/x"));
    }

    #[test]
    fn scratch_folders_are_known_on_each_system() {
        let temporary =
            ["/tmp/a", "/private/var/folders/x/T/a", "C:/Users/ada/AppData/Local/Temp/a"];
        assert_eq!(temporary.map(is_temporary), [true; 3]);
        assert_eq!(["/tmpfiles/a", "/srv/tmp/a", "é"].map(is_temporary), [false; 3]);
        for (path, read_and_changed) in [
            ("/Users/ada/.claude/plans/a.md", [true, true]),
            ("C:/Users/ada/.copilot/session-state/1/plan.md", [true, true]),
            ("~/.codex/skills/a/SKILL.md", [true, false]),
            ("/root/.claude/CLAUDE.md", [true, false]),
            ("/home/ada/.codex/worktrees/1/shop/a.rs", [false, false]),
            ("/home/ada/other/.claude/plans/a.md", [false, false]),
        ] {
            assert_eq!([false, true].map(|it| is_agents_own(path, it)), read_and_changed, "{path}");
        }
    }

    #[test]
    fn a_way_up_is_refused_however_it_is_written() {
        for path in
            ["../a", "a/..", r"a\..\b", "%2e%2E/a", "a%2f..%2fb", "%252e%252e/a", "a\0", " "]
        {
            assert!(malformation(path).is_some(), "{path}");
        }
        assert_eq!(["a..b", "...", "100%25.txt", "/a/./b"].map(malformation), [None; 4]);
    }

    #[test]
    fn secrets_are_sensitive_and_their_templates_are_not() {
        for path in
            ["/a/.env", "/a/.env.local", "~/.ssh/config", "/a/TLS.PEM", "/a/.git/hooks/pre-push"]
        {
            assert!(sensitivity(path).is_some(), "{path}");
        }
        for path in
            ["/a/.env.example", "/a/environment.py", "~/.ssh/id_rsa.pub", "/a/key.rs", "/a/.sshd/x"]
        {
            assert_eq!(sensitivity(path), None, "{path}");
        }
    }

    #[test]
    fn an_unusual_home_is_guessed_from_the_folder() {
        let guess = |folder| guess_home(folder, "~/shop/a.py");
        assert_eq!(guess("/var/home/pat/shop/src").as_deref(), Some("/var/home/pat/shop/a.py"));
        assert_eq!(guess(r"C:\Users\pat\shop").as_deref(), Some("C:/Users/pat/shop/a.py"));
        assert_eq!([guess("/srv/shop"), guess("/var/home/pat/shop2")], [None, None]);
    }
}
