//! Small JSON files that several processes change.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use jsonc_parser::{
    ParseOptions,
    cst::{CstObject, CstRootNode},
};
use tempfile::NamedTempFile;

use crate::{Error, Paths, jsonc};

/// Held while a file is read and written back, so that changes at the same time all count.
pub(super) fn lock(paths: &Paths) -> Result<File, Error> {
    paths.create()?;
    let path = paths.home().join("agents.lock");
    let lock = File::create(&path).and_then(|lock| lock.lock().map(|()| lock));
    lock.map_err(|cause| Error::io("lock", &path, cause))
}

/// Changes the object in `file`, keeping its layout. The file changes whole or not at all, and
/// one that cannot be parsed is left alone.
pub(super) fn edit(file: &Path, mode: u32, change: impl FnOnce(&CstObject)) -> Result<(), Error> {
    let text = jsonc::read(file)?;
    let root = CstRootNode::parse(text.trim_start_matches('\u{feff}'), &ParseOptions::default())
        .map_err(|error| Error::invalid(file, error.line_display(), error.kind().to_string()))?;
    change(&root.object_value_or_set());
    replace(file, mode, &root.to_string()).map_err(|cause| Error::io("write", file, cause))
}

fn replace(file: &Path, mode: u32, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    // A draft is for its owner alone from the start.
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(file).map_err(|refusal| refusal.error)?;
    File::open(folder)?.sync_all()
}
