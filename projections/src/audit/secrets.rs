//! The secrets that are in the record.

use std::collections::BTreeMap;

use annals_domain::{Fact, SessionId, Timestamp, secrets, text};
use annals_eventstore::{
    Recorded, Result, Store,
    sql::{self, CopyIn, Transaction},
};

use super::page::widen;
use crate::{
    Filter, Standing,
    filter::{SESSION_MATCHES, overlaps},
    timeline,
};

/// One secret, however often it was seen.
#[derive(Clone, Debug)]
pub struct SeenSecret {
    /// What `redact` knows it by.
    pub id: String,
    /// What it is.
    pub kind: String,
    /// What may be shown of it.
    pub masked: String,
    /// How many records hold it, counting copies once.
    pub sightings: i64,
    /// In how many sessions.
    pub sessions: i64,
    /// When it was first seen.
    pub first_at: Timestamp,
    /// When last.
    pub last_at: Timestamp,
    /// The session in which it was first seen.
    pub session: SessionId,
    /// The step there; none if it is only in something that is no step, such as a title.
    pub step: Option<i64>,
}

pub(crate) async fn fold(store: &Store, db: &Transaction<'_>, events: &[Recorded]) -> Result<()> {
    let mut sightings = Vec::new();
    for Recorded { position, event, .. } in events {
        // Its content is seen through the event that it stands in for.
        if matches!(event.fact, Fact::ContentRedacted { .. }) {
            continue;
        }
        let needs_work = event.content.whole.is_some() || text::has_escape(&event.content.text);
        let mut whole = needs_work.then(|| event.content.clone());
        if let Some(whole) = &mut whole {
            store.load_whole(db, *position, whole).await?;
            whole.drop_colour();
        }
        let found = secrets::find_in(whole.as_ref().unwrap_or(&event.content)).into_iter();
        let by_id =
            found.map(|(secret, text)| (secret.id(text), (secret.kind, secret.masked(text))));
        sightings
            .extend(BTreeMap::from_iter(by_id).into_iter().map(|seen| (position, event, seen)));
    }
    if sightings.is_empty() {
        return Ok(());
    }
    let columns = "tenant, session, key, position, at, secret, kind, masked";
    let mut copy = CopyIn::start(db, "secret_sightings", columns).await?;
    for (position, event, (id, (kind, masked))) in sightings {
        let (tenant, session, key, at) = (store.tenant(), event.session, event.key, event.at);
        copy.row(&[&tenant, &session, &key, position, &at, &id, &kind, &masked]).await?;
    }
    copy.finish().await
}

/// The secrets seen in the sessions that pass `filter`, the last seen first.
pub async fn secrets(store: &Store, filter: &Filter) -> Result<Vec<SeenSecret>> {
    let (filter, family) = widen(store, filter).await?;
    let (tenant, db) = (store.tenant(), store.client().await?);
    let query = format!(
        "with seen as (
            select a.*, shown.session owner, shown.position step_position
            from secret_sightings a join sessions s using (tenant, session) left join lateral (
                select session, position from ledger where tenant = $1 and key = a.key and standing = {own} limit 1
            ) shown on true
            where {SESSION_MATCHES} and {in_time} and ($9::uuid[] is null or a.session = any($9)))
        select secret, (array_agg(kind order by masked desc, kind))[1], max(masked), count(distinct key),
            count(distinct session), min(at), max(at),
            array_agg(coalesce(owner, session) order by at, position), array_agg(step_position order by at, position)
        from seen group by secret order by max(at) desc, secret",
        own = Standing::Own as i16,
        in_time = overlaps("a.at", "a.at"),
    );
    let rows = db.query(&query, &filter.values(&tenant, &[&family])).await?;
    // The first sighting may be no step, such as a file as it was before an edit.
    const FIRST_FEW: usize = 4;
    let places = |row: &tokio_postgres::Row| -> Vec<(SessionId, i64)> {
        let places = row.get::<_, Vec<_>>(7).into_iter().zip(row.get::<_, Vec<Option<_>>>(8));
        places.take(FIRST_FEW).map(|(session, at)| (session, at.unwrap_or_default())).collect()
    };
    let (sessions, positions): (Vec<_>, Vec<_>) = rows.iter().flat_map(places).unzip();
    let steps = timeline::locate(&db, tenant, &positions, Some(&sessions)).await?;
    let seen = rows.iter().filter_map(|row| {
        let places = places(row);
        let (session, step) = places.iter().find_map(|(_, at)| steps.get(at).copied()).unzip();
        Some(SeenSecret {
            id: row.get(0),
            kind: row.get(1),
            masked: row.get(2),
            sightings: row.get(3),
            sessions: row.get(4),
            first_at: row.get(5),
            last_at: row.get(6),
            session: session.or(Some(places.first()?.0))?,
            step,
        })
    });
    Ok(seen.collect())
}

/// The secret that has this [`SeenSecret::id`], in its pieces; none if there is no such secret.
pub async fn secret_pieces(store: &Store, id: &str) -> Result<Option<Vec<String>>> {
    let db = store.client().await?;
    let query = "select position from secret_sightings where tenant = $1 and secret = $2 limit 1";
    let rows = sql::query(&db, query, &[&store.tenant(), &id]).await?;
    let positions: Vec<i64> = rows.iter().map(|row| row.get(0)).collect();
    let Some(Recorded { position, mut event, .. }) = store.read_at(&db, &positions).await?.pop()
    else {
        return Ok(None);
    };
    store.load_whole(&db, position, &mut event.content).await?;
    event.content.drop_colour();
    let mut found = secrets::find_in(&event.content).into_iter();
    let wanted = found.find(|(secret, text)| secret.id(text) == id);
    Ok(wanted.map(|(secret, text)| secret.values(text).map(Into::into).collect()))
}
