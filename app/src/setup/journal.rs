//! `setup.json`: what it takes to put the files that setup changed back as they were.
//!
//! Agents keep keys and prompts in those files, so it holds differences and not copies.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use annals_config::Paths;
use serde::{Deserialize, Serialize};
use similar::{DiffTag, TextDiff};

use super::disk;
use crate::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Journal {
    pub files: BTreeMap<PathBuf, FileRecord>,
    /// Those that setup created.
    pub folders: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FileRecord {
    /// Whether the file did not exist before.
    pub was_created: bool,
    /// The hash of what setup last wrote.
    written: String,
    /// The parts of that which were different before, in order, with what they were.
    reversal: Vec<(Range<usize>, String)>,
}

pub(super) fn file(paths: &Paths) -> PathBuf {
    paths.home().join("setup.json")
}

impl Journal {
    /// Without a journal, entries can still be found and removed. So a damaged one is no error.
    pub fn load(paths: &Paths) -> Self {
        let saved = fs::read(file(paths)).unwrap_or_default();
        serde_json::from_slice(&saved).unwrap_or_default()
    }

    /// Also removes the folders that setup created, if nothing is in them any more.
    pub fn save(mut self, paths: &Paths) -> Result {
        // In this order, a folder comes before the one that holds it.
        self.folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
        self.folders.retain(|folder| folder.is_dir());
        let file = file(paths);
        match self.files.is_empty() {
            true if file.exists() => disk::write(&file, None),
            true => Ok(()),
            false => {
                disk::write(&file, Some(&serde_json::to_string(&self).map_err(Error::failed)?))
            }
        }
    }

    /// Notes that `path`, which was `original` without Annals, now holds `written`.
    pub fn record(&mut self, path: &Path, original: Option<&str>, written: &str) {
        let diff = TextDiff::from_words(written, original.unwrap_or_default());
        let (mut reversal, mut at) = (Vec::new(), 0);
        for (tag, ours, theirs) in diff.ops().iter().map(similar::DiffOp::as_tag_tuple) {
            let end = at + ours.flat_map(|word| diff.old_slice(word)).map(str::len).sum::<usize>();
            if tag != DiffTag::Equal {
                let was = String::from_iter(theirs.flat_map(|word| diff.new_slice(word)));
                reversal.push(narrowed(written, at..end, &was));
            }
            at = end;
        }
        let record =
            FileRecord { was_created: original.is_none(), written: hash(written), reversal };
        self.files.insert(path.into(), record);
    }
}

/// Leaves out the start and the end that both texts share, which in a minified file is most of it.
fn narrowed(written: &str, range: Range<usize>, was: &str) -> (Range<usize>, String) {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
    }
    let is = &written[range.clone()];
    let start = shared(is.chars().zip(was.chars()));
    let end = shared(is[start..].chars().rev().zip(was[start..].chars().rev()));
    (range.start + start..range.end - end, was[start..was.len() - end].into())
}

impl FileRecord {
    /// The file's text before setup, if `current` is still what setup wrote.
    pub fn original(&self, current: &str) -> Option<String> {
        if hash(current) != self.written {
            return None;
        }
        let (mut original, mut at) = (String::new(), 0);
        for (range, was) in &self.reversal {
            original.extend([current.get(at..range.start)?, was]);
            at = range.end;
        }
        Some(original + current.get(at..)?)
    }
}

fn hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}
