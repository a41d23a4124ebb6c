//! The kinds of file that vendors write, and how each is recognised.

use std::path::{Path, PathBuf};

use annals_domain::SessionId;

use crate::{
    Context, Extractor, Files,
    json::Json,
    parser::{NullParser, Opened, open},
};

/// One kind of file that a vendor writes.
pub struct Format {
    /// Stored with every source, so it must never change.
    pub name: &'static str,
    /// Raising this makes the next import reread every source of this format from its stored
    /// originals.
    pub version: i32,
    /// How the file is divided.
    pub layout: Layout,
    /// False for a file that all sessions share, since one session could not be erased from a copy
    /// of it. Its parser must keep no state.
    pub keeps_originals: bool,
    /// Whether the vendor routinely rewrites the file, so that a rewrite is not flagged. This is
    /// implied for a [`Layout::Document`].
    pub is_rewritten: bool,
    /// Whether a session's folder may be in another file. While projects are excluded, such a
    /// session waits until its folder is known.
    pub folder_is_elsewhere: bool,
    /// The names of fuller formats. A source with the same name in one of them is shown instead.
    pub yields_to: &'static [&'static str],
    /// Derives a side file's session from the source's name, where the file does not name it. The
    /// file is left out whenever that session is.
    pub belongs_to: fn(&str) -> Option<SessionId>,
    /// Where its sessions get their ids.
    pub identity: Identity,
    /// How to extract the rows of a [`Layout::Rows`] source.
    pub extractor: Option<Extractor>,
    /// The source's name, if a file with this path can be of this format.
    pub(crate) name_of: fn(&Path) -> Option<String>,
    /// Recognises a record of this format, where the path alone is not proof. It is given one
    /// line's record, the whole document, or the start of a text as a string.
    pub(crate) recognises: Option<fn(&Json) -> bool>,
    pub(crate) context: fn(&Path, &dyn Files) -> Context,
    pub(crate) open: fn(Option<&[u8]>) -> Opened,
}

/// How a file is divided into records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One JSON record per line. The file is only appended to.
    Lines,
    /// Plain text that is appended to. Each line is a record, as a string without its newline.
    TextLines,
    /// One JSON document, rewritten as a whole.
    Document,
    /// Plain text, which is one record.
    Text,
    /// Conversations in a database or a tree of files. Each is a source, and its originals are its
    /// extracted rows, one JSON record per line.
    Rows,
    /// History that cannot be read, for this reason. The file is reported and never opened.
    Unreadable(&'static str),
}

/// A file, or a conversation in a database, that can be read.
#[derive(Clone)]
pub struct Source {
    /// How to read it.
    pub format: &'static Format,
    /// A name that stays the same when it is moved, archived or compressed.
    pub name: String,
}

impl Layout {
    /// Whether it is read a line at a time, rather than whole.
    pub fn has_lines(self) -> bool {
        matches!(self, Self::Lines | Self::TextLines | Self::Rows)
    }
}

impl Format {
    /// The defaults, for struct update syntax.
    pub(crate) const DEFAULT: Self = Self {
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
        recognises: None,
        context: |_, _| Context::new(),
        open: open::<NullParser>,
    };

    /// Whether each stored part of the originals is a whole version of the file. The parts of other
    /// formats are concatenated.
    pub fn keeps_versions(&self) -> bool {
        self.layout == Layout::Document || self.layout == Layout::Text && self.is_rewritten
    }

    /// Whether the file is an SQLite database.
    pub fn is_sqlite(&self) -> bool {
        matches!(self.extractor, Some(Extractor::Sqlite(_)))
    }

    /// Gathers facts about the file at `path` from its path and its neighbours.
    pub fn context(&self, path: &Path, files: &dyn Files) -> Context {
        let mut context = (self.context)(path, files);
        context.retain(|_, value| !value.is_empty());
        context
    }

    /// Whether `path` has the name and location that the vendor gives such files.
    pub fn is_in_place(&self, path: &Path) -> bool {
        (self.name_of)(path).is_some()
    }

    pub(crate) fn source(&'static self, path: &Path) -> Option<Source> {
        Some(Source { format: self, name: (self.name_of)(path)? })
    }

    /// The source for a file of this format, even if it was renamed.
    pub(crate) fn source_even_if_renamed(&'static self, path: &Path) -> Option<Source> {
        self.source(path).or(Some(Source { format: self, name: crate::path::file_name(path)? }))
    }
}

/// Where the sessions of a format get their ids.
#[derive(Clone, Copy)]
pub enum Identity {
    /// From the records.
    Recorded,
    /// From the name of the file, which is one session.
    FileName,
    /// From the name of the folder. The function finds the file in it that holds the conversation.
    FolderName(fn(&Path) -> Option<(PathBuf, Source)>),
    /// From the start time and the folder's name, as `TIME-DIGEST`. A file has many sessions.
    TimeAndFolder,
}
