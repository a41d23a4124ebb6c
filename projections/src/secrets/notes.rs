//! Finds the secrets that would show again once the sessions that gave them away are forgotten.

use std::collections::BTreeSet;

use annals_domain::{Content, SessionId};
use annals_eventstore::{Result, Store, erase::ForgetScope, sql};

use super::{FoundBy, fold::whole, known_in};

/// The content of the [`Fact::SecretNoted`](annals_domain::Fact::SecretNoted) events to append before
/// `scope` is erased: one for each secret that would no longer be recognised, in each session that
/// repeats it. A note is that session's content, and is erased with it.
pub async fn secrets_to_note(
    store: &Store,
    scope: &ForgetScope,
) -> Result<Vec<(SessionId, Content)>> {
    let ForgetScope { sessions, inherited, echoes } = scope;
    let query = "with remaining as (
            select * from secret_sightings where tenant = $1 and session <> all($2) and key not in (
                select key from secret_sightings where tenant = $1 and session = any($2) and key <> all($3)
                union select unnest($4::uuid[])))
        select position, secret from remaining
        where secret not in (select secret from remaining where found_by <> $5)";
    let (tenant, db) = (store.tenant(), store.client().await?);
    let values: sql::Values = &[&tenant, sessions, inherited, echoes, &(FoundBy::Repeat as i16)];
    let (known, mut repeated) = (known_in(&db, tenant).await?, BTreeSet::new());
    for (position, id) in sql::query(&db, query, values).await?.all::<(_, &str)>()? {
        for recorded in store.read_at(&db, &[position]).await? {
            // Only the lines of a key that this session has: the others are to be erased.
            let event = whole(store, &db, &recorded).await?;
            let seen = known.sightings(&event.content).into_iter();
            let seen = seen.filter(|seen| seen.secret.id == id);
            repeated.extend(seen.flat_map(|seen| seen.values).map(|it| (event.session, it)));
        }
    }
    let notes = repeated.into_iter().map(|(session, known)| {
        (session, Content { text: known.value, ..Content::subject(known.secret.kind) })
    });
    Ok(notes.collect())
}

/// The secret values that `sessions` gave away.
pub async fn secrets_of(store: &Store, sessions: &[SessionId]) -> Result<Vec<String>> {
    let query = "select distinct value from secret_values where tenant = $1 and session = any($2)";
    let rows = store.query(query, &[&store.tenant(), &sessions]).await?;
    Ok(rows.column()?.into_iter().map(|value| String::from_utf8_lossy(value).into()).collect())
}
