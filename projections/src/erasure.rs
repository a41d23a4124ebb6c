//! Erasure in the log and the read models, which know how far it reaches.

use std::collections::BTreeSet;

use annals_domain::{
    DeviceId, Fact, Outcome, Relation, SessionId, Timestamp, secrets,
    tombstones::{MAX_SECRET_BYTES, MIN_SECRET_BYTES, REDACTED},
};
use annals_eventstore::{
    Bundling, Erasure, Error, Forgetting, Forgotten, ImportLock, Kept, Owed, Recorded, Result,
    Store, sql,
};

use crate::{Standing, audit, catch_up};

/// `session` first, and then its sub-agents at any depth, also those that were only mentioned.
pub async fn family(store: &Store, session: SessionId) -> Result<Vec<SessionId>> {
    let (tenant, db) = (store.tenant(), store.client().await?);
    let children = r#"select session from sessions where tenant = $1 and parent = any($2) and relation = $3
        union select (facts::json ->> 'child')::uuid from landmarks
        where tenant = $1 and session = any($2) and kind = 'sub_agent_started' and standing = $4"#;
    let (mut family, mut done) = (vec![session], 0);
    while done < family.len() {
        let values: sql::Values =
            &[&tenant, &&family[done..], &(Relation::SubAgent as i16), &(Standing::Own as i16)];
        let rows = sql::query(&db, children, values).await?;
        let known = BTreeSet::from_iter(family.iter().copied());
        done = family.len();
        family
            .extend(rows.iter().map(|row| row.get(0)).filter(|it: &SessionId| !known.contains(it)));
    }
    Ok(family)
}

/// What a bundle of `session` is made from.
pub async fn bundling(store: &Store, session: SessionId, reveal: bool) -> Result<Bundling> {
    let sessions = family(store, session).await?;
    let query = "select distinct stream from ledger where tenant = $1 and session = any($2)";
    let rows = sql::query(&store.client().await?, query, &[&store.tenant(), &sessions]).await?;
    let masker = crate::masker(store, reveal).await?;
    Ok(Bundling { sessions, streams: rows.iter().map(|row| row.get(0)).collect(), masker })
}

/// The vendor's files of `session` and its sub-agents.
pub async fn kept_files(store: &Store, device: DeviceId, session: SessionId) -> Result<Vec<Kept>> {
    let Bundling { sessions, streams, .. } = bundling(store, session, false).await?;
    store.kept(device, &sessions, &streams).await
}

/// What forgetting a session reaches.
#[derive(Clone, Debug)]
pub struct Reach {
    /// The session, and then its sub-agents.
    pub sessions: Vec<SessionId>,
    /// The other sessions that inherited steps from those.
    pub forks: Vec<SessionId>,
}

/// Says what [`forget`] would reach.
pub async fn reach(store: &Store, session: SessionId) -> Result<Reach> {
    let sessions = family(store, session).await?;
    let query = "select distinct session from ledger_notes
        where tenant = $1 and owner = any($2) and session <> all($2) order by 1";
    let rows = sql::query(&store.client().await?, query, &[&store.tenant(), &sessions]).await?;
    Ok(Reach { sessions, forks: rows.iter().map(|row| row.get(0)).collect() })
}

/// The paths of the files that `sessions` created or changed.
pub async fn files_written(store: &Store, sessions: &[SessionId]) -> Result<Vec<String>> {
    let query = "select distinct path from audit_files
        where tenant = $1 and session = any($2) and access <> $3 and outcome <> all($4)";
    let unwritten =
        [Outcome::Failed, Outcome::Refused].map(|it| audit::stored(&audit::OUTCOMES, it));
    let values: sql::Values =
        &[&store.tenant(), &sessions, &(audit::Access::Read as i16), &unwritten.as_slice()];
    let rows = sql::query(&store.client().await?, query, values).await?;
    Ok(rows.iter().map(|row| row.get(0)).collect())
}

/// Erases from `other` everything that was erased from `store`. Reclaiming is left to the caller.
pub async fn repeat(store: &Store, other: &Store, now: Timestamp) -> Result<()> {
    // Under a new id, since this device's own stream has gone on elsewhere.
    let lock = other.await_import_lock(DeviceId(uuid::Uuid::new_v4())).await?;
    let done = other.tombstones().await?;
    for erasure in store.past_erasures().await? {
        match erasure {
            Erasure::Session(session) if done.sessions.contains(&session) => {}
            Erasure::Session(session) => _ = forget(other, &lock, session, now).await?,
            Erasure::Secret { key, marks } => _ = other.redact(&lock, key, &marks, now).await?,
        }
    }
    // It may hold a fork of a session that it never had.
    let echoes = Vec::from_iter(store.tombstones().await?.keys.difference(&done.keys).copied());
    if !echoes.is_empty() {
        other.forget(&lock, &Forgetting { echoes, ..Forgetting::default() }, now).await?;
    }
    catch_up(other).await
}

/// Takes another log's erasures as far as they reach in this one, and returns every session that
/// lost content. The files are left as an unfinished erasure.
pub async fn honour(
    store: &Store,
    device: DeviceId,
    owed: &Owed,
    now: Timestamp,
) -> Result<BTreeSet<SessionId>> {
    let lock = store.await_import_lock(device).await?;
    store.begin_cleanup().await?;
    let (mut reached, mut has_stand_ins) = (BTreeSet::new(), false);
    for Recorded { event, .. } in &owed.notices {
        reached.insert(event.session);
        match event.fact {
            Fact::ContentErased { .. } => {
                reached.extend(forget(store, &lock, event.session, now).await?.holders)
            }
            Fact::SecretErased { .. } => {
                reached.extend(store.redact_as_told(&lock, event, now).await?.sessions)
            }
            Fact::ContentRedacted { .. } => has_stand_ins = true,
            _ => {}
        }
    }
    // A stand-in may have brought back the words of a copy that was forgotten here.
    let echoes = Vec::from_iter(store.tombstones().await?.keys);
    if has_stand_ins && !echoes.is_empty() {
        store.forget(&lock, &Forgetting { echoes, ..Forgetting::default() }, now).await?;
    }
    catch_up(store).await?;
    Ok(reached)
}

/// Erases `session`, its sub-agents, and what its forks inherited from it, from the log and the
/// read models.
pub async fn forget(
    store: &Store,
    lock: &ImportLock,
    session: SessionId,
    now: Timestamp,
) -> Result<Forgotten> {
    catch_up(store).await?;
    let Reach { sessions, forks } = reach(store, session).await?;
    let (tenant, db) = (store.tenant(), store.client().await?);
    let inherited =
        "select key from ledger where tenant = $1 and session = any($2) and owner <> all($2)";
    let echoes =
        "select key from ledger where tenant = $1 and session = any($3) and kind = 'session_titled'
        and fingerprint in (select fingerprint from ledger where tenant = $1 and session = any($2)
            and kind in ('session_titled', 'prompt_submitted') and standing <> $4)";
    let inherited = db.query(inherited, &[&tenant, &sessions]).await?;
    let echoes =
        db.query(echoes, &[&tenant, &sessions, &forks, &(Standing::Inherited as i16)]).await?;
    drop(db);
    let [inherited, echoes] =
        [inherited, echoes].map(|rows| rows.iter().map(|row| row.get(0)).collect());
    let forgetting = Forgetting { sessions, inherited, echoes };
    crate::secrets::keep_known(store, lock.device(), &forgetting, now).await?;
    let forgotten = store.forget(lock, &forgetting, now).await?;
    catch_up(store).await?;
    crate::secrets::drop_stale_dismissals(store).await?;
    Ok(forgotten)
}

/// Why a text cannot be redacted.
#[derive(Debug, thiserror::Error)]
pub enum SecretError {
    /// It would match by chance, or is no secret.
    #[error(
        "a secret must be from {MIN_SECRET_BYTES} to {MAX_SECRET_BYTES} bytes long. `annals forget` erases a whole session"
    )]
    Length,
    /// It is what is shown in a secret's place.
    #[error("that is a mask, not the secret. Give its id, which `annals audit secrets` lists")]
    Masked,
    /// It looks like an id, and is none. A mistyped id must not pass for a success.
    #[error(
        "`annals audit secrets` lists no such id. To erase this very text, pipe it to `annals redact`"
    )]
    NoSuchId,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// The texts to erase for `given`: a secret, or the id under which the audit lists one.
pub async fn pieces(
    store: &Store,
    given: &str,
    may_be_id: bool,
) -> Result<Vec<String>, SecretError> {
    let given = annals_domain::text::without_bom(given).trim();
    if given.contains('•')
        || given.contains(REDACTED)
        || given.len() > 5 && REDACTED.contains(given)
    {
        return Err(SecretError::Masked);
    }
    let is_id = may_be_id && given.len() == 8 && given.bytes().all(|byte| byte.is_ascii_hexdigit());
    let listed = if is_id {
        Some(
            audit::secret_pieces(store, &given.to_lowercase())
                .await?
                .ok_or(SecretError::NoSuchId)?,
        )
    } else {
        None
    };
    // Tools number, quote and prefix the lines of a private key.
    let key = secrets::find(given).into_iter().find(|secret| secret.pieces.len() > 1);
    let mut pieces = listed
        .or(key.map(|key| key.values(given).map(Into::into).collect()))
        .unwrap_or_else(|| with_values(given));
    pieces.retain(|piece| (MIN_SECRET_BYTES..=MAX_SECRET_BYTES).contains(&piece.len()));
    if pieces.is_empty() { Err(SecretError::Length) } else { Ok(pieces) }
}

/// `given`, and the secrets in it. Without its `NAME=`, nothing would show a repeat to be one.
fn with_values(given: &str) -> Vec<String> {
    let seen = secrets::KnownSecrets::default().sightings(&annals_domain::Content::text(given));
    let values = seen.into_iter().flat_map(|seen| seen.values).map(|known| known.value);
    BTreeSet::from_iter(values.chain([given.into()])).into_iter().collect()
}

/// What the log says was done to it, or brought into it.
#[derive(Clone, Debug)]
pub struct Intervention {
    /// When.
    pub at: Timestamp,
    /// The session, unless it was a secret everywhere.
    pub session: Option<SessionId>,
    /// The event's facts.
    pub fact: Fact,
}

/// Every erasure and imported bundle, the latest first.
pub async fn interventions(store: &Store) -> Result<Vec<Intervention>> {
    let query = "select at, session, facts from landmarks where tenant = $1
        and kind in ('content_erased', 'copies_erased', 'secret_erased', 'bundle_imported')
        group by 1, 2, 3 order by min(position) desc";
    let rows = sql::query(&store.client().await?, query, &[&store.tenant()]).await?;
    let all = rows.iter().map(|row| {
        let session = Some(row.get::<_, SessionId>(1)).filter(|session| !session.0.is_nil());
        Ok(Intervention { at: row.get(0), session, fact: crate::ledger::decode_fact(row.get(2))? })
    });
    all.collect()
}
