//! Appends in one statement, on the guess that each stream's head is where this process left it.
//!
//! The statement checks the guess. If it is wrong, or there is anything unusual about an append,
//! nothing is written and [`commit`](crate::commit) decides.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use annals_domain::{Position, StreamId, StreamVersion, TenantId};
use bytes::BytesMut;
use tokio_postgres::{
    error::SqlState,
    types::{IsNull, ToSql, Type, to_sql_checked},
};

use crate::{
    Appended, Result,
    chain::{self, Hash},
    commit::{StreamWrite, WriteOutcome},
    row_struct,
    sql::{self, Client, JsonBytes, Rows},
    subscribe::CHANNEL,
};

const MAX_KNOWN: usize = 4096;

const HEADS: &str = "uuid bigint bytea bytea";
const IDS: &str = "bigint uuid bigint";
const EVENTS: &str = "bigint uuid bigint uuid uuid timestamptz timestamptz bigint smallint json bytea bytea bytea bytea";

/// A single event is sent without arrays, which are slow to build and to take apart.
static ONE_EVENT: LazyLock<String> = LazyLock::new(|| statement(|value| value));
static MANY_EVENTS: LazyLock<String> =
    LazyLock::new(|| statement(|array| format!("unnest({array}[])")));

/// If an erasure or a head is not as expected, `start` divides by zero. That fails the statement
/// without quoting a row in the server's log.
fn statement(elements: fn(String) -> String) -> String {
    let mut numbers = 6..;
    let [heads, ids, events] = [HEADS, IDS, EVENTS].map(|types| {
        let values = types.split(' ').zip(&mut numbers).map(|(name, n)| format!("${n}::{name}"));
        Vec::from_iter(values.map(elements)).join(", ")
    });
    format!(
        "with log as (
            update tenants set head = head + $2 where tenant = $1 and last_erasure <= $3
            returning head - $2 position),
        moved as (
            update streams s set version = h.version, link = h.link
            from (select {heads}) h (stream, version, link, link_before)
            where tenant = $1 and s.stream = h.stream and s.link = h.link_before and exists (table log)
            returning 1),
        start as (select coalesce((table log), 0) / (count(*) = $4)::integer from moved),
        ids as (insert into appends (tenant, position, id, count) select $1, (table start) + {ids}),
        added as (
            insert into events (tenant, position, stream, version, session, key, at, clock, line, schema, facts, digest, link, salt, content)
            select $1, (table start) + {events})
        select (table start) as start, pg_notify($5, '')"
    )
}

row_struct! {
    struct FirstPosition {
        /// The position before the first event that was added.
        start: Position,
    }
}

/// An array, or its only element where the statement wants no array.
#[derive(Debug)]
struct ColumnValues<Value>(Vec<Value>);

impl<Value: ToSql> ToSql for ColumnValues<Value> {
    fn to_sql(
        &self,
        wanted: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match &self.0[..] {
            [only] if Value::accepts(wanted) => only.to_sql(wanted, out),
            all => all.to_sql_checked(wanted, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// The version and link at which streams were last seen.
#[derive(Default)]
pub(crate) struct KnownHeads(HashMap<StreamId, (StreamVersion, Hash)>);

impl KnownHeads {
    /// Commits all of `writes`, or none and returns `None`.
    pub async fn try_commit(
        &mut self,
        db: &Client,
        tenant: TenantId,
        writes: &[StreamWrite],
    ) -> Result<Option<Vec<WriteOutcome>>> {
        let streams = Vec::from_iter(writes.iter().map(|write| write.stream.id()));
        let is_plain = |write: &StreamWrite| {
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

        let (mut chained, mut heads, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        for ((write, stream), mut link) in writes.iter().zip(&streams).zip(before.clone()) {
            let mut version = write.expected_version;
            for event in &write.events {
                version += 1;
                link = chain::link(&link, version, &event.hashed_fields());
                chained.push((*stream, version, link, event));
            }
            heads.push((version, link));
            ends.push(chained.len() as i64);
        }
        let events = Vec::from_iter(chained.iter().map(|(.., event)| *event));
        let contents = Vec::from_iter(events.iter().map(|event| event.content.as_ref()));
        let count = chained.len() as i64;
        let cleaned_through = writes.iter().filter_map(|write| write.cleaned_through).min();
        let values: sql::Values = &[
            &tenant,
            &count,
            &cleaned_through,
            &(streams.len() as i64),
            &CHANNEL,
            &column(&streams, |stream| stream),
            &column(&heads, |(version, _)| version),
            &column(&heads, |(_, link)| &link[..]),
            &column(&before, |link| &link[..]),
            &column(&ends, |end| end),
            &column(writes, |write| write.id),
            &column(writes, |write| write.events.len() as i64),
            &ColumnValues(Vec::from_iter(1..=count)),
            &column(&chained, |(stream, ..)| stream),
            &column(&chained, |(_, version, ..)| version),
            &column(&events, |event| event.session),
            &column(&events, |event| event.key),
            &column(&events, |event| event.at),
            &column(&events, |event| event.place.clock),
            &column(&events, |event| event.place.line),
            &column(&events, |event| event.schema),
            &column(&events, |event| JsonBytes(&event.facts)),
            &column(&events, |event| &event.digest[..]),
            &column(&chained, |(_, _, link, _)| &link[..]),
            &column(&contents, |content| content.map(|(salt, _)| &salt[..])),
            &column(&contents, |content| content.map(|(_, json)| json)),
        ];
        let refusals = [SqlState::DIVISION_BY_ZERO, SqlState::UNIQUE_VIOLATION];
        let statement =
            db.prepare_cached(if count == 1 { &ONE_EVENT } else { &MANY_EVENTS }).await?;
        let FirstPosition { start } = match db.query(&statement, values).await {
            Ok(rows) => Rows(rows).one()?,
            Err(error) if error.code().is_some_and(|code| refusals.contains(code)) => {
                self.0.clear();
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        self.0.extend(streams.into_iter().zip(heads.iter().copied()));
        let outcomes = heads.into_iter().zip(ends).map(|((version, _), end)| {
            WriteOutcome::Appended(Appended { version, position: start + end })
        });
        Ok(Some(outcomes.collect()))
    }

    /// The link that each write follows, if all are known.
    fn links(&self, streams: &[StreamId], writes: &[StreamWrite]) -> Option<Vec<Hash>> {
        let link = |(stream, write): (&StreamId, &StreamWrite)| {
            let (version, link) = *self.0.get(stream)?;
            (version == write.expected_version).then_some(link)
        };
        streams.iter().zip(writes).map(link).collect()
    }

    async fn load(&mut self, db: &Client, tenant: TenantId, streams: &[StreamId]) -> Result<()> {
        if self.0.len() > MAX_KNOWN {
            self.0.clear();
        }
        let query =
            "select stream, version, link from streams where tenant = $1 and stream = any($2)";
        let rows = sql::query(db, query, &[&tenant, &streams]).await?;
        for (stream, version, link) in rows.all::<(_, _, &[u8])>()? {
            if let Ok(link) = link.try_into() {
                self.0.insert(stream, (version, link));
            }
        }
        Ok(())
    }
}

fn column<'a, Row, Value>(
    rows: &'a [Row],
    value: impl Fn(&'a Row) -> Value,
) -> ColumnValues<Value> {
    ColumnValues(rows.iter().map(value).collect())
}
