//! What machines send: batches of events, shared copies, and seals.

use std::collections::HashMap;

use crate::erasure;
use annals_domain::{Fact, TenantId};
use annals_eventstore::{
    Store, is_signed, replica,
    replica::{AcceptError, Batch, BatchError},
    verify::Seal,
};
use chrono::Utc;
use tokio_postgres::types::Json;

use super::{Caller, TeamServer};
use crate::{
    Error, Result,
    error::blocking,
    wire::{Certificate, Machine, SealSubmission, SealVerdict, upload_digest},
};

const FORKED: &str = "its history contradicts what it sent before";

impl Caller {
    /// Whether the caller is a signed-in machine, and not a browser.
    pub fn is_machine(&self) -> bool {
        self.machine.is_some()
    }

    fn machine(&self) -> Result<&Machine> {
        self.machine.as_ref().ok_or_else(|| {
            Error::Refused(403, "Only a machine sends history, not a browser".into())
        })
    }

    /// The grant whose copy the caller is uploading.
    async fn uploading(&self, copy: TenantId) -> Result<uuid::Uuid> {
        let query = "select id from grants where copy = $1 and owner = $2 and state = 'approved'";
        let rows = self.store.query(query, &[&copy, &self.me.person]).await?;
        rows.first_value()?
            .ok_or_else(|| Error::Refused(404, "You are uploading no such copy".into()))
    }
}

impl TeamServer {
    /// Takes a signed batch into the caller's log, or into a `copy` that they approved. Returns
    /// the number of new events once they are durable.
    pub async fn upload(
        &self,
        caller: &Caller,
        copy: Option<TenantId>,
        packed: impl AsRef<[u8]> + Send + 'static,
        signature: String,
    ) -> Result<usize> {
        let key = caller.machine()?.public_key.clone();
        if let Some(copy) = copy {
            caller.uploading(copy).await?;
        }
        let refused = |status, reason: &dyn std::fmt::Display| {
            Error::Refused(status, format!("Nothing was stored: {reason}"))
        };
        let unpacked =
            blocking(move || match is_signed(&key, &upload_digest(packed.as_ref()), &signature) {
                true => Batch::unpack(packed.as_ref()),
                false => {
                    Err(BatchError::Tampered("it does not match this device's signature".into()))
                }
            });
        let batch = match unpacked.await? {
            Err(error @ BatchError::Oversized(_)) => return Err(refused(413, &error)),
            other => other.map_err(|error| refused(422, &error))?,
        };
        let (log, has_more) = (self.owner.of(copy.unwrap_or(caller.me.person)), batch.has_more);
        let accepted = match replica::accept(&log, batch, self.device, Utc::now()).await {
            Err(AcceptError::Store(error)) => return Err(error.into()),
            Err(error @ AcceptError::Fork(_)) => return Err(refused(409, &error)),
            other => other.map_err(|error| refused(412, &error))?,
        };
        // Done before answering, so that a fast sender waits. A failure is left to the upkeep.
        let projected = match has_more && !accepted.has_erasures {
            true => annals_projections::advance(&log).await.map_err(Error::from),
            false => self.project(&log).await,
        };
        if let Err(error) = projected {
            tracing::warn!(%error, tenant = %log.tenant(), "events are stored, but not projected yet");
        }
        Ok(accepted.events)
    }

    /// Finishes a log's pending erasures, and catches its read models up.
    pub(super) async fn project(&self, log: &Store) -> Result<()> {
        let pending = replica::pending_erasures(log).await?;
        if !pending.notices.is_empty() {
            let touched = Vec::from_iter(
                erasure::apply_pending(
                    log,
                    self.device,
                    &pending,
                    erasure::SecretMarks::Omit,
                    Utc::now(),
                )
                .await?,
            );
            let events = pending.notices.iter().map(|notice| &notice.event);
            let forgotten = events.filter(|event| matches!(event.fact, Fact::ContentErased { .. }));
            let forgotten = Vec::from_iter(forgotten.map(|event| event.session));
            log.write("select recall($1, $2, $3)", &[&log.tenant(), &forgotten, &touched]).await?;
            self.remove_dropped_copies().await?;
            replica::finish_pending_erasures(log, &pending).await?;
        }
        Ok(annals_projections::catch_up(log).await?)
    }

    /// Opens an uploaded copy to its reader, if it is all that its owner signed for.
    pub(super) async fn finish_copy(
        &self,
        caller: &Caller,
        copy: TenantId,
        certificate: &Certificate,
    ) -> Result<()> {
        let (grant, log) = (caller.uploading(copy).await?, self.owner.of(copy));
        let key = &caller.machine()?.public_key;
        let statement = certificate
            .statement()
            .filter(|it| it.grant == grant && certificate.public_key == *key);
        let statement = statement
            .ok_or_else(|| Error::Refused(422, "This device did not sign that copy".into()))?;
        let signed =
            statement.heads.iter().fold(0i64, |events, head| events.saturating_add(head.version.0));
        if replica::heads_within(&log, &statement.heads).await? != statement.heads
            || log.head().await? != signed
        {
            return Err(Error::Refused(
                422,
                "The copy is not what was signed. Upload it again".into(),
            ));
        }
        annals_projections::catch_up(&log).await?;
        let open = "update grants set state = 'granted', replay = $2, certificate = $3 where copy = $1 and state = 'approved'";
        log.write(open, &[&copy, &statement.replay, &Json(certificate)]).await?;
        Ok(())
    }

    /// Compares a machine's seal with what it sent before, and keeps it.
    pub async fn witness(
        &self,
        caller: &Caller,
        SealSubmission { seal, is_forked }: SealSubmission,
    ) -> Result<SealVerdict> {
        let Machine { installation, public_key } = caller.machine()?;
        if !seal.is_intact() || (&seal.device, &seal.public_key) != (installation, public_key) {
            return Err(Error::Refused(422, "This device did not sign that seal".into()));
        }
        // A seal ends a sync, after which the pages should show everything, even if a crash came
        // between storing a batch and projecting it. A lasting failure is left for the upkeep to
        // report.
        if let Err(error) = self.project(&self.log_of(caller)).await
            && error.is_transient()
        {
            return Err(error);
        }
        let heads = seal.heads();
        let sealed = HashMap::<_, _>::from_iter(heads.iter().map(|head| (head.stream, head)));
        let earlier = caller.last_seal(caller.me.device).await?;
        let earlier = earlier.and_then(|it| serde_json::from_value::<Seal>(it).ok());
        let is_overtaken = earlier.as_ref().is_some_and(|kept| seal.at < kept.at);
        let shortened =
            earlier.map(|it| it.heads()).unwrap_or_default().into_iter().find(|before| {
                sealed.get(&before.stream).is_none_or(|now| now.version < before.version)
            });
        let held = replica::heads_within(&caller.store, &heads).await?;
        let whole = Vec::from_iter(
            held.iter()
                .filter(|it| sealed.get(&it.stream).is_some_and(|now| now.version == it.version)),
        );
        let changed = whole.iter().find(|it| sealed[&it.stream].link != it.link);
        let fault = match (changed, shortened) {
            (Some(head), _) => {
                Some(format!("stream {} was changed after it was sent", head.stream))
            }
            // This request was delayed or repeated, and is older than the seal that is kept.
            (_, Some(_)) if is_overtaken && !is_forked => return Ok(SealVerdict::Kept),
            (_, Some(head)) => Some(format!(
                "stream {} has fewer than the {} events that were sealed",
                head.stream, head.version
            )),
            _ if is_forked => Some(FORKED.to_owned()),
            _ if whole.len() < heads.len() => return Ok(SealVerdict::Lacking),
            _ => None,
        };

        let keep = "with superseded as (delete from seals where person = $1 and installation = $2
                and received_at::date = current_date and (fault is null) = ($4::text is null))
            insert into seals (person, installation, seal, fault) values ($1, $2, $3, $4)";
        let json = serde_json::json!(seal).to_string();
        self.owner.write(keep, &[&caller.me.person, installation, &json, &fault]).await?;
        let Some(fault) = fault else { return Ok(SealVerdict::Kept) };
        tracing::warn!(person = %caller.me.person, device = %caller.me.device, fault, "a history was rewritten");
        Ok(SealVerdict::Rewritten(fault))
    }
}
