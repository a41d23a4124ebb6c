//! The kinds of file that vendors write, and how they are told from others.

use std::{collections::BTreeMap, path::Path};

use annals_domain::SessionId;

use crate::{
    Database, Extractor, Files,
    identity::Identity,
    json::{self, Json},
    reader::{Opened, Unread, open},
};

/// What only a file's path or its neighbours say about it, such as the project's folder. It is
/// stored with the source, so the originals can be read again without them.
pub type Context = BTreeMap<String, String>;

/// One kind of file that a vendor writes.
pub struct Format {
    /// Stored with every source, so it never changes.
    pub name: &'static str,
    /// Raising it has every source of this format read again from the kept originals.
    pub version: i32,
    /// How the file is divided.
    pub layout: Layout,
    /// False for a file that every session shares, from which one could not be erased. Its
    /// reader must remember nothing.
    pub keeps_originals: bool,
    /// Whether the vendor rewrites it as a matter of course, so that this is not flagged. That
    /// goes without saying for a [`Layout::Document`].
    pub is_rewritten: bool,
    /// Whether a session's folder may be in another file. While projects are excluded, such a
    /// session waits until its folder is known.
    pub folder_is_elsewhere: bool,
    /// Fuller formats. A source of the same name in one of them is shown in place of this one.
    pub yields_to: &'static [&'static str],
    /// For a side file that does not say so itself: the session in whose folder it lies, going by
    /// the source's name. It is kept out if that session is.
    pub belongs_to: fn(&str) -> Option<SessionId>,
    /// Where its sessions get their ids.
    pub identity: Identity,
    /// How the rows of a [`Layout::Rows`] are got.
    pub extractor: Option<Extractor>,
    /// The source's name, if a file with this path can be of this format.
    pub(crate) name_of: fn(&Path) -> Option<String>,
    /// Whether a record is of this format, for formats that a path alone does not prove. It is
    /// given a line's record, the whole document, or the start of a text as a string.
    pub(crate) wrote: Option<fn(&Json) -> bool>,
    pub(crate) context: fn(&Path, &dyn Files) -> Context,
    pub(crate) open: fn(Option<&[u8]>) -> Opened,
}

/// How a file is divided into the records that a reader takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A JSON record a line, only ever appended to.
    Lines,
    /// Plain text that is appended to. Each line is a record, as a string without its end.
    TextLines,
    /// One JSON document, rewritten as a whole.
    Document,
    /// Plain text, which is one record.
    Text,
    /// Conversations in a database or a tree of files. Each is a source, whose originals are the
    /// rows extracted from it, a JSON record a line.
    Rows,
    /// History that cannot be read, for this reason. The file is reported and never opened.
    Unreadable(&'static str),
}

/// A file, or a conversation in a database, that can be read.
#[derive(Clone)]
pub struct Source {
    /// How to read it.
    pub format: &'static Format,
    /// What identifies it wherever it is moved, archived or compressed.
    pub name: String,
}

impl Layout {
    /// Whether it is read a line at a time, rather than whole.
    pub fn has_lines(self) -> bool {
        matches!(self, Self::Lines | Self::TextLines | Self::Rows)
    }
}

impl Format {
    /// What a format is unless it says otherwise.
    pub(crate) const USUAL: Self = Self {
        name: "",
        version: 1,
        layout: Layout::Lines,
        keeps_originals: true,
        is_rewritten: false,
        folder_is_elsewhere: false,
        yields_to: &[],
        belongs_to: |_| None,
        identity: Identity::Recorded,
        extractor: None,
        name_of: |_| None,
        wrote: None,
        context: |_, _| Context::new(),
        open: open::<Unread>,
    };

    /// Whether each part of the originals is a whole version of the file, the latest last. The
    /// parts of other formats go end to end.
    pub fn keeps_versions(&self) -> bool {
        self.layout == Layout::Document || self.layout == Layout::Text && self.is_rewritten
    }

    /// The agent that writes it.
    pub fn agent(&self) -> &'static str {
        let writes =
            |vendor: &&&crate::Vendor| vendor.formats.iter().any(|it| it.name == self.name);
        crate::vendors::ALL.iter().find(writes).map_or("", |vendor| vendor.name)
    }

    /// Whether the file is an SQLite database.
    pub fn is_sqlite(&self) -> bool {
        matches!(self.extractor, Some(Extractor::Sqlite(_)))
    }

    /// What the surroundings of the file at `path` say about it.
    pub fn context(&self, path: &Path, files: &dyn Files) -> Context {
        let mut context = (self.context)(path, files);
        context.retain(|_, value| !value.is_empty());
        context
    }

    /// Whether `path` is named and placed as the vendor would have it.
    pub fn is_in_place(&self, path: &Path) -> bool {
        (self.name_of)(path).is_some()
    }

    pub(crate) fn source(&'static self, path: &Path) -> Option<Source> {
        Some(Source { format: self, name: (self.name_of)(path)? })
    }

    /// A file of this format, even if it was renamed.
    fn stray(&'static self, path: &Path) -> Option<Source> {
        self.source(path).or(Some(Source { format: self, name: crate::path::file_name(path)? }))
    }
}

impl Source {
    /// What a file found anywhere is, if its name leaves no doubt.
    pub fn by_path(path: &Path) -> Option<Self> {
        let mut named = formats().filter(|format| format.wrote.is_none() && !format.is_sqlite());
        named.find_map(|format| format.source(path))
    }

    /// What a file found anywhere is, going by `head`: its first lines, or all of a document.
    pub fn by_content(path: &Path, head: &[u8]) -> Option<Self> {
        let claiming = |record: &Json, layouts: &[Layout]| {
            let claims = formats().filter(|format| {
                layouts.contains(&format.layout) && format.wrote.is_some_and(|wrote| wrote(record))
            });
            // A document on one line may also pass for a log; then its name decides.
            claims.min_by_key(|format| format.source(path).is_none())
        };
        let first_record = |bytes: &[u8], layouts: &[Layout]| {
            let mut found = None;
            // A broken line only means that a later one must decide.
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
            .stray(path)
    }

    /// What an SQLite database found anywhere is. `open` opens it with the given tables in view.
    pub fn by_tables<D: Database>(
        path: &Path,
        open: impl Fn(&'static crate::Queries) -> Option<D>,
    ) -> Option<Self> {
        let wrote = |format: &&'static Format| match format.extractor {
            // Another program's database has the same tables, so only its place tells.
            Some(_) if format.wrote.is_some() && format.source(path).is_none() => false,
            Some(Extractor::Sqlite(queries)) => open(queries)
                .is_some_and(|db| (queries.list)(&db).is_ok_and(|listed| !listed.is_empty())),
            _ => false,
        };
        formats().filter(wrote).min_by_key(|format| format.source(path).is_none())?.stray(path)
    }
}

/// Every format of every vendor.
pub fn formats() -> impl Iterator<Item = &'static Format> {
    crate::vendors::ALL.iter().flat_map(|vendor| vendor.formats).copied()
}

/// The format with this [`Format::name`].
pub fn format_named(name: &str) -> Option<&'static Format> {
    formats().find(|format| format.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stray_file_is_known_by_its_records() {
        let format = |head: &str| {
            Source::by_content(Path::new("saved.txt"), head.as_bytes()).map(|s| s.format.name)
        };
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
