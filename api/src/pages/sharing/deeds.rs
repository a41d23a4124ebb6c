//! What the sharing page's forms do. `annals share`, `sync` and `requests` do the same.

use annals_domain::{OrganisationId, SessionId, TenantId, team::Choice};
use annals_sync::{
    client::{Effort, Remote, change_account},
    wire::Action,
};
use axum::{Json, http::StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Shared,
    error::{Error, Result},
};

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Deed {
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
    Approve {
        organisation: OrganisationId,
        session: SessionId,
        reader: TenantId,
        hours: Option<i32>,
        through: i64,
        digest: String,
    },
    End {
        grant: Uuid,
    },
}

pub(super) async fn perform(server: Shared, Json(deed): Json<Deed>) -> Result<Json<Value>> {
    let client = server.client();
    match deed {
        Deed::Sync => return Ok(Json(json!(client.round(Effort::Everything, |_| ()).await?))),
        Deed::SyncHistory { on } => {
            change_account(&server.paths, |account| {
                account.syncs_history = on;
                account.syncs_secrets &= on;
            })?;
            // The first round may be long, so it is left to the background.
            return Ok(Json(json!({})));
        }
        Deed::Choose { organisation, choice } => client.choose(organisation, choice)?,
        Deed::Allow { organisation, folder } => {
            drop(client.allow(organisation, &folder.unwrap_or_default())?)
        }
        Deed::Disallow { organisation, folder } => drop(client.disallow(organisation, &folder)?),
        Deed::Approve { organisation, session, reader, hours, through, digest } => {
            let outgoing = client.outgoing(organisation, session, Some(through)).await?;
            if outgoing.digest != digest {
                let advice = "The session is no longer as it was shown, so nothing was sent. Reload to see it again.";
                return Err(Error::new(StatusCode::CONFLICT, advice));
            }
            client.approve(organisation, outgoing, reader, hours).await?;
            return Ok(Json(json!({"next": "/sharing"})));
        }
        Deed::End { grant } => drop(Remote::of(&server.paths)?.act(&Action::End { grant }).await?),
    }
    let warning = client.share_now().await.err().map(Error::from);
    Ok(Json(
        json!({"warning": warning.map(|it| format!("Saved here, but the server has not been told yet. {}", it.message))}),
    ))
}
