//! Fetches one commit of a remote repository. It is never checked out, so none of its attributes,
//! symlinks or submodules take effect.

use std::{
    ffi::OsStr,
    fs::{self, File},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// These would point git at another repository. The user's other variables are kept, since they say
/// how to reach a server.
const LOCAL_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];
const INIT: [&str; 4] = ["init", "--quiet", "--bare", "--template="];
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "gc.auto=0",
    "maintenance.auto=false",
    "http.lowSpeedLimit=100",
    "http.lowSpeedTime=60",
];

/// An empty bare repository to fetch into. Its methods fail with git's error message.
pub struct Download<'a>(&'a Path);

/// A file in the commit.
#[derive(Clone, Debug)]
pub struct TreeEntry {
    /// Its path in the commit, which may be unsafe to write to.
    pub path: PathBuf,
    /// What it is.
    pub kind: FileKind,
    /// Its length in bytes.
    pub size: u64,
    object: String,
}

/// The kinds of entry in a git tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// An ordinary file.
    Plain,
    /// An executable file.
    Program,
    /// A symbolic link, whose content is its target.
    Link,
    /// Another repository.
    Submodule,
}

impl<'a> Download<'a> {
    /// Creates the repository in the empty `folder`.
    pub fn new(folder: &'a Path) -> Result<Self, String> {
        let download = Self(folder);
        output(download.git().args(INIT))?;
        Ok(download)
    }

    /// Applies the user's `insteadOf` settings to `url`, without using the network.
    pub fn real_url(&self, url: &str) -> Result<String, String> {
        output(self.git().args(["ls-remote", "--get-url", "--", url])).map(line)
    }

    /// Fetches `reference` and returns the commit's id. With `directly`, it uses no proxy and
    /// follows no redirect.
    pub fn fetch(&self, url: &str, reference: &str, directly: bool) -> Result<String, String> {
        let fetch = |depth: &[&str]| {
            let mut git = self.git();
            if directly {
                git.args(["-c", "http.followRedirects=false", "-c", "http.proxy="]);
            }
            git.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]).args(depth);
            output(git.args(["--", url, reference]))
        };
        let fetch = || match fetch(&["--depth=1"]) {
            // A plain file server does not support shallow fetches.
            Err(complaint) if complaint.contains("shallow") => fetch(&[]),
            result => result,
        };
        match fetch() {
            Err(complaint) if complaint.contains("mismatched algorithms") => {
                fs::remove_dir_all(self.0).map_err(|cause| cause.to_string())?;
                output(self.git().args(INIT).arg("--object-format=sha256"))?;
                fetch()
            }
            result => result,
        }?;
        output(self.git().args(["rev-parse", "--verify", "FETCH_HEAD^{commit}"])).map(line)
    }

    /// Lists the files in the fetched commit.
    pub fn files(&self) -> Result<Vec<TreeEntry>, String> {
        let listing = output(self.git().args(["ls-tree", "-r", "-l", "-z", "FETCH_HEAD"]))?;
        let files = listing.split(|byte| *byte == 0).filter_map(|entry| {
            let (head, path) = entry.split_at(entry.iter().position(|byte| *byte == b'\t')?);
            let mut words = str::from_utf8(head).ok()?.split_whitespace();
            let kind = match words.next()? {
                "100755" => FileKind::Program,
                "120000" => FileKind::Link,
                "160000" => FileKind::Submodule,
                _ => FileKind::Plain,
            };
            let (object, size) = (words.nth(1)?.into(), words.next()?.parse().unwrap_or(0));
            Some(TreeEntry { path: OsStr::from_bytes(&path[1..]).into(), kind, size, object })
        });
        Ok(files.collect())
    }

    /// Returns the contents of each of `files`, none of which may be a submodule.
    pub fn read(&self, files: &[TreeEntry]) -> Result<Vec<Vec<u8>>, String> {
        // The input comes from a file, because two pipes could deadlock.
        let wanted = self.0.join("wanted");
        let objects = String::from_iter(files.iter().map(|file| format!("{}\n", file.object)));
        let input = fs::write(&wanted, objects).and_then(|()| File::open(&wanted));
        let input = input.map_err(|cause| cause.to_string())?;
        let all = output(self.git().args(["cat-file", "--batch=%(objectname)"]).stdin(input))?;
        let mut rest = all.as_slice();
        let contents = files.iter().map(|file| {
            let body = rest.strip_prefix(file.object.as_bytes())?.strip_prefix(b"\n")?;
            let (content, after) = body.split_at_checked(usize::try_from(file.size).ok()?)?;
            rest = after.strip_prefix(b"\n")?;
            Some(content.to_vec())
        });
        contents.collect::<Option<_>>().ok_or_else(|| "the repository lacks a file".into())
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        for name in LOCAL_VARIABLES {
            git.env_remove(name);
        }
        git.envs([("GIT_TERMINAL_PROMPT", "0"), ("LC_ALL", "C")]);
        git.env("GIT_ALLOW_PROTOCOL", "file:http:https:ssh").stdin(Stdio::null());
        git.arg("--git-dir").arg(self.0).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        git
    }
}

fn output(git: &mut Command) -> Result<Vec<u8>, String> {
    let output = git.output().map_err(|cause| format!("git cannot be run: {cause}"))?;
    if output.status.success() { Ok(output.stdout) } else { Err(line(output.stderr)) }
}

fn line(bytes: Vec<u8>) -> String {
    let text = String::from_utf8_lossy(&bytes);
    let first = text.lines().find(|line| !line.starts_with("warning:")).unwrap_or_default();
    first.trim_start_matches("fatal: ").trim().into()
}
