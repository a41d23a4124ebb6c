//! The header above a replay.

use annals_api::Result;
use annals_app::{
    App, format, runs,
    sessions::{self, Session},
    workers,
};
use annals_domain::{Relation, SessionId};
use chrono::Utc;
use maud::{Markup, html};

use crate::layout::{agent, button, icon, status_badge};

pub(super) async fn header(app: &App, session: &Session, reveal: bool) -> Result<Markup> {
    let parent = match session.parent {
        Some((id, _)) => sessions::summary(app, id).await?,
        None => None,
    };
    let tie = session.parent.map(|(_, relation)| format::relation_label(relation));
    let is_sub_agent = matches!(session.parent, Some((_, Relation::SubAgent)));
    let resume = format::resume_command(session).filter(|_| !app.home.is_demo());
    let is_launched = !session.forgotten && runs::is_launched(app, session.id).await?;
    let is_local = app.is_local();
    let has_workers = is_local && workers::has_workers(app, session.id).await?;
    let org = if is_launched { workers::org_of(app, session.id).await? } else { None };
    let is_own = annals_domain::agent::is_built_in(&session.agent);
    let definition = match is_launched && is_own {
        true => runs::state(app, session.id).await?.and_then(|it| it.options.agent),
        false => None,
    };
    let worktree = session.worktree.as_ref().filter(|tree| Some(*tree) != session.project.as_ref());
    let names = sessions::project_names(app).await?;
    let toggle = |action: &str, label: &str, is_on: bool| {
        html! {
            button.icon-button id=(action) type="button" data-action=(action) title=(label) aria-label=(label) aria-pressed=(is_on) { (icon(action)) }
        }
    };
    Ok(html! {
        div #headline data-parent=[session.parent.map(|(id, _)| id)] {
            h1 title=(session.title) { (format::title(session)) }
            (status_badge(session, Utc::now()))
            button.reveal type="button" role="switch" data-action="reveal" aria-checked=(reveal) { "Reveal secrets" }
            @if has_workers {
                a.action href={ "/sessions/" (session.id) "/workers" } title="All who worked under this session, in one timeline" { "Workers" }
            }
            @if is_local && !app.home.is_demo() && !session.forgotten && session.steps > 0 {
                a.action href={ "/new?fork=" (session.id) } data-action="fork" title="Hand this session to any agent, from the current step" { "Fork" }
            }
            @if !session.forgotten {
                a.action href={ "/sessions/" (session.id) "/diff" } title="What this session did to files" { "Changes" }
            }
            a.action href={ "/audit?session=" (session.id) } title="The commands that this session ran" { "Audit" }
            (toggle("star", "Star (s)", session.marks.starred))
            (button("rename", "edit", "Rename (e)"))
            (toggle("archive", "Archive (a)", session.marks.archived))
            @if !session.forgotten { (menu(session.id, is_local)) }
        }
        div #facts {
            span { (agent(&session.agent)) @if let Some(version) = definition.as_ref().or(session.agent_version.as_ref()).filter(|it| **it != session.agent) { " " (version) } }
            @if !session.models.is_empty() { span { (session.models.join(", ")) } }
            @if let Some(project) = &session.project {
                span title=(project) { (names.of(project)) @if let Some(branch) = &session.branch { " on " (branch) } }
            }
            @if let Some(worktree) = worktree { span.tag title=(worktree) { "worktree" } }
            span title=[session.times_approximate.then_some("Approximate: the agent recorded no time, so this is its file's")] {
                (format::session_time(session, format::minute(session.started_at, app.zone())))
            }
            @if let Some(cost) = format::cost_with_sub_agents(session) { span { (cost) } }
            @if let Some(tie) = tie {
                span.tie { (tie) " " @match &parent {
                    Some(parent) => a href={ "/sessions/" (parent.id) } { (format::title(parent)) },
                    None => "a session that is not recorded",
                } }
            }
            @if let Some((id, name)) = org { span.tie { "In the org " a href={ "/orgs/" (id) } { (name) } } }
            @if session.rewrites.is_empty() {
                @if !is_own { span title="The vendor has only ever appended to this session's file" { "1 revision" } }
            } @else {
                details.revisions.pop-up #revisions {
                    summary { (format::counted(session.rewrites.len() + 1, "revision")) }
                    div.card {
                        p { "The vendor's file was shortened or edited. Every version of every step is shown." }
                        ol { li { "As first read" } @for at in &session.rewrites { li { "Rewritten " (format::minute(*at, app.zone())) } } }
                    }
                }
            }
            div.read-only {
                @if app.home.is_demo() || is_sub_agent && !is_launched || !app.is_local() {
                    "Read-only"
                } @else if let Some(command) = resume {
                    @if is_launched { "Or continue with" } @else { "Read-only; continue with" }
                    button.resume type="button" data-action="copy" data-text=(format::in_folder(session.folder.as_deref(), &command)) title="Copy the command that resumes this session in its folder" { code { (command) } (icon("copy")) }
                } @else if !is_launched {
                    "Read-only; continue in " (format::agent_title(&session.agent))
                }
            }
        }
        (crate::team::copy_notice(app))
        @if session.forgotten {
            p.problem #forgotten { "This session was forgotten: what was written in it is erased. Times, tools and tokens remain." }
        }
    })
}

fn menu(id: SessionId, is_local: bool) -> Markup {
    let api = format!("/api/v1/sessions/{id}");
    html! {
        details.menu.pop-up #more {
            summary.icon-button title="Export or forget" aria-label="Export or forget" { (icon("more")) }
            div.card {
                a href={ (api) "/export?format=markdown" } download { "Export as Markdown" }
                a href={ (api) "/export?format=html" } download { "Export as HTML" }
                a href={ (api) "/brief" } download { "Export a brief" small { "For another agent to carry on from" } }
                @if is_local {
                    a href={ (api) "/bundle" } download { "Export a bundle" small { "For another Annals; secrets are masked" } }
                    a href={ "/sharing/sessions/" (id) } { "Share with a team…" }
                    a.danger href={ "/sessions/" (id) "/forget" } { "Restore or forget…" }
                }
            }
        }
    }
}
