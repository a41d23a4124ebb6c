//! What a reader may learn from outside its source.

use std::{collections::BTreeMap, path::Path};

/// What only a file's path or its neighbours say about it, such as the project's folder. It is
/// stored with the source, so the originals can be read again without them.
pub type Context = BTreeMap<String, String>;

/// The [`Context`] entry with the start of the session as a side file gives it. It dates
/// the records that come before the source's own first time.
pub(crate) const STARTED: &str = "started";

/// The [`STARTED`] entry for `time`, which may be missing.
pub(crate) fn started(time: &serde_json::Value) -> (String, String) {
    let time = crate::json::time(&time.into());
    (STARTED.into(), time.map(|time| time.to_rfc3339()).unwrap_or_default())
}

/// Lets a reader look at the files around its source. Anything unreadable counts as missing.
pub trait Files {
    /// The text of a file.
    fn read(&self, path: &Path) -> Option<String>;
    /// The names in a folder, sorted.
    fn list(&self, folder: &Path) -> Vec<String>;
}
