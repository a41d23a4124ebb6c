//! What the person shares from all of their machines, and withdrawing it. Only a machine can share more.

use annals_api::{Error, RequestApp, Result, params::Params, team::RequestTeam};
use annals_app::format;
use annals_domain::{
    OrganisationId, SessionId,
    team::{Access, Choice, Choices},
};
use annals_sync::wire::{Action, LostAccess, Overview, TeamQuery, by_project, project_tags};
use axum::{Json, http::StatusCode};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Alternative, RequestCaller, action_form, chosen, saved_drop_down, tab};

const ACTIONS: &str = "/ui/team/sharing";
/// Of one project. `annals shared` lists the rest.
const MAX_CARDS: usize = 100;

pub(crate) fn access_label(access: Access) -> &'static str {
    match access {
        Access::Off => "Off: nothing",
        Access::MetadataOnly => "Metadata only: cards and figures",
        Access::FullReplay => "Full replay: cards, figures and approved replays",
    }
}

pub(super) async fn page(
    app: RequestApp,
    caller: RequestCaller,
    Params(mut query): Params<TeamQuery>,
) -> Result<Markup> {
    let within = chosen(&caller, &mut query)?;
    let (organisation, overview) =
        (within.organisation, caller.overview(within.organisation).await?);
    let Choices { access, titles, overrides } = &overview.choices;
    let lower = |name: &str, options: &[(Choice, &str)], current: Choice| {
        let offered = options.iter().filter(|(choice, _)| !overview.choices.is_raised_by(*choice));
        let alternatives = offered.map(|&(choice, label)| Alternative {
            value: json!(choice),
            label: label.into(),
            is_selected: choice == current,
            question: None,
        });
        let body = json!({"action": "choose", "organisation": organisation});
        action_form(ACTIONS, body, saved_drop_down("choice", name, alternatives))
    };
    let levels = Access::ALL.map(|it| (Choice::Access(it), access_label(it)));
    let shown = [(Choice::Titles(true), "Shown"), (Choice::Titles(false), "Withheld")];
    let content = html! {
        section.card {
            h2 { "What you share" span.about { "Withdraw here; share more on a machine" } }
            div.entry { div { "Session access" } (lower("Session access", &levels, Choice::Access(*access))) }
            div.entry { div { "Titles" } (lower("Titles", &shown, Choice::Titles(*titles))) }
            @for (&session, &access) in overrides {
                @let levels = Access::ALL.map(|it| (Choice::Override(session, Some(it)), access_label(it)));
                div.entry.minor {
                    div { "Session " code { (format::short_id(session)) } }
                    (lower("Access to this session", &levels, Choice::Override(session, Some(access))))
                }
            }
            (shared_cards(ACTIONS, organisation, &overview))
        }
    };
    Ok(tab(&app, &caller, within, "/team/sharing", content))
}

/// The person's cards by project, each with a button that withdraws it.
pub(crate) fn shared_cards(
    actions: &str,
    organisation: OrganisationId,
    Overview { cards, grants, .. }: &Overview,
) -> Markup {
    let button = |body: Value, what: &str| {
        action_form(actions, body, html! { button title={ "Withdraw " (what) } { "Withdraw" } })
    };
    let of_project =
        |name: &str| json!({"action": "withdraw", "organisation": organisation, "project": name});
    let of_session = |session: SessionId| json!({"action": "choose", "organisation": organisation, "choice": Choice::Override(session, Some(Access::Off))});
    html! {
        p.entry { strong { "Teammates have " (format::counted(cards.len(), "card")) " from all your machines" @if !grants.is_empty() { ", with " (format::open_grants(grants)) } } }
        @for it in by_project(cards) {
            div.entry.minor.project {
                div { (it.project) p.faint { (format::cards_and_machines(&it)) } }
                (button(of_project(it.project), it.project))
            }
            details.rest #{ "sessions-" (organisation) "-" (it.project) } {
                summary { "Sessions of " (it.project) }
                @for card in it.cards.iter().take(MAX_CARDS) {
                    @let name = format::session_name(card.session, card.title.as_deref());
                    div.entry.minor {
                        div { p.line { (name) } }
                        span.faint { (card.machine) } span.badge { (format::variant(&card.access)) }
                        (button(of_session(card.session), &name))
                    }
                }
                @if it.cards.len() > MAX_CARDS { p.note { code { "annals shared --limit 0" } " lists more." } }
            }
        }
    }
}

/// A form's body, and the question to which the person has said yes.
#[derive(Deserialize)]
pub(crate) struct Confirmable<T> {
    #[serde(flatten)]
    pub body: T,
    pub confirmed: Option<String>,
}

/// The answer that has the page ask `question`, unless exactly that was `confirmed`.
pub(crate) fn ask(question: String, confirmed: Option<&str>) -> Option<Json<Value>> {
    (confirmed != Some(&question)).then(|| Json(json!({ "question": question })))
}

/// What the page shows after a change, if that ended anything.
pub(crate) fn notice(ended: &LostAccess) -> Option<String> {
    (!ended.is_empty()).then(|| format::has_ended(ended))
}

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Withdrawal {
    Choose { organisation: OrganisationId, choice: Choice },
    Withdraw { organisation: OrganisationId, project: String },
}

pub(super) async fn withdraw(
    team: RequestTeam,
    caller: RequestCaller,
    Json(Confirmable { body, confirmed }): Json<Confirmable<Withdrawal>>,
) -> Result<Json<Value>> {
    let (Withdrawal::Choose { organisation, .. } | Withdrawal::Withdraw { organisation, .. }) =
        body;
    let before = caller.overview(organisation).await?;
    let (after, action) = match body {
        Withdrawal::Choose { choice, .. } if before.choices.is_raised_by(choice) => {
            let advice = "That would share more than you do now. Choose it on a machine.";
            return Err(Error::new(StatusCode::CONFLICT, advice));
        }
        Withdrawal::Choose { choice, .. } => {
            (before.after_choice(choice), Action::Choose { organisation, choice })
        }
        Withdrawal::Withdraw { project, .. } => {
            let tags = project_tags(before.person, &project);
            (before.after_withdrawal(&tags), Action::Withdraw { organisation, tags })
        }
    };
    let ending = before.lost_in(&after);
    if !ending.is_empty()
        && let Some(asking) = ask(format::would_end(Ok(&ending)), confirmed.as_deref())
    {
        return Ok(asking);
    }
    team.hub.act(&caller, action).await?;
    let ended = before.lost_in(&caller.overview(organisation).await?);
    Ok(Json(json!({ "notice": notice(&ended) })))
}
