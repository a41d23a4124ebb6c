//! The files that agents read and wrote, or tried to.

use annals_domain::secrets::Masker;
use annals_eventstore::{Result, Store, sql::Transaction};
use tokio_postgres::Row;

use super::{
    Deed, Page, Query,
    page::{self, DEED_COLUMNS, Finding, Source},
    unstored,
};

/// What was done with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It was read.
    Read,
    /// It was written to.
    Write,
    /// It was created.
    Create,
    /// It was deleted.
    Delete,
}

impl Access {
    /// Stored by their place here, which the SQL views repeat.
    pub(super) const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Create, Self::Delete];

    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Create => "create",
            Self::Delete => "delete",
        }
    }
}

/// One use of a file by an agent.
#[derive(Clone, Debug)]
pub struct FileUse {
    /// Where, why, and how it ended.
    pub deed: Deed,
    /// The file.
    pub path: String,
    /// What was done with it.
    pub access: Access,
    /// Whether by a shell command, and not by a tool for files.
    pub by_command: bool,
    /// Whether it is outside the folder in which the session began, and its repository.
    pub outside: bool,
    /// Why it is sensitive, if it is.
    pub sensitive: Option<String>,
}

/// Which uses of files to list.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileQuery {
    /// Only those outside the workspace or on a sensitive path.
    pub flagged: bool,
    /// Only those that change a file, or only those that do not.
    pub writes: Option<bool>,
}

/// The uses of files.
pub async fn files(store: &Store, query: &Query, which: FileQuery) -> Result<Page<FileUse>> {
    const OUTSIDE: &str = "is_outside(a.outside, a.path, s.project)";
    let source = Source {
        table: "audit_files",
        columns: &format!("a.path, a.access, a.by_command, {OUTSIDE}, a.sensitive"),
        condition: &format!(
            "(not $15 or {OUTSIDE} or a.sensitive is not null) and ($16::boolean is null or (a.access > 0) = $16)
            and ($14::text is null or strpos(lower(a.path), lower($14)) > 0)"
        ),
        values: &[&which.flagged, &which.writes],
    };
    let masker = crate::masker(store, query.reveal).await?;
    page::read(store, query, source, &mut FileUses { query, masker }).await
}

struct FileUses<'a> {
    query: &'a Query,
    masker: Masker,
}

impl Finding<FileUse> for FileUses<'_> {
    async fn of(&mut self, _: &Transaction<'_>, deed: Deed, row: &Row) -> Result<Option<FileUse>> {
        let [path, access, by_command, outside, sensitive] =
            std::array::from_fn(|index| DEED_COLUMNS + index);
        let path = self.masker.text(row.get(path));
        let access = unstored(&Access::ALL, row.get(access)).filter(|_| self.query.matches(&path));
        Ok(access.map(|access| FileUse {
            deed,
            path: path.into(),
            access,
            by_command: row.get(by_command),
            outside: row.get(outside),
            sensitive: row.get(sensitive),
        }))
    }
}
