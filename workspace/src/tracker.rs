//! Detects the changes that commands make to the files of a worktree.
//!
//! A file's earlier content comes from git's index if that is current, and is otherwise kept in
//! memory. The repository's filters are never run.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::git;

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_HELD_BYTES: usize = 64 << 20;
/// More changes than this come from a checkout or an archive, not from the agent's own edits.
const MAX_CHANGES: usize = 500;
const LISTING: [&str; 4] = ["ls-files", "--stage", "--debug", "-z"];

/// The content of a file before or after a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileContent {
    /// The file does not exist.
    Absent,
    /// The file holds this text.
    Text(String),
    /// The file is binary, large or private.
    Opaque,
}

/// A file, before and after.
#[derive(Clone, Debug)]
pub struct FileChange {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its earlier content.
    pub before: FileContent,
    /// Its current content.
    pub after: FileContent,
    /// Whether git checked the new content out, which makes it someone's earlier work.
    pub is_from_git: bool,
}

/// Remembers the last seen state of the files in a worktree that git does not ignore.
pub struct ChangeTracker {
    root: PathBuf,
    files: BTreeMap<PathBuf, (Stamp, StoredContent)>,
    held_bytes: usize,
    has_index: bool,
    /// How many commands are running.
    running_commands: usize,
}

/// The size, and the times of the last change to the content and to the inode.
type Stamp = (u64, (i64, i64), (i64, i64));

enum StoredContent {
    Blob(String),
    Text(String),
    Nothing,
}

impl ChangeTracker {
    /// Tracks the worktree at `root`. Nothing is read until a command starts.
    pub fn new(root: PathBuf) -> Self {
        Self { root, files: BTreeMap::new(), held_bytes: 0, has_index: false, running_commands: 0 }
    }

    /// Notes that a command starts. Changes made while no command ran are not attributed to it.
    pub fn begin(&mut self) {
        if self.running_commands == 0 {
            let changed_paths =
                self.has_index.then(|| self.changed_paths()).filter(|it| !self.is_outdated_by(it));
            for path in changed_paths.unwrap_or_else(|| self.reset_from_index()) {
                self.remember(&path);
            }
        }
        self.running_commands += 1;
    }

    /// Notes that a command has ended.
    pub fn end(&mut self) {
        self.running_commands = self.running_commands.saturating_sub(1);
    }

    /// Returns the changes since the last call, and whether that list is complete. With
    /// `may_be_from_git`, files that match git's index are marked as checked out.
    pub fn changes(&mut self, may_be_from_git: bool) -> (Vec<FileChange>, bool) {
        let (changed_paths, mut changes) = (self.changed_paths(), Vec::new());
        let listing =
            may_be_from_git.then(|| git::run(&self.root, &LISTING)).flatten().unwrap_or_default();
        let staged: BTreeMap<_, _> = parse_index(&listing)
            .into_iter()
            .map(|(path, stamp, _)| (self.root.join(path), stamp))
            .collect();
        let is_whole = changed_paths.len() <= MAX_CHANGES;
        self.has_index &= !self.is_outdated_by(&changed_paths);
        for (index, path) in changed_paths.into_iter().enumerate() {
            let before = (index < MAX_CHANGES).then(|| self.last_seen(&path));
            self.remember(&path);
            let Some(before) = before else { continue };
            let after = self.last_seen(&path);
            if before != after || after == FileContent::Opaque {
                let is_from_git = may_be_from_git && staged.get(&path).copied() == stamp(&path);
                changes.push(FileChange { path, before, after, is_from_git });
            }
        }
        (changes, is_whole)
    }

    /// Accepts the current content of `path`, because its change has already been recorded.
    pub fn note(&mut self, path: &Path) {
        // Between commands, the next command's scan finds the file, unless git ignores it.
        if self.running_commands > 0 {
            self.remember(path);
        }
    }

    fn remember(&mut self, path: &Path) {
        if let Some((_, StoredContent::Text(text))) = self.files.remove(path) {
            self.held_bytes -= text.len();
        }
        let Some(stamp) = stamp(path).filter(|_| path.starts_with(&self.root)) else { return };
        // A parent folder may have been replaced by a symlink to somewhere else.
        let is_readable = stamp.0 <= MAX_FILE_BYTES
            && self.held_bytes < MAX_HELD_BYTES
            && path.canonicalize().is_ok_and(|real| real == path);
        let text = is_readable
            .then(|| fs::read_to_string(path).ok())
            .flatten()
            .filter(|it| !it.contains('\0'));
        self.held_bytes += text.as_ref().map_or(0, String::len);
        self.files
            .insert(path.into(), (stamp, text.map_or(StoredContent::Nothing, StoredContent::Text)));
    }

    /// Whether starting again from git's index would free much memory, or change which files are
    /// tracked.
    fn is_outdated_by(&self, changed_paths: &BTreeSet<PathBuf>) -> bool {
        changed_paths.len() > MAX_CHANGES
            || self.held_bytes >= MAX_HELD_BYTES
            || changed_paths.iter().any(|path| path.ends_with(".gitignore"))
    }

    /// Starts again from git's index, and returns the files that differ from it.
    fn reset_from_index(&mut self) -> BTreeSet<PathBuf> {
        let listing = git::run(&self.root, &LISTING).unwrap_or_default();
        let files = parse_index(&listing).into_iter().map(|(path, stamp, blob)| {
            (self.root.join(path), (stamp, StoredContent::Blob(blob.into())))
        });
        (self.files, self.held_bytes, self.has_index) = (files.collect(), 0, true);
        self.changed_paths()
    }

    fn changed_paths(&self) -> BTreeSet<PathBuf> {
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

    fn last_seen(&self, path: &Path) -> FileContent {
        match self.files.get(path) {
            None => FileContent::Absent,
            Some((_, StoredContent::Text(text))) => FileContent::Text(text.clone()),
            Some(((size @ ..=MAX_FILE_BYTES, ..), StoredContent::Blob(blob))) => {
                // Another length means that git converts the file, or that it is not UTF-8.
                let text = git::run(&self.root, &["cat-file", "blob", blob]);
                text.filter(|it| it.len() as u64 == *size && !it.contains('\0'))
                    .map_or(FileContent::Opaque, FileContent::Text)
            }
            Some(_) => FileContent::Opaque,
        }
    }
}

/// Parses `git ls-files --debug`, where each entry is `MODE HASH STAGE\tPATH\0` and five lines of
/// figures. Git does not guarantee this format, so a file whose entry cannot be parsed is read from
/// disk instead.
pub fn parse_index(mut listing: &str) -> Vec<(&str, Stamp, &str)> {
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

fn stamp(path: &Path) -> Option<Stamp> {
    let it = fs::symlink_metadata(path).ok().filter(Metadata::is_file)?;
    Some((it.len(), (it.mtime(), it.mtime_nsec()), (it.ctime(), it.ctime_nsec())))
}
