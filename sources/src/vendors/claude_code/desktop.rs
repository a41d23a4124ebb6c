//! Claude Desktop. Each Cowork task has a `projects/` of its own, and the Code tab uses the usual
//! one. Both keep a session's title in a file named `local_ID.json`.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use annals_domain::TitleOrigin;
use serde::{Deserialize, Serialize};

use super::session_id;
use crate::{
    Context, Environment, Files, Format, Layout,
    json::{self, Fields, Json},
    parser::{Parser, open},
    path::file_name,
    session_tracker::SessionTracker,
    sink::Sink,
};

pub(super) const TASKS: &str = "local-agent-mode-sessions";
pub(super) const CODE_SESSIONS: &str = "claude-code-sessions";
/// Marks the version of a Cowork task, which `claude --resume` does not find.
pub(super) const VERSION_PREFIX: &str = "Desktop ";
const IS_TASK: &str = "desktop task";
/// Desktop's settings folder when it is installed from Microsoft's store.
const PACKAGED: &str = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";

pub(super) static SESSION_DETAILS: Format = Format {
    name: "claude-code/desktop-session",
    layout: Layout::Document,
    // It also holds the account's details and its servers' settings.
    keeps_originals: false,
    name_of: |path| {
        let is_in_place = path.iter().any(|folder| folder == TASKS || folder == CODE_SESSIONS);
        file_name(path)
            .filter(|it| is_in_place && it.starts_with("local_") && it.ends_with(".json"))
    },
    open: open::<SessionDetails>,
    ..Format::DEFAULT
};

pub(super) fn locations(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let roots = environment.in_config("Claude").into_iter().chain(environment.in_home(PACKAGED));
    roots.flat_map(|root| [root.join(TASKS), root.join(CODE_SESSIONS)])
}

/// A task's folder, `ORG/ACCOUNT/local_ID`, also holds the person's own files.
pub(super) fn enters(below: &Path) -> bool {
    let is_task = |name: &OsStr| name.as_encoded_bytes().starts_with(b"local_");
    let mut in_task = below.iter().skip(2).skip_while(|name| !is_task(name)).skip(1);
    [".claude", "projects"]
        .into_iter()
        .all(|wanted| in_task.next().is_none_or(|name| name == wanted))
}

pub(super) fn context(path: &Path, _: &dyn Files) -> Context {
    let is_task = path.iter().any(|folder| folder == TASKS);
    Context::from_iter(is_task.then(|| (IS_TASK.into(), "yes".into())))
}

/// The version of the program that wrote a transcript's `row`.
pub(super) fn version(row: &Json, sink: &Sink) -> Option<String> {
    match sink.context(IS_TASK) {
        "" => row.non_empty("version").map(Into::into),
        _ => Some(format!("{VERSION_PREFIX}{}", row.str("version"))),
    }
}

#[derive(Default, Serialize, Deserialize)]
struct SessionDetails;

impl Parser for SessionDetails {
    fn record(&mut self, details: &Json, sink: &mut Sink) {
        let Some(id) = details.non_empty("cliSessionId") else { return };
        json::time(details.get("lastActivityAt")).inspect(|&at| sink.date(at));
        let mut tracker = SessionTracker::new(session_id(id, None));
        tracker.title(details.str("title"), TitleOrigin::Vendor, sink);
    }
}
