//! Exchanges a person's whole log with their log on the server.

use crate::erasure;
use annals_config::Settings;
use annals_domain::{DeviceId, Position, SessionId, Timestamp};
use annals_eventstore::{
    replica,
    replica::{AcceptError, Batch, BatchRequest, StreamHead, SyncCursor},
    sql, verify,
};
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Json;

use super::{Client, Remote, SyncReport, SyncScope, secrets::SecretScanProgress};
use crate::{
    Error, Result,
    error::blocking,
    exchange::{LogSource, plan},
    wire::{Action, SealSubmission, SealVerdict},
};

/// A seal names every stream of the machine, so it is not sent with each event.
const SEAL_EVERY: TimeDelta = TimeDelta::hours(1);

/// How far sync has come, and how its last round ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How far the server's log has been received.
    received: SyncCursor,
    /// How far this one has been sent.
    sent: SyncCursor,
    /// How far it has been searched for secrets.
    searched: SecretScanProgress,
    /// The position at which the server last kept a seal, and when.
    sealed: (Position, Timestamp),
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
pub struct UnsentSession {
    /// The session; nil for the erasure of a secret.
    pub session: SessionId,
    /// Its title.
    pub title: Option<String>,
    /// How many.
    pub events: i64,
}

/// Whether a log is still the one that a cursor was taken in.
#[derive(PartialEq)]
enum LogState {
    Same,
    Replaced,
}

/// What one pass through a log copies.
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

struct HistorySync<'a, F> {
    client: &'a Client,
    remote: &'a Remote,
    device: DeviceId,
    /// As it was chosen when the round began.
    syncs_secrets: bool,
    progress: Progress,
    round: &'a mut SyncReport,
    on_progress: F,
}

impl Client {
    pub(super) async fn sync_history(
        &self,
        remote: &Remote,
        scope: SyncScope,
        round: &mut SyncReport,
        on_progress: impl Fn(&SyncReport),
    ) -> Result<()> {
        let (device, progress) = (self.identity()?.0, self.progress().await?);
        let syncs_secrets = super::account(&self.paths)?.syncs_secrets;
        let mut exchange = HistorySync {
            client: self,
            remote,
            device,
            syncs_secrets,
            progress,
            round,
            on_progress,
        };
        for _ in 0..2 {
            match exchange.run(scope).await {
                Ok(LogState::Same) | Err(Error::TurnedOff) => return Ok(()),
                // One side was restored or emptied. Going through both again sends only what is missing.
                Ok(LogState::Replaced) => exchange.progress = Progress::default(),
                Err(fork @ Error::Fork(_)) => {
                    let (_, key) = self.identity()?;
                    let seal =
                        verify::seal_own_streams(&self.store, device, &key, Utc::now()).await?;
                    remote
                        .post::<SealVerdict>(
                            "/sync/v1/seal",
                            &SealSubmission { seal, is_forked: true },
                        )
                        .await?;
                    return Err(fork);
                }
                Err(other) => return Err(other),
            }
        }
        Err(Error::Unreachable("the server's log keeps changing during this sync".into()))
    }

    /// Removes the person's history from the server. Its sync must have been turned off.
    pub async fn erase_history(&self) -> Result<()> {
        // A round that is under way would otherwise send some of it again.
        let _lock = self.lock_sync().await?;
        Remote::of(&self.paths)?.act(&Action::EraseHistory).await?;
        self.save(&Progress::default()).await
    }

    /// How sync stands.
    pub async fn progress(&self) -> Result<Progress> {
        let query = "select progress from sync_progress where tenant = $1 and person = $2";
        // Also after signing out, since the server keeps what it was sent.
        let account = annals_config::team::load(&self.paths)?.ok_or(Error::NotSignedIn)?;
        let values: sql::Values = &[&self.store.tenant(), &account.person];
        let stored = self.store.query(query, values).await?.value::<Json<Progress>>();
        Ok(stored.map(|it| it.0).unwrap_or_default())
    }

    /// What this machine has yet to offer the server, by session.
    pub async fn pending(&self) -> Result<Vec<UnsentSession>> {
        let query = "select session, (select title from sessions s where s.tenant = $1 and s.session = e.session), count(*)
            from log_events e where tenant = $1 and position > $2
            group by session order by max(position) desc";
        let values: sql::Values = &[&self.store.tenant(), &self.progress().await?.sent.position];
        let rows = sql::query_uncached(&self.store.client().await?, query, values).await?;
        Ok(rows
            .all()?
            .into_iter()
            .map(|(session, title, events)| UnsentSession { session, title, events })
            .collect())
    }

    pub(super) async fn save_outcome(&self, failure: Option<&Error>) -> Result<()> {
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

impl<F: Fn(&SyncReport)> HistorySync<'_, F> {
    /// Receives first, so that what was erased elsewhere is not sent, and a fork is seen in time.
    async fn run(&mut self, scope: SyncScope) -> Result<LogState> {
        let store = &self.client.store;
        if self.receive().await? == LogState::Replaced {
            return Ok(LogState::Replaced);
        }
        self.clean(scope).await?;
        let (head, (sealed, sealed_at), now) =
            (store.head().await?, self.progress.sealed, Utc::now());
        let is_due = scope == SyncScope::Everything
            || head != sealed && (now - sealed_at).abs() > SEAL_EVERY;
        // Taken before sending, so that the server has all that it vouches for.
        let seal = match is_due {
            true => Some(
                verify::seal_own_streams(store, self.device, &self.client.identity()?.1, now)
                    .await?,
            ),
            false => None,
        };
        // Twice, because the server may answer an erasure with more, which reaches further here.
        for _ in 0..2 {
            let sent_before = self.round.sent;
            if self.send().await? == LogState::Replaced {
                return Ok(LogState::Replaced);
            }
            if self.round.sent == sent_before {
                break;
            }
            if self.receive().await? == LogState::Replaced {
                return Ok(LogState::Replaced);
            }
        }
        if let Some(seal) = seal {
            match self
                .remote
                .post("/sync/v1/seal", &SealSubmission { seal, is_forked: false })
                .await?
            {
                SealVerdict::Kept => self.progress.sealed = (head, now),
                SealVerdict::Lacking => return Ok(LogState::Replaced),
                SealVerdict::Rewritten(fault) => return Err(Error::Rewritten(fault)),
            }
            self.client.save(&self.progress).await?;
        }
        Ok(LogState::Same)
    }

    /// Checked before each batch, since the person may turn sync off during a long first sync.
    fn require_consent(&self) -> Result<()> {
        if Settings::load(&self.client.paths)?.offline_mode {
            return Err(Error::Offline);
        }
        let account = super::account(&self.client.paths)?;
        let is_wanted = account.syncs_history && (account.syncs_secrets || !self.syncs_secrets);
        is_wanted.then_some(()).ok_or(Error::TurnedOff)
    }

    async fn clean(&mut self, scope: SyncScope) -> Result<()> {
        let searched =
            self.client.clean(&self.progress.searched, self.syncs_secrets, scope).await?;
        if searched != self.progress.searched {
            self.progress.searched = searched;
            self.client.save(&self.progress).await?;
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<LogState> {
        for pass in [Pass::CleanedCopies, Pass::Everything] {
            let start = self.progress.received.position;
            match self.receive_pass(pass).await? {
                None => return Ok(LogState::Replaced),
                Some(reached) if reached.position == start => break,
                Some(_) => {}
            }
        }
        let store = &self.client.store;
        let pending = replica::pending_erasures(store).await?;
        if !pending.notices.is_empty() {
            erasure::apply_pending(
                store,
                self.device,
                &pending,
                erasure::SecretMarks::Keep,
                Utc::now(),
            )
            .await?;
            replica::finish_pending_erasures(store, &pending).await?;
        }
        annals_projections::catch_up(store).await?;
        Ok(LogState::Same)
    }

    /// Returns the end of the server's log, or `None` if a log was replaced.
    async fn receive_pass(&mut self, pass: Pass) -> Result<Option<SyncCursor>> {
        let (store, mut reached) = (&self.client.store, self.progress.received.clone());
        loop {
            self.require_consent()?;
            let Some(window) = self.remote.window(&reached).await? else { return Ok(None) };
            if window.heads.is_empty() {
                return Ok(Some(reached));
            }
            let heads = pass.select(window.heads);
            let streams =
                plan(&heads, &replica::heads_within(store, &heads).await?, Some(self.device))?;
            let (after, mut end) = (reached.position, window.end);
            if !streams.is_empty() {
                let packed = self
                    .remote
                    .batch(&BatchRequest { after, through: end.position, streams })
                    .await?;
                let unsound = |error: &dyn std::fmt::Display| {
                    Error::Refused(502, format!("nothing was taken from the server: {error}"))
                };
                let batch = blocking(move || Batch::unpack(&packed))
                    .await?
                    .map_err(|error| unsound(&error))?;
                end = batch.end.clone();
                self.round.received +=
                    match replica::accept(store, batch, self.device, Utc::now()).await {
                        Ok(accepted) => accepted.events,
                        Err(AcceptError::Fork(stream)) => return Err(Error::Fork(stream)),
                        Err(AcceptError::OutOfOrder { .. }) => return Ok(None),
                        Err(AcceptError::Store(error)) => return Err(error.into()),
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

    async fn send(&mut self) -> Result<LogState> {
        self.clean(SyncScope::History).await?;
        if self.send_pass(Pass::CleanedCopies, self.client.store.head().await?).await?
            == LogState::Replaced
        {
            return Ok(LogState::Replaced);
        }
        // What a busy agent has added since then may hold a secret, and waits for the next round.
        self.send_pass(Pass::Everything, self.progress.searched.position).await
    }

    async fn send_pass(&mut self, pass: Pass, through: Position) -> Result<LogState> {
        let (store, (_, key)) = (&self.client.store, self.client.identity()?);
        let mut reached = self.progress.sent.clone();
        loop {
            let Some(window) = replica::window_up_to(store, &reached, through).await? else {
                return Ok(LogState::Replaced);
            };
            if reached.position >= through {
                return Ok(LogState::Same);
            }
            let heads = pass.select(window.heads);
            let held: Vec<StreamHead> = match heads.is_empty() {
                true => Vec::new(),
                false => self.remote.post("/sync/v1/heads", &heads).await?,
            };
            let (streams, mut end) = (plan(&heads, &held, None)?, window.end);
            if let Some(&(first, _)) = streams.first() {
                let wanted =
                    BatchRequest { after: reached.position, through: end.position, streams };
                let batch = replica::read_batch(store, &wanted).await?;
                end = batch.end.clone();
                let largest = batch.last_session();
                let packed = blocking(move || batch.pack()).await??;
                self.require_consent()?;
                self.round.sent += match self.remote.upload(packed, &key).await {
                    Err(Error::Refused(409, said)) => {
                        let named = said.rsplit(' ').next().and_then(|word| word.parse().ok());
                        return Err(Error::Fork(named.unwrap_or(first)));
                    }
                    Err(Error::Refused(412, _)) => return Ok(LogState::Replaced),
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
