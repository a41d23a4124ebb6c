//! Appends in one statement, on the guess that each stream's head is where this process left it.
//!
//! The statement checks the guess. If it is wrong, or there is anything unusual about an append,
//! nothing is written and [`commit`](crate::commit) decides.

use std::collections::{HashMap, HashSet};

use annals_domain::{StreamId, TenantId};
use tokio_postgres::error::SqlState;

use crate::{
    Appended, Result,
    chain::{self, Hash},
    commit::{Outcome, Write},
    sql::{self, Client, JsonBytes},
    subscribe::CHANNEL,
};

const MAX_KNOWN: usize = 4096;

/// `start` is empty unless the erasures and all heads are as expected. The positions are then null,
/// which fails the statement as a used id does.
const APPEND: &str = "with log as (
        update tenants set head = head + $2 where tenant = $1 and last_erasure <= $3
        returning head - $2 position),
    moved as (
        update streams s set version = ($5::bigint[])[array_position($4, stream)],
            link = ($6::bytea[])[array_position($4, stream)]
        where tenant = $1 and stream = any($4::uuid[]) and link = any($7) and exists (select from log)
        returning stream),
    start as (select position from log where (select count(*) from moved) = cardinality($4)),
    ids as (
        insert into appends select $1, id, (table start) + last, count
        from unnest($8::uuid[], $9::bigint[], $10::bigint[]) a (id, last, count)),
    added as (
        insert into events (tenant, position, stream, version, session, key, at, clock, line, schema, facts, digest, link, salt, content)
        select $1, (table start) + unnest($11::bigint[]), unnest($12::uuid[]), unnest($13::bigint[]),
            unnest($14::uuid[]), unnest($15::uuid[]), unnest($16::timestamptz[]), unnest($17::timestamptz[]),
            unnest($18::bigint[]), unnest($19::smallint[]), unnest($20::json[]), unnest($21::bytea[]),
            unnest($22::bytea[]), unnest($23::bytea[]), unnest($24::bytea[]))
    select position, pg_notify($25, '') from start";

/// The version and link at which streams were last seen.
#[derive(Default)]
pub(crate) struct KnownHeads(HashMap<StreamId, (i64, Hash)>);

impl KnownHeads {
    /// Commits all of `writes`, or none and returns `None`.
    pub async fn try_commit(
        &mut self,
        db: &Client,
        tenant: TenantId,
        writes: &[Write],
    ) -> Result<Option<Vec<Outcome>>> {
        let streams = Vec::from_iter(writes.iter().map(|write| write.stream.id()));
        let is_plain = |write: &Write| {
            let has_blobs = write.events.iter().any(|event| !event.blobs.is_empty());
            write.id.is_some()
                && write.expected_version > 0
                && !write.events.is_empty()
                && !has_blobs
        };
        let are_distinct = HashSet::<_>::from_iter(&streams).len() == streams.len();
        if !are_distinct || !writes.iter().all(is_plain) {
            return Ok(None);
        }
        if self.links(&streams, writes).is_none() {
            self.load(db, tenant, &streams).await?;
        }
        let Some(before) = self.links(&streams, writes) else { return Ok(None) };

        let (mut placed, mut heads, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for ((write, stream), mut link) in writes.iter().zip(&streams).zip(before.clone()) {
            let mut version = write.expected_version;
            for event in &write.events {
                version += 1;
                link = chain::link(&link, version, &event.permanent());
                placed.push((*stream, version, link, event));
            }
            heads.push((version, link));
            ends.push(placed.len() as i64);
        }
        let events = Vec::from_iter(placed.iter().map(|(.., event)| *event));
        let contents = Vec::from_iter(events.iter().map(|event| event.content.as_ref()));
        let count = placed.len() as i64;
        let cleaned_through = writes.iter().filter_map(|write| write.cleaned_through).min();
        let values: sql::Values = &[
            &tenant,
            &count,
            &cleaned_through,
            &streams,
            &column(&heads, |(version, _)| version),
            &column(&heads, |(_, link)| &link[..]),
            &column(&before, |link| &link[..]),
            &column(writes, |write| write.id),
            &ends,
            &column(writes, |write| write.events.len() as i64),
            &Vec::from_iter(1..=count),
            &column(&placed, |(stream, ..)| stream),
            &column(&placed, |(_, version, ..)| version),
            &column(&events, |event| event.session),
            &column(&events, |event| event.key),
            &column(&events, |event| event.at),
            &column(&events, |event| event.place.clock),
            &column(&events, |event| event.place.line),
            &column(&events, |event| event.schema),
            &column(&events, |event| JsonBytes(&event.facts)),
            &column(&events, |event| &event.digest[..]),
            &column(&placed, |(_, _, link, _)| &link[..]),
            &column(&contents, |content| content.map(|(salt, _)| &salt[..])),
            &column(&contents, |content| content.map(|(_, json)| json)),
            &CHANNEL,
        ];
        let refusals = [SqlState::NOT_NULL_VIOLATION, SqlState::UNIQUE_VIOLATION];
        let start: i64 = match db.query_one(&db.prepare_cached(APPEND).await?, values).await {
            Ok(row) => row.get(0),
            Err(error) if error.code().is_some_and(|code| refusals.contains(code)) => {
                self.0.clear();
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        self.0.extend(streams.into_iter().zip(heads.iter().copied()));
        let outcomes = heads.into_iter().zip(ends).map(|((version, _), end)| {
            Outcome::Appended(Appended { version, position: start + end })
        });
        Ok(Some(outcomes.collect()))
    }

    /// The link that each write follows, if all are known.
    fn links(&self, streams: &[StreamId], writes: &[Write]) -> Option<Vec<Hash>> {
        let link = |(stream, write): (&StreamId, &Write)| {
            let (version, link) = self.0.get(stream)?;
            (*version == write.expected_version).then_some(*link)
        };
        streams.iter().zip(writes).map(link).collect()
    }

    async fn load(&mut self, db: &Client, tenant: TenantId, streams: &[StreamId]) -> Result<()> {
        if self.0.len() > MAX_KNOWN {
            self.0.clear();
        }
        let query =
            "select stream, version, link from streams where tenant = $1 and stream = any($2)";
        for row in sql::query(db, query, &[&tenant, &streams]).await? {
            if let Ok(link) = row.get::<_, &[u8]>(2).try_into() {
                self.0.insert(row.get(0), (row.get(1), link));
            }
        }
        Ok(())
    }
}

fn column<'a, Row, Value>(rows: &'a [Row], value: impl Fn(&'a Row) -> Value) -> Vec<Value> {
    rows.iter().map(value).collect()
}
