//! Erases from a log and its read models, on a machine and on the server alike.
//!
//! The read models say how far an erasure reaches, and the event store carries it out.

use std::collections::BTreeSet;

use annals_domain::{DeviceId, Event, Fact, RecordKey, SessionId, Timestamp};
use annals_eventstore::{
    RecordedEvent, Result, Store, Stream, erase,
    erase::{Erasure, ForgetOutcome, ForgetScope},
    import,
    import::ImportLock,
    replica::PendingErasures,
};
use annals_projections::{catch_up, erasure};
use uuid::Uuid;

/// Whether to keep marks of a forgotten session's secrets, by which later repeats are masked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SecretMarks {
    /// For a machine's own log, which new history enters.
    Keep,
    /// For the server and for old copies. A mark could confirm a guess at a weak password.
    Omit,
}

/// Erases `session`, its sub-agents, and what its forks inherited from it.
pub async fn forget(
    store: &Store,
    lock: &ImportLock,
    session: SessionId,
    marks: SecretMarks,
    now: Timestamp,
) -> Result<ForgetOutcome> {
    catch_up(store).await?;
    let scope = erasure::forget_scope(store, session).await?;
    let notes = erasure::secrets_to_note(store, &scope).await?;
    if !notes.is_empty() {
        let events = notes.into_iter().map(|(session, content)| {
            Event::new(session, RecordKey(Uuid::new_v4()), now, Fact::SecretNoted).with(content)
        });
        store.append_to_end(Stream::of_device(lock.device()), events.collect()).await?;
    }
    if marks == SecretMarks::Keep {
        import::mark_forgotten(store, &erasure::secrets_of(store, &scope.sessions).await?).await?;
    }
    let outcome = erase::forget(store, lock, &scope, now).await?;
    catch_up(store).await?;
    erasure::drop_stale_dismissals(store).await?;
    Ok(outcome)
}

/// Applies another log's erasures to everything they reach in this one, and returns the sessions
/// that lost content. Removing it from the files on disk is left as an unfinished erasure.
pub(crate) async fn apply_pending(
    store: &Store,
    device: DeviceId,
    pending: &PendingErasures,
    marks: SecretMarks,
    now: Timestamp,
) -> Result<BTreeSet<SessionId>> {
    let lock = import::lock(store, device).await?;
    erase::begin_cleanup(store).await?;
    let (mut reached, mut has_stand_ins) = (BTreeSet::new(), false);
    for RecordedEvent { event, .. } in &pending.notices {
        reached.insert(event.session);
        match event.fact {
            Fact::ContentErased { .. } => {
                reached.extend(forget(store, &lock, event.session, marks, now).await?.holders)
            }
            Fact::SecretErased { .. } => {
                reached.extend(erase::redact_from_notice(store, &lock, event, now).await?.sessions)
            }
            Fact::ContentRedacted { .. } => has_stand_ins = true,
            _ => {}
        }
    }
    // A stand-in may have brought back the text of a copy that was forgotten here.
    let echoes = Vec::from_iter(erase::tombstones(store).await?.keys);
    if has_stand_ins && !echoes.is_empty() {
        erase::forget(store, &lock, &ForgetScope { echoes, ..ForgetScope::default() }, now).await?;
    }
    catch_up(store).await?;
    Ok(reached)
}

/// Erases from `other`, such as a backup, everything that was erased from `store`. The caller
/// reclaims the space.
pub async fn repeat_in(store: &Store, other: &Store, now: Timestamp) -> Result<()> {
    // Under a new id, because this device's own stream has continued in `store`.
    let lock = import::lock(other, DeviceId(Uuid::new_v4())).await?;
    let done = erase::tombstones(other).await?;
    for erasure in erase::history(store).await? {
        match erasure {
            Erasure::Session(session) if done.sessions.contains(&session) => {}
            Erasure::Session(session) => {
                _ = forget(other, &lock, session, SecretMarks::Omit, now).await?
            }
            Erasure::Secret { key, marks } => {
                _ = erase::redact(other, &lock, key, &marks, now).await?
            }
        }
    }
    // It may hold a fork of a session that it never had.
    let echoes =
        Vec::from_iter(erase::tombstones(store).await?.keys.difference(&done.keys).copied());
    if !echoes.is_empty() {
        erase::forget(other, &lock, &ForgetScope { echoes, ..ForgetScope::default() }, now).await?;
    }
    catch_up(other).await
}
