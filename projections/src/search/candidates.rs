//! The ranges that the index proposes for a search, newest first, fetched as they are wanted.

use std::collections::{BTreeSet, HashSet, VecDeque};

use annals_domain::{Position, SessionId, TenantId, Timestamp};
use annals_eventstore::{
    Result, Store, sql,
    sql::{Client, Transaction},
};

use super::{OWNER, Pattern, Query, grams};
use crate::filter::{SESSION_MATCHES, overlaps};

/// Enough ranges for a page of a common word, so that the older filters are never read.
const FIRST_FETCH: i64 = 128;

/// The first and last position of a range.
pub(super) type Span = (Position, Position);

/// With more texts than this, reading every range is quicker than asking each filter about each.
const MAX_TEXTS: usize = 256;

/// The ranges that begin by position `through` and may hold any of `texts`, in the order of the log.
pub(crate) async fn spans_that_may_hold(
    db: &Transaction<'_>,
    tenant: TenantId,
    texts: &BTreeSet<&str>,
    through: Position,
) -> Result<Vec<Span>> {
    let condition = match texts.len() {
        1..=MAX_TEXTS => Vec::from_iter(texts.iter().map(|it| grams::condition(it))).join(" or "),
        _ => "true".into(),
    };
    let query = format!(
        "select distinct first, last from search_ranges
        where tenant = $1 and first <= $2 and ({condition}) order by first"
    );
    sql::query_uncached(db, &query, &[&tenant, &through]).await?.all()
}

/// The ranges that may hold `pattern`, in the order of the log, each after its session.
pub(super) async fn spans_by_session(
    store: &Store,
    pattern: &Pattern,
) -> Result<Vec<(SessionId, Position, Position)>> {
    let query = format!(
        "select distinct {OWNER}, first, last from search_ranges r where tenant = $1 and {} order by first",
        pattern.condition
    );
    sql::query_uncached(&store.client().await?, &query, &[&store.tenant()]).await?.all()
}

pub(super) struct CandidateRanges<'a> {
    tenant: TenantId,
    query: &'a Query,
    waiting: VecDeque<(Timestamp, Span)>,
    /// A long text has several filters, and the second fetch overlaps the first.
    known: HashSet<Span>,
    next: Option<Fetch>,
}

struct Fetch {
    no_later_than: Option<Timestamp>,
    limit: Option<i64>,
}

impl<'a> CandidateRanges<'a> {
    pub fn new(tenant: TenantId, query: &'a Query) -> Self {
        let first = Fetch { no_later_than: None, limit: query.limit.map(|_| FIRST_FETCH) };
        Self { tenant, query, waiting: VecDeque::new(), known: HashSet::new(), next: Some(first) }
    }

    /// The time of the newest event in any range that is left.
    pub async fn newest(&mut self, db: &Client) -> Result<Option<Timestamp>> {
        while self.waiting.is_empty()
            && let Some(fetch) = self.next.take()
        {
            self.fetch(db, fetch).await?;
        }
        Ok(self.waiting.front().map(|(newest, _)| *newest))
    }

    /// Up to `count` of the next ranges; at least one if [`newest`](Self::newest) found any.
    pub fn take(&mut self, count: usize) -> Vec<Span> {
        self.waiting.drain(..count.min(self.waiting.len())).map(|(_, span)| span).collect()
    }

    async fn fetch(&mut self, db: &Client, Fetch { no_later_than, limit }: Fetch) -> Result<()> {
        // Filtered outside, or the planner would expect too few rows for the limit to matter.
        let candidates = format!(
            "select newest, first, last from (
                select * from search_ranges
                where tenant = $1 and newest <= coalesce($9::timestamptz, 'infinity') and {}
                order by newest desc offset 0) r
            where {} and (spilled or r.session in (select session from sessions s where {SESSION_MATCHES}))
            order by newest desc limit $10",
            overlaps("'-infinity'", "newest"),
            self.query.pattern.condition,
        );
        let values = self.query.filter.values(&self.tenant, &[]);
        let values = [&values[..], &[&no_later_than, &limit]].concat();
        let rows: Vec<(Timestamp, _, _)> =
            sql::query_uncached(db, &candidates, &values).await?.all()?;
        let last = rows.last().filter(|_| Some(rows.len() as i64) == limit);
        self.next = last.map(|(newest, ..)| Fetch { no_later_than: Some(*newest), limit: None });
        let ranges = rows.into_iter().map(|(newest, first, last)| (newest, (first, last)));
        self.waiting.extend(ranges.filter(|(_, span)| self.known.insert(*span)));
        Ok(())
    }
}
