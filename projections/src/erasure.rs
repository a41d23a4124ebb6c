//! Says how far an erasure reaches, and what a bundle needs. The caller does the erasing.

use std::collections::BTreeSet;

use annals_domain::{
    DeviceId, Fact, Outcome, RecordKey, Relation, SessionId, Timestamp, brief, secrets,
    tombstones::{MAX_SECRET_BYTES, MIN_SECRET_BYTES, REDACTED},
};
use annals_eventstore::{
    Error, Result, Store, bundle::BundleContents, erase::ForgetScope, import, import::OriginalFile,
    sql,
};

pub use crate::secrets::{drop_stale_dismissals, secrets_of, secrets_to_note};
use crate::{Standing, audit, ledger::decode_fact, timeline::ShownEntries};

const EVENTS_AT_ONCE: usize = 256;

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
        let children = sql::query(&db, children, values).await?.column::<SessionId>()?;
        let known = BTreeSet::from_iter(family.iter().copied());
        done = family.len();
        family.extend(children.into_iter().filter(|child| !known.contains(child)));
    }
    Ok(family)
}

/// What a bundle of `session` is made from.
pub async fn bundle_contents(
    store: &Store,
    session: SessionId,
    reveal: bool,
) -> Result<BundleContents> {
    let sessions = family(store, session).await?;
    let query = "select distinct stream from ledger where tenant = $1 and session = any($2)";
    let streams = store.query(query, &[&store.tenant(), &sessions]).await?.column()?;
    Ok(BundleContents { sessions, streams, masker: crate::masker(store, reveal).await? })
}

/// The vendor's files of `session` and its sub-agents.
pub async fn original_files(
    store: &Store,
    device: DeviceId,
    session: SessionId,
) -> Result<Vec<OriginalFile>> {
    let BundleContents { sessions, streams, .. } = bundle_contents(store, session, false).await?;
    import::original_files(store, device, &sessions, &streams).await
}

/// The sessions that forgetting one would change.
#[derive(Clone, Debug)]
pub struct ForgetImpact {
    /// The session, and then its sub-agents.
    pub sessions: Vec<SessionId>,
    /// The other sessions that inherited steps from those.
    pub forks: Vec<SessionId>,
}

/// Says which sessions forgetting `session` would change.
pub async fn forget_impact(store: &Store, session: SessionId) -> Result<ForgetImpact> {
    let sessions = family(store, session).await?;
    let query = "select distinct session from ledger_notes
        where tenant = $1 and owner = any($2) and session <> all($2) order by 1";
    let mut forks =
        BTreeSet::from_iter(store.query(query, &[&store.tenant(), &sessions]).await?.column()?);
    forks.extend(loose_copies(store, &sessions).await?.into_iter().map(|(fork, _)| fork));
    Ok(ForgetImpact { sessions, forks: forks.into_iter().collect() })
}

/// The copies of text from `sessions` that share no key with it.
async fn loose_copies(
    store: &Store,
    sessions: &[SessionId],
) -> Result<Vec<(SessionId, RecordKey)>> {
    Ok([imported_copies(store, sessions).await?, briefs(store, sessions).await?].concat())
}

/// The briefs of `sessions` that other sessions were handed, also inside later briefs.
async fn briefs(store: &Store, sessions: &[SessionId]) -> Result<Vec<(SessionId, RecordKey)>> {
    let query = "with recursive below (session) as (
            select unnest($2::uuid[]) union
            select s.session from below, sessions s where s.tenant = $1 and s.parent = below.session)
        select position from below, lateral (
            select position from log_events where tenant = $1 and session = below.session
                and facts->>'kind' in ('prompt_submitted', 'notice_given') offset 0) e
        where below.session <> all($2)";
    let positions: Vec<_> = store.query(query, &[&store.tenant(), &sessions]).await?.column()?;
    let (openings, mut found) =
        (Vec::from_iter(sessions.iter().copied().map(brief::opening)), Vec::new());
    for positions in positions.chunks(EVENTS_AT_ONCE) {
        let events = store.read_whole(positions).await?.into_iter().map(|it| it.event);
        let briefs = events.filter(|it| openings.iter().any(|line| it.content.text.contains(line)));
        found.extend(briefs.map(|event| (event.session, event.key)));
    }
    Ok(found)
}

/// The messages that another agent imported from `sessions`.
async fn imported_copies(
    store: &Store,
    sessions: &[SessionId],
) -> Result<Vec<(SessionId, RecordKey)>> {
    let (tenant, mut client) = (store.tenant(), store.client().await?);
    let db = client.transaction().await?;
    let forks =
        "select session from sessions where tenant = $1 and parent = any($2) and relation = $3";
    let forks = sql::query(&db, forks, &[&tenant, &sessions, &(Relation::Fork as i16)]).await?;
    let mut entries = ShownEntries::of(&db, tenant, &forks.column()?).await?;
    let mut copies = Vec::new();
    while let Some(batch) = entries.next(&db).await? {
        let imported =
            batch.iter().filter(|it| it.standing == Standing::Inherited && it.owner.is_none());
        let events = store.read_at(&db, &Vec::from_iter(imported.map(|it| it.position))).await?;
        copies.extend(events.iter().map(|it| (it.event.session, it.event.key)));
    }
    Ok(copies)
}

/// The paths of the files that `sessions` created or changed.
pub async fn files_written(store: &Store, sessions: &[SessionId]) -> Result<Vec<String>> {
    let query = "select distinct path from audit_files
        where tenant = $1 and session = any($2) and access <> $3 and outcome <> all($4)";
    let unwritten =
        [Outcome::Failed, Outcome::Refused].map(|it| audit::stored(&audit::OUTCOMES, it));
    let values: sql::Values =
        &[&store.tenant(), &sessions, &(audit::Access::Read as i16), &unwritten.as_slice()];
    store.query(query, values).await?.column()
}

/// What must be erased to forget `session`: its events, its sub-agents', and what its forks
/// inherited from it. The read models must have caught up.
pub async fn forget_scope(store: &Store, session: SessionId) -> Result<ForgetScope> {
    let ForgetImpact { sessions, forks } = forget_impact(store, session).await?;
    let copies = loose_copies(store, &sessions).await?;
    let (tenant, db) = (store.tenant(), store.client().await?);
    let inherited =
        "select key from ledger where tenant = $1 and session = any($2) and owner <> all($2)";
    let echoes =
        "select key from ledger where tenant = $1 and session = any($3) and kind = 'session_titled'
        and fingerprint in (select fingerprint from ledger where tenant = $1 and session = any($2)
            and kind in ('session_titled', 'prompt_submitted') and standing <> $4)";
    let inherited = sql::query_uncached(&db, inherited, &[&tenant, &sessions]).await?.column()?;
    let values: sql::Values = &[&tenant, &sessions, &forks, &(Standing::Inherited as i16)];
    let mut echoes = sql::query_uncached(&db, echoes, values).await?.column()?;
    echoes.extend(copies.into_iter().map(|(_, key)| key));
    Ok(ForgetScope { sessions, inherited, echoes })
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
    /// It looks like an id, but no secret has it. A mistyped id must not look like a success.
    #[error(
        "`annals audit secrets` lists no such id. To erase exactly this text, pipe it to `annals redact`"
    )]
    NoSuchId,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// The texts to erase for `given`: a secret, or the id under which the audit lists one.
pub async fn texts_to_redact(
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

/// `given`, and the secret values in it. A value may be repeated without the `NAME=` that marks it
/// as a secret.
fn with_values(given: &str) -> Vec<String> {
    let seen = secrets::KnownSecrets::default().sightings(&annals_domain::Content::text(given));
    let values = seen.into_iter().flat_map(|seen| seen.values).map(|known| known.value);
    BTreeSet::from_iter(values.chain([given.into()])).into_iter().collect()
}

/// An erasure or a bundle import, as the log records it.
#[derive(Clone, Debug)]
pub struct Intervention {
    /// When.
    pub at: Timestamp,
    /// The session. `None` if a secret was erased everywhere.
    pub session: Option<SessionId>,
    /// The event's facts.
    pub fact: Fact,
}

/// Every erasure and imported bundle, the latest first.
pub async fn interventions(store: &Store) -> Result<Vec<Intervention>> {
    let query = "select at, session, facts from landmarks where tenant = $1
        and kind in ('content_erased', 'copies_erased', 'secret_erased', 'bundle_imported')
        group by 1, 2, 3 order by min(position) desc";
    let rows = store.query(query, &[&store.tenant()]).await?;
    let all =
        rows.all::<(_, SessionId, _)>()?.into_iter().map(|(at, session, facts)| Intervention {
            at,
            session: Some(session).filter(|it| !it.0.is_nil()),
            fact: decode_fact(facts),
        });
    Ok(all.collect())
}
