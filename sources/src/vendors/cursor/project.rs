//! Cursor names a project's folder by its path, with a dash for each run of other characters.

use std::path::PathBuf;

use crate::Files;

const MAX_PATH_BYTES: usize = 4096;
/// Bounds the search, because symlinks can form loops.
const MAX_FOLDERS: usize = 200;

fn dashed(path: &str) -> String {
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-")
}

/// The drive that `name` starts with, if any, and the rest.
fn split_drive(name: &str) -> Option<(char, &str)> {
    let drive = name.chars().next().filter(char::is_ascii_alphabetic)?;
    Some((drive.to_ascii_uppercase(), name[1..].strip_prefix('-')?))
}

/// The folder on this machine that has this name.
pub(super) fn on_disk(name: &str, files: &dyn Files) -> Option<String> {
    let name = dashed(name);
    let mut open = Vec::from_iter((!name.is_empty()).then(|| (PathBuf::from("/"), name.as_str())));
    for _ in 0..MAX_FOLDERS {
        let (folder, rest) = open.pop()?;
        for entry in files.list(&folder) {
            match rest.strip_prefix(&dashed(&entry)) {
                Some("") => return folder.join(entry).to_str().map(Into::into),
                Some(rest) => {
                    open.extend(rest.strip_prefix('-').map(|it| (folder.join(entry), it)))
                }
                None => {}
            }
        }
    }
    None
}

/// The folder of this name that `path` is in, for a project that is gone or on another machine.
pub(super) fn around<'p>(name: &str, path: &'p str) -> Option<&'p str> {
    let name = dashed(name);
    let is_whole = path.starts_with('/') || path.get(1..2) == Some(":");
    if name.is_empty() || !is_whole || path.len() > MAX_PATH_BYTES {
        return None;
    }
    let ends = path.match_indices(['/', '\\']).map(|(end, _)| end).chain([path.len()]);
    ends.map(|end| &path[..end]).find(|folder| dashed(folder).eq_ignore_ascii_case(&name))
}

/// Treats every dash as a separator. A window without a folder is named by a number.
pub(super) fn guess(name: &str) -> Option<String> {
    match split_drive(name) {
        _ if !name.contains('-') || name == "empty-window" => None,
        Some((drive, rest)) => Some(format!("{drive}:\\{}", rest.replace('-', "\\"))),
        None => Some(format!("/{}", name.trim_start_matches('-').replace('-', "/"))),
    }
}
