//! The rows of a replay: messages in full, and everything else as a line that opens.

use std::collections::HashSet;

use annals_app::{
    format,
    steps::{Standing, Step, StepKind, Tone},
};
use annals_domain::{Action, Fact, NoticeKind, Outcome, TurnOutcome, test_runs::TestResult, text};
use maud::{Markup, html};

use super::{Context, Row, detail};
use crate::{
    layout::{chunk, icon},
    render,
};

const SUMMARY_CHARS: usize = 240;

impl Context {
    pub fn page(&self, rows: &[Row], page: i64) -> Markup {
        let together = |a: &Row, b: &Row| match (&a.lead.fact, &b.lead.fact) {
            (Fact::ToolCalled { response: Some(one), .. }, Fact::ToolCalled { response, .. }) => {
                Some(one) == response.as_ref()
            }
            // Calls with nothing between them were made before any had a result.
            (Fact::ToolCalled { .. }, Fact::ToolCalled { .. }) => {
                a.lead.place.step + 1 == b.lead.place.step
            }
            _ => false,
        };
        let (scripts, undated) = (scripts(rows), undated(rows));
        html! {
            @if rows.is_empty() && page == 0 { p.note { "No steps are recorded for this session." } }
            @for run in rows.chunk_by(together) {
                @let calls = run.iter().filter(|row| row.lead.fact.is_tool_call()).count();
                @if calls > 1 {
                    div.parallel id=(self.id("parallel", &run[0])) role="group" aria-label="Parallel calls" {
                        p.caption { (calls) " calls in parallel" }
                        @for row in run { (self.row(row, &scripts, &undated)) }
                    }
                } @else {
                    @for row in run { (self.row(row, &scripts, &undated)) }
                }
            }
        }
    }

    fn id(&self, what: &str, row: &Row) -> String {
        let step = row.lead.place.step;
        if self.embedded {
            format!("{what}-{}-{step}", self.replay.id)
        } else {
            format!("{what}-{step}")
        }
    }

    fn row(&self, row: &Row, scripts: &HashSet<&String>, undated: &HashSet<i64>) -> Markup {
        let Step { place, at, fact, stream, version, .. } = &row.lead;
        let steps = (!self.embedded).then(|| {
            row.steps().map(|step| step.place.step.to_string()).collect::<Vec<_>>().join(" ")
        });
        let kind = StepKind::of(fact);
        let who = kind.label(&row.lead.content, self.owner.as_deref().unwrap_or("You"), "");
        let speaker = match kind {
            StepKind::Reply => Some("reply"),
            StepKind::Reasoning => Some("reasoning"),
            _ => kind.is_message().then_some("prompt"),
        };
        let mark = match place.standing {
            _ if row.is_erased() => Some("erased"),
            Standing::Inherited => Some("inherited"),
            Standing::Revised => Some("edited later"),
            Standing::Own | Standing::Repeat => row.masked.then_some("secret masked"),
        };
        let scripted = matches!(fact, Fact::ToolCalled { within: Some(script), .. } if scripts.contains(script));
        let is_current = row.has(self.current);
        let is_script = matches!(fact, Fact::ToolCalled { call, .. } if scripts.contains(call));
        let local = self.zone.local(*at);
        html! {
            article.step.(speaker.unwrap_or("line")).current[is_current].script[is_script].scripted[scripted].masked[row.masked].inherited[place.standing == Standing::Inherited]
                id=(self.id("step", row)) data-steps=[steps] tabindex="-1" autofocus[is_current] {
                a.gutter href={ "/steps/" (stream) "/" (version) } tabindex="-1" title={ "Link to step " (place.step) ", " (local.format("%Y-%m-%d %H:%M:%S")) } { (place.step) }
                @if speaker.is_some() {
                    div.body {
                        @let mark = mark.filter(|_| !row.is_erased());
                        @if !who.is_empty() || mark.is_some() {
                            p.who { (who) @if !who.is_empty() { time { @if undated.contains(&place.step.0) { "~" } (local.format("%H:%M:%S")) } } @if let Some(mark) = mark { span.tag { (mark) } } }
                        }
                        div.detail { (detail::detail(self, row)) }
                    }
                } @else if has_detail(row) {
                    details.body id=(self.id("open", row)) {
                        summary { (summary(self, row, mark)) }
                        div.detail { (chunk(&self.detail_address(row, false))) }
                    }
                } @else {
                    div.body { p.summary { (summary(self, row, mark)) } }
                }
            }
        }
    }
}

/// The calls among `rows` that made others.
fn scripts(rows: &[Row]) -> HashSet<&String> {
    let (mut calls, mut scripts) = (HashSet::new(), HashSet::new());
    for row in rows {
        if let Fact::ToolCalled { call, within, .. } = &row.lead.fact {
            calls.insert(call);
            scripts.extend(within.as_ref().filter(|script| calls.contains(script)));
        }
    }
    scripts
}

/// The steps of the messages among `rows` that only repeat the time of the one before.
fn undated(rows: &[Row]) -> HashSet<i64> {
    let messages =
        rows.iter().map(|row| &row.lead).filter(|it| StepKind::of(&it.fact).is_message());
    let repeats = messages.clone().zip(messages.skip(1)).filter(|(one, next)| one.at == next.at);
    repeats.map(|(_, next)| next.place.step.0).collect()
}

fn has_detail(row: &Row) -> bool {
    let Step { fact, content, .. } = &row.lead;
    !content.text.is_empty()
        || !content.images.is_empty()
        || content.subject.contains('\n')
        || matches!(fact, Fact::ToolCalled { .. }) && !row.is_erased()
        || row.steps().any(|step| matches!(step.fact, Fact::SubAgentStarted { .. }))
}

fn summary(context: &Context, row: &Row, mark: Option<&str>) -> Markup {
    let (root, owner) = (context.root.as_deref(), context.owner.as_deref());
    let Step { fact, content, .. } = &row.lead;
    let kind = StepKind::of(fact);
    let label = kind.label(content, owner.unwrap_or("You"), "");
    let tone = match kind.tone() {
        Tone::Person => "accent",
        Tone::Agent | Tone::Tool => "",
        Tone::Faint => "faint",
        Tone::Warning => "warn",
        Tone::Failure => "bad",
    };
    let about = [&content.subject, &content.text].into_iter().find(|about| !about.is_empty());
    let about = about.map_or(content.input.as_str().unwrap_or_default(), String::as_str);
    let sections = row
        .steps()
        .filter(|step| StepKind::of(&step.fact) == StepKind::Notice(NoticeKind::Instructions));
    let sections = Vec::from_iter(sections.map(|step| step.content.subject.as_str())).join(", ");
    let about = if sections.is_empty() { about } else { &sections };
    let is_path = matches!(
        fact,
        Fact::FileChanged { .. }
            | Fact::ToolCalled { action: Action::Read | Action::Edit | Action::Search, .. }
    );
    let shown = format::relative(about, root.filter(|_| is_path));
    let changes = row.steps().filter(|step| {
        matches!(step.fact, Fact::FileChanged { .. }) && step.content.whole.is_none()
    });
    let (added, removed) = changes
        .map(|step| render::line_counts(&step.content.text))
        .fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    html! {
        span class={ "label " (tone) } { (icon(icon_of(kind))) (label) }
        span.subject title=[(shown != about).then(|| text::one_line(about, SUMMARY_CHARS))] { (text::one_line(&text::without_colour(shown), SUMMARY_CHARS)) }
        @if let Some(mark) = mark { span.tag { (mark) } }
        @if let Fact::ToolCalled { call, .. } = fact {
            @if let Some((remark, is_automatic)) = context.replay.answers.remark(call, owner.unwrap_or("you")) { span.badge.warn[is_automatic] { (remark) } }
        }
        @if added + removed > 0 { span.changes { ins { "+" (added) } " " del { "−" (removed) } } }
        @for step in row.steps() { (outcome(row, step, owner.unwrap_or("you"))) }
    }
}

fn outcome(row: &Row, step: &Step, person: &str) -> Markup {
    html! {
        @match &step.fact {
            Fact::PermissionDecided { allowed, .. } => span.tag { (person) @if *allowed { " allowed" } @else { " refused" } },
            Fact::ToolFinished { outcome, exit_code, .. } => {
                @if step.at != row.lead.at { span.took { (format::duration(step.at - row.lead.at)) } }
                @let has_failed_tests = step.tests == Some(TestResult::Failed);
                @if let Some(result) = step.tests { span.badge.failed[has_failed_tests] { "tests " (result.name()) } }
                @match (outcome, exit_code) {
                    (Outcome::Ok, _) if has_failed_tests => {},
                    (Outcome::Ok, _) => span.ok role="img" aria-label="ok" { (icon("check")) },
                    (Outcome::Failed, Some(code)) => span.badge.failed { "exit " (code) },
                    (Outcome::Failed | Outcome::Refused, _) => span.badge.failed { (format::variant(outcome)) },
                    _ => span.badge.interrupted { (format::variant(outcome)) },
                }
            },
            _ => {},
        }
    }
}

fn icon_of(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Call { action: Action::RunCommand, .. }
        | StepKind::TypedCommand
        | StepKind::Notice(NoticeKind::CommandOutput) => "terminal",
        StepKind::Call { action: Action::Read, .. } => "file",
        StepKind::Call { action: Action::Edit, .. } | StepKind::FileChange(_) => "edit",
        StepKind::Call { action: Action::Search, .. } => "search",
        StepKind::Call { action: Action::Delegate, .. } | StepKind::SubAgent(_) => "agent",
        StepKind::Call { action: Action::Other, .. } | StepKind::Result { .. } => "tool",
        StepKind::Skill => "skill",
        StepKind::Compaction => "compact",
        StepKind::TurnEnd(TurnOutcome::Failed) | StepKind::Notice(NoticeKind::ApiError) => "alert",
        StepKind::TurnEnd(_) => "stop",
        StepKind::Prompt
        | StepKind::Message
        | StepKind::Reply
        | StepKind::Reasoning
        | StepKind::Permission { .. }
        | StepKind::Notice(_)
        | StepKind::Bookkeeping => "info",
    }
}
