//! What a reader may learn from outside its source.

use std::{collections::BTreeMap, path::Path};

/// What only a file's path or its neighbours say about it, such as the project's folder. It is
/// stored with the source, so the originals can be read again without them.
pub type Context = BTreeMap<String, String>;

/// Lets a reader look at the files around its source. Anything unreadable counts as missing.
pub trait Files {
    /// The text of a file.
    fn read(&self, path: &Path) -> Option<String>;
    /// The names in a folder, sorted.
    fn list(&self, folder: &Path) -> Vec<String>;
}
