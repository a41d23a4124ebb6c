//! A conversation in the editor: a record for itself, one for each bubble, and one for its end.

use std::collections::BTreeMap;

use annals_domain::{
    Accuracy, Content, Fact, Place, Relation, Timestamp, TitleOrigin, Tokens, TurnOutcome, Usage,
};
use serde::{Deserialize, Serialize};

use super::{AGENT, session_id, tools};
use crate::{
    digest::hash,
    json::{self, Fields, Json},
    message::MessageWriter,
    parser::Parser,
    path::of_uri,
    session_tracker::SessionTracker,
    sink::Sink,
};

const UUID_CHARS: usize = 36;
const MAX_INDEX: i64 = (1 << 24) - 1;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Composer {
    #[serde(rename = "described")]
    tracker: Option<SessionTracker>,
    folder: String,
    model: String,
    is_sub_agent: bool,
    /// A hash of the id of the bubble at each index.
    bubbles: BTreeMap<i64, u16>,
    /// How often the user went back to an earlier message. The abandoned messages sort before the
    /// new ones.
    returns: u16,
}

impl Parser for Composer {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        let Some(index) = record.get("index").as_i64() else {
            return self.describe(record.get("composer"), sink);
        };
        let (id, index, bubble) =
            (record.str("id"), index.clamp(0, MAX_INDEX), record.get("bubble"));
        let mark = hash(&[id.as_bytes()]) as u16;
        if !bubble.is_null() && self.bubbles.insert(index, mark).is_some_and(|was| was != mark) {
            self.bubbles.split_off(&(index + 1));
            self.returns = self.returns.saturating_add(1);
        }
        let times = [bubble.get("createdAt"), bubble.get("timingInfo").get("clientStartTime")];
        times.into_iter().filter_map(json::time).take(1).for_each(|at| sink.date(at));
        // Times tie and run backwards, so only the list of bubbles gives the order.
        let line = 2 * (i64::from(self.returns) * (MAX_INDEX + 1) + index + 1);
        sink.place =
            Place { clock: Timestamp::default(), line: line - i64::from(bubble.is_null()) };

        // A duplicated chat shares its bubbles' ids with the original.
        let conversation = if id.len() == UUID_CHARS { "" } else { sink.origin.source_name };
        let (session, message) =
            (session_id(sink.origin.source_name), format!("{AGENT} {conversation} {id}"));
        let steps = &mut MessageWriter { session, message, sink };
        let outcome = match (bubble, record.str("status")) {
            (Json::Object(_), _) => return self.bubble(record, steps),
            (Json::Null, "completed") => TurnOutcome::Completed,
            (Json::Null, "aborted") => TurnOutcome::Interrupted,
            (Json::Null, _) => return,
            _ => {
                return steps
                    .sink
                    .problem(format!("message {} is not a JSON object", json::ident(id)));
            }
        };
        steps.emit("", Fact::TurnEnded { outcome }, Content::default());
    }
}

impl Composer {
    fn describe(&mut self, composer: &Json, sink: &mut Sink) {
        if !composer.is_object() {
            sink.problem("its own row is not a JSON object, so its title and order are lost");
        }
        json::time(composer.get("createdAt")).into_iter().for_each(|at| sink.date(at));
        sink.place = Place { clock: Timestamp::default(), line: 0 };
        let id = sink.origin.source_name;
        let tracker = self.tracker.get_or_insert_with(|| SessionTracker::new(session_id(id)));
        tracker.start(AGENT, id, None, sink);

        let repository = composer.get("trackedGitRepos").items().first().unwrap_or(&Json::Null);
        let branch = repository.get("branches").items().first().map(|it| it.str("branchName"));
        let uri = composer.get("workspaceIdentifier").get("uri");
        let folder = repository.non_empty("repoPath").or(uri.non_empty("fsPath")).or(uri.as_str());
        self.folder = of_uri(folder.unwrap_or(uri.str("external")));
        tracker.enter(&self.folder, branch.unwrap_or_default(), sink);
        tracker.title(composer.str("name"), TitleOrigin::Generated, sink);
        if let Some(parent) = composer.get("subagentInfo").non_empty("parentComposerId") {
            tracker.link(session_id(parent), Relation::SubAgent, sink);
            self.is_sub_agent = true;
        }
        self.note_model(composer.get("modelConfig"));
    }

    fn note_model(&mut self, model: &Json) {
        match model.str("modelName") {
            "" => {}
            // Cursor chose the model, and does not say which.
            "default" => self.model.clear(),
            name => self.model = json::ident(name),
        }
    }

    fn bubble(&mut self, record: &Json, steps: &mut MessageWriter) {
        let bubble = record.get("bubble");
        self.note_model(bubble.get("modelInfo"));
        match bubble.get("type").as_i64() {
            Some(1) if self.is_sub_agent => {
                steps.say("", Fact::MessageReceived, bubble.str("text"))
            }
            Some(1) => steps.say("", Fact::PromptSubmitted, bubble.str("text")),
            Some(2) => {
                let thinking =
                    bubble.non_empty("thinking").unwrap_or(bubble.get("thinking").str("text"));
                steps.say("", Fact::ReasoningNoted, thinking);
                steps.say("", Fact::AssistantSpoke, bubble.str("text"));
                tools::in_bubble(record, &self.folder, steps);
                if let Some(error) = bubble.get("errorDetails").non_empty("message") {
                    let fact = Fact::TurnEnded { outcome: TurnOutcome::Failed };
                    steps.emit("error", fact, Content::text(error));
                }
            }
            other => {
                steps.sink.unknown(&other.map(|it| format!("bubble {it}")).unwrap_or_default())
            }
        }
        let count = |field| json::count(bubble.get("tokenCount"), field);
        match count("inputTokens").and_then(|input| Ok((input, count("outputTokens")?))) {
            // Zero means that the usage is unknown.
            Ok((0, 0)) => {}
            Ok((input, output)) => {
                let tokens = Tokens { input, output, ..Tokens::default() };
                // Cursor counts for itself, and does not say what came from a cache.
                let (model, accuracy) = (self.model.clone(), Accuracy::Estimated);
                let usage = Usage { model, tokens, accuracy, ..Usage::default() };
                steps.emit("", Fact::UsageReported(usage), Content::default());
            }
            Err(bad) => steps.sink.problem(bad.to_string()),
        }
    }
}

/// A conversation that a workspace lists as its own.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct WorkspaceEntry;

impl Parser for WorkspaceEntry {
    fn record(&mut self, _: &Json, sink: &mut Sink) {
        let (session, folder) = (session_id(sink.origin.source_name), sink.context("folder"));
        // After the folder that the conversation itself may name, and before its steps.
        sink.place.line = 1;
        if !folder.is_empty() {
            sink.describe(session, "workspace", Fact::FolderEntered, Content::subject(folder));
        }
    }
}
