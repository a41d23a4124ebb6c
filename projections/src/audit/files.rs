//! The files that agents read and wrote, or tried to.

use annals_domain::secrets::Masker;
use annals_eventstore::{Result, Store, row_struct, sql::Transaction};

use super::{
    AuditedAction, Page, Query, from_stored,
    page::{self, AuditTable, RowMapper},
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
    /// They are stored by their index here, which the SQL views rely on.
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
    pub action: AuditedAction,
    /// The file.
    pub path: String,
    /// What was done with it.
    pub access: Access,
    /// Whether a shell command did it, and not a file tool.
    pub by_command: bool,
    /// Whether it is outside the folder in which the session began, and its repository, and is
    /// not in a scratch folder.
    pub outside: bool,
    /// `temporary` or `agent`, if it is in such a folder instead of the workspace.
    pub scratch: Option<String>,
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
    /// Only deletions.
    pub deletes: bool,
}

/// The uses of files.
pub async fn files(store: &Store, query: &Query, which: FileQuery) -> Result<Page<FileUse>> {
    const OUTSIDE: &str = "is_outside(a.outside, a.path, s.project)";
    let source = AuditTable {
        table: "audit_files",
within_step: ", a.access, a.path",
        columns: &format!("a.path, a.access, a.by_command, {OUTSIDE} as outside, a.scratch, a.sensitive"),
        condition: &format!(
            "(not $15 or {OUTSIDE} or a.sensitive is not null) and ($16::boolean is null or (a.access > 0) = $16)
            and (not $17 or a.access = $18) and ($14::text is null or strpos(lower(a.path), lower($14)) > 0)"
        ),
        values: &[&which.flagged, &which.writes, &which.deletes, &(Access::Delete as i16)],
    };
    let masker = crate::masker(store, query.reveal).await?;
    page::read(store, query, source, &mut FileRowMapper { query, masker }).await
}

struct FileRowMapper<'a> {
    query: &'a Query,
    masker: Masker,
}

row_struct! {
    struct FileRow {
        path: String,
        access: i16,
        by_command: bool,
        outside: bool,
        scratch: Option<String>,
        sensitive: Option<String>,
    }
}

impl RowMapper<FileUse> for FileRowMapper<'_> {
    type Row = FileRow;

    async fn of(
        &mut self,
        _: &Transaction<'_>,
        action: AuditedAction,
        row: FileRow,
    ) -> Result<Option<FileUse>> {
        let FileRow { path, access, by_command, outside, scratch, sensitive } = row;
        let path = self.masker.text(&path).into_owned();
        let access = from_stored(&Access::ALL, access).filter(|_| self.query.matches(&path));
        Ok(access.map(|access| FileUse {
            action,
            path,
            access,
            by_command,
            outside,
            scratch,
            sensitive,
        }))
    }
}
