//! The list of skills: where each is from, whether it loads, what it costs and how much it is used.

use annals_agents::{
    Library,
    conversation::tokens_in,
    skills::{Skill, SkillScope, SkillStatus, WARNING_TOKENS},
};
use annals_api::{LibraryScope, RequestApp, RequestedLibrary, Result, params::Params};
use annals_app::{
    Zone, format,
    library::{self, ListedSkill, skill_status},
};
use annals_domain::text;
use chrono::Utc;
use maud::{Markup, html};
use serde::Deserialize;

use super::{Links, dialog, frame, heading, input, member, problems, project_field};
use crate::layout::{recent_folders, select};

const ORDERS: [(&str, &str); 3] =
    [("name", "By name"), ("uses", "Most used first"), ("tokens", "Largest first")];

#[derive(Deserialize)]
pub(super) struct SortParams {
    order: Option<String>,
}

pub(super) async fn page(
    app: RequestApp,
    requested: RequestedLibrary,
    Params(SortParams { order }): Params<SortParams>,
) -> Result<Markup> {
    let (uses, projects) = (library::skill_uses(&app).await?, recent_folders(&app).await?);
    let (place, zone) = (requested.scope.clone(), app.zone());
    let content = requested.with(move |library| {
        let skills = library.skills();
        let all = skills.all().iter().map(|skill| ListedSkill::new(skill.clone(), Some(&uses)));
        let mut all = Vec::from_iter(all);
        match order.as_deref() {
            Some("uses") => all.sort_by_key(|it| -it.uses.unwrap_or_default().loads),
            Some("tokens") => all.sort_by_key(|it| std::cmp::Reverse(it.skill.tokens)),
            _ => {}
        }
        let agents = Vec::from_iter(library.catalogue.all().map(|it| (&*it.id, &*it.name)));
        let standing_cost = tokens_in(skills.listing().len() + skills.manifest().len());
        Ok(html! {
            (heading(&place, "/skills", html! { (install(library, &place)) (new_skill(library, &place)) }))
            form.toolbar action="/skills" {
                (project_field(library, &projects))
                label { span.faint { "For" } (select("agent", "Agent", &agents, Some(&library.agent.id))) }
                (select("order", "Order", &ORDERS, order.as_deref()))
            }
            (problems(skills.faults()))
            div.card {
                h2 {
                    (format::counted(all.len(), "skill"))
                    span.about { (library.agent.name) " sees " (format::count(skills.visible().count())) ", for about " (format::count(standing_cost)) " tokens a request" }
                }
                table.sessions.shelf {
                    thead { tr { th { "Skill" } th.minor { "Source" } th { "Status" } th.number.minor { "Tokens" } th.number { "Uses" } th.minor { "Last used" } } }
                    tbody { @for listed in &all { (row(&place, listed, zone)) } }
                }
            }
            p.note { "Uses are counted from the record, by name, in every project and for every agent that reports them." }
        })
    });
    Ok(frame(&app, "Skills", content.await?))
}

fn row(place: &LibraryScope, ListedSkill { skill, uses }: &ListedSkill, zone: Zone) -> Markup {
    let uses = uses.unwrap_or_default();
    html! {
        tr {
            td.title {
                @if skill.status == SkillStatus::Shadowed { span.faint { (skill.name) } } @else { a href=(place.link(&member("skills", &skill.name))) { (skill.name) } }
                p.faint { (text::one_line(&skill.description, 300)) }
            }
            td.minor title=[skill.folder.as_ref().map(|it| it.display())] { (skill.source) }
            td { (status(skill)) }
            td.number.minor { (tokens(skill)) }
            td.number.faint[uses.loads == 0] title={ "In " (format::counted(uses.sessions, "session")) } { (format::count(uses.loads)) }
            td.minor { @if let Some(last) = uses.last { (format::brief_time(last, Utc::now(), zone)) } }
        }
    }
}

pub(super) fn status(skill: &Skill) -> Markup {
    let why = match skill.status {
        SkillStatus::Ready if skill.is_manual => "Loaded only when you type its name after a slash",
        SkillStatus::Ready if skill.is_always_on => "In every context",
        SkillStatus::Ready => "The agent loads it when a task calls for it",
        SkillStatus::Shadowed => "An earlier folder has a skill of this name",
        SkillStatus::Disabled => "Switched off, for every agent",
        SkillStatus::Excluded => "The skill or the agent rules the other out",
        SkillStatus::Unavailable => "A program or a variable is missing",
    };
    html! { span.badge.ready[skill.status == SkillStatus::Ready].warn[skill.status == SkillStatus::Unavailable] title=(why) { (text::one_line(&skill_status(skill), 40)) } }
}

fn tokens(skill: &Skill) -> Markup {
    let count = format::count(skill.tokens);
    html! { @if skill.tokens > WARNING_TOKENS { span.badge.warn title="Over 5,000: move details to bundled files" { (count) } } @else { (count) } }
}

pub(super) fn scopes(library: &Library, chosen: SkillScope) -> Markup {
    html! {
        select name="scope" {
            @if library.has_project() { option value="project" selected[chosen == SkillScope::Project] { "This project" } }
            option value="user" selected[chosen == SkillScope::User] { "Every project" }
            option value="agent" selected[chosen == SkillScope::Agent] { "Only " (library.agent.name) }
        }
    }
}

fn new_skill(library: &Library, place: &LibraryScope) -> Markup {
    let fields = html! {
        (input("name", "Name", "release-notes", true))
        (input("description", "Description", "What it does, and when to use it", false))
        label.field { span { "Scope" } (scopes(library, library.usual_scope())) }
    };
    let (send, then) = (place.send("POST", "/skills"), place.link("/skills/{name}"));
    dialog("new-skill", ("New skill", "Create"), &send, &then, fields)
}

fn install(library: &Library, place: &LibraryScope) -> Markup {
    let fields = html! {
        (input("source", "Source", "owner/repo/skill, or a git URL", true))
        div.fields { (input("skill", "Which skill", "if it has several", false)) (input("ref", "Branch or tag", "its default", false)) }
        label.field { span { "Scope" } (scopes(library, SkillScope::User)) }
        p.faint { "A skill's instructions and scripts act with your rights. Read it before it is used." }
    };
    let (send, then) = (place.send("POST", "/installations"), place.link("/skills/{name}"));
    dialog("install-skill", ("Install a skill", "Install"), &send, &then, fields)
}
