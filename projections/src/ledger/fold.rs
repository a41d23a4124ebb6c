//! Enters events in the ledger.

use annals_domain::{
    Content, Event, Fact, NoticeKind, RecordKey, SessionId, StreamId, TenantId, TurnOutcome,
    curation::MAX_TITLE_CHARS, secrets, text,
};
use annals_eventstore::{
    Error, Recorded, Result, Store,
    sql::{self, CopyIn, Transaction},
};

use super::mark_stale;
use crate::{audit::Auditor, diagnostics::edit_digest};

const MAX_PROMPT_TITLE_CHARS: usize = 100;
const MAX_ERROR_CHARS: usize = 200;
const MAX_NAME_BYTES: usize = 4096;

pub(crate) async fn fold(store: &Store, db: &Transaction<'_>, events: &[Recorded]) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let (tenant, mut auditor, mut audited) = (store.tenant(), Auditor::default(), Vec::new());
    for recorded in events {
        audited.push(auditor.note(store, db, recorded).await?);
    }
    let columns = "tenant, session, key, stream, position, at, clock, line, fingerprint, kind, facts, label, audited, edit";
    let mut copy = CopyIn::start(db, "ledger", columns).await?;
    for (Recorded { position, stream, event, .. }, audited) in events.iter().zip(&audited) {
        let Event { session, key, at, place, fact, content } = event;
        let facts =
            serde_json::to_string(fact).map_err(|error| Error::Encoding(error.to_string()))?;
        let (fingerprint, label) = (fingerprint(content), label(event));
        copy.row(&[
            &tenant,
            session,
            key,
            stream,
            position,
            at,
            &place.clock,
            &place.line,
            &fingerprint,
            &fact.kind(),
            &facts,
            &label,
            audited,
            &edit_digest(event),
        ])
        .await?;
    }
    copy.finish().await?;

    let mut sessions: Vec<_> = events.iter().map(|recorded| recorded.event.session).collect();
    let keys: Vec<_> = events.iter().map(|recorded| recorded.event.key).collect();
    let mut unsettled = Vec::new();
    for Recorded { event, .. } in events {
        if let Fact::StreamSuperseded { stream } = event.fact {
            unsettled.extend(withdraw(db, tenant, stream).await?);
        }
    }
    contest(db, tenant, keys, 2).await?;
    // Even the last claim standing needs a new verdict once its rivals are gone.
    sessions.extend(unsettled.iter().map(|(session, _)| session));
    contest(db, tenant, unsettled.into_iter().map(|(_, key)| key).collect(), 1).await?;
    mark_stale(db, tenant, sessions).await
}

/// Marks those of `keys` that have at least `claims` claims, and their sessions as stale.
async fn contest(
    db: &Transaction<'_>,
    tenant: TenantId,
    mut keys: Vec<RecordKey>,
    claims: i64,
) -> Result<()> {
    if keys.is_empty() {
        return Ok(());
    }
    keys.sort_unstable();
    keys.dedup();
    let insert = "with contested as (
            insert into contested_keys
            select $1, unnest(held.sessions), wanted.key from unnest($2::uuid[]) wanted (key),
            lateral (
                select array_agg(session) sessions from ledger
                where tenant = $1 and key = wanted.key having count(*) >= $3) held
            on conflict do nothing returning session)
        insert into stale_sessions select distinct $1, session from contested on conflict do nothing";
    sql::execute(db, insert, &[&tenant, &keys, &claims]).await.map(drop)
}

/// Removes the entries of a superseded stream, but for what was seen on disk and may not be again.
async fn withdraw(
    db: &Transaction<'_>,
    tenant: TenantId,
    stream: StreamId,
) -> Result<Vec<(SessionId, RecordKey)>> {
    let delete = "delete from ledger where tenant = $1 and stream = $2 and kind <> 'repository_found'
        and session = any(array(select distinct session from events where tenant = $1 and stream = $2))
        returning session, key";
    Ok(sql::query(db, delete, &[&tenant, &stream])
        .await?
        .iter()
        .map(|row| (row.get(0), row.get(1)))
        .collect())
}

/// The bit of content that session cards, roll-ups and diagnostics need.
fn label(Event { fact, content, .. }: &Event) -> Option<String> {
    let label = match fact {
        Fact::PromptSubmitted | Fact::MessageReceived => {
            title(&content.text, MAX_PROMPT_TITLE_CHARS)
        }
        Fact::CommandTyped => title(&content.subject, MAX_PROMPT_TITLE_CHARS),
        Fact::SessionTitled { .. } => title(&content.text, MAX_TITLE_CHARS),
        Fact::NoticeGiven { notice: NoticeKind::ApiError }
        | Fact::TurnEnded { outcome: TurnOutcome::Failed } => title(&content.text, MAX_ERROR_CHARS),
        // The repository and the worktree, a line each.
        Fact::RepositoryFound => text::without_nul(
            &[&content.subject, &content.text]
                .map(|path| text::clip(path, MAX_NAME_BYTES))
                .join("\n"),
        ),
        Fact::FolderEntered
        | Fact::BranchEntered
        | Fact::FileChanged { .. }
        | Fact::SkillLoaded
        | Fact::OrgJoined { .. } => text::without_nul(text::clip(&content.subject, MAX_NAME_BYTES)),
        _ => return None,
    };
    (!label.is_empty()).then_some(label)
}

/// Masked before it is cut, since half a key is no longer recognised.
fn title(written: &str, max_chars: usize) -> String {
    text::one_line(&secrets::mask(written), max_chars)
}

/// Tells a repeat of a record from a changed one.
fn fingerprint(content: &Content) -> i64 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(content.subject.as_bytes()).update(&[0]).update(content.text.as_bytes());
    if !content.input.is_null() {
        hasher.update(content.input.to_string().as_bytes());
    }
    for blob in content.blobs() {
        hasher.update(&blob.checksum.to_le_bytes());
    }
    let mut bytes = [0; 8];
    bytes.copy_from_slice(&hasher.finalize().as_bytes()[..8]);
    i64::from_le_bytes(bytes)
}
