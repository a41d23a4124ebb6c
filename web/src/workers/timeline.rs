//! What a root and its workers did and wrote to each other, in one list.

use annals_agents::{
    payload::DeliveredMessages,
    teamwork::{AgentMessage, ReplySignals},
};
use annals_api::Result;
use annals_app::{App, format, steps::Step, workers::AgentTree};
use annals_domain::{Fact, NoticeKind, Position, TurnOutcome, text};
use maud::{Markup, html};

use super::{View, name};
use crate::address::url;

const PAGE_STEPS: i64 = 200;
const SUBJECT_CHARS: usize = 200;
const SHOWN_BYTES: usize = 600;

pub(super) async fn timeline(
    app: &App,
    tree: &AgentTree,
    address: &str,
    view: View,
) -> Result<Markup> {
    let skipped = i64::from(view.page) * PAGE_STEPS;
    let (steps, has_earlier) =
        tree.timeline(app, view.messages, false, skipped, PAGE_STEPS).await?;
    let rows = Vec::from_iter(
        steps.iter().rev().filter_map(|(index, it)| row(app, tree, *index, &it.step)),
    );
    let link = |messages: bool, page: u16| {
        let flags =
            [messages.then(|| "messages=true".into()), (page > 0).then(|| format!("page={page}"))];
        url(address, &flags.map(Option::unwrap_or_default))
    };
    Ok(html! {
        section.card #merged {
            h2 { "Timeline" nav.segments aria-label="What to show" {
                @for (messages, label) in [(false, "Everything"), (true, "Messages")] {
                    a href=(link(messages, 0)) aria-current=[(messages == view.messages).then_some("page")] { (label) }
                }
            } }
            @if has_earlier { a.turn href=(link(view.messages, view.page.saturating_add(1))) { "Earlier" } }
            @if rows.is_empty() { p.note { "Nothing is recorded here." } }
            ol { @for row in rows { (row) } }
            @if view.page > 0 { a.turn href=(link(view.messages, view.page - 1)) { "Later" } }
        }
    })
}

/// `None` for what another row tells, or what only concerns the member's own replay.
fn row(app: &App, tree: &AgentTree, index: usize, step: &Step) -> Option<Markup> {
    let (member, content) = (&tree.members[index], &step.content);
    let own = name(&member.name, Some(index));
    let called = |who: &str| name(who, tree.members.iter().position(|it| it.name == who));
    let above = || {
        let found = tree.members[..index].iter().rposition(|it| it.depth < member.depth);
        found.map(|index| name(&tree.members[index].name, Some(index)))
    };
    let is_delivered_message =
        DeliveredMessages::are_in(content) || content.text.contains(ReplySignals::INSTRUCTION);
    let (class, from, to, tag) = match &step.fact {
        Fact::MessageQueued => {
            let message = AgentMessage::read(content).ok()??;
            let tag = if message.is_report {
                Some("report")
            } else {
                message.starts_worker().then_some("task")
            };
            ("message", called(&content.subject), Some(called(&message.to)), tag)
        }
        Fact::PromptSubmitted | Fact::MessageReceived if is_delivered_message => return None,
        Fact::PromptSubmitted => ("message", name("you", None), Some(own), None),
        Fact::MessageReceived => {
            ("message", above().unwrap_or(name("an agent", None)), Some(own), None)
        }
        Fact::AssistantSpoke => ("said", own, None, None),
        Fact::ToolCalled { .. } => ("did", own, None, None),
        Fact::TurnEnded { outcome: TurnOutcome::Failed } => ("fault", own, None, Some("failed")),
        Fact::TurnEnded { .. } => ("fault", own, None, Some("interrupted")),
        Fact::NoticeGiven { notice: NoticeKind::ApiError } => {
            ("fault", own, None, Some("API error"))
        }
        _ => return None,
    };
    let local = app.zone().local(step.at);
    let time =
        html! { time title=(local.format("%Y-%m-%d %H:%M:%S")) { (local.format("%H:%M:%S")) } };
    Some(html! {
        li class=(class) {
            @if step.fact.is_step() { a href={ "/sessions/" (member.session.id) "?step=" (step.place.step) } { (time) } } @else { (time) }
            div.from { (from) }
            div.what {
                @if to.is_some() || tag.is_some() {
                    p.to { @if let Some(to) = to { "to " (to) } @if let Some(tag) = tag { span.tag { (tag) } } }
                }
                @match &step.fact {
                    _ if step.erased || content.withheld => p.erased { "Erased" },
                    Fact::ToolCalled { name, .. } => p.call {
                        b { (name) }
                        span.subject { (text::one_line(format::relative(&content.subject, member.session.root()), SUBJECT_CHARS)) }
                    },
                    _ => (words(step.place.position, content.text.trim())),
                }
            }
        }
    })
}

fn words(position: Position, all: &str) -> Markup {
    let (start, rest) = all.split_at(all.floor_char_boundary(SHOWN_BYTES));
    let cut = start.rfind(char::is_whitespace).filter(|_| !rest.is_empty()).unwrap_or(start.len());
    html! {
        p.verbatim { (all[..cut]) }
        @if !rest.is_empty() { details id={ "rest-" (position) } { summary { "The rest" } p.verbatim { (all[cut..].trim_start()) } } }
    }
}
