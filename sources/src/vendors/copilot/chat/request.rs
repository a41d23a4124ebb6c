//! A request, and its response as the parts that VS Code shows.

use annals_domain::{Content, Fact, NoticeKind, TurnOutcome};
use chrono::TimeDelta;

use super::{calls::Calls, markdown, path_of, usage};
use crate::{
    json::{self, Fields, Json},
    record::Record,
    sink::Sink,
};

/// A request is read again as it grows, so its steps are placed by position, not by line.
const PLACES_PER_REQUEST: i64 = 1 << 20;
const INFO: Fact = Fact::NoticeGiven { notice: NoticeKind::Info };
/// Kinds of part that only drive the editor's display.
const DISPLAY_ONLY: &[&str] = &[
    "autoModeResolution",
    "clearToPreviousToolInvocation",
    "codeblockUri",
    "command",
    "disabledClaudeHooks",
    "extensions",
    "mcpAuthenticationRequired",
    "mcpServersStarting",
    "multiDiffData",
    "prepareToolInvocation",
    "progressMessage",
    "progressTask",
    "progressTaskSerialized",
    "treeData",
    "undoStop",
    "voiceProgress",
];

/// Moves to the time and place of the request with this `index`.
pub(super) fn begin(request: &Json, index: usize, sink: &mut Sink) {
    json::time(request.get("timestamp")).inspect(|&at| sink.date(at));
    sink.place.line = index as i64 * PLACES_PER_REQUEST + 1;
}

/// Reads the request that was just [begun](begin).
pub(super) fn read(request: &Json, record: &Record, sink: &mut Sink) {
    let (first_place, asked) = (sink.place.line, json::time(request.get("timestamp")));
    prompt(request, record, sink);

    let parts = request.get("response").items();
    let mut calls = Calls::of(request, record);
    let mut position = 0;
    while let Some(part) = parts.get(position) {
        sink.place.line = first_place + 1 + position as i64;
        let (key, rest) = (position.to_string(), &parts[position..]);
        let mut taken = 1;
        match part.str("kind") {
            _ if prose(part).is_some() => {
                let pieces = Vec::from_iter(rest.iter().map_while(prose));
                taken = pieces.len();
                record.say(&key, Fact::AssistantSpoke, pieces.concat().trim(), sink);
            }
            "thinking" => {
                let pieces = part.get("value").items().iter().map(markdown);
                let thought = String::from_iter(pieces.chain([markdown(part)]));
                record.say(&key, Fact::ReasoningNoted, &thought, sink);
            }
            "toolInvocationSerialized" => calls.invoked(part, sink),
            "textEditGroup" => calls.edited_text(part, sink),
            "notebookEditGroup" | "externalEdit" => calls.edited(part, sink),
            "workspaceEdit" => calls.moved(part, sink),
            "planReview" => {
                record.say(&key, Fact::AssistantSpoke, markdown(part.get("content")), sink);
                record.say(&key, INFO, &verdict(part.get("data")), sink);
            }
            "questionCarousel" => record.say(&key, INFO, &questions(part), sink),
            "warning"
            | "info"
            | "hook"
            | "confirmation"
            | "elicitationSerialized"
            | "systemNotification"
            | "pullRequest" => {
                let fields =
                    ["content", "title", "message", "description", "stopReason", "systemMessage"];
                record.say(&key, INFO, &lines(fields.map(|field| markdown(part.get(field)))), sink);
            }
            kind if kind.is_empty() || DISPLAY_ONLY.contains(&kind) => {}
            other => sink.unknown(&format!("response/{other}")),
        }
        position += taken;
    }
    sink.place.line = first_place + PLACES_PER_REQUEST - 3;
    calls.finish(sink);

    sink.place.line += 1;
    if let Err(bad) = usage::report(request, record, sink) {
        sink.problem(bad.to_string());
    }
    sink.place.line += 1;
    // A turn that the editor began by itself, and that came to nothing, interrupts no work.
    let is_idle = request.flag("isSystemInitiated") && parts.is_empty();
    if let Some(outcome) = outcome(request).filter(|_| !is_idle) {
        let elapsed = request.get("result").get("timings").get("totalElapsed").as_u64();
        let elapsed = elapsed.and_then(|millis| u32::try_from(millis).ok()).unwrap_or_default();
        let timed = asked.map(|at| at + TimeDelta::milliseconds(elapsed.into()));
        json::time(request.get("modelState").get("completedAt"))
            .or(timed)
            .inspect(|&at| sink.date(at));
        let error = request.get("result").get("errorDetails").str("message");
        record.end_turn(outcome, if outcome == TurnOutcome::Failed { error } else { "" }, sink);
    }
}

fn prompt(request: &Json, record: &Record, sink: &mut Sink) {
    let message = request.get("message");
    let mut written = Content::text(message.as_str().unwrap_or(message.str("text")));
    for attachment in request.get("variableData").get("variables").items() {
        if let Some(data) = attachment.get("value").non_empty("$base64") {
            let media_type = attachment.non_empty("mimeType").unwrap_or("image/png");
            written.images.extend(json::image(media_type, data));
        }
    }
    if request.flag("isSystemInitiated") {
        record.notice(NoticeKind::Injected, &written.text, sink);
    } else if request.non_empty("confirmation").is_some() {
        // A press of a button, such as "Continue".
        record.emit("", Fact::CommandTyped, Content::subject(written.text), sink);
    } else if !written.text.trim().is_empty() || !written.images.is_empty() {
        record.emit("", Fact::PromptSubmitted, written, sink);
    }
}

/// Joins the texts that are not empty.
fn lines<'t>(texts: impl IntoIterator<Item = &'t str>) -> String {
    Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty())).join("\n")
}

/// What the user said to a plan, if anything.
fn verdict(answer: &Json) -> String {
    let action =
        if answer.flag("rejected") { "The plan was rejected." } else { answer.str("action") };
    lines([action, answer.str("feedback")])
}

/// The questions that the user was asked, each followed by its answer.
fn questions(carousel: &Json) -> String {
    let mut said = vec![markdown(carousel.get("message"))];
    for question in carousel.get("questions").items() {
        said.extend([question.str("title"), markdown(question.get("message"))]);
        let answers = carousel.get("data").as_object();
        let Some(answer) = answers.and_then(|all| all.get(question.str("id"))) else { continue };
        let chosen = [answer, answer.get("selectedValue"), answer.get("freeformValue")];
        said.extend(answer.get("selectedValues").items().iter().chain(chosen).map(markdown));
    }
    lines(said)
}

/// A reply is split into parts wherever it names a file or a symbol.
fn prose(part: &Json) -> Option<String> {
    let text = match part.str("kind") {
        "" => part.get("value").as_str()?,
        "markdownContent" | "markdownVuln" => markdown(part.get("content")),
        "inlineReference" => {
            let (target, path) =
                (part.get("inlineReference"), path_of(part.get("inlineReference")));
            let file = path.rsplit(['/', '\\']).next().unwrap_or_default();
            return Some(format!(
                "`{}`",
                part.non_empty("name").or(target.non_empty("name")).unwrap_or(file)
            ));
        }
        _ => return None,
    };
    // An edit is shown between two empty fences.
    let is_fence = text.trim().len() >= 3 && text.trim().bytes().all(|byte| byte == b'`');
    (!is_fence).then(|| text.into())
}

fn outcome(request: &Json) -> Option<TurnOutcome> {
    let result = request.get("result");
    match request.get("modelState").get("value").as_u64() {
        Some(1) => Some(TurnOutcome::Completed),
        Some(2) => Some(TurnOutcome::Interrupted),
        Some(3) => Some(TurnOutcome::Failed),
        _ if request.flag("isCanceled") => Some(TurnOutcome::Interrupted),
        _ if result.get("errorDetails").is_object() => Some(TurnOutcome::Failed),
        _ => result.is_object().then_some(TurnOutcome::Completed),
    }
}
