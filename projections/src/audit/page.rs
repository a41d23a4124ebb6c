//! Reads an audit table newest first, until a page is full.

use annals_domain::{Outcome, SessionId, StepNumber};
use annals_eventstore::{
    Result, Store,
    sql::{self, Columns, Fields, FromRow, Transaction},
};

use super::{AuditedAction, DECIDERS, OUTCOMES, from_stored, stored};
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
    /// Only these sessions, in place of the filter's one.
    pub among: Option<Vec<SessionId>>,
    /// Only actions with this outcome.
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
    /// Whether `shown` contains the text that is looked for. It is already masked, so nothing is
    /// found inside a secret.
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
pub(super) struct AuditTable<'a> {
    pub table: &'a str,
    /// The columns of [`RowMapper::Row`].
    pub columns: &'a str,
    /// A condition on the table `a` and the session `s`. `$14` is [`Query::containing`].
    pub condition: &'a str,
    /// More of the `order by` clause, if a step can have several rows.
    pub within_step: &'a str,
    /// From `$15` on.
    pub values: sql::Values<'a>,
}

/// Splits `filter` into a filter without its session, and that session with its sub-agents.
pub(crate) async fn expand_session(
    store: &Store,
    filter: &Filter,
) -> Result<(Filter, Option<Vec<SessionId>>)> {
    let family = match filter.session {
        Some(session) => Some(crate::erasure::family(store, session).await?),
        None => None,
    };
    Ok((Filter { session: None, ..filter.clone() }, family))
}

/// Reads one page of the items that `mapper` makes from the rows of `source`.
pub(super) async fn read<T>(
    store: &Store,
    query: &Query,
    source: AuditTable<'_>,
    mapper: &mut impl RowMapper<T>,
) -> Result<Page<T>> {
    let (tenant, (filter, family)) = (store.tenant(), expand_session(store, &query.filter).await?);
    let family = query.among.clone().or(family);
    let AuditTable { table, columns, condition, within_step, values } = source;
    let text = format!(
        "select a.session, s.agent, s.project, a.step, a.at, a.outcome, a.decider, a.prompt_step, p.prompt, {columns}
        from {table} a join sessions s using (tenant, session)
        left join audit_prompts p on (p.tenant, p.session, p.step) = (a.tenant, a.session, a.prompt_step)
        where {SESSION_MATCHES} and {in_time} and ($9::uuid[] is null or a.session = any($9))
            and ($10::smallint is null or a.outcome = $10)
            and ($11::timestamptz is null or a.at <= $11 and (a.at, a.session, a.step) < ($11, $12::uuid, $13::bigint))
            and {condition}
        order by a.at desc, a.session desc, a.step desc{within_step}",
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
        let rows = sql::fetch(&db, &portal, stride as i32).await?;
        for (action, row) in rows.all::<AuditedAction>()?.into_iter().zip(rows.all()?) {
            let key = Some((action.at, action.session, action.step));
            let Some(item) = mapper.of(&db, action, row).await? else { continue };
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

/// Turns the rows of an audit table into items.
pub(super) trait RowMapper<T> {
    /// The columns that only this table has.
    type Row: for<'a> FromRow<'a> + Send;

    /// The item for a row, or `None` to leave the row out.
    fn of(
        &mut self,
        db: &Transaction<'_>,
        action: AuditedAction,
        row: Self::Row,
    ) -> impl Future<Output = Result<Option<T>>> + Send;
}

impl FromRow<'_> for AuditedAction {
    const COLUMNS: Columns = Columns::Named(&[
        "session",
        "agent",
        "project",
        "step",
        "at",
        "outcome",
        "decider",
        "prompt_step",
        "prompt",
    ]);

    fn from_row(row: &mut Fields) -> Result<Self> {
        Ok(Self {
            session: row.read()?,
            agent: row.read()?,
            project: row.read()?,
            step: row.read()?,
            at: row.read()?,
            outcome: from_stored(&OUTCOMES, row.read()?).unwrap_or(Outcome::Unknown),
            decider: row.read::<Option<i16>>()?.and_then(|number| from_stored(&DECIDERS, number)),
            prompt: row.read::<Option<StepNumber>>()?.zip(row.read()?),
        })
    }
}
