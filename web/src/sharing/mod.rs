//! On a person's own machine: what it syncs and shares, and the requests that await them.

mod actions;
mod review;
mod settings;

use annals_api::{Error, RequestApp, Result};
use annals_app::{App, sharing};
use annals_sync::{
    client::{self, Remote},
    wire::{Grant, Me, OrganisationEvent, TeamQuery},
};
use axum::{
    Json, Router,
    routing::{get, post},
};
use maud::{Markup, html};

use super::{
    layout::{self, Section, empty_state, with_code},
    team::grants::{self, ListPlace},
};

const ACTIONS: &str = "/ui/sharing";

pub(super) fn routes() -> Router {
    Router::new()
        .route("/sharing", get(page))
        .route("/sharing/sessions/{session}", get(settings::session_page))
        .route("/sharing/review", get(review::page))
        .route("/ui/sharing", post(actions::perform))
        .route("/ui/sharing/waiting", get(waiting))
        .route("/ui/sharing/outgoing", get(review::download))
}

fn frame(app: &App, title: &str, content: Markup) -> Markup {
    let position = app.status().position;
    layout::page(app, Section::Team, title, position, html! { div.report.team { (content) } })
}

fn not_signed_in(app: &App) -> Markup {
    frame(
        app,
        "Sharing",
        empty_state(
            "Nothing leaves this machine",
            html! {
                p { "With a team server, your history can follow you to your other machines, and you can share figures or single replays with teammates. Sign in to one with:" }
                pre.command { "annals login https://annals.example.com" }
                p { code { "annals server" } " runs one of your own." }
            },
        ),
    )
}

/// The number of requests that await an answer; 0 if the server cannot say.
async fn waiting(app: RequestApp) -> Json<i64> {
    let me = async { Remote::of(&app.home.paths)?.get::<Me>("me", &()).await };
    Json(me.await.map_or(0, |me| me.waiting))
}

async fn page(app: RequestApp) -> Result<Markup> {
    let account = match client::account(&app.home.paths) {
        Err(annals_sync::Error::NotSignedIn) => return Ok(not_signed_in(&app)),
        other => other?,
    };
    let (client, mut statuses) = (sharing::client(&app).await?, Vec::new());
    let progress = client.progress().await?;
    let pending = if account.syncs_history { Some(client.pending().await?) } else { None };
    for &organisation in account.organisations.keys() {
        statuses.push((organisation, client.sharing_status(organisation).await?));
    }
    let from_server = async {
        let (remote, mut happenings) = (Remote::of(&app.home.paths)?, Vec::new());
        for organisation in account.organisations.keys() {
            let query =
                TeamQuery { organisation: Some(organisation.to_string()), ..TeamQuery::default() };
            happenings.extend(remote.get::<Vec<OrganisationEvent>>("access-log", &query).await?);
        }
        happenings.sort_by_key(|it| std::cmp::Reverse(it.at));
        Ok::<_, annals_sync::Error>((remote.get::<Vec<Grant>>("grants", &()).await?, happenings))
    };
    let from_server = from_server.await.map_err(Error::from);
    let approve =
        |grant: &Grant| html! { a.button.primary href=(review::address(grant)) { "Review…" } };
    Ok(frame(
        &app,
        "Sharing",
        html! {
            (settings::account(&app, &account, &progress))
            @match &from_server {
                Ok((all, _)) => (grants::lists(&app, all, ListPlace { actions: ACTIONS, origin: &account.server, approve: &approve })),
                Err(error) => p.problem { "Requests cannot be shown. " (with_code(&error.message)) },
            }
            (settings::history(&account, pending.as_deref()))
            @for (id, status) in &statuses { (settings::organisation(&app, *id, status)) }
            @if let Ok((_, happenings)) = &from_server { (grants::log(&app, "Access log", happenings)) }
        },
    ))
}
