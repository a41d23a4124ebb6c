//! Writes a session's original files back, so that the vendor's program can resume it.

use std::{
    fs,
    io::{self, Write},
    path::{Component, Path, PathBuf},
};

use annals_eventstore::{Result, Store, import, import::OriginalFile};
use annals_sources::{Environment, Format, Layout, Location, format_named, vendors};
use serde::Serialize;

/// The result of restoring one file.
#[derive(Clone, Debug, Serialize)]
pub struct RestoredFile {
    /// Where it belongs.
    pub path: String,
    /// Whether it was written.
    pub outcome: RestoreOutcome,
    /// Why it could not be written.
    pub reason: Option<String>,
}

/// Whether a file was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RestoreOutcome {
    /// The file was written.
    Written,
    /// A file already exists there, and was left alone.
    Present,
    /// The file could not be written.
    Failed,
}

/// Writes each of `files` to where its vendor looks among `locations`. Nothing is overwritten.
pub async fn restore(
    store: &Store,
    files: &[OriginalFile],
    locations: &[Location],
) -> Result<Vec<RestoredFile>> {
    let mut restored = Vec::new();
    for kept in files {
        let Some(format) = format_named(&kept.format).filter(|it| it.keeps_originals) else {
            continue;
        };
        let destinations: Vec<_> =
            kept.paths.iter().map(|it| destination(Path::new(it), locations)).collect();
        let Some(path) = destinations.iter().find(|path| is_taken(path)).or(destinations.first())
        else {
            continue;
        };
        let (outcome, reason) = if format.layout == Layout::Rows {
            let reason =
                "this agent keeps its sessions in a store of its own, to which Annals never writes";
            (RestoreOutcome::Failed, Some(reason.into()))
        } else if is_taken(path) {
            (RestoreOutcome::Present, None)
        } else if !kept.is_whole {
            (
                RestoreOutcome::Failed,
                Some("no copy is kept, as it held something erased or excluded".into()),
            )
        } else {
            match write(store, kept, format, path).await? {
                Ok(()) => (RestoreOutcome::Written, None),
                Err(cause) => (RestoreOutcome::Failed, Some(cause.to_string())),
            }
        };
        restored.push(RestoredFile { path: path.display().to_string(), outcome, reason });
    }
    restored.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(restored)
}

fn is_taken(path: &Path) -> bool {
    let mut compressed = path.as_os_str().to_owned();
    compressed.push(".zst");
    path.symlink_metadata().is_ok() || Path::new(&compressed).exists()
}

/// Where to restore a file that was imported from `seen`. That is the same path, unless it was in a
/// copy of another home.
fn destination(seen: &Path, locations: &[Location]) -> PathBuf {
    // Originals are kept unpacked.
    let is_packed = seen.extension().is_some_and(|extension| extension == "zst");
    let seen = if is_packed { seen.with_extension("") } else { seen.into() };
    let holds = |location: &Location| {
        seen.starts_with(location.path.canonicalize().unwrap_or_else(|_| location.path.clone()))
    };
    if locations.iter().any(holds) {
        return seen;
    }
    let usual =
        vendors::locations(&Environment { home: Some(PathBuf::new()), ..Environment::default() });
    let moved = usual.iter().find_map(|usual| {
        let root = seen.ancestors().find(|ancestor| ancestor.ends_with(&usual.path))?;
        let rest = seen.strip_prefix(root).ok()?;
        let is_same_location = |here: &&Location| {
            here.vendor.name == usual.vendor.name && here.path.file_name() == usual.path.file_name()
        };
        let stays_below = rest.components().all(|part| matches!(part, Component::Normal(_)));
        Some(locations.iter().find(is_same_location)?.path.join(rest)).filter(|_| stays_below)
    });
    moved.unwrap_or(seen)
}

/// Writes the file atomically. It gets the current time, or the vendor's clean-up would delete it
/// again.
async fn write(
    store: &Store,
    kept: &OriginalFile,
    format: &Format,
    path: &Path,
) -> Result<io::Result<()>> {
    let folder = path.parent().unwrap_or(path);
    let mut draft =
        match fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder)) {
            Ok(draft) => draft,
            Err(cause) => return Ok(Err(cause)),
        };
    let first = if format.keeps_versions() { kept.parts.max(1) } else { 1 };
    for part in first..=kept.parts {
        if let Err(cause) = draft.write_all(&import::read_original(store, kept.origin, part).await?)
        {
            return Ok(Err(cause));
        }
    }
    let published = draft.as_file().sync_all().and_then(|()| Ok(draft.persist_noclobber(path)?));
    Ok(published.map(drop))
}
