//! OpenCode: one SQLite database, and before that a tree of JSON files. Either gives a record for
//! the session and then one for each message, with its parts.

mod database;
mod extract;
mod fields;
#[cfg(test)]
mod tests;
pub(crate) mod tools;
mod tree;
mod v1;
mod v2;

use std::path::PathBuf;

use annals_domain::{Relation, SessionId, TitleOrigin};
use serde::{Deserialize, Serialize};

use crate::{
    Environment, Extractor, Format, Layout, Vendor,
    json::{self, Fields, Json},
    message::MessageWriter,
    parser::{Parser, open},
    path::file_name,
    session_tracker::SessionTracker,
    sink::Sink,
};

const AGENT: &str = "opencode";
/// The number of positions reserved for each message's events.
const PLACES: i64 = 1 << 20;

pub(crate) static VENDOR: Vendor = Vendor {
    name: AGENT,
    title: "OpenCode",
    colour: Some("#c9a92c"),
    formats: &[&DATABASE, &TREE],
    locations,
    resume_command: "opencode --session {id}",
    ..Vendor::DEFAULT
};

static DATABASE: Format = Format {
    name: "opencode/database",
    version: 2,
    layout: Layout::Rows,
    extractor: Some(Extractor::Sqlite(&database::QUERIES)),
    name_of: |path| file_name(path).filter(|it| it.starts_with(AGENT) && it.ends_with(".db")),
    open: open::<Session>,
    ..Format::DEFAULT
};

static TREE: Format = Format {
    name: "opencode/tree",
    version: 2,
    layout: Layout::Rows,
    // OpenCode copied the tree into its database, and left it there.
    yields_to: &["opencode/database"],
    extractor: Some(Extractor::Tree { companions: tree::companions, read: tree::read }),
    name_of: tree::session_id,
    open: open::<Session>,
    ..Format::DEFAULT
};

fn locations(environment: &Environment) -> Vec<PathBuf> {
    // It keeps to the XDG layout on every system.
    let data = environment.path("XDG_DATA_HOME").or(environment.in_home(".local/share"));
    let Some(root) = data.map(|data| data.join(AGENT)) else { return Vec::new() };
    let database = environment.path("OPENCODE_DB").unwrap_or("opencode.db".into());
    vec![root.join(database), root.join("storage/session")]
}

fn session_id(vendor_id: &str) -> SessionId {
    SessionId::derive(AGENT, vendor_id, None)
}

#[derive(Default, Serialize, Deserialize)]
struct Session {
    #[serde(rename = "described")]
    tracker: Option<SessionTracker>,
    folder: String,
    is_sub_agent: bool,
    /// The last message with which the user ran a shell command. Its reply holds the command.
    typed: String,
}

impl Parser for Session {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        let session = session_id(sink.origin.source_name);
        let tracker = self.tracker.get_or_insert_with(|| SessionTracker::new(session));
        let is_header = record.get("session").is_object();
        let written = record.get(if is_header { "session" } else { "message" });
        json::time(written.get("time").get("created")).into_iter().for_each(|at| sink.date(at));
        // A message is read again as it grows, and must come out in the same place.
        sink.place.clock = json::time(record.get("clock")).unwrap_or_default();
        let index = record.get("index").as_i64().map_or(0, |index| index.clamp(0, 1 << 32) + 1);
        sink.place.line = index * PLACES + 1;
        tracker.start(AGENT, sink.origin.source_name, written.non_empty("version"), sink);

        if is_header {
            tracker.enter(written.str("directory"), "", sink);
            // Until a model names the session, its title is only its date.
            let title = written.str("title");
            if !["New session - ", "Child session - "].iter().any(|it| title.starts_with(it)) {
                tracker.title(title, TitleOrigin::Generated, sink);
            }
            for (field, relation) in [("forkID", Relation::Fork), ("parentID", Relation::SubAgent)]
            {
                if let Some(parent) = written.non_empty(field) {
                    tracker.link(session_id(parent), relation, sink);
                }
            }
            self.folder = written.str("directory").into();
            self.is_sub_agent = written.non_empty("parentID").is_some();
        } else if written.is_object() {
            let original = record.get("original");
            if let Some(parent) = original.non_empty("session") {
                tracker.link(session_id(parent), Relation::Fork, sink);
            }
            let message =
                format!("{AGENT} {}", original.non_empty("id").unwrap_or(record.str("id")));
            let steps = &mut MessageWriter { session, message, sink };
            match record.non_empty("type") {
                Some(kind) => self.v2_message(kind, record, steps),
                None => self.message(record, steps),
            }
        } else {
            sink.problem(format!("message {} is not a JSON object", json::ident(record.str("id"))));
        }
    }
}
