//! What sessions did to files: a file at any step, a session's diff and commits, and blame.

use std::path::Path;

use annals_domain::{SessionId, StepNumber, files::path};
use annals_projections::{agents, files, sessions};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Result, context::Freshness, format};

pub use annals_projections::files::{
    Blame, BlameOptions, BlamedLine, Certainty, ChangingCommand, FileDiff, FileVersion,
    FileVersionQuery, FolderBlame, SessionCommit, SessionDiff, TouchedFile,
};

/// The files that a session and its sub-agents read or changed.
pub async fn touched(app: &App, name: &str) -> Result<Vec<TouchedFile>> {
    Ok(files::touched(&app.log, find(app, name).await?).await?)
}

/// A file as it was at a step of a session, or why the record cannot give it.
pub async fn version(app: &App, name: &str, file: FileVersionQuery<'_>) -> Result<FileVersion> {
    Ok(files::file_at(&app.log, find(app, name).await?, file).await?)
}

/// The git commits that a session and its sub-agents made.
pub async fn commits(app: &App, name: &str, reveal: bool) -> Result<Vec<SessionCommit>> {
    Ok(files::commits(&app.log, find(app, name).await?, reveal).await?)
}

/// Who wrote a file or a folder.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Blamed {
    /// A file, line by line.
    File(Blame),
    /// A folder, file by file.
    Folder(FolderBlame),
}

/// Who wrote each line of a file as it is now, or how much of each file in a folder.
pub async fn blame(app: &App, path: &Path, options: BlameOptions) -> Result<Blamed> {
    let store = app.store(Freshness::Complete).await?;
    Ok(match path.is_dir() {
        true => Blamed::Folder(Box::pin(files::blame_folder(store, path, options)).await?),
        false => Blamed::File(files::blame(store, path, options).await?),
    })
}

async fn find(app: &App, name: &str) -> Result<SessionId> {
    crate::sessions::find_in(app, Freshness::Current, name).await
}

/// What a session changed by `step`, or in all. A file in a worker's worktree is named from the top
/// of that worktree, as it is on the worker's branch.
pub async fn diff(
    app: &App,
    name: &str,
    step: Option<StepNumber>,
    reveal: bool,
) -> Result<SessionDiff> {
    let (store, session) = (&app.log, find(app, name).await?);
    let mut diff = files::diff(store, session, step, reveal).await?;
    if diff.files.iter().all(|file| file.name != file.path) {
        return Ok(diff);
    }
    let family = sessions::cards(store, &agents::family(store, session).await?).await?;
    let own = family.iter().find(|it| it.id == session).and_then(|it| it.worktree.as_ref());
    let worktrees = family.iter().filter_map(|it| {
        let top = it.worktree.as_ref()?;
        (Some(top) != own && Some(top) != it.project.as_ref())
            .then(|| (it.id, path::resolve("", top)))
    });
    let worktrees = Vec::from_iter(worktrees);
    for file in diff.files.iter_mut().filter(|file| file.name == file.path) {
        let holder = worktrees.iter().find(|(_, top)| path::within(top, &file.path).is_some());
        let Some((worker, top)) = holder else { continue };
        for name in file.moved_from.iter_mut().chain([&mut file.name]) {
            *name = path::within(top, name).unwrap_or(name).into();
        }
        let place = format!("in the worktree of session {}", format::short_id(*worker));
        file.note =
            Some(file.note.as_ref().map_or(place.clone(), |note| format!("{place}; {note}")));
    }
    Ok(diff)
}
