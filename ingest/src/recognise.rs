//! Identifies the format of a file found outside the vendors' own locations.

use std::{
    io::{self, Read},
    path::Path,
    sync::{LazyLock, atomic::AtomicU64},
};

use annals_sources::{Environment, Location, Source, detect, is_complete, vendors};

use crate::{
    MAX_LINE_BYTES, file,
    sqlite::{self, Sqlite},
};

const HEAD_BYTES: usize = 1 << 20;
/// In a folder, only files with these endings or with a vendor's name are opened.
const ENDINGS: [&str; 8] = ["json", "jsonl", "md", "txt", "db", "sqlite", "sqlite3", "vscdb"];

pub(crate) enum Recognised {
    Source(Source),
    /// Its first record is still being written.
    NothingYet,
    Foreign,
}

/// Identifies a file that the user named.
pub(crate) fn named_by_user(path: &Path) -> io::Result<Recognised> {
    by_layout(path).map_or_else(|| by_content(path), |source| Ok(Recognised::Source(source)))
}

/// Identifies a file found by searching a folder.
pub(crate) fn in_folder(path: &Path) -> Option<Source> {
    by_layout(path).or_else(|| {
        let ending = path.extension().unwrap_or_default();
        let could_be = ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
            || by_name(path).next().is_some();
        match could_be.then(|| by_content(path).ok())?? {
            Recognised::Source(source) => Some(source),
            Recognised::NothingYet | Recognised::Foreign => None,
        }
    })
}

fn by_name(path: &Path) -> impl Iterator<Item = Source> {
    vendors::ALL.iter().filter_map(|vendor| vendor.identify(path))
}

/// Identifies a file by its name, or by the vendor's folders around it.
fn by_layout(path: &Path) -> Option<Source> {
    static LAYOUTS: LazyLock<Vec<Location>> = LazyLock::new(|| {
        vendors::locations(&Environment { home: Some("".into()), ..Environment::default() })
    });
    let around =
        |location: &&Location| path.ancestors().any(|ancestor| ancestor.ends_with(&location.path));
    let in_layout = || LAYOUTS.iter().filter(around).find_map(|at| at.vendor.identify(path));
    in_layout().or_else(|| detect::by_path(path))
}

fn by_content(path: &Path) -> io::Result<Recognised> {
    let (position, mut head) = (AtomicU64::default(), Vec::new());
    let mut input = file::open(path, &position)?;
    // A read error at the end must not prevent identifying the file by its start.
    let mut read_to = |length: usize, head: &mut Vec<u8>| {
        let wanted = (length - head.len()) as u64;
        input.by_ref().take(wanted).read_to_end(head).is_ok() && head.len() == length
    };
    let has_more = read_to(HEAD_BYTES, &mut head);
    if head.starts_with(sqlite::MAGIC) {
        drop(input);
        // A locked or damaged database is identified by its name, so that its problem gets
        // reported.
        let source =
            detect::by_tables(path, |it| Sqlite::open(path, it, sqlite::BUSY_TIMEOUT).ok())
                .or_else(|| by_name(path).find(|source| source.format.is_sqlite()));
        return Ok(source.map_or(Recognised::Foreign, Recognised::Source));
    }
    let mut source = detect::by_content(path, &head);
    let start = annals_domain::text::decode(&head[..head.len().min(100)]).into_owned();
    if source.is_none() && has_more && start.trim().starts_with('{') {
        // A JSON document, or one very long line, can only be identified once it is read in full.
        let first_line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
        read_to(if is_complete(first_line) { 16 * HEAD_BYTES } else { MAX_LINE_BYTES }, &mut head);
        source = detect::by_content(path, &head);
    }
    let is_begun = !head.contains(&b'\n') && !is_complete(&head);
    let is_log = |source: Source| source.format.layout == annals_sources::Layout::Lines;
    Ok(match source {
        Some(source) => Recognised::Source(source),
        None if is_begun && by_name(path).any(is_log) => Recognised::NothingYet,
        None => Recognised::Foreign,
    })
}
