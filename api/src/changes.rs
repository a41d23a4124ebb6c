//! A session's diff, for the pages and the command line alike.

use annals_domain::{SessionId, files::path};
use annals_eventstore::Store;
use annals_projections::{
    agents,
    files::{self, FileError, SessionDiff},
    sessions,
};

use crate::format;

/// What `session` changed by `step`, or in all. A file in a worker's worktree is named from the top
/// of that, as it is on the worker's branch.
pub async fn of(
    store: &Store,
    session: SessionId,
    step: Option<i64>,
    reveal: bool,
) -> Result<SessionDiff, FileError> {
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
