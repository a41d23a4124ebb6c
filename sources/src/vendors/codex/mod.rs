//! Codex: a rollout file per thread, and an index of thread names.

mod background;
mod files;
mod imported;
mod limits;
mod messages;
mod output;
mod rollout;
mod script;
#[cfg(test)]
mod tests;
mod thread;
mod tools;
pub(crate) mod usage;

use std::path::PathBuf;

use annals_domain::{SessionId, TitleOrigin};
use serde::{Deserialize, Serialize};

use crate::{
    Environment, Format, Vendor,
    json::{self, Fields, Json},
    parser::{Parser, open},
    path::jsonl_name,
    session_tracker::SessionTracker,
    sink::Sink,
};

pub(crate) const AGENT: &str = "codex";
const INDEX_FILE: &str = "session_index.jsonl";

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    title: "Codex",
    colour: Some("#2ba38b"),
    formats: &[&INDEX, &ROLLOUT],
    locations,
    resume_command: "codex resume {id}",
    ..Vendor::DEFAULT
};

static ROLLOUT: Format = Format {
    name: "codex/rollout",
    version: 3,
    name_of: jsonl_name,
    recognises: Some(|line| {
        matches!(line.str("type"), "session_meta" | "turn_context" | "response_item" | "event_msg")
            && line.get("payload").is_object()
    }),
    context: imported::context,
    open: open::<rollout::Rollout>,
    ..Format::DEFAULT
};

static INDEX: Format = Format {
    name: "codex/index",
    keeps_originals: false,
    name_of: |path| jsonl_name(path).filter(|name| name == INDEX_FILE),
    open: open::<Index>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    let home = environment.path("CODEX_HOME").or(environment.in_home(".codex"));
    let within =
        |home: PathBuf| ["sessions", "archived_sessions", INDEX_FILE].map(|name| home.join(name));
    home.into_iter().flat_map(within).collect()
}

fn session_id(thread_id: &str) -> SessionId {
    SessionId::derive(AGENT, thread_id, None)
}

/// The names of threads; a later line replaces an earlier one.
#[derive(Default, Serialize, Deserialize)]
struct Index;

impl Parser for Index {
    fn record(&mut self, line: &Json, sink: &mut Sink) {
        if let Some(at) = json::time(line.get("updated_at")) {
            sink.date(at);
        }
        let mut tracker = SessionTracker::new(session_id(line.str("id")));
        tracker.title(line.str("thread_name"), TitleOrigin::Vendor, sink);
    }
}
