//! The forms for choosing what this machine shares.

use annals_api::{Error, RequestApp, Result};
use annals_app::{App, format, sessions, sharing};
use annals_config::team::{Account, Sharing};
use annals_domain::{
    OrganisationId, SessionId,
    team::{Access, Choice, Policy},
};
use annals_sync::{
    client::{self, Progress, Remote, Status, UnsentSession},
    wire::{Card, Member, TeamQuery},
};
use axum::extract::Path;
use maud::{Markup, html};
use serde_json::json;

use super::{ACTIONS, frame, not_signed_in};
use crate::{
    layout::with_code,
    team::{
        Alternative, action_form, saved_drop_down,
        sharing::{access_label as label, shared_cards},
    },
};

/// `annals sync preview` gives the rest.
const MAX_CARDS: usize = 200;

/// A drop-down and its Save button. `question` gives what must be confirmed before a choice is made.
fn chooser(
    organisation: OrganisationId,
    name: &str,
    options: &[(Choice, &str)],
    current: Choice,
    question: impl Fn(Choice) -> Option<String>,
) -> Markup {
    let alternatives = options.iter().map(|&(choice, label)| Alternative {
        value: json!(choice),
        label: label.into(),
        is_selected: choice == current,
        question: question(choice),
    });
    let body = json!({"action": "choose", "organisation": organisation});
    action_form(ACTIONS, body, saved_drop_down("choice", name, alternatives))
}

/// What to ask before `choice`, if teammates would get more by it.
fn raising(policy: &Policy, choice: Choice) -> Option<String> {
    let (what, to) = match choice {
        Choice::Titles(shown) => {
            let question = "Show your sessions' titles to teammates? A title is often a session's first prompt.";
            return shown.then(|| question.into());
        }
        Choice::Access(access) => ("your sessions", access),
        Choice::Override(_, access) => ("this session", access.unwrap_or(policy.ceiling.access)),
    };
    policy
        .in_force()
        .is_raised_by(choice)
        .then(|| format!("Raise teammates' access to {what} to “{}”?", label(to)))
}

pub(super) fn account(app: &App, account: &Account, progress: &Progress) -> Markup {
    html! {
        div.toolbar {
            h1 { "Sharing" }
            span.faint {
                (account.email) " on " a href={ (account.server) "/team" } { (account.server) }
                @if let Some(at) = progress.synced_at { " · synced " (format::minute(at, app.zone())) }
            }
            (action_form(ACTIONS, json!({"action": "sync"}), html! { button { "Sync now" } }))
        }
        @if let Some(problem) = &progress.problem { p.problem { "The last sync failed: " (with_code(problem)) } }
    }
}

pub(super) fn history(account: &Account, pending: Option<&[UnsentSession]>) -> Markup {
    let waiting: i64 = pending.unwrap_or_default().iter().map(|it| it.events).sum();
    let switch = [(false, "Off"), (true, "On")].map(|(on, label)| Alternative {
        value: json!(on),
        label: label.into(),
        is_selected: on == account.syncs_history,
        question: on.then(|| format!("Send your whole history to {}?", account.server)),
    });
    html! {
        section.card {
            h2 { "Your own history" }
            div.entry {
                div {
                    "Sync everything with your other machines and the server's pages, "
                    @if account.syncs_secrets { "secrets included" } @else { "with recognised secrets removed" }
                    p.faint { "No teammate or admin can read it; whoever runs the server's database can." @if waiting > 0 { " " (format::counted(waiting, "event")) " to send." } }
                }
                (action_form(ACTIONS, json!({"action": "sync_history"}), saved_drop_down("on", "Sync your history", switch)))
            }
        }
    }
}

pub(super) fn organisation(app: &App, id: OrganisationId, status: &Status) -> Markup {
    let Status { sharing, overview, cards, held_back } = status;
    let Sharing { name, policy, removed_elsewhere, .. } = sharing;
    let (whole, here) = (&policy.ceiling, policy.in_force());
    let levels = Access::ALL.map(|access| (Choice::Access(access), label(access)));
    let titles = [(Choice::Titles(true), "Shown"), (Choice::Titles(false), "Withheld")];
    html! {
        section.card {
            h2 { "Shared with " (name) span.about { "Sharing less holds for all your machines" } }
            div.entry { div { "Session access" } (chooser(id, "Session access", &levels, Choice::Access(whole.access), |it| raising(policy, it))) }
            div.entry { div { "Titles" p.faint { "A title is often a session's first prompt." } } (chooser(id, "Titles", &titles, Choice::Titles(whole.titles), |it| raising(policy, it))) }
            @for session in whole.overrides.keys() {
                div.entry.minor { div { (session_link(*session)) } (override_chooser(id, policy, *session)) }
            }
            @match overview {
                Ok(overview) => (shared_cards(ACTIONS, id, overview)),
                Err(error) => p.problem { "What your other machines share is not known just now: " (with_code(&error.to_string())) },
            }
            @if sharing.has_unsent() { p.problem { "The server has yet to be told of a change that was made here." } }
        }
        section.card {
            h2 { "From this machine to " (name) }
            @if here.access < whole.access { (lower_here(id, policy, Choice::Access(whole.access), html! { "Access here is “" (label(here.access)) "”" })) }
            @if whole.titles && !here.titles { (lower_here(id, policy, Choice::Titles(true), html! { "Titles are withheld here" })) }
            @for (&session, &access) in here.overrides.iter().filter(|(session, access)| **access < whole.access_to(**session)) {
                (session_lower_here(id, policy, session, access))
            }
            div.entry {
                div { "Allowed workspaces" p.faint { @if policy.workspaces.is_empty() { "None, so this machine sends no card." } @else { "This machine sends only sessions that began in these." } } }
                (action_form(ACTIONS, json!({"action": "allow", "organisation": id}), html! {
                    input name="folder" type="text" placeholder="~/code/shop" aria-label="Folder to allow" autocomplete="off" spellcheck="false" required;
                    button { "Allow" }
                }))
            }
            @for folder in &policy.workspaces {
                div.entry.minor { div { code { (folder) } } (action_form(ACTIONS, json!({"action": "disallow", "organisation": id, "folder": folder}), html! { button { "Remove" } })) }
            }
            @for folder in removed_elsewhere { p.entry.minor.faint { span { code { (folder) } " was removed on another device." } } }
            @for (project, sessions) in held_back {
                p.entry.minor.faint { "Withdrawn: " (format::counted(sessions, "session")) " of " (project) ". Allow the folder again to share them." }
            }
            details.rest #{ "cards-" (id) } {
                summary { "What is sent: " (format::counted(cards.len(), "card")) }
                @for card in cards.iter().take(MAX_CARDS) { (card_row(app, card)) }
                @if cards.len() > MAX_CARDS { p.note { code { "annals sync preview" } " lists them all." } }
            }
        }
    }
}

fn session_link(session: SessionId) -> Markup {
    html! { "Session " a href={ "/sessions/" (session) } { code { (format::short_id(session)) } } }
}

/// Says that this machine shares less than the person does, and offers the `choice` that evens it.
fn lower_here(id: OrganisationId, policy: &Policy, choice: Choice, what: Markup) -> Markup {
    let body = json!({"action": "choose", "organisation": id, "choice": choice});
    html! {
        div.entry {
            div { (what) p.faint { "A machine shares more only once you choose that on it." } }
            (action_form(ACTIONS, body, html! { button data-question=[raising(policy, choice)] { "Share here too" } }))
        }
    }
}

fn session_lower_here(
    id: OrganisationId,
    policy: &Policy,
    session: SessionId,
    here: Access,
) -> Markup {
    let whole = policy.ceiling.access_to(session);
    let is_usual =
        !policy.ceiling.overrides.contains_key(&session) && policy.choices.access >= whole;
    let choice = Choice::Override(session, (!is_usual).then_some(whole));
    lower_here(id, policy, choice, html! { (session_link(session)) " is “" (label(here)) "” here" })
}

fn override_chooser(id: OrganisationId, policy: &Policy, session: SessionId) -> Markup {
    let usual = format!("As other sessions ({})", format::variant(&policy.ceiling.access));
    let own = Access::ALL.map(|access| (Choice::Override(session, Some(access)), label(access)));
    let options =
        Vec::from_iter([(Choice::Override(session, None), usual.as_str())].into_iter().chain(own));
    let current = Choice::Override(session, policy.ceiling.overrides.get(&session).copied());
    chooser(id, "Access to this session", &options, current, |it| raising(policy, it))
}

fn card_row(app: &App, card: &Card) -> Markup {
    html! {
        details.outgoing {
            summary.entry {
                div { p.line { (card.title.as_deref().unwrap_or("Title withheld")) } }
                span.faint { (card.project) " · " (format::minute(card.updated_at, app.zone())) } span.badge { (format::variant(&card.access)) }
            }
            pre { (format!("{:#}", json!(card))) }
        }
    }
}

/// One session's access, and offering its replay.
pub(super) async fn session_page(app: RequestApp, Path(name): Path<String>) -> Result<Markup> {
    let account = match client::account(&app.home.paths) {
        Err(annals_sync::Error::NotSignedIn) => return Ok(not_signed_in(&app)),
        other => other?,
    };
    let id = sharing::shared_session(&app, &name).await?;
    let session = sessions::get(&app, &id.to_string()).await?;
    let mut sections = Vec::new();
    for organisation in account.organisations.keys() {
        let Status { sharing: Sharing { name, policy, .. }, overview, cards, .. } =
            &sharing::client(&app).await?.sharing_status(*organisation).await?;
        let card = cards.iter().find(|card| card.session == id);
        let elsewhere =
            overview.iter().flat_map(|it| &it.cards).find(|it| it.session == id && !it.is_mine);
        let mut members = Ok(Vec::new());
        if card.is_some_and(|card| card.access == Access::FullReplay) {
            let query =
                TeamQuery { organisation: Some(organisation.to_string()), ..TeamQuery::default() };
            members =
                async { Remote::of(&app.home.paths)?.get::<Vec<Member>>("members", &query).await }
                    .await
                    .map_err(Error::from);
        }
        sections.push(html! {
            section.card {
                h2 { "Shared with " (name) }
                div.entry { div { "Access to this session and its sub-agents" } (override_chooser(*organisation, policy, id)) }
                @if policy.access_to(id) < policy.ceiling.access_to(id) { (session_lower_here(*organisation, policy, id, policy.access_to(id))) }
                @if let Some(it) = elsewhere { p.entry { "Teammates have its card from " (it.machine) "." } }
                @if let Some(card) = card { (card_row(&app, card)) } @else {
                    p.entry.faint { span { "Nothing of it leaves this machine" @if policy.access_to(id) > Access::Off { ", since no " a href="/sharing" { "allowed workspace" } " admits it" } "." } }
                }
                @match &members {
                    Ok(members) if members.len() > 1 => div.entry {
                        div { "Offer its replay" }
                        form.action-form action="/sharing/review" {
                            input type="hidden" name="organisation" value=(organisation);
                            input type="hidden" name="session" value=(id);
                            select name="reader" aria-label="Teammate" {
                                @for member in members.iter().filter(|it| it.person != account.person) { option value=(member.person) { (member.name) " (" (member.email) ")" } }
                            }
                            button { "Review…" }
                        }
                    },
                    Ok(_) => {},
                    Err(error) => p.problem { (with_code(&error.message)) },
                }
            }
        });
    }
    Ok(frame(
        &app,
        "Sharing",
        html! {
            div.toolbar { h1 { (format::title(&session)) } a href={ "/sessions/" (id) } { "Back to the replay" } }
            @for section in sections { (section) }
        },
    ))
}
