//! Erasure of the plans and research notes that agents keep in Annals' home.

use std::{
    borrow::Cow,
    fs, io,
    path::{Path, PathBuf},
};

use annals_config::Paths;
use annals_eventstore::{Store, erase};

use crate::{
    error::{Error, Result},
    util::disk,
};

const PLANS: &str = "plans";
const RESEARCH: &str = "research";

/// Deletes those of `written` that are plans or research notes.
pub fn delete(paths: &Paths, written: &[String]) -> Result<()> {
    let folders = folders(paths);
    // A recorded path could lead anywhere, through `..` or a link.
    let files = written.iter().filter_map(|path| Path::new(path).canonicalize().ok());
    files
        .filter(|file| file.is_file() && folders.iter().any(|folder| file.starts_with(folder)))
        .try_for_each(|file| fs::remove_file(&file).map_err(left_in(&file)))
}

/// Deletes the plans of forgotten sessions, and takes erased secrets out of what remains.
pub async fn sweep(paths: &Paths, store: &Store) -> Result<()> {
    let erased = erase::tombstones(store).await?;
    let endings =
        Vec::from_iter(erased.sessions.iter().map(|it| format!("-{:.8}.md", it.to_string())));
    for folder in folders(paths) {
        let entries = ignore::WalkBuilder::new(&folder).standard_filters(false).build().flatten();
        for entry in entries.filter(|it| it.file_type().is_some_and(|kind| kind.is_file())) {
            let (file, name) = (entry.path(), entry.file_name().to_string_lossy());
            if folder.ends_with(PLANS) && endings.iter().any(|ending| name.ends_with(ending)) {
                fs::remove_file(file).map_err(left_in(file))?;
            } else if erased.has_secrets()
                && let Cow::Owned(clean) = erased.scrub(&fs::read(file).map_err(left_in(file))?)
            {
                disk::write(file, &clean, None).map_err(left_in(file))?;
            }
        }
    }
    Ok(())
}

fn folders(paths: &Paths) -> Vec<PathBuf> {
    [PLANS, RESEARCH].iter().filter_map(|it| paths.home().join(it).canonicalize().ok()).collect()
}

fn left_in(file: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        let file = file.display();
        Error::Refused(format!("erased content may still be in {file}: {cause}. Delete it there"))
    }
}
