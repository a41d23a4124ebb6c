//! Keeps a secret known when the only sessions that showed it to be one are forgotten.

use std::collections::BTreeSet;

use annals_domain::{Content, DeviceId, Event, Fact, RecordKey, Timestamp};
use annals_eventstore::{Append, Error, Forgetting, Result, Store, Stream, sql};
use uuid::Uuid;

use super::{FoundBy, fold::whole, known_in};

/// Notes each secret that `forgetting` would leave unrecognised in every session that repeats it,
/// where it would otherwise show. A note is that session's content, and is erased with it.
pub(crate) async fn keep_known(
    store: &Store,
    device: DeviceId,
    forgetting: &Forgetting,
    now: Timestamp,
) -> Result<()> {
    let events = notes(store, forgetting, now).await?;
    let Some(id) = events.first().map(|first| first.key.0) else { return Ok(()) };
    let mut append = Append { id, stream: Stream::of_device(device), expected_version: 0, events };
    loop {
        append.expected_version = store.version(append.stream).await?;
        match store.append(&append).await {
            Err(Error::Conflict { .. }) => {}
            appended => return appended.map(drop),
        }
    }
}

async fn notes(store: &Store, forgetting: &Forgetting, now: Timestamp) -> Result<Vec<Event>> {
    let Forgetting { sessions, inherited, echoes } = forgetting;
    let query = "with remaining as (
            select * from secret_sightings where tenant = $1 and session <> all($2) and key not in (
                select key from secret_sightings where tenant = $1 and session = any($2) and key <> all($3)
                union select unnest($4::uuid[])))
        select position, secret from remaining
        where secret not in (select secret from remaining where found_by <> $5)";
    let (tenant, db) = (store.tenant(), store.client().await?);
    let values: sql::Values = &[&tenant, sessions, inherited, echoes, &(FoundBy::Repeat as i16)];
    let (known, mut repeated) = (known_in(&db, tenant).await?, BTreeSet::new());
    for row in sql::query(&db, query, values).await? {
        for recorded in store.read_at(&db, &[row.get("position")]).await? {
            // Only the lines of a key that this session has: the others are to be erased.
            let event = whole(store, &db, &recorded).await?;
            let seen = known.sightings(&event.content).into_iter();
            let seen = seen.filter(|seen| seen.secret.id == row.get::<_, &str>("secret"));
            repeated.extend(seen.flat_map(|seen| seen.values).map(|it| (event.session, it)));
        }
    }
    let notes = repeated.into_iter().map(|(session, known)| {
        let content = Content { text: known.value, ..Content::subject(known.secret.kind) };
        Event::new(session, RecordKey(Uuid::new_v4()), now, Fact::SecretNoted).with(content)
    });
    Ok(notes.collect())
}
