//! Small JSON files that several processes change.

use std::{fs::File, path::Path};

use jsonc_parser::cst::CstObject;

use crate::{Error, Paths, jsonc};

/// Takes the lock that makes concurrent changes to these files run in turn.
pub fn lock(paths: &Paths) -> Result<File, Error> {
    paths.create()?;
    jsonc::lock(&paths.home().join("agents"))
}

/// Changes the object in `file` atomically, keeping its layout. A file that cannot be parsed is
/// left alone.
pub fn edit(file: &Path, mode: u32, change: impl FnOnce(&CstObject)) -> Result<(), Error> {
    let root = jsonc::editable(file, &jsonc::read(file)?)?;
    change(&root.object_value_or_set());
    jsonc::publish(file, &root.to_string(), mode).map_err(|cause| Error::io("write", file, cause))
}

/// Refuses a symlink at `file` or its folder, which a repository could use to redirect a write.
pub fn refuse_links(file: &Path) -> Result<(), Error> {
    match file.ancestors().take(2).any(Path::is_symlink) {
        true => Err(Error::invalid(file, 1, "this is a link; make it a file of the project's own")),
        false => Ok(()),
    }
}
