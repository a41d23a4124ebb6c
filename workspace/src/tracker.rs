//! Notices what commands do to the files of a worktree.
//!
//! What a file held before comes from git's index where that is current, and is kept in memory
//! where it is not. Nothing here runs a filter of the repository's.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Metadata},
    path::{Path, PathBuf},
};

use crate::git;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_HELD_BYTES: usize = 64 << 20;
/// More is a checkout or an unpacking, not the agent's writing.
const MAX_CHANGES: usize = 500;
const LISTING: [&str; 4] = ["ls-files", "--stage", "--debug", "-z"];

/// What a file held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Side {
    /// There was none.
    Absent,
    /// This.
    Text(String),
    /// Something binary, large or private.
    Opaque,
}

/// A file, before and after.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its whole path.
    pub path: PathBuf,
    /// What it held.
    pub before: Side,
    /// What it holds.
    pub after: Side,
    /// Whether git checked that out, so that it is someone's earlier work.
    pub is_from_git: bool,
}

/// The files of one worktree that git does not ignore, as they were last seen.
pub struct Tracker {
    root: PathBuf,
    files: BTreeMap<PathBuf, (Stamp, Held)>,
    held_bytes: usize,
    is_seeded: bool,
    /// How many commands are running.
    watchers: usize,
}

/// The size, and the times of the last change to the content and to the inode.
type Stamp = (u64, (i64, i64), (i64, i64));

enum Held {
    Blob(String),
    Text(String),
    Nothing,
}

impl Tracker {
    /// For the worktree at `root`. It reads nothing until a command starts.
    pub fn new(root: PathBuf) -> Self {
        Self { root, files: BTreeMap::new(), held_bytes: 0, is_seeded: false, watchers: 0 }
    }

    /// A command starts. What changed while none ran is not its doing.
    pub fn begin(&mut self) {
        if self.watchers == 0 {
            let differing =
                self.is_seeded.then(|| self.differing()).filter(|it| !self.is_outdated_by(it));
            for path in differing.unwrap_or_else(|| self.seed()) {
                self.take(&path);
            }
        }
        self.watchers += 1;
    }

    /// A command has ended.
    pub fn end(&mut self) {
        self.watchers = self.watchers.saturating_sub(1);
    }

    /// What has changed since the last look, and whether that is all of it. If git `may_have`
    /// brought files, those that are as its index has them are put down to that.
    pub fn changes(&mut self, may_have: bool) -> (Vec<Change>, bool) {
        let (differing, mut changes) = (self.differing(), Vec::new());
        let listing =
            may_have.then(|| git::run(&self.root, &LISTING)).flatten().unwrap_or_default();
        let staged: BTreeMap<_, _> = indexed(&listing)
            .into_iter()
            .map(|(path, stamp, _)| (self.root.join(path), stamp))
            .collect();
        let is_whole = differing.len() <= MAX_CHANGES;
        self.is_seeded &= !self.is_outdated_by(&differing);
        for (index, path) in differing.into_iter().enumerate() {
            let before = (index < MAX_CHANGES).then(|| self.last_seen(&path));
            self.take(&path);
            let Some(before) = before else { continue };
            let after = self.last_seen(&path);
            if before != after || after == Side::Opaque {
                let is_from_git = may_have && staged.get(&path).copied() == stamp(&path);
                changes.push(Change { path, before, after, is_from_git });
            }
        }
        (changes, is_whole)
    }

    /// Takes `path` as it is now, since its change is on record already.
    pub fn note(&mut self, path: &Path) {
        // Between commands it is left to the next to find, unless git ignores it.
        if self.watchers > 0 {
            self.take(path);
        }
    }

    fn take(&mut self, path: &Path) {
        if let Some((_, Held::Text(text))) = self.files.remove(path) {
            self.held_bytes -= text.len();
        }
        let Some(stamp) = stamp(path).filter(|_| path.starts_with(&self.root)) else { return };
        // A folder on the way may have become a link to somewhere else.
        let is_readable = stamp.0 <= MAX_FILE_BYTES
            && self.held_bytes < MAX_HELD_BYTES
            && path.canonicalize().is_ok_and(|real| real == path);
        let text = is_readable
            .then(|| fs::read_to_string(path).ok())
            .flatten()
            .filter(|it| !it.contains('\0'));
        self.held_bytes += text.as_ref().map_or(0, String::len);
        self.files.insert(path.into(), (stamp, text.map_or(Held::Nothing, Held::Text)));
    }

    /// Whether much of what is held may be left to git again, or no longer be watched at all.
    fn is_outdated_by(&self, differing: &BTreeSet<PathBuf>) -> bool {
        differing.len() > MAX_CHANGES
            || self.held_bytes >= MAX_HELD_BYTES
            || differing.iter().any(|path| path.ends_with(".gitignore"))
    }

    /// Starts afresh from git's index, and gives the files that are not as it has them.
    fn seed(&mut self) -> BTreeSet<PathBuf> {
        let listing = git::run(&self.root, &LISTING).unwrap_or_default();
        let files = indexed(&listing)
            .into_iter()
            .map(|(path, stamp, blob)| (self.root.join(path), (stamp, Held::Blob(blob.into()))));
        (self.files, self.held_bytes, self.is_seeded) = (files.collect(), 0, true);
        self.differing()
    }

    fn differing(&self) -> BTreeSet<PathBuf> {
        let walk = ignore::WalkBuilder::new(&self.root)
            .hidden(false)
            .ignore(false)
            .filter_entry(|it| it.file_name() != ".git")
            .build();
        let new = walk.flatten().filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
        let new =
            new.map(ignore::DirEntry::into_path).filter(|path| !self.files.contains_key(path));
        let changed = self.files.iter().filter(|(path, (seen, _))| stamp(path) != Some(*seen));
        new.chain(changed.map(|(path, _)| path.clone())).collect()
    }

    fn last_seen(&self, path: &Path) -> Side {
        match self.files.get(path) {
            None => Side::Absent,
            Some((_, Held::Text(text))) => Side::Text(text.clone()),
            Some(((size @ ..=MAX_FILE_BYTES, ..), Held::Blob(blob))) => {
                // Another length means that git converts the file, or that it is not UTF-8.
                let text = git::run(&self.root, &["cat-file", "blob", blob]);
                text.filter(|it| it.len() as u64 == *size && !it.contains('\0'))
                    .map_or(Side::Opaque, Side::Text)
            }
            Some(_) => Side::Opaque,
        }
    }
}

#[cfg(unix)]
fn stamp(path: &Path) -> Option<Stamp> {
    use std::os::unix::fs::MetadataExt;

    let it = fs::symlink_metadata(path).ok().filter(Metadata::is_file)?;
    Some((it.len(), (it.mtime(), it.mtime_nsec()), (it.ctime(), it.ctime_nsec())))
}

/// Git for Windows has a file's creation in place of its inode's change.
#[cfg(not(unix))]
fn stamp(path: &Path) -> Option<Stamp> {
    let it = fs::symlink_metadata(path).ok().filter(Metadata::is_file)?;
    let split = |time: std::io::Result<std::time::SystemTime>| {
        let since = time
            .ok()
            .and_then(|it| it.duration_since(std::time::UNIX_EPOCH).ok())
            .unwrap_or_default();
        (since.as_secs().cast_signed(), i64::from(since.subsec_nanos()))
    };
    Some((it.len(), split(it.modified()), split(it.created())))
}

/// Each entry is `MODE HASH STAGE\tPATH\0` and five lines of figures. Git does not promise that
/// form; a file whose entry is not understood is simply read.
pub fn indexed(mut listing: &str) -> Vec<(&str, Stamp, &str)> {
    let mut files = Vec::new();
    while let Some((head, rest)) = listing.split_once('\0') {
        let mut lines = rest.splitn(6, '\n');
        let figures = Vec::from_iter(lines.by_ref().take(5).flat_map(str::split_whitespace));
        listing = lines.next().unwrap_or_default();
        let after = |name: &str| figures.iter().skip_while(|word| **word != name).nth(1).copied();
        let time = |name| {
            let (seconds, nanos) = after(name)?.split_once(':')?;
            Some((seconds.parse().ok()?, nanos.parse().ok()?))
        };
        let entry = || {
            let (about, path) =
                head.split_once('\t').filter(|(about, _)| about.starts_with("100"))?;
            Some((
                path,
                (after("size:")?.parse().ok()?, time("mtime:")?, time("ctime:")?),
                about.split(' ').nth(1)?,
            ))
        };
        files.extend(entry());
    }
    files
}
