//! A conversation in the editor: a record for itself, one for each bubble, and one for its end.

use std::collections::BTreeMap;

use annals_domain::{
    Accuracy, Content, Fact, NoticeKind, Place, Relation, Timestamp, TitleOrigin, Tokens,
    TurnOutcome, Usage,
};
use serde::{Deserialize, Serialize};

use super::{AGENT, session_id, tools};
use crate::{
    digest::hash,
    json::{self, Fields, Json, first_of},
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
    #[serde(default)]
    has_dated_bubbles: bool,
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
        self.date(record, index, sink);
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
    fn date(&mut self, record: &Json, index: i64, sink: &mut Sink) {
        let bubble = record.get("bubble");
        // The first prompt was sent when the conversation was created.
        if index > 0 && bubble.get("type").as_i64() == Some(1) {
            sink.await_date();
        }
        // `clientStartTime` is a date in some versions, and the age of the window in others. That
        // can look like a date in seconds.
        let timing = |field| {
            let millis = bubble.get("timingInfo").get(field).as_f64()?;
            Timestamp::from_timestamp_millis(millis as i64).filter(json::is_plausible)
        };
        let own = json::time(bubble.get("createdAt")).or(json::time(bubble.get("timestamp")));
        let sent = timing("clientRpcSendTime").or(timing("clientStartTime"));
        let ended = timing("clientEndTime").or(timing("clientSettleTime"));
        for at in own.map_or([sent, ended], |at| [Some(at), None]).into_iter().flatten() {
            sink.date(at);
            self.has_dated_bubbles = true;
        }
        // Renaming a conversation may update it too, so any bubble's time is better.
        if let Some(at) = json::time(record.get("updated")).filter(|_| !self.has_dated_bubbles) {
            sink.date(at);
        }
    }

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
        if self.folder.is_empty() {
            self.folder = sink.context("folder").into();
        }
        tracker.title(composer.str("name"), TitleOrigin::Generated, sink);
        if let Some(parent) = composer.get("subagentInfo").non_empty("parentComposerId") {
            tracker.link(session_id(parent), Relation::SubAgent, sink);
            self.is_sub_agent = true;
        }
        self.note_model(composer.get("modelConfig").str("modelName"));
    }

    fn note_model(&mut self, model: &str) {
        match model {
            "" => {}
            // Cursor chose the model, and does not say which.
            "default" => self.model.clear(),
            name => self.model = json::ident(name),
        }
    }

    fn bubble(&mut self, record: &Json, steps: &mut MessageWriter) {
        let bubble = record.get("bubble");
        self.note_model(
            bubble.get("modelInfo").non_empty("modelName").unwrap_or(bubble.str("modelType")),
        );
        let text = first_of(bubble, &["text", "rawText"]);
        // The chat panel of 2024 had names for the types.
        let kind = match bubble.str("type") {
            "user" => Some(1),
            "ai" => Some(2),
            _ => bubble.get("type").as_i64(),
        };
        match kind {
            Some(1) if bubble.flag("isSimulatedMsg") => {
                steps.say("", Fact::NoticeGiven { notice: NoticeKind::Injected }, text)
            }
            Some(1) if self.is_sub_agent => steps.say("", Fact::MessageReceived, text),
            Some(1) => steps.say("", Fact::PromptSubmitted, text),
            Some(2) => {
                if let Some(tracker) = &mut self.tracker {
                    tracker.model(&self.model, steps.sink);
                }
                let thinking =
                    bubble.non_empty("thinking").unwrap_or(bubble.get("thinking").str("text"));
                steps.say("", Fact::ReasoningNoted, thinking);
                steps.say("", Fact::AssistantSpoke, text);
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
