//! `user` rows, most of which the user did not write.

use annals_domain::{Content, Fact, NoticeKind, TurnOutcome};

use super::{
    row::{Row, blocks},
    tools::OpenCalls,
};
use crate::{
    json::{Fields, Json, tagged},
    sink::Sink,
};

/// Tags that Claude Code and editors wrap their own additions in.
const INJECTED_TAGS: &[&str] = &[
    "system-reminder",
    "session_context",
    "local-command-caveat",
    "user-prompt-submit-hook",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
];
const SKILL_HEADER: &str = "Base directory for this skill: ";

pub(super) fn read(row: &Row, calls: &mut OpenCalls, sink: &mut Sink) {
    let content = row.json.get("message").get("content");
    let mut has_results = false;
    for block in content.items().iter().filter(|block| block.str("type") == "tool_result") {
        calls.finished(row, block, sink);
        has_results = true;
    }
    let mut written = blocks(content);
    let text = written.text.trim_start();

    if text.is_empty() && written.images.is_empty() {
    } else if text.starts_with("[Request interrupted") {
        row.emit(
            "",
            Fact::TurnEnded { outcome: TurnOutcome::Interrupted },
            Content::default(),
            sink,
        );
    } else if let Some(rest) = text.strip_prefix(SKILL_HEADER).filter(|_| row.json.flag("isMeta")) {
        let folder = rest.lines().next().unwrap_or_default().trim_end();
        written.subject = folder.rsplit(['/', '\\']).next().unwrap_or(folder).into();
        row.emit("", Fact::SkillLoaded, written, sink);
    } else if has_results || is_injected(row.json, text) {
        row.notice(NoticeKind::Injected, text, sink);
    } else if row.owner.sub_agent.is_some() {
        calls.delegated(row, text, sink);
        row.emit("", Fact::MessageReceived, written, sink);
    } else if !read_local_command(row, text, sink) {
        prompt(row, written, sink);
    }
}

/// A prompt typed while the agent was busy arrives as an attachment, and has no `user` row.
pub(super) fn read_attachment(row: &Row, sink: &mut Sink) {
    let attachment = row.json.get("attachment");
    if attachment.str("type") == "queued_command" {
        let written = blocks(attachment.get("prompt"));
        let typed =
            matches!(attachment.str("commandMode"), "prompt" | "") && row.owner.sub_agent.is_none();
        if typed && !is_injected(attachment, &written.text) {
            prompt(row, written, sink);
        } else {
            row.notice(NoticeKind::Injected, &written.text, sink);
        }
    }
}

/// Reads a command that never reached the model, or its output. Returns whether `text` was either.
pub(super) fn read_local_command(row: &Row, text: &str, sink: &mut Sink) -> bool {
    let opens = |tag: &str| after_opening(text, tag).is_some();
    if opens("command-name") {
        row.emit("", Fact::CommandTyped, Content::subject(slash_command(text)), sink);
    } else if let Some(command) = tagged(text, "bash-input").filter(|_| opens("bash-input")) {
        row.emit("", Fact::CommandTyped, Content::subject(format!("!{command}")), sink);
    } else {
        let streams =
            ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];
        if !streams.into_iter().any(opens) {
            return false;
        }
        let output: Vec<_> = streams.iter().filter_map(|tag| tagged(text, tag)).collect();
        row.notice(NoticeKind::CommandOutput, output.join("\n").trim_end(), sink);
    }
    true
}

fn is_injected(json: &Json, text: &str) -> bool {
    // Unlike the other tags, this one is followed by more of Claude Code's own words.
    after_opening(text, "task-notification").is_some()
        || json.flag("isMeta")
        || json.flag("isCompactSummary")
        || json.str("promptSource") == "system"
        || !matches!(json.get("origin").str("kind"), "" | "human")
}

fn prompt(row: &Row, written: Content, sink: &mut Sink) {
    let typed = after_injections(&written.text);
    row.notice(NoticeKind::Injected, &written.text[..written.text.len() - typed.len()], sink);
    // A skill or custom command starts with its message, and a built-in command with its name.
    let text = match after_opening(typed.trim_start(), "command-message") {
        Some(_) => slash_command(typed),
        None => typed.into(),
    };
    if !text.trim().is_empty() || !written.images.is_empty() {
        row.emit("", Fact::PromptSubmitted, Content { text, ..written }, sink);
    }
}

/// What follows the injected elements that `text` starts with.
fn after_injections(mut text: &str) -> &str {
    let opening =
        |text| INJECTED_TAGS.iter().find_map(|tag| Some((tag, after_opening(text, tag)?)));
    while let Some((tag, inside)) = opening(text.trim_start()) {
        text = inside.split_once(&format!("</{tag}>")).map_or("", |(_, rest)| rest.trim_start());
    }
    text
}

fn after_opening<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    text.strip_prefix('<')?.strip_prefix(tag)?.strip_prefix('>')
}

fn slash_command(text: &str) -> String {
    let name = tagged(text, "command-name").or(tagged(text, "command-message")).unwrap_or_default();
    let arguments = tagged(text, "command-args").unwrap_or_default();
    format!("/{} {arguments}", name.trim_start_matches('/')).trim_end().into()
}
