//! Detects the format of a file that was found outside its vendor's own locations.

use std::path::Path;

use crate::{
    Database, Extractor, Format, Layout, Source, formats,
    json::{self, Json},
};

/// Identifies a file whose path leaves no doubt about its format.
pub fn by_path(path: &Path) -> Option<Source> {
    let mut named = formats().filter(|format| format.recognises.is_none() && !format.is_sqlite());
    named.find_map(|format| format.source(path))
}

/// Identifies a file by `head`, which is its first lines or all of a document.
pub fn by_content(path: &Path, head: &[u8]) -> Option<Source> {
    let claiming = |record: &Json, layouts: &[Layout]| {
        let claims = formats().filter(|format| {
            layouts.contains(&format.layout)
                && format.recognises.is_some_and(|recognises| recognises(record))
        });
        // A document on one line can also look like a log, and then the file's name decides.
        claims.min_by_key(|format| format.source(path).is_none())
    };
    let first_record = |bytes: &[u8], layouts: &[Layout]| {
        let mut found = None;
        // A broken line is skipped, and a later one decides.
        let _ = json::for_each_record(bytes, |record| {
            found = found.or_else(|| claiming(record, layouts));
        });
        found
    };
    let mut records = 0;
    let is_document = json::for_each_record(head, |_| records += 1).is_ok() && records == 1;
    let lines = || head.split(|&byte| byte == b'\n');
    let text = || annals_domain::text::decode(head);
    is_document
        .then(|| first_record(head, &[Layout::Lines, Layout::Document]))
        .flatten()
        .or_else(|| claiming(&Json::Str(text()), &[Layout::TextLines, Layout::Text]))
        .or_else(|| lines().find_map(|line| first_record(line, &[Layout::Lines])))?
        .source_even_if_renamed(path)
}

/// Identifies an SQLite database by its tables. `open` opens it with the given tables visible.
pub fn by_tables<D: Database>(
    path: &Path,
    open: impl Fn(&'static crate::Queries) -> Option<D>,
) -> Option<Source> {
    let recognises = |format: &&'static Format| match format.extractor {
        // Another program's database has the same tables, so the path must match too.
        Some(_) if format.recognises.is_some() && format.source(path).is_none() => false,
        Some(Extractor::Sqlite(queries)) => open(queries)
            .is_some_and(|db| (queries.list)(&db).is_ok_and(|listed| !listed.is_empty())),
        _ => false,
    };
    formats()
        .filter(recognises)
        .min_by_key(|format| format.source(path).is_none())?
        .source_even_if_renamed(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format_named;

    #[test]
    fn a_stray_file_is_known_by_its_records() {
        let format =
            |head: &str| by_content(Path::new("saved.txt"), head.as_bytes()).map(|s| s.format.name);
        let claude = r#"{"type":"user","sessionId":"s","message":{"content":"hi"}}"#;
        assert_eq!(format(&format!("torn{{\n{claude}")), Some("claude-code/transcript"));
        assert_eq!(format(r#"{"type":"session_meta","payload":{}}"#), Some("codex/rollout"));
        assert_eq!(format(r#"{"display":"hi","sessionId":"s"}"#), None);
    }

    #[test]
    fn formats_are_consistent() {
        for format in formats() {
            let name = format.name;
            assert_eq!(formats().filter(|other| other.name == name).count(), 1, "{name}");
            assert_eq!(format.layout == Layout::Rows, format.extractor.is_some(), "{name}");
            // Imports go in rounds by this length, so that the fuller format is read first.
            let is_earlier = |fuller: &Format| fuller.yields_to.len() < format.yields_to.len();
            assert!(format.yields_to.iter().all(|it| format_named(it).is_some_and(is_earlier)));
        }
    }
}
