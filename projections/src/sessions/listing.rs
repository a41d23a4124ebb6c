//! Lists sessions, a page at a time, flat or nested.

use std::collections::HashMap;

use annals_domain::{Relation, SessionId, TenantId, Timestamp, pricing::PriceTable};
use annals_eventstore::{Result, Store, sql};
use chrono::Utc;
use tokio_postgres::types::ToSql;

use super::{
    Status,
    query::{Session, with_totals},
};
use crate::{
    Filter,
    filter::{SESSION_MATCHES, overlaps},
};

/// Which sessions to list.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A session matches the filter's times if any part of it lies in that span.
    pub filter: Filter,
    /// Only those with a star, or only those without.
    pub starred: Option<bool>,
    /// Only archived ones, or only the others.
    pub archived: Option<bool>,
    /// Only those whose title contains this, in any case.
    pub title: Option<String>,
    /// Only those that have one of these statuses now, unless there are none.
    pub statuses: Vec<Status>,
    /// Only these.
    pub among: Option<Vec<SessionId>>,
    /// Which part of the tree of sessions.
    pub level: Level,
    /// Only those that come after this last activity and id: the end of the page before.
    pub after: Option<(Timestamp, SessionId)>,
    /// At most this many.
    pub limit: Option<i64>,
}

/// A part of the tree in which sub-agents and forks nest under their parents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// Every session.
    #[default]
    All,
    /// Those that nest under none, except what an agent started for itself.
    Top,
    /// Those that nest under this one.
    Under(SessionId),
}

/// Sessions, the most recently active first.
#[derive(Debug)]
pub struct Listing {
    /// Those within the limit.
    pub sessions: Vec<Session>,
    /// Whether the limit left any out.
    pub more: bool,
}

/// Something that sessions have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Facet {
    /// Their agent.
    Agent,
    /// Their project; empty for those without.
    Project,
}

/// Whether `s` nests under its parent `p`. A fork that outlived its parent by a day stands on its
/// own, or today's work would be buried under last month's.
fn nests() -> String {
    format!(
        "p.tenant = s.tenant and p.session = s.parent and s.relation <> {} and p.parent is distinct from s.session
            and s.updated_at <= p.updated_at + interval '1 day'",
        Relation::Continuation as i16
    )
}

impl Selection {
    /// The `from` and `where` clauses, over the parameters of [`Self::values`].
    fn clauses(&self) -> String {
        // As a scalar, so that a page stops at its last row instead of joining the whole table.
        let is_nested = format!("(select true from sessions p where {})", nests());
        let level = match self.level {
            Level::All => "true".into(),
            Level::Top => format!(
                "(s.parent is null or s.parent <> '{}' and {is_nested} is null)",
                SessionId::UNNAMED
            ),
            Level::Under(parent) => format!("s.parent = '{parent}' and {is_nested}"),
        };
        let (now, any) = (Utc::now(), self.statuses.is_empty().then(|| "true".into()));
        let statuses = self.statuses.iter().map(|status| status.condition(now));
        let status = Vec::from_iter(statuses.chain(any)).join(" or ");
        let among = self.among.as_ref().map_or("true".into(), |sessions| {
            let ids = Vec::from_iter(sessions.iter().map(ToString::to_string));
            format!("s.session = any('{{{}}}')", ids.join(","))
        });
        format!(
            "from sessions s where {SESSION_MATCHES} and {} and {level} and ({status}) and {among}
                and ($9::boolean is null or starred = $9) and ($10::boolean is null or archived = $10)
                and ($11::text is null or strpos(lower(title), lower($11)) > 0)",
            overlaps("started_at", "updated_at")
        )
    }

    fn values<'a>(
        &'a self,
        tenant: &'a TenantId,
        more: &[&'a (dyn ToSql + Sync)],
    ) -> Vec<&'a (dyn ToSql + Sync)> {
        [&self.filter.values(tenant, &[&self.starred, &self.archived, &self.title]), more].concat()
    }
}

// These statements are planned afresh each time: which filters are null decides the plan.

/// Lists sessions.
pub async fn list(store: &Store, selection: &Selection, prices: &PriceTable) -> Result<Listing> {
    let query = format!(
        "select * {} and ($12::timestamptz is null or (updated_at, session) < ($12, $13))
        order by updated_at desc, session desc limit $14",
        selection.clauses()
    );
    let ((updated_at, id), one_more) =
        (selection.after.unzip(), selection.limit.map(|limit| limit + 1));
    let tenant = store.tenant();
    let values = selection.values(&tenant, &[&updated_at, &id, &one_more]);
    let mut rows = sql::query_uncached(&store.client().await?, &query, &values).await?.all()?;
    let more = Some(rows.len() as i64) == one_more && rows.pop().is_some();
    Ok(Listing { sessions: with_totals(store, rows, prices).await?, more })
}

/// How many sessions there are on all pages together.
pub async fn count(store: &Store, selection: &Selection) -> Result<i64> {
    let (query, tenant) = (format!("select count(*) {}", selection.clauses()), store.tenant());
    sql::query_uncached(&store.client().await?, &query, &selection.values(&tenant, &[]))
        .await?
        .value()
}

/// Each value of `facet` with its number of sessions, the most recently active first.
pub async fn facet(
    store: &Store,
    selection: &Selection,
    facet: Facet,
) -> Result<Vec<(String, i64)>> {
    let value = match facet {
        Facet::Agent => "agent",
        Facet::Project => "coalesce(project, '')",
    };
    let query = format!(
        "select {value}, count(*) {} group by 1 order by max(updated_at) desc, 1",
        selection.clauses()
    );
    let tenant = store.tenant();
    sql::query_uncached(&store.client().await?, &query, &selection.values(&tenant, &[]))
        .await?
        .all()
}

/// Every model that a session used, in no order.
pub async fn models(store: &Store) -> Result<Vec<String>> {
    let query = "select distinct unnest(models) from sessions where tenant = $1";
    store.query(query, &[&store.tenant()]).await?.column()
}

/// `session` and then those that it nests under, the nearest first.
pub async fn nesting(store: &Store, session: SessionId) -> Result<Vec<SessionId>> {
    let query = format!(
        "with recursive up (session) as (
            select $2::uuid union
            select s.parent from up, sessions s
            where s.tenant = $1 and s.session = up.session and (select true from sessions p where {}))
        select session from up",
        nests()
    );
    store.query(&query, &[&store.tenant(), &session]).await?.column()
}

/// The [`Selection::after`] with which `lead` sessions are listed before `session`; `None` if the
/// list has no more than that before it.
pub async fn start_before(
    store: &Store,
    selection: &Selection,
    session: &Session,
    lead: i64,
) -> Result<Option<(Timestamp, SessionId)>> {
    let query = format!(
        "select updated_at, session {} and (updated_at, session) > ($12, $13)
        order by updated_at, session offset $14 limit 1",
        selection.clauses()
    );
    let tenant = store.tenant();
    let values = selection.values(&tenant, &[&session.updated_at, &session.id, &lead]);
    sql::query_uncached(&store.client().await?, &query, &values).await?.first()
}

/// How many sessions nest directly under each of `parents` that has any.
pub async fn nested_counts(
    store: &Store,
    parents: &[SessionId],
) -> Result<HashMap<SessionId, i64>> {
    let query = format!(
        "select s.parent, count(*) from sessions s where s.tenant = $1 and s.parent = any($2)
            and (select true from sessions p where {}) group by 1",
        nests()
    );
    Ok(HashMap::from_iter(store.query(&query, &[&store.tenant(), &parents]).await?.all()?))
}
