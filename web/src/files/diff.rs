//! All that a session changed, and the commits it made.

use annals_api::{RequestApp, Result, params::Params};
use annals_app::{
    files::{self, FileDiff},
    format::{self, short_hash},
    sessions,
};
use annals_domain::{ChangeKind, SessionId};
use axum::extract::Path;
use maud::{Markup, html};

use super::{MAX_LINES, Options, blame_address, replay_address, review_address};
use crate::{
    layout::{self, Section, empty_state},
    render,
};

pub(super) async fn page(
    app: RequestApp,
    Path(name): Path<String>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let position = app.status().position;
    let session = sessions::get(&app, &name).await?;
    let id = session.id;
    let diff = files::diff(&app, &id.to_string(), options.step, options.reveals()).await?;
    let (added, removed) =
        diff.files.iter().fold((0, 0), |sum, it| (sum.0 + it.added, sum.1 + it.removed));
    let mut room = MAX_LINES;
    let files = diff.files.iter().map(|it| {
        let left = room.checked_sub(it.added + it.removed);
        room = left.unwrap_or(room);
        file(id, it, left.is_some())
    });
    let content = html! {
        div.report.files {
            div.toolbar {
                h1 { "Changes in " a href={ "/sessions/" (id) } { (format::title(&session)) } }
                (options.reveal_link(&format!("/sessions/{id}/diff"), diff.masked))
                span { (format::counted(diff.files.len(), "file")) " " (counts(added, removed)) }
            }
            @if !diff.commits.is_empty() {
                section.card.commits {
                    h2 {
                        (format::counted(diff.commits.len(), "commit"))
                        @if app.is_local() {
                            span.about { "Review" @for commit in diff.commits.iter().take(10) {
                                " " a href=(review_address(session.project.as_deref(), &commit.hash)) { (short_hash(&commit.hash)) }
                            } }
                        }
                    }
                    @for commit in &diff.commits {
                        a href={ "/sessions/" (commit.session) "?step=" (commit.step) } {
                            code title=(commit.hash) { (short_hash(&commit.hash)) }
                            span { (commit.subject) }
                            span.faint { @if let Some(branch) = &commit.branch { (branch) " · " } (format::minute(commit.at, app.zone())) }
                        }
                    }
                }
            }
            @for file in files { (file) }
            @if diff.files.is_empty() { (empty_state("No changes", html! { p { "No tool of this session changed a file." } })) }
            @if diff.unseen_commands > 0 {
                p.note { (format::counted(diff.unseen_commands, "shell command")) " may have changed files too. The record shows only the text that a command spells out." }
            }
        }
    };
    Ok(layout::page(&app, Section::Files, "Changes", position, content))
}

fn file(session: SessionId, file: &FileDiff, has_room: bool) -> Markup {
    let last = file.steps.last().copied().unwrap_or_default();
    html! {
        section.card {
            h2 {
                span title=(file.path) {
                    @if let Some(from) = &file.moved_from { (from) " → " }
                    (file.name) " "
                    @if file.change != ChangeKind::Modified { span.badge { (format::variant(&file.change)) } }
                }
                span.about {
                    (counts(file.added, file.removed)) " · "
                    a href=(replay_address(session, last, &file.path)) { "Replay" }
                    @if file.change != ChangeKind::Deleted { " · " a href=(blame_address(&file.path)) { "Blame" } }
                }
            }
            @if let Some(note) = &file.note { p.problem { strong { "Note: " } (note) "." } }
            @if has_room {
                @if let Some(diff) = file.diff.as_ref().filter(|diff| !diff.is_empty()) { (render::diff(diff)) }
                @for change in file.changes.iter().filter(|change| !change.diff.is_empty()) {
                    h3 { a href=(replay_address(session, change.step, &file.path)) { "Step " (change.step) } }
                    (render::diff(&change.diff))
                }
            } @else {
                p.note { "This is too much for one page. " code { "annals diff" } " gives it." }
            }
        }
    }
}

pub(super) fn counts(added: usize, removed: usize) -> Markup {
    html! { span.plus { "+" (format::count(added)) } " " span.minus { "−" (format::count(removed)) } }
}
