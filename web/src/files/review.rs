//! How a change was made: its diff, with each hunk leading to its step.

use std::collections::HashMap;

use annals_api::{RequestApp, Result, params::Params};
use annals_app::{
    format,
    review::{
        self, CreditedStep, Item, Reach, Review, ReviewQuery, ReviewedFile, StepId, line_summary,
    },
    sessions::{project_folders, project_names},
};
use annals_domain::{ChangeKind, files::DiffLine, text};
use maud::{Markup, html};

use super::{MAX_LINES, diff::counts};
use crate::{
    address::{encode, url},
    layout::{self, Section, empty_state},
};

/// The review of `target`, a commit or a pull request.
pub(crate) fn review_address(project: Option<&str>, target: &str) -> String {
    url(
        "/review",
        &[encode(&ReviewQuery {
            target: Some(target.into()),
            project: project.map(Into::into),
            reveal: None,
        })],
    )
}

pub(super) async fn page(app: RequestApp, Params(query): Params<ReviewQuery>) -> Result<Markup> {
    let position = app.status().position;
    let is_asked =
        [&query.target, &query.project].into_iter().flatten().any(|it| !it.trim().is_empty());
    let review = if is_asked {
        Some(review::review(&app, &query, Reach::RecordedProjects).await)
    } else {
        None
    };
    let mut projects = project_folders(&app).await?;
    projects.retain(|it| !it.is_empty());
    let names = project_names(&app).await?;
    let content = html! {
        div.report.files.review {
            (crate::audit::tabs("/review", &[]))
            form.toolbar action="/review" {
                input name="project" type="text" list="review-projects" value=[&query.project] placeholder="Project" aria-label="Project" spellcheck="false";
                datalist #review-projects { @for project in &projects { option value=(project) {} } }
                input.query name="target" type="text" value=[&query.target] placeholder="Branch, range, commit or pull request" aria-label="Change" spellcheck="false";
                button { "Review" }
            }
            @match review {
                Some(Ok(review)) => (findings(&review, &query)),
                // Beside the form, so that what was typed can be corrected.
                Some(Err(error)) => (layout::problem(error)),
                None => (empty_state("How was this change made?", html! {
                    p { "Name a change, or choose a project to review the branch that it has checked out." }
                    p { @for project in projects.iter().take(8) {
                        a href=(review_address(Some(project), "")) title=(project) { (names.of(project)) } " "
                    } }
                })),
            }
        }
    };
    Ok(layout::page(&app, Section::Files, "Review", position, content))
}

fn step_address(step: StepId) -> String {
    format!("/sessions/{}?step={}", step.session, step.step)
}

fn findings(review: &Review, query: &ReviewQuery) -> Markup {
    let change = &review.change;
    let steps = HashMap::from_iter(change.steps.iter().map(|step| (step.id, step)));
    let toggled = ReviewQuery { reveal: change.masked.then_some(true), ..query.clone() };
    let mut room = MAX_LINES;
    let files = change.files.iter().map(|it| {
        let left = room.checked_sub(it.credits.len());
        room = left.unwrap_or(room);
        file(it, &steps, left.is_some())
    });
    html! {
        div.toolbar {
            h1 { (change.title) }
            @if let Some(address) = &change.pull_request { a href=(address) rel="noreferrer" target="_blank" { (address) } }
            @if change.masked || query.reveal == Some(true) {
                a href=(url("/review", &[encode(&toggled)])) { @if change.masked { "Reveal secrets" } @else { "Mask secrets" } }
            }
            button type="button" data-action="copy" data-text=(review.markdown()) { "Copy as Markdown" }
        }
        @for note in &change.notes { p.note { (note) } }
        dl.summary { @for it in review.summary() { div.card { dt { (it.name) } dd.bad[it.is_bad] { (it.text) } } } }
        @for (heading, items) in review.lists() {
            section.card.commits { h2 { (heading) } @for it in &items { (item(it)) } }
        }
        @for file in files { (file) }
    }
}

fn item(item: &Item) -> Markup {
    html! {
        a.nested[item.is_nested] href=[item.step.map(step_address)] { code { (item.id) } span { (item.text) } span.faint { (item.detail) } }
    }
}

fn file(file: &ReviewedFile, steps: &HashMap<StepId, &CreditedStep>, has_room: bool) -> Markup {
    let lines = Vec::from_iter(DiffLine::all(&file.diff).zip(file.credits.iter().copied()));
    let nobody = if file.lines.unknown > 0 { "Unknown" } else { "No recorded agent" };
    html! {
        section.card.blame {
            h2 {
                span {
                    @if let Some(from) = &file.moved_from { (from) " → " }
                    (file.path) " "
                    @if file.change != ChangeKind::Modified { span.badge { (format::variant(&file.change)) } }
                }
                span.about { @if file.binary { "binary" } @else { (line_summary(file.lines)) " · " (counts(file.lines.agent + file.lines.other, file.removed)) } }
            }
            @if !file.commands.is_empty() {
                p.note {
                    (format::unseen_changes(&file.commands))
                    @for it in &file.commands { br; a href=(step_address(StepId { session: it.session, step: it.step })) { code { (text::safe(&it.command)) } } }
                }
            }
            @if has_room {
                @for run in lines.chunk_by(|a, b| (a.0.sign == '+', a.1) == (b.0.sign == '+', b.1)) {
                    @let step = run[0].1.and_then(|id| steps.get(&id));
                    section.by-agent[step.is_some()] {
                        @match step {
                            Some(step) => (author(step, run.len())),
                            None => div.author.faint { @if run[0].0.sign == '+' { (nobody) } },
                        }
                        pre.diff { @for (line, _) in run { (diff_line(line)) } }
                    }
                }
            } @else {
                p.note { "This is too much for one page. " code { "annals review --json" } " gives it." }
            }
        }
    }
}

fn author(step: &CreditedStep, lines: usize) -> Markup {
    let prompt = step.prompt.as_deref().unwrap_or("(no prompt)");
    let about = format!(
        "{} · step {}",
        step.model.as_deref().or(step.agent.as_deref()).unwrap_or_default(),
        step.id.step
    );
    html! {
        a.author href=(step_address(step.id)) title={ (prompt) "\n" (about) } {
            span { (text::one_line(prompt, 100)) }
            @if lines > 1 { span.faint { (about) } }
        }
    }
}

fn diff_line(line: &DiffLine) -> Markup {
    let (class, number) = match line.sign {
        '+' => ("added", Some(line.number)),
        ' ' => ("same", Some(line.number)),
        '-' => ("removed", None),
        _ => ("hunk", None),
    };
    html! { span class=(class) data-old=[number] { (line.sign) (line.text) "\n" } }
}
