//! The CLI's log of a session, and the file of details beside it.

use annals_domain::{
    Content, Fact, Image, NoticeKind, Relation, TitleOrigin, Tokens, TurnOutcome, Usage,
};
use chrono::SubsecRound;
use serde::{Deserialize, Serialize};

use super::{AGENT, reply, session_id, tools};
use crate::{
    change::PendingChanges,
    json::{self, BadCount, Fields, Json, to_text},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

/// In a log's context, the session of which it is a sub-agent.
pub(super) const DELEGATED_BY: &str = "delegated by";
/// The one reason for having a parent that does not make a session a sub-agent.
pub(super) const REWIND: &str = "rewind";
const BLOCKS: &[&str] = &["text", "image", "thinking", "toolUse", "toolResult"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Log {
    session: Option<SessionTracker>,
    pending: PendingChanges,
}

impl Parser for Log {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        let data = record.get("data");
        // Only prompts have a time.
        if let Some(at) = json::time(data.get("meta").get("timestamp")) {
            sink.date(at);
        }
        let name = sink.origin.source_name;
        let name = sink.known_as(name.strip_suffix(".jsonl").unwrap_or(name));
        let session = self.session.get_or_insert_with(|| SessionTracker::new(session_id(name)));
        session.start(AGENT, name, None, sink);

        let mut steps = StepWriter::new(session.id, data.str("message_id"), sink);
        let blocks = data.get("content").items();
        for kind in blocks.iter().map(|block| block.str("kind")) {
            if !BLOCKS.contains(&kind) {
                steps.sink.unknown(&format!("block/{kind}"));
            }
        }
        match record.str("kind") {
            "Prompt" | "ToolResults" => self.sent(record.str("kind"), blocks, &mut steps),
            "AssistantMessage" => self.answered(data.str("message_id"), blocks, &mut steps),
            "Compaction" => {
                steps.emit("", Fact::ContextCompacted, Content::text(data.str("summary")))
            }
            "Clear" => steps.emit("", Fact::CommandTyped, Content::subject("/clear")),
            "ResetTo" => steps.notice("", NoticeKind::Info, "The conversation was rewound."),
            "CancelledPrompt" => {
                steps.notice("", NoticeKind::Info, "The last prompt was withdrawn.")
            }
            other => steps.sink.unknown(other),
        }
    }
}

impl Log {
    fn sent(&mut self, kind: &str, blocks: &[Json], steps: &mut StepWriter) {
        for result in of_kind(blocks, "toolResult") {
            tools::finished(result.str("toolUseId"), result, &mut self.pending, steps);
        }
        let images = of_kind(blocks, "image").filter_map(image).collect();
        let sent = Content { images, ..Content::text(text(blocks)) };
        let fact = match kind {
            "Prompt" if steps.sink.context(DELEGATED_BY).is_empty() => Fact::PromptSubmitted,
            "Prompt" => Fact::MessageReceived,
            _ => Fact::NoticeGiven { notice: NoticeKind::Injected },
        };
        steps.say("", fact, sent);
    }

    fn answered(&mut self, response: &str, blocks: &[Json], steps: &mut StepWriter) {
        let thoughts = Vec::from_iter(of_kind(blocks, "thinking").map(|data| data.str("text")));
        steps.say("", Fact::ReasoningNoted, Content::text(thoughts.join("\n")));
        reply(&text(blocks), of_kind(blocks, "toolUse").next().is_none(), steps);
        for used in of_kind(blocks, "toolUse") {
            let call = tools::call(used.str("toolUseId"), used.str("name"), used.get("input"));
            tools::called(&call, Some(response), &mut self.pending, steps);
        }
    }
}

fn of_kind<'a>(blocks: &'a [Json<'a>], kind: &str) -> impl Iterator<Item = &'a Json<'a>> {
    blocks.iter().filter(move |block| block.str("kind") == kind).map(|block| block.get("data"))
}

fn text(blocks: &[Json]) -> String {
    Vec::from_iter(of_kind(blocks, "text").filter_map(Json::as_str)).join("\n")
}

/// A picture's bytes are a list of numbers, or Base64.
fn image(data: &Json) -> Option<Image> {
    let source = data.get("source");
    if let Some(base64) = source.non_empty("data") {
        return json::image(source.str("media_type"), base64);
    }
    let bytes = source.get("data").as_array()?.iter();
    Some(Image {
        media_type: json::ident(&format!("image/{}", data.str("format").to_ascii_lowercase())),
        bytes: bytes.map(|byte| u8::try_from(byte.as_u64()?).ok()).collect::<Option<_>>()?,
        blob: None,
    })
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Details;

impl Parser for Details {
    fn record(&mut self, details: &Json, sink: &mut Sink) {
        let Some(name) = details.non_empty("session_id") else {
            return sink.unknown("session details");
        };
        if let Some(at) = json::time(details.get("created_at")) {
            sink.date(at);
        }
        // The log starts the session: the CLI writes these details even if nothing is ever asked.
        let mut session = SessionTracker::new(session_id(name));
        session.enter(details.str("cwd"), "", sink);
        session.title(details.str("title"), TitleOrigin::Generated, sink);
        if let Some(parent) = details.non_empty("parent_session_id").map(session_id) {
            let rewound = details.str("session_created_reason") == REWIND;
            session.link(parent, if rewound { Relation::Fork } else { Relation::SubAgent }, sink);
            if !rewound {
                let fact = Fact::SubAgentStarted { child: session.id, call: None };
                sink.describe(parent, name, fact, Content::subject(details.str("title")));
            }
        }

        let state = details.get("session_state");
        let model = state.get("rts_model_state").get("model_info").str("model_id");
        session.model(model, sink);
        let turns = state.get("conversation_metadata").get("user_turn_metadatas");
        for (index, turn) in turns.items().iter().enumerate() {
            // The log counts whole seconds, and its next prompt must not sort before this.
            if let Some(at) = json::time(turn.get("end_timestamp")) {
                sink.date(at.trunc_subsecs(0));
            }
            let first = turn.get("message_ids").items().iter().find_map(Json::as_str);
            let id = first.map_or_else(|| format!("turn {index}"), Into::into);
            turn_ended(turn, model, &mut StepWriter::new(session.id, &id, sink));
        }
    }
}

fn turn_ended(turn: &Json, model: &str, steps: &mut StepWriter) {
    match tokens(turn) {
        // Kiro bills in credits, and usually leaves both counts at zero.
        Ok(tokens) => {
            let model = json::ident(turn.non_empty("model").unwrap_or(model));
            steps.emit("", Fact::UsageReported(Usage::of_call(model, tokens)), Content::default());
        }
        Err(bad) => steps.sink.problem(bad.to_string()),
    }
    match turn.str("end_reason") {
        "UserTurnEnd" => steps.turn_ended(TurnOutcome::Completed, ""),
        "Error" => {
            let error = to_text(turn.get("result").get("Err"));
            steps.turn_ended(TurnOutcome::Failed, &error);
        }
        // The log has the interruptions.
        _ => {}
    }
}

fn tokens(turn: &Json) -> Result<Tokens, BadCount> {
    let (input, output) =
        (json::count(turn, "input_token_count")?, json::count(turn, "output_token_count")?);
    Ok(Tokens { input, output, ..Tokens::default() })
}
