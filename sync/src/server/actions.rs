//! Carries out an [`Action`]. Nearly every one is a single SQL procedure, which checks who may call
//! it.

use annals_domain::{OrganisationId, team::Choice, text};
use annals_eventstore::sql;
use tokio_postgres::types::Json;
use uuid::Uuid;

use super::{Caller, TeamServer, mail};
use crate::{
    Error, Result, secret,
    wire::{Action, ActionResult, Card, MAX_CARDS, Role},
};

const MAX_FIELD_BYTES: usize = 2000;
/// Far above any real figure, and low enough that no sum overflows.
const MAX_FIGURE: u64 = 1 << 40;

impl TeamServer {
    /// Does what the caller asks, if they may.
    pub async fn act(&self, caller: &Caller, action: Action) -> Result<ActionResult> {
        let outcome = match action {
            Action::LinkDevice => {
                let link = secret::generate()?;
                call(caller, "link_device($1)", &[&secret::hash(&link)]).await?;
                ActionResult { link: Some(self.link("link", &link)), ..ActionResult::default() }
            }
            Action::RevokeDevice { device } => {
                call(caller, "revoke_device($1)", &[&device]).await?
            }
            Action::EraseHistory => {
                self.erase_history(caller.me.person).await.map(|()| ActionResult::default())?
            }
            Action::Join { invite } => {
                call(caller, "accept_invite($1)", &[&text::without_nul(invite.trim())]).await?
            }
            Action::Invite { organisation, role, email, uses, hours } => {
                self.invite(caller, organisation, role, email, (uses, hours)).await?
            }
            Action::RevokeInvite { organisation, invite } => {
                call(caller, "revoke_invite($1, $2)", &[&organisation, &invite]).await?
            }
            Action::SetRole { organisation, person, role } => {
                call(caller, "set_role($1, $2, $3)", &[&organisation, &person, &role.name()])
                    .await?
            }
            Action::RemoveMember { organisation, person } => {
                call(caller, "remove_member($1, $2)", &[&organisation, &person]).await?
            }
            Action::Choose { organisation, choice } => {
                let (access, titles, session, its_own) = match choice {
                    Choice::Access(access) => (Some(access.name()), None, None, None),
                    Choice::Titles(titles) => (None, Some(titles), None, None),
                    Choice::Override(session, access) => {
                        (None, None, Some(session), access.map(|it| it.name()))
                    }
                };
                call(
                    caller,
                    "choose($1, $2, $3, $4, $5)",
                    &[&organisation, &access, &titles, &session, &its_own],
                )
                .await?
            }
            Action::Withdraw { organisation, tags } => {
                call(caller, "withdraw_tagged($1, $2)", &[&organisation, &Vec::from_iter(tags)])
                    .await?
            }
            Action::Publish { organisation, cards, withdrawn, heard } => {
                check(&cards)?;
                let values: sql::Values = &[&organisation, &Json(cards), &withdrawn, &heard];
                call(caller, "publish($1, $2, $3, $4)", values).await?
            }
            Action::Request { organisation, owner, session, note } => {
                let note = text::one_line(&note.unwrap_or_default(), 500);
                call(
                    caller,
                    "request_replay($1, $2, $3, $4)",
                    &[&organisation, &owner, &session, &note],
                )
                .await?
            }
            Action::Approve { organisation, session, reader, hours } => {
                call(
                    caller,
                    "approve_replay($1, $2, $3, $4)",
                    &[&organisation, &session, &reader, &hours],
                )
                .await?
            }
            Action::ApproveRequest { request, hours } => {
                call(caller, "approve_request($1, $2)", &[&request, &hours]).await?
            }
            Action::BeginCopy { grant, parts } => {
                call(caller, "begin_copy($1, $2)", &[&grant, &parts]).await?
            }
            Action::FinishCopy { copy, certificate } => self
                .finish_copy(caller, copy, &certificate)
                .await
                .map(|()| ActionResult::default())?,
            Action::End { grant } => call(caller, "end_replay($1)", &[&grant]).await?,
        };
        self.remove_dropped_copies().await?;
        Ok(outcome)
    }

    async fn invite(
        &self,
        caller: &Caller,
        organisation: OrganisationId,
        role: Role,
        email: Option<String>,
        (uses, hours): (i32, i32),
    ) -> Result<ActionResult> {
        let (email, invite) =
            (email.as_deref().map(mail::address).transpose()?, secret::generate()?);
        let uses = if email.is_some() { 1 } else { uses };
        let values: sql::Values =
            &[&organisation, &secret::hash(&invite), &role.name(), &email, &uses, &hours];
        let ActionResult { id, .. } =
            call(caller, "create_invite($1, $2, $3, $4, $5, $6)", values).await?;
        let (link, mut mailed) = (self.link("invite", &invite), false);
        if let Some((mailer, to)) = self.mailer.as_ref().zip(email) {
            let place = &caller.me.organisation(Some(&organisation.to_string()))?.name;
            let body = format!(
                "{} invites you to {place} on Annals. Open this link, or give it to `annals login`:\n\n{link}\n",
                caller.me.email
            );
            mailed = mailer.send(&to, "An invite to Annals", body).await;
        }
        Ok(ActionResult { id, link: Some(link), mailed })
    }
}

async fn call(caller: &Caller, procedure: &str, values: sql::Values<'_>) -> Result<ActionResult> {
    let rows = caller.store.write(&format!("select {procedure}"), values).await?;
    // Most return nothing.
    let id = rows.value::<Uuid>().ok();
    Ok(ActionResult { id, ..ActionResult::default() })
}

/// One member's cards must not be able to break the reports that everyone reads.
fn check(cards: &[Card]) -> Result<()> {
    let is_sound = |card: &Card| {
        let Card { digest, agent, title, project, branch, models, status, days, .. } = card;
        let texts =
            [digest, agent, project, status].into_iter().chain(title).chain(branch).chain(models);
        let years = [card.started_at.date_naive(), card.updated_at.date_naive()];
        let counts = days.iter().map(|day| &day.figures).flat_map(|it| {
            let counts =
                [it.sessions, it.prompts, it.tool_calls, it.risky_commands].map(i64::cast_unsigned);
            counts.into_iter().chain([it.tokens.total(), it.cost_usd.abs() as u64])
        });
        texts
            .chain(days.iter().map(|day| &day.model))
            .all(|it| it.len() <= MAX_FIELD_BYTES && !it.contains('\0'))
            && days
                .iter()
                .map(|day| day.day)
                .chain(years)
                .all(|day| (1..=9999).contains(&chrono::Datelike::year(&day)))
            && counts.fold(0, u64::saturating_add) < MAX_FIGURE
    };
    let sessions = std::collections::HashSet::<_>::from_iter(cards.iter().map(|card| card.session));
    match cards.iter().find(|card| !is_sound(card)) {
        _ if cards.len() > MAX_CARDS => {
            Err(Error::Refused(413, format!("Send at most {MAX_CARDS} cards at once")))
        }
        _ if sessions.len() < cards.len() => Err(Error::invalid("Send each session's card once")),
        Some(card) => Err(Error::invalid(format!(
            "The card of session {} has an impossible field",
            card.session
        ))),
        None => Ok(()),
    }
}
