//! Reads an audit table newest first, until a page is full.

use annals_domain::{Outcome, SessionId};
use annals_eventstore::{
    Result, Store,
    sql::{self, Transaction},
};
use tokio_postgres::Row;

use super::{DECIDERS, Deed, OUTCOMES, stored, unstored};
use crate::{
    Filter,
    filter::{SESSION_MATCHES, overlaps},
    search::HitKey,
};

const ROWS_AT_ONCE: usize = 5000;

/// What to list.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// In which sessions, and when. A session includes its sub-agents.
    pub filter: Filter,
    /// Only what ended so.
    pub outcome: Option<Outcome>,
    /// Only commands or paths that contain this, in any case.
    pub containing: Option<String>,
    /// At most this many, or a few more so that a step is not split.
    pub limit: Option<usize>,
    /// The [`Page::next`] of the page before.
    pub after: Option<HitKey>,
    /// Whether to leave secrets unmasked.
    pub reveal: bool,
}

impl Query {
    /// Whether `shown` has what is looked for. It is masked by now, so nothing is found in a secret.
    pub(super) fn matches(&self, shown: &str) -> bool {
        let has = |part: &String| shown.to_lowercase().contains(&part.to_lowercase());
        self.containing.as_ref().is_none_or(has)
    }
}

/// Part of an audit, newest first.
#[derive(Clone, Debug)]
pub struct Page<T> {
    /// The findings.
    pub items: Vec<T>,
    /// Where the next page begins, if the limit left any out.
    pub next: Option<HitKey>,
}

/// The part of a query that differs between the tables.
pub(super) struct Source<'a> {
    pub table: &'a str,
    /// They follow the [`DEED_COLUMNS`].
    pub columns: &'a str,
    /// Over the table `a` and the session `s`. `$14` is [`Query::containing`].
    pub condition: &'a str,
    /// From `$15` on.
    pub values: sql::Values<'a>,
}

pub(super) const DEED_COLUMNS: usize = 9;

/// `filter` with its session taken out, and that session with its sub-agents.
pub(crate) async fn widen(
    store: &Store,
    filter: &Filter,
) -> Result<(Filter, Option<Vec<SessionId>>)> {
    let family = match filter.session {
        Some(session) => Some(crate::erasure::family(store, session).await?),
        None => None,
    };
    Ok((Filter { session: None, ..filter.clone() }, family))
}

/// `finding` makes an item of a row, or leaves it out.
pub(super) async fn read<T>(
    store: &Store,
    query: &Query,
    source: Source<'_>,
    finding: &mut impl Finding<T>,
) -> Result<Page<T>> {
    let (tenant, (filter, family)) = (store.tenant(), widen(store, &query.filter).await?);
    let Source { table, columns, condition, values } = source;
    let text = format!(
        "select a.session, s.agent, s.project, a.step, a.at, a.outcome, a.decider, a.prompt_step, p.prompt, {columns}
        from {table} a join sessions s using (tenant, session)
        left join audit_prompts p on (p.tenant, p.session, p.step) = (a.tenant, a.session, a.prompt_step)
        where {SESSION_MATCHES} and {in_time} and ($9::uuid[] is null or a.session = any($9))
            and ($10::smallint is null or a.outcome = $10)
            and ($11::timestamptz is null or a.at <= $11 and (a.at, a.session, a.step) < ($11, $12::uuid, $13::bigint))
            and {condition}
        order by a.at desc, a.session desc, a.step desc",
        in_time = overlaps("a.at", "a.at"),
    );
    let outcome = query.outcome.map(|outcome| stored(&OUTCOMES, outcome));
    let (at, session, step) = match query.after {
        Some((at, session, step)) => (Some(at), Some(session), Some(step)),
        None => (None, None, None),
    };
    let common: sql::Values = &[&family, &outcome, &at, &session, &step, &query.containing];

    let mut client = store.client().await?;
    let db = client.transaction().await?;
    // Statistics lag behind an import, and a join planned for a few rows takes seconds on many.
    db.batch_execute("set local enable_nestloop = off").await?;
    let portal = db.bind(&text, &filter.values(&tenant, &[common, values].concat())).await?;
    let limit = query.limit.unwrap_or(usize::MAX);
    let (mut items, mut last) = (Vec::new(), None);
    loop {
        let stride = ROWS_AT_ONCE.min(limit.saturating_add(100));
        let rows = db.query_portal(&portal, stride as i32).await?;
        for row in &rows {
            let deed = deed(row);
            let key = Some((deed.at, deed.session, deed.step));
            let Some(item) = finding.of(&db, deed, row).await? else { continue };
            if items.len() >= limit && key != last {
                return Ok(Page { items, next: last });
            }
            items.push(item);
            last = key;
        }
        if rows.len() < stride {
            return Ok(Page { items, next: None });
        }
    }
}

pub(super) trait Finding<T> {
    fn of(
        &mut self,
        db: &Transaction<'_>,
        deed: Deed,
        row: &Row,
    ) -> impl Future<Output = Result<Option<T>>> + Send;
}

fn deed(row: &Row) -> Deed {
    Deed {
        session: row.get(0),
        agent: row.get(1),
        project: row.get(2),
        step: row.get(3),
        at: row.get(4),
        outcome: unstored(&OUTCOMES, row.get(5)).unwrap_or(Outcome::Unknown),
        decider: row.get::<_, Option<i16>>(6).and_then(|number| unstored(&DECIDERS, number)),
        prompt: row.get::<_, Option<i64>>(7).zip(row.get(8)),
    }
}
