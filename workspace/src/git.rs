//! Runs `git` so that a repository's own settings cannot make it run anything else.

use std::{
    collections::BTreeMap,
    env,
    io::{BufReader, Read, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
    thread,
};

const SETTINGS: &[&str] = &[
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "core.quotePath=false",
    "diff.suppressBlankEmpty=false",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
    "protocol.allow=never",
];

/// Returns git's output, or `None` if it fails.
pub(crate) fn run(folder: &Path, arguments: &[&str]) -> Option<String> {
    try_run(folder, arguments).ok()
}

/// Returns git's output, or its error message.
pub(crate) fn try_run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    output(command(folder).args(arguments))
}

/// Like [`try_run`], for a command that reads or writes the working tree and so runs filters. The
/// user's filters, such as Git LFS, are kept. The repository's are disabled, because a sandboxed
/// command can set them.
pub(crate) fn run_with_user_filters(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let listed = try_run(folder, &["config", "--list", "--show-scope", "-z"])?;
    let (mut words, mut filters) = (listed.split('\0'), BTreeMap::new());
    while let Some((scope, entry)) = words.next().zip(words.next()) {
        let (key, value) = entry.split_once('\n').unwrap_or((entry, "true"));
        match scope {
            _ if !key.starts_with("filter.") => {}
            "system" | "global" => _ = filters.insert(key, value),
            _ => _ = filters.entry(key).or_insert(""),
        }
    }
    if listed.contains(char::REPLACEMENT_CHARACTER) && filters.keys().any(|key| !key.is_ascii()) {
        return Err("a filter in the repository's settings has a name that is not UTF-8".into());
    }
    let mut git = command(folder);
    git.env("GIT_CONFIG_COUNT", filters.len().to_string());
    for (index, (key, value)) in filters.into_iter().enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    output(git.args(arguments))
}

/// Starts git with pipes for its input and its output.
pub(crate) fn start(
    folder: &Path,
    arguments: &[&str],
) -> Result<(Child, BufReader<ChildStdout>), String> {
    spawn(command(folder).args(arguments).stderr(Stdio::null()))
}

/// Gives git `input`, and has `read` take its output as that comes.
pub(crate) fn pipe<T>(
    folder: &Path,
    arguments: &[&str],
    input: &str,
    read: impl FnOnce(&mut BufReader<ChildStdout>) -> T,
) -> Result<T, String> {
    let (mut git, mut output) = spawn(command(folder).args(arguments).stderr(Stdio::piped()))?;
    let (stdin, stderr, mut complaint) = (git.stdin.take(), git.stderr.take(), String::new());
    // Git waits while any pipe is full. If one breaks, its status says why.
    let result = thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut it| it.write_all(input.as_bytes())));
        scope.spawn(|| stderr.map(|mut it| it.read_to_string(&mut complaint)));
        read(&mut output)
    });
    match git.wait() {
        Ok(status) if status.success() => Ok(result),
        _ => Err(complaint.trim().into()),
    }
}

fn spawn(git: &mut Command) -> Result<(Child, BufReader<ChildStdout>), String> {
    let started = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut git = started.map_err(|cause| format!("git: {cause}"))?;
    let output = git.stdout.take().ok_or("git has no output")?;
    Ok((git, BufReader::new(output)))
}

fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // Inside a hook, these point at whichever repository ran it.
    let inherited = env::vars_os().map(|(name, _)| name);
    for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"GIT_")) {
        git.env_remove(name);
    }
    // A partial clone would otherwise fetch what it lacks, with a program of its choosing.
    git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("GIT_OPTIONAL_LOCKS", "0")]);
    git.arg("-C").arg(folder).args(["--no-pager", "--literal-pathspecs"]);
    git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    for folder in safe_folders_in_environment() {
        git.arg("-c").arg(format!("safe.directory={folder}"));
    }
    git
}

/// A container often has no other way to tell git to trust a folder that is mounted into it.
fn safe_folders_in_environment() -> impl Iterator<Item = String> {
    let count = env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(0_u16);
    let is_safe = |index: &u16| {
        env::var(format!("GIT_CONFIG_KEY_{index}"))
            .is_ok_and(|key| key.eq_ignore_ascii_case("safe.directory"))
    };
    (0..count)
        .filter(is_safe)
        .filter_map(|index| env::var(format!("GIT_CONFIG_VALUE_{index}")).ok())
}

fn output(git: &mut Command) -> Result<String, String> {
    let output = git.stdin(Stdio::null()).output().map_err(|cause| format!("git: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(String::from_utf8_lossy(&output.stderr).trim().into()),
    }
}
