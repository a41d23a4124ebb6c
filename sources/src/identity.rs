//! Where a session's id comes from, and how a reader is told that it has another.
//!
//! Some files hold no id, so their readers make one from a name, which a person can change. The
//! importer recognises such a session by its content, and gives the reader the id that it had.

use std::path::{Path, PathBuf};

use crate::{Context, Source};

const UUID_CHARS: usize = 36;
/// How the entries of a [`Context`] start that map an id made from a name to the one to use.
const KNOWN_AS: &str = "known as ";

/// Where the sessions of a format get their ids.
#[derive(Clone, Copy)]
pub enum Identity {
    /// From the records.
    Recorded,
    /// From the name of the file, which is one session.
    FileName,
    /// From the name of the folder. The function gives the file there that has the conversation.
    FolderName(fn(&Path) -> Option<(PathBuf, Source)>),
    /// From the start time and the folder's name, as `TIME-DIGEST`. A file has many sessions.
    TimeAndFolder,
}

/// Whether `name`, a source's or a session's, is an id that a vendor made: a UUID.
pub fn is_vendor_id(name: &str) -> bool {
    let stem = name.split(['/', '.']).next().unwrap_or(name);
    let id = stem.strip_prefix("sess_").unwrap_or(stem);
    id.len() == UUID_CHARS && id.parse::<annals_domain::SessionId>().is_ok()
}

/// The entry of a [`Context`] that has the session which a reader would call `own` called `known`.
pub fn alias(own: &str, known: &str) -> (String, String) {
    (format!("{KNOWN_AS}{own}"), known.into())
}

/// The ids that `context` gives sessions in place of their own.
pub fn aliases(context: &Context) -> impl Iterator<Item = &str> {
    context.iter().filter(|(name, _)| name.starts_with(KNOWN_AS)).map(|(_, id)| id.as_str())
}

/// The id to use for the session that its file's name would have called `own`.
pub(crate) fn known_as<'a>(context: &'a Context, own: &'a str) -> &'a str {
    let has_any = aliases(context).next().is_some();
    let known = has_any.then(|| context.get(&format!("{KNOWN_AS}{}", crate::json::ident(own))));
    known.flatten().map_or(own, String::as_str)
}
