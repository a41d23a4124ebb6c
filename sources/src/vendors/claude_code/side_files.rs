//! The files in a session's folder. Each is a source of its own, named `SESSION/FILE`, so that it
//! makes no difference whether it or the transcript is read first.

use annals_domain::{Content, Fact, TitleOrigin};
use serde::{Deserialize, Serialize};

use super::{AGENT, session_id, usage};
use crate::{
    json::{self, Fields, Json},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
};

fn session_and_file<'a>(sink: &Sink<'a>) -> (&'a str, &'a str) {
    sink.origin.source_name.split_once('/').unwrap_or_default()
}

/// The key that a side file shares with the tool result it completes.
pub(super) fn spill_key(source_name: &str) -> [&str; 3] {
    [AGENT, "spill", source_name]
}

/// `tool-results/*`: output too long for the transcript.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SpilledOutput;

impl Parser for SpilledOutput {
    fn record(&mut self, text: &Json, sink: &mut Sink) {
        let text = text.as_str().unwrap_or_default();
        let session = session_id(session_and_file(sink).0, None);
        let fact = Fact::OutputSpilled { bytes: text.len() as u64 };
        sink.emit(session, &spill_key(sink.origin.source_name), fact, Content::text(text));
    }
}

/// `subagents/agent-ID.meta.json`: the description of a sub-agent's task.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SubAgentMeta;

impl Parser for SubAgentMeta {
    fn record(&mut self, meta: &Json, sink: &mut Sink) {
        let (session, file) = session_and_file(sink);
        let sub_agent = file.trim_start_matches("agent-").trim_end_matches(".meta.json");
        let mut tracker = SessionTracker::new(session_id(session, Some(sub_agent)));
        tracker.title(meta.str("description"), TitleOrigin::Generated, sink);
    }
}

/// `subagents/model-calls/calls.jsonl.record`: calls that have no row in the transcript, such as
/// compaction. They are the session's own spending, not a sub-agent's.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ModelCalls {
    model: String,
}

impl Parser for ModelCalls {
    fn record(&mut self, row: &Json, sink: &mut Sink) {
        let (sent, came) = (row.get("attachment").get("sent"), row.get("attachment").get("came"));
        if let Some(model) = sent.non_empty("model") {
            self.model = json::ident(model);
        }
        match usage::read(&self.model, came.get("usage")) {
            Ok(Some(usage)) => {
                let vendor_id = row.non_empty("sessionId").unwrap_or(session_and_file(sink).0);
                let session = session_id(vendor_id, None);
                SessionTracker::new(session).start(
                    AGENT,
                    vendor_id,
                    row.non_empty("version"),
                    sink,
                );
                let request = came.non_empty("requestId").unwrap_or(row.str("uuid"));
                let fact = Fact::UsageReported(usage);
                sink.emit(session, &[AGENT, request, fact.kind()], fact, Content::default());
            }
            Ok(None) => {}
            Err(bad) => sink.problem(bad.to_string()),
        }
    }
}
