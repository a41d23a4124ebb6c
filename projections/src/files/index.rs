//! Notes where each file's events, the commands that name it and each attempt to commit are in the log.

use std::collections::HashMap;

use annals_domain::{
    Action, Fact, Position, SessionId, TenantId,
    files::{ShellCommand, path},
    text,
};
use annals_eventstore::{
    RecordedEvent, Result, Store,
    sql::{self, CopyIn, GenericClient, Transaction},
};

use crate::batch::Batch;

/// Raising this rebuilds the projection.
pub(crate) const VERSION: i32 = 4;
/// Each has `tenant` and `session` columns.
pub(crate) const TABLES: &[&str] = &["file_touches", "commit_calls"];

/// An index entry cannot be much longer.
const MAX_PATH_BYTES: usize = 2000;

/// Folds events, which are in the order of the log. After an erasure, that session's events are
/// folded again.
pub(crate) async fn fold(store: &Store, db: &Transaction<'_>, batch: &Batch) -> Result<()> {
    let (mut touches, mut commits) = (Vec::new(), Vec::new());
    for recorded @ RecordedEvent { event, .. } in batch.iter() {
        let is_command = match event.fact {
            Fact::FileChanged { .. } | Fact::FileSeen { .. }
                if !event.content.subject.is_empty() =>
            {
                false
            }
            Fact::ToolCalled { action: Action::RunCommand, .. } => true,
            _ => continue,
        };
        // A preview lacks the input, and the end of a long command.
        let is_seen = matches!(event.fact, Fact::FileSeen { .. });
        let content = if is_seen { &event.content } else { batch.content(recorded) };
        if !is_command {
            let from = content.input["from"].as_str().map(String::from);
            touches.push((recorded, event.content.subject.clone(), from));
            continue;
        }
        let folder = ShellCommand::folder(&content.input).unwrap_or_default();
        let files = ShellCommand::named_files(&content.subject);
        touches.extend(files.iter().map(|file| (recorded, path::resolve(folder, file), None)));
        if content.subject.contains("git") && ShellCommand::may_commit(&content.subject) {
            commits.push(recorded);
        }
    }

    let tenant = store.tenant();
    if !touches.is_empty() {
        let unrooted =
            touches.iter().filter(|(_, file, _)| file.starts_with('~') || !path::is_absolute(file));
        let folders =
            folders(db, tenant, unrooted.map(|(it, ..)| it.event.session).collect()).await?;
        let columns = "tenant, session, key, position, is_change, path, moved_from";
        let mut copy = CopyIn::start(db, "file_touches", columns).await?;
        for (RecordedEvent { position, event, .. }, file, from) in touches {
            let resolve = |file: &str| {
                let resolved = path::resolve(folders.at(event.session, *position), file);
                text::without_nul(text::clip(&resolved, MAX_PATH_BYTES))
            };
            let (path, from) = (resolve(&file), from.as_deref().map(resolve));
            let is_change = !matches!(event.fact, Fact::FileSeen { .. });
            copy.row(&[&tenant, &event.session, &event.key, position, &is_change, &path, &from])
                .await?;
        }
        copy.finish().await?;
    }
    if !commits.is_empty() {
        let mut copy =
            CopyIn::start(db, "commit_calls", "tenant, session, key, position, at").await?;
        for RecordedEvent { position, event, .. } in commits {
            copy.row(&[&tenant, &event.session, &event.key, position, &event.at]).await?;
        }
        copy.finish().await?;
    }
    Ok(())
}

/// The folders that sessions entered, each with the position at which it did.
pub(super) struct Folders(HashMap<SessionId, Vec<(Position, String)>>);

impl Folders {
    /// The folder that `session` was in at `position`; empty if that is not known.
    pub fn at(&self, session: SessionId, position: Position) -> &str {
        let entered = self.0.get(&session).map_or(&[][..], Vec::as_slice);
        let folder = entered.iter().rfind(|(since, _)| *since < position).or(entered.first());
        folder.map_or("", |(_, folder)| folder)
    }
}

pub(super) async fn folders(
    db: &impl GenericClient,
    tenant: TenantId,
    mut sessions: Vec<SessionId>,
) -> Result<Folders> {
    sessions.sort_unstable();
    sessions.dedup();
    let query = "select wanted.session, l.* from unnest($2::uuid[]) wanted (session), lateral (
        select position, label from ledger_notes
        where tenant = $1 and session = wanted.session and landmark = 'folder_entered' and label is not null
        order by position) l";
    let mut folders = HashMap::<_, Vec<_>>::new();
    for (session, position, folder) in sql::query(db, query, &[&tenant, &sessions]).await?.all()? {
        folders.entry(session).or_default().push((position, folder));
    }
    Ok(Folders(folders))
}
