//! `annals show --follow`: watches the session's own files, and the log for other writers.

use std::{
    collections::HashSet,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

use annals_eventstore::Store;
use annals_ingest::Discovery;
use annals_projections::{
    sessions::Session,
    timeline::{self, StepRef},
};

use super::Printer;
use crate::{
    app::App,
    commands::import::{self, Sought},
    error::Result,
    term::tell,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);

pub async fn run(
    app: &App,
    store: &Store,
    session: &Session,
    range: RangeInclusive<i64>,
    shown: &[StepRef],
    printer: &mut Printer,
) -> Result {
    // An amended step comes again, since its content has a new position.
    let mut shown: HashSet<_> = shown.iter().map(|step| step.content_position).collect();
    // The first sub-agents were written into their parent's file.
    let writers: Vec<_> =
        session.parent.map(|(parent, _)| parent).into_iter().chain([session.id]).collect();
    let mut paths = store.paths_of(app.device()?, &writers).await?;
    let mut appended = store.subscribe(store.head().await?);
    let mut stamps = None;
    tell("Following. Ctrl-C stops.");
    loop {
        annals_projections::catch_up(store).await?;
        let mut new = timeline::refs(store, session.id, range.clone()).await?;
        new.retain(|step| shown.insert(step.content_position));
        printer.print(store, &new).await?;

        let next = appended.skip_ahead();
        tokio::pin!(next);
        loop {
            // Codex moves a file when it archives or compresses it.
            if paths.iter().any(|path| !Path::new(path).exists()) {
                import::warn(&import::import_in_turn(app, store, Sought::everywhere(app)).await?);
                paths = store.paths_of(app.device()?, &writers).await?;
                paths.retain(|path| Path::new(path).exists());
            }
            let present: Vec<_> = paths.iter().map(PathBuf::from).collect();
            // A file that cannot be read just now is tried again in a moment.
            let discovery = Discovery::in_paths(&present).unwrap_or_default();
            if stamps.is_none() || stamps != discovery.stamps() {
                stamps = discovery.stamps();
                import::warn(&import::import_in_turn(app, store, Sought::Given(discovery)).await?);
            }
            if let Ok(events) = tokio::time::timeout(LOOK_EVERY, &mut next).await {
                events?;
                break;
            }
        }
    }
}
