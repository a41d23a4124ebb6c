//! The approval prompt: exactly what a replay's reader would get.

use annals_api::{Error, RequestApp, Result, params::Params};
use annals_app::{format, sessions, sharing};
use annals_domain::{OrganisationId, Position, SessionId, TenantId};
use annals_sync::{
    client::{Remote, ReplayCopy},
    wire::{Grant, GrantState, Member, TeamQuery},
};
use axum::{Json, http::StatusCode};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{ACTIONS, frame};
use crate::{
    address::{encode, url},
    team::action_form,
};

/// A page with more would be slow to lay out.
const MAX_BYTES: usize = 2 << 20;

#[derive(Deserialize, Serialize)]
pub(super) struct ReviewQuery {
    organisation: OrganisationId,
    session: SessionId,
    reader: TenantId,
    /// None for an offer.
    request: Option<Uuid>,
    through: Option<Position>,
}

pub(super) fn address(&Grant { id, organisation, session, reader, .. }: &Grant) -> String {
    let asked = ReviewQuery { organisation, session, reader, request: Some(id), through: None };
    url("/sharing/review", &[encode(&asked)])
}

pub(super) async fn download(
    app: RequestApp,
    Params(asked): Params<ReviewQuery>,
) -> Result<Json<ReplayCopy>> {
    Ok(Json(
        sharing::client(&app)
            .await?
            .outgoing(asked.organisation, asked.session, asked.through)
            .await?,
    ))
}

pub(super) async fn page(app: RequestApp, Params(asked): Params<ReviewQuery>) -> Result<Markup> {
    let ReviewQuery { organisation, session, reader, request, .. } = asked;
    if let Some(request) = request {
        let grants: Vec<Grant> = Remote::of(&app.home.paths)?.get("grants", &()).await?;
        if !grants.iter().any(|it| it.id == request && it.state == GrantState::Requested) {
            return Err(Error::new(StatusCode::CONFLICT, "That request is no longer waiting."));
        }
    }
    let outgoing = sharing::client(&app).await?.outgoing(organisation, session, None).await?;
    let query = TeamQuery { organisation: Some(organisation.to_string()), ..TeamQuery::default() };
    let members: Vec<Member> = Remote::of(&app.home.paths)?.get("members", &query).await?;
    let member = members
        .iter()
        .find(|it| it.person == reader)
        .ok_or_else(|| Error::not_found("They are no longer a member."))?;
    let card = sessions::get(&app, &session.to_string()).await?;

    let ReplayCopy { through, digest, .. } = &outgoing;
    let approval = json!({"action": "approve", "organisation": organisation, "session": session, "reader": reader, "request": request, "through": through, "digest": digest});
    let whole =
        url("/ui/sharing/outgoing", &[encode(&ReviewQuery { through: Some(*through), ..asked })]);
    let mut room = MAX_BYTES;
    let shown = Vec::from_iter(
        outgoing
            .events
            .iter()
            .map(|own| format::outgoing_event(&own.event, app.zone()))
            .take_while(|(heading, body)| {
                room = room.saturating_sub(heading.len() + body.len() + 200);
                room > 0
            }),
    );
    Ok(frame(
        &app,
        "Approve a replay",
        html! {
            div.toolbar { h1 { "Share “" (format::title(&card)) "” with " (member.name) "?" } a href="/sharing" { "Back" } }
            section.card {
                div.entry {
                    div { (format::outgoing_summary(&outgoing)) p.faint { "Only " (member.email) " can read it. Later steps are not included. Nothing has been sent yet." } }
                    (action_form(ACTIONS, approval, html! {
                        select name="hours" data-json aria-label="Expiry" {
                            @for days in [1, 7, 30] { option value=(days * 24) selected[days == 7] { "For " (format::counted(days, "day")) } }
                            option value="null" { "Until revoked" }
                        }
                        button.primary { "Approve and send" }
                    }))
                }
            }
            section.card.outgoing {
                h2 { "What would be sent" a.about href=(whole) download="outgoing.json" { "Download as JSON" } }
                @if shown.len() < outgoing.events.len() {
                    p.problem { "This page has room for the first " (format::count(shown.len())) " events. The download has everything that would be sent." }
                }
                @for (heading, body) in &shown { div.event { p.faint.line title=(heading) { (heading) } @if !body.is_empty() { pre { (body) } } } }
            }
        },
    ))
}
