//! Where a session's id comes from, and how a reader is told to use a different one.
//!
//! Some files hold no id, so their readers derive one from a name, which the user can change. The
//! importer recognises such a session by its content, and gives the reader its earlier id.

use crate::Context;

const UUID_CHARS: usize = 36;
/// The prefix of the [`Context`] entries that map a derived id to the id to use.
const KNOWN_AS: &str = "known as ";

/// Whether the name of a source or session is a UUID, and so was made by a vendor.
pub fn is_vendor_id(name: &str) -> bool {
    let stem = name.split(['/', '.']).next().unwrap_or(name);
    let id = stem.strip_prefix("sess_").unwrap_or(stem);
    id.len() == UUID_CHARS && id.parse::<annals_domain::SessionId>().is_ok()
}

/// The [`Context`] entry that makes a reader use the id `known` instead of `own`.
pub fn alias(own: &str, known: &str) -> (String, String) {
    (format!("{KNOWN_AS}{own}"), known.into())
}

/// The ids that `context` substitutes for derived ones.
pub fn aliases(context: &Context) -> impl Iterator<Item = &str> {
    context.iter().filter(|(name, _)| name.starts_with(KNOWN_AS)).map(|(_, id)| id.as_str())
}

/// The id to use instead of `own`, which was derived from a name.
pub(crate) fn known_as<'a>(context: &'a Context, own: &'a str) -> &'a str {
    let has_any = aliases(context).next().is_some();
    let known = has_any.then(|| context.get(&format!("{KNOWN_AS}{}", crate::json::ident(own))));
    known.flatten().map_or(own, String::as_str)
}
