//! The files that agents read and wrote, or tried to.

use annals_domain::{SessionId, Timestamp, secrets::Masker};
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

/// A row `a` of `audit_files` is a change that was made, or may have been.
const IS_CHANGE: &str = "a.access <> 0 and a.outcome in (0, 4)";

/// When `sessions` changed files other than scratch ones, oldest first.
pub async fn edit_times(store: &Store, sessions: &[SessionId]) -> Result<Vec<Timestamp>> {
    let query = format!(
        "select a.at from audit_files a where a.tenant = $1 and a.session = any($2) and {IS_CHANGE}
            and a.scratch is null order by 1"
    );
    store.query(&query, &[&store.tenant(), &sessions]).await?.column()
}

/// The sessions that changed a file, or anything in a folder. An absolute `path` in a project stands
/// for the same in its worktrees too, and any other for every path that has those parts.
pub async fn changers_of(store: &Store, path: &str) -> Result<Vec<SessionId>> {
    let query = format!(
        "select distinct session from audit_files a join sessions s using (tenant, session)
        where tenant = $1 and {IS_CHANGE} and case when starts_with($2, '/')
            then starts_with(a.path || '/', $2) or starts_with(a.path, s.worktree || '/')
                and starts_with(s.project || substr(a.path, length(s.worktree) + 1) || '/', $2)
            else strpos('/' || translate(a.path, '\\', '/') || '/', '/' || translate($2, '\\', '/')) > 0 end"
    );
    let path = format!("{}/", path.trim_start_matches("./").trim_end_matches('/'));
    store.query(&query, &[&store.tenant(), &path]).await?.column()
}
