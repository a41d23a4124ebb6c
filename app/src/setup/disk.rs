//! Reading and replacing a file that belongs to the person, or to another program.

use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, PermissionsExt, fchown},
    path::{Path, PathBuf},
};

use annals_config::jsonc;
use tempfile::NamedTempFile;

use crate::{Error, Result, service::cannot};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The file's exact text, or `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<String>> {
    match fs::metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        // Reading a pipe would never end.
        Ok(found) if !found.is_file() => {
            return Err(Error::failed(format!("{} is not a regular file", path.display())));
        }
        _ => {}
    }
    let bytes = fs::read(path).map_err(cannot("read", path))?;
    String::from_utf8(bytes).map(Some).map_err(|error| {
        let line = jsonc::line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        annals_config::Error::invalid(path, line, "this is not UTF-8").into()
    })
}

/// Refuses a file that the person has protected, or that could not be replaced atomically.
pub(super) fn check_writable(path: &Path) -> Result {
    let reason = match fs::metadata(path) {
        Ok(file) if file.permissions().readonly() => "is read-only",
        Ok(file) if file.nlink() > 1 => "has hard links, which replacing it would break",
        _ => return Ok(()),
    };
    Err(Error::conflict(format!("{} {reason}", path.display())))
}

/// Atomically gives the file `text`, or with `None` deletes it. A link stays, and the file that it
/// leads to keeps its mode and owner.
pub(super) fn write(path: &Path, text: Option<&str>) -> Result {
    let target = target_of(path);
    match text {
        Some(text) => replace(&target, text).map_err(cannot("write", path)),
        None => fs::remove_file(&target).map_err(cannot("delete", path)),
    }
}

fn replace(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(file) {
        // Only root can give a file away, and only root would need to.
        let _ = fchown(&draft, Some(old.uid()), Some(old.gid()));
        draft.as_file().set_permissions(Permissions::from_mode(old.mode()))?;
    }
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    File::open(folder)?.sync_all()
}

/// The folders that writing to `path` would create.
pub(super) fn missing_folders(path: &Path) -> Vec<PathBuf> {
    target_of(path).ancestors().skip(1).take_while(|it| !it.exists()).map(Into::into).collect()
}

/// Where `path` leads, even if nothing is there yet.
fn target_of(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.into()), next);
    chain.take(MAX_LINKS).last().unwrap_or_else(|| path.into())
}
