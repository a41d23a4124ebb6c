//! What the sharing page's forms do. `annals share`, `sync` and `requests` do the same.

use annals_api::{Error, RequestApp, Result};
use annals_app::{format, sharing};
use annals_domain::{OrganisationId, Position, SessionId, TenantId, team::Choice};
use annals_sync::{
    client::{Change, ChangeOutcome, Recipient, Remote, SyncScope},
    wire::Action,
};
use axum::{Json, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::team::sharing::{Confirmable, ask, notice};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum FormAction {
    Sync,
    SyncHistory {
        on: bool,
    },
    Choose {
        organisation: OrganisationId,
        choice: Choice,
    },
    Allow {
        organisation: OrganisationId,
        folder: Option<String>,
    },
    Disallow {
        organisation: OrganisationId,
        folder: String,
    },
    Withdraw {
        organisation: OrganisationId,
        project: String,
    },
    Approve {
        organisation: OrganisationId,
        session: SessionId,
        reader: TenantId,
        request: Option<Uuid>,
        hours: Option<i32>,
        through: Position,
        digest: String,
    },
    End {
        grant: Uuid,
    },
}

pub(super) async fn perform(
    app: RequestApp,
    Json(Confirmable { body, confirmed }): Json<Confirmable<FormAction>>,
) -> Result<Json<Value>> {
    let client = sharing::client(&app).await?;
    let (organisation, change) = match body {
        FormAction::Sync => {
            let round = client.round(SyncScope::Everything, |_| ()).await?;
            let mut outcome = json!(round);
            outcome["notice"] = json!(notice(&round.ended));
            return Ok(Json(outcome));
        }
        FormAction::SyncHistory { on } => {
            sharing::set_history_sync(&app.home, on, None)?;
            // The first round may be long, so it is left to the background.
            return Ok(Json(json!({})));
        }
        FormAction::Choose { organisation, choice } => (organisation, Change::Choose(choice)),
        FormAction::Allow { organisation, folder } => {
            (organisation, Change::Allow(folder.unwrap_or_default()))
        }
        FormAction::Disallow { organisation, folder } => (organisation, Change::Disallow(folder)),
        FormAction::Withdraw { organisation, project } => {
            (organisation, Change::WithdrawProject(project))
        }
        FormAction::Approve { organisation, session, reader, request, hours, through, digest } => {
            let outgoing = client.outgoing(organisation, session, Some(through)).await?;
            if outgoing.digest != digest {
                let advice = "The session is no longer as it was shown, so nothing was sent. Reload to see it again.";
                return Err(Error::new(StatusCode::CONFLICT, advice));
            }
            client.approve(organisation, outgoing, Recipient { reader, request }, hours).await?;
            return Ok(Json(json!({"next": "/sharing"})));
        }
        FormAction::End { grant } => {
            Remote::of(&app.home.paths)?.act(&Action::End { grant }).await?;
            return Ok(Json(json!({})));
        }
    };
    let proposal = client.propose(organisation, change).await?;
    if proposal.needs_confirming()
        && let Some(asking) = ask(format::would_end(proposal.ending.as_ref()), confirmed.as_deref())
    {
        return Ok(asking);
    }
    let ChangeOutcome { ended, delay } = client.make(proposal).await?;
    let warning = delay.map(|error| {
        format!("Saved here, but the server has not been told yet. {}", Error::from(error).message)
    });
    Ok(Json(json!({"warning": warning, "notice": notice(&ended)})))
}
