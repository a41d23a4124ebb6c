//! Exchanges a person's whole log with their log on the server.

use annals_config::Settings;
use annals_domain::{DeviceId, SessionId, Timestamp};
use annals_eventstore::{Batch, Mark, Refusal, StreamHead, Wanted, sql};
use annals_projections::erasure;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Json;

use super::{Client, Effort, Remote, Round, secrets::Searched};
use crate::{
    Error, Result,
    error::blocking,
    exchange::{Source, plan},
    wire::{Action, Witnessed, Witnessing},
};

/// A seal names every stream of the machine, so it is not sent with each event.
const SEAL_EVERY: TimeDelta = TimeDelta::hours(1);

/// How sync stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How far the server's log has been received.
    received: Mark,
    /// How far this one has been sent.
    sent: Mark,
    /// How far it has been searched for secrets.
    searched: Searched,
    /// The position at which the server last kept a seal, and when.
    sealed: (i64, Timestamp),
    /// When a round last succeeded, to the minute.
    pub synced_at: Option<Timestamp>,
    /// Why the last one failed, if it did.
    pub problem: Option<String>,
}

impl Progress {
    /// Whether the server was sent any of this machine's history.
    pub fn has_sent(&self) -> bool {
        self.sent.position > 0
    }
}

/// A session's events that the server has not been sent.
#[derive(Clone, Debug, Serialize)]
pub struct Pending {
    /// The session; nil for the erasure of a secret.
    pub session: SessionId,
    /// Its title.
    pub title: Option<String>,
    /// How many.
    pub events: i64,
}

/// Whether a log is still the one that a mark was taken in.
#[derive(PartialEq)]
enum Log {
    Same,
    Replaced,
}

/// What is copied on one way through a log.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// These go first, so that wherever a sync stops, each event has its content or a copy of it.
    CleanedCopies,
    Everything,
}

impl Pass {
    fn select(self, mut heads: Vec<StreamHead>) -> Vec<StreamHead> {
        heads.retain(|head| self == Self::Everything || head.is_of_cleaned_copies());
        heads
    }
}

struct Exchange<'a, F> {
    client: &'a Client,
    remote: &'a Remote,
    device: DeviceId,
    /// As it was chosen when the round began.
    syncs_secrets: bool,
    progress: Progress,
    round: &'a mut Round,
    on_progress: F,
}

impl Client {
    pub(super) async fn sync_history(
        &self,
        remote: &Remote,
        effort: Effort,
        round: &mut Round,
        on_progress: impl Fn(&Round),
    ) -> Result<()> {
        let (device, progress) = (self.identity()?.0, self.progress().await?);
        let syncs_secrets = super::account(&self.paths)?.syncs_secrets;
        let mut exchange =
            Exchange { client: self, remote, device, syncs_secrets, progress, round, on_progress };
        for _ in 0..2 {
            match exchange.run(effort).await {
                Ok(Log::Same) | Err(Error::TurnedOff) => return Ok(()),
                // One side was restored or emptied. Going through both again sends only what is missing.
                Ok(Log::Replaced) => exchange.progress = Progress::default(),
                Err(fork @ Error::Fork(_)) => {
                    let (_, key) = self.identity()?;
                    let seal = self.store.seal_own(device, &key, Utc::now()).await?;
                    remote
                        .post::<Witnessed>("/sync/v1/seal", &Witnessing { seal, is_forked: true })
                        .await?;
                    return Err(fork);
                }
                Err(other) => return Err(other),
            }
        }
        Err(Error::Unreachable("the server's log keeps changing under this sync".into()))
    }

    /// Removes the person's history from the server. Its sync must have been turned off.
    pub async fn erase_history(&self) -> Result<()> {
        // A round that is under way would otherwise send some of it again.
        let _turn = self.turn().await?;
        Remote::of(&self.paths)?.act(&Action::EraseHistory).await?;
        self.save(&Progress::default()).await
    }

    /// How sync stands.
    pub async fn progress(&self) -> Result<Progress> {
        let query = "select progress from sync_progress where tenant = $1 and person = $2";
        // Also after signing out, since the server keeps what it was sent.
        let account = annals_config::team::load(&self.paths)?.ok_or(Error::NotSignedIn)?;
        let values: sql::Values = &[&self.store.tenant(), &account.person];
        let rows = sql::query(&self.store.client().await?, query, values).await?;
        Ok(rows
            .first()
            .and_then(|row| row.try_get::<_, Json<Progress>>(0).ok())
            .map(|it| it.0)
            .unwrap_or_default())
    }

    /// What this machine has yet to offer the server, by session.
    pub async fn pending(&self) -> Result<Vec<Pending>> {
        let query = "select session, (select title from sessions s where s.tenant = $1 and s.session = e.session), count(*)
            from events e where tenant = $1 and position > $2
            group by session order by max(position) desc";
        let values: sql::Values = &[&self.store.tenant(), &self.progress().await?.sent.position];
        let rows = self.store.client().await?.query(query, values).await?;
        Ok(rows
            .iter()
            .map(|row| Pending { session: row.get(0), title: row.get(1), events: row.get(2) })
            .collect())
    }

    pub(super) async fn note_outcome(&self, failure: Option<&Error>) -> Result<()> {
        let before = self.progress().await?;
        let mut progress = Progress { problem: failure.map(ToString::to_string), ..before.clone() };
        // An idle machine should not write every few seconds.
        if failure.is_none()
            && before.synced_at.is_none_or(|at| (Utc::now() - at).abs() > TimeDelta::minutes(1))
        {
            progress.synced_at = Some(Utc::now());
        }
        if progress == before { Ok(()) } else { self.save(&progress).await }
    }

    async fn save(&self, progress: &Progress) -> Result<()> {
        let upsert = "insert into sync_progress values ($1, $2, $3)
            on conflict (tenant, person) do update set progress = excluded.progress";
        let person = super::account(&self.paths)?.person;
        self.store.write(upsert, &[&self.store.tenant(), &person, &Json(progress)]).await?;
        Ok(())
    }
}

impl<F: Fn(&Round)> Exchange<'_, F> {
    /// Receives first, so that what was erased elsewhere is not sent, and a fork is seen in time.
    async fn run(&mut self, effort: Effort) -> Result<Log> {
        let store = &self.client.store;
        if self.receive().await? == Log::Replaced {
            return Ok(Log::Replaced);
        }
        self.clean(effort).await?;
        let (head, (sealed, sealed_at), now) =
            (store.head().await?, self.progress.sealed, Utc::now());
        let is_due =
            effort == Effort::Everything || head != sealed && (now - sealed_at).abs() > SEAL_EVERY;
        // Taken before sending, so that the server has all that it vouches for.
        let seal = match is_due {
            true => Some(store.seal_own(self.device, &self.client.identity()?.1, now).await?),
            false => None,
        };
        // Twice, because the server may answer an erasure with more, which reaches further here.
        for _ in 0..2 {
            let sent_before = self.round.sent;
            if self.send().await? == Log::Replaced {
                return Ok(Log::Replaced);
            }
            if self.round.sent == sent_before {
                break;
            }
            if self.receive().await? == Log::Replaced {
                return Ok(Log::Replaced);
            }
        }
        if let Some(seal) = seal {
            match self.remote.post("/sync/v1/seal", &Witnessing { seal, is_forked: false }).await? {
                Witnessed::Kept => self.progress.sealed = (head, now),
                Witnessed::Lacking => return Ok(Log::Replaced),
                Witnessed::Rewritten(fault) => return Err(Error::Rewritten(fault)),
            }
            self.client.save(&self.progress).await?;
        }
        Ok(Log::Same)
    }

    /// Asked before each batch, since a first sync can outlast the wish for it.
    fn require_consent(&self) -> Result<()> {
        if Settings::load(&self.client.paths)?.offline_mode {
            return Err(Error::Offline);
        }
        let account = super::account(&self.client.paths)?;
        let is_wanted = account.syncs_history && (account.syncs_secrets || !self.syncs_secrets);
        is_wanted.then_some(()).ok_or(Error::TurnedOff)
    }

    async fn clean(&mut self, effort: Effort) -> Result<()> {
        let searched =
            self.client.clean(&self.progress.searched, self.syncs_secrets, effort).await?;
        if searched != self.progress.searched {
            self.progress.searched = searched;
            self.client.save(&self.progress).await?;
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<Log> {
        for pass in [Pass::CleanedCopies, Pass::Everything] {
            let start = self.progress.received.position;
            match self.receive_pass(pass).await? {
                None => return Ok(Log::Replaced),
                Some(reached) if reached.position == start => break,
                Some(_) => {}
            }
        }
        let store = &self.client.store;
        let owed = store.owed_erasures().await?;
        if !owed.notices.is_empty() {
            erasure::honour(store, self.device, &owed, Utc::now()).await?;
            store.discharge(&owed).await?;
        }
        annals_projections::catch_up(store).await?;
        Ok(Log::Same)
    }

    /// Returns the end of the server's log, or `None` if a log was replaced.
    async fn receive_pass(&mut self, pass: Pass) -> Result<Option<Mark>> {
        let (store, mut reached) = (&self.client.store, self.progress.received.clone());
        loop {
            self.require_consent()?;
            let Some(window) = self.remote.window(&reached).await? else { return Ok(None) };
            if window.heads.is_empty() {
                return Ok(Some(reached));
            }
            let heads = pass.select(window.heads);
            let streams = plan(&heads, &store.heads_within(&heads).await?, Some(self.device))?;
            let (after, mut end) = (reached.position, window.end);
            if !streams.is_empty() {
                let packed =
                    self.remote.batch(&Wanted { after, through: end.position, streams }).await?;
                let unsound = |error: &dyn std::fmt::Display| {
                    Error::Refused(502, format!("nothing was taken from the server: {error}"))
                };
                let batch = blocking(move || Batch::unpack(&packed))
                    .await?
                    .map_err(|error| unsound(&error))?;
                end = batch.end.clone();
                self.round.received += match store.accept(batch, self.device, Utc::now()).await {
                    Ok(accepted) => accepted.events,
                    Err(Refusal::Fork(stream)) => return Err(Error::Fork(stream)),
                    Err(Refusal::OutOfOrder { .. }) => return Ok(None),
                    Err(Refusal::Store(error)) => return Err(error.into()),
                };
                (self.on_progress)(self.round);
            }
            if end.position <= after {
                return Ok(None);
            }
            reached = end;
            if pass == Pass::Everything {
                self.progress.received = reached.clone();
                self.client.save(&self.progress).await?;
            }
        }
    }

    async fn send(&mut self) -> Result<Log> {
        self.clean(Effort::History).await?;
        if self.send_pass(Pass::CleanedCopies, self.client.store.head().await?).await?
            == Log::Replaced
        {
            return Ok(Log::Replaced);
        }
        // What a busy agent has added since then may hold a secret, and waits for the next round.
        self.send_pass(Pass::Everything, self.progress.searched.position).await
    }

    async fn send_pass(&mut self, pass: Pass, through: i64) -> Result<Log> {
        let (store, (_, key)) = (&self.client.store, self.client.identity()?);
        let mut reached = self.progress.sent.clone();
        loop {
            let Some(window) = store.window_up_to(&reached, through).await? else {
                return Ok(Log::Replaced);
            };
            if reached.position >= through {
                return Ok(Log::Same);
            }
            let heads = pass.select(window.heads);
            let held: Vec<StreamHead> = match heads.is_empty() {
                true => Vec::new(),
                false => self.remote.post("/sync/v1/heads", &heads).await?,
            };
            let (streams, mut end) = (plan(&heads, &held, None)?, window.end);
            if let Some(&(first, _)) = streams.first() {
                let wanted = Wanted { after: reached.position, through: end.position, streams };
                let batch = store.batch(&wanted).await?;
                end = batch.end.clone();
                let largest = batch.last_session();
                let packed = blocking(move || batch.pack()).await??;
                self.require_consent()?;
                self.round.sent += match self.remote.upload(packed, &key).await {
                    Err(Error::Refused(409, said)) => {
                        let named = said.rsplit(' ').next().and_then(|word| word.parse().ok());
                        return Err(Error::Fork(named.unwrap_or(first)));
                    }
                    Err(Error::Refused(412, _)) => return Ok(Log::Replaced),
                    Err(Error::Refused(413, said)) => {
                        let session = largest.map(|it| it.to_string()).unwrap_or_default();
                        return Err(Error::Refused(
                            413,
                            format!(
                                "{said} A step of session {session} is too large; sync goes on if you forget that session"
                            ),
                        ));
                    }
                    other => other?,
                };
                (self.on_progress)(self.round);
            }
            reached = end;
            if pass == Pass::Everything {
                self.progress.sent = reached.clone();
                self.client.save(&self.progress).await?;
            }
        }
    }
}
