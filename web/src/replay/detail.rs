//! What a row holds: a message, or a call's input and what came of it.

use annals_app::{
    format,
    steps::{self, Step, StepKind},
};
use annals_domain::{Action, Content, Fact, NoticeKind, Outcome, SessionId, text};
use maud::{Markup, html};
use serde_json::Value;

use super::{Context, Row};
use crate::{layout::chunk, render};

const SHOWN_IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(super) fn detail(context: &Context, row: &Row) -> Markup {
    let withheld: u64 =
        row.steps().filter_map(|step| step.content.whole.as_ref()).map(|whole| whole.size).sum();
    html! {
        @if row.has_diff() {
            @for step in row.steps().filter(is_change) { (part(context, row, step)) }
            // The diff says it better, but a search may have matched these.
            details.raw { summary { "Arguments and output" } @for step in row.steps().filter(|step| !is_change(step)) { (part(context, row, step)) } }
        } @else {
            @for step in row.steps() { (part(context, row, step)) (images(context.replay.id, step)) }
        }
        @if row.masked { template.masked {} }
        @if withheld > 0 {
            button.load-whole type="button" data-action="load-whole" data-src=(context.detail_address(row, true)) {
                "This is only the start. Load all " (format::bytes(withheld))
            }
        }
    }
}

fn is_change(step: &&Step) -> bool {
    matches!(step.fact, Fact::FileChanged { .. })
}

fn part(context: &Context, row: &Row, Step { fact, content, erased, .. }: &Step) -> Markup {
    let Content { subject, text, .. } = content;
    html! {
        @match StepKind::of(fact) {
            StepKind::SubAgent(child) => {
                p.caption { "Sub-agent · " a href={ "/sessions/" (child) } { "open as a session" } }
                div.embedded { (chunk(&context.rows_address(child, 0, true))) }
            },
            _ if *erased || content.withheld => p.erased { "Erased" },
            StepKind::Prompt | StepKind::Message => p.verbatim { (text.trim_end()) },
            StepKind::Reply | StepKind::Reasoning | StepKind::Skill | StepKind::Compaction => div.prose { (render::markdown(text)) },
            StepKind::Call { action, .. } => (input(context, row, action, content)),
            StepKind::Result { outcome, exit_code, .. } => {
                @if !text.trim().is_empty() || exit_code.is_some() || outcome != Outcome::Ok {
                    p.caption { "Output · " (format::variant(&outcome)) @if let Some(code) = exit_code { " · exit status " (code) } }
                }
                @if !text.trim().is_empty() { (render::code(text::without_colour(text).trim_end(), read_language(&row.lead))) }
            },
            StepKind::FileChange(change) => {
                p.caption { code { (subject) } " · " (format::variant(&change)) }
                @if !text.is_empty() { (render::diff(text)) }
            },
            StepKind::Notice(NoticeKind::Instructions) => {
                p.caption { (subject) @if text.is_empty() { " · withdrawn" } }
                @if !text.is_empty() { (render::code(text.trim_end(), "")) }
            },
            StepKind::Permission { .. } => {},
            StepKind::TypedCommand | StepKind::Notice(_) | StepKind::TurnEnd(_) | StepKind::Bookkeeping => (render::code(text::without_colour(if text.is_empty() { subject } else { text }).trim_end(), "")),
        }
    }
}

fn input(
    context: &Context,
    row: &Row,
    action: Action,
    Content { subject, input, .. }: &Content,
) -> Markup {
    let is_edit = action == Action::Edit;
    let proposed =
        if is_edit && !row.has_diff() { steps::proposed_diff(input) } else { String::new() };
    let shown = match action {
        Action::RunCommand => vec![subject.as_str()],
        Action::Read => vec![subject, format::relative(subject, context.root.as_deref())],
        _ => Vec::new(),
    };
    let fields = input
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| value.as_str().is_none_or(|value| !shown.contains(&value)));
    let arguments = html! {
        @if let Value::String(source) = input { (render::code(source.trim_end(), if is_edit { "diff" } else { "js" })) }
        dl.arguments {
            @for (name, value) in fields { dt { (name) } dd { @match value { Value::String(text) => (text), other => (other.to_string()), } } }
        }
    };
    html! {
        @if action == Action::RunCommand { (render::code(subject, "bash")) }
        @if proposed.is_empty() { (arguments) } @else { (render::diff(&proposed)) details.raw { summary { "Arguments" } (arguments) } }
    }
}

/// The language of the file that a call read, going by its extension.
fn read_language(call: &Step) -> &str {
    let is_read = matches!(call.fact, Fact::ToolCalled { action: Action::Read, .. });
    call.content.subject.rsplit_once('.').filter(|_| is_read).map_or("", |(_, extension)| extension)
}

fn images(session: SessionId, step: &Step) -> Markup {
    html! {
        @for (index, image) in step.content.images.iter().enumerate() {
            @let address = format!("/api/v1/sessions/{session}/steps/{}/images/{index}", step.place.step);
            @if SHOWN_IMAGE_TYPES.contains(&image.media_type.as_str()) {
                a.picture href=(address) target="_blank" { img data-src=(address) alt={ "Image " (index + 1) " of step " (step.place.step) } loading="lazy"; }
            } @else {
                p.caption { "An image of type " (image.media_type) " is not shown. " a href=(address) download { "Download it" } }
            }
        }
    }
}
