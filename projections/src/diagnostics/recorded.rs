//! Reads the sessions and marks that pass a filter.

use std::collections::{HashMap, HashSet};

use annals_domain::{SessionId, Timestamp, diagnostics::words::Category};
use annals_eventstore::{Result, Store, sql};
use tokio_postgres::Row;

use super::mark::{Mark, Quarter};
use crate::{
    Filter,
    filter::{SESSION_MATCHES, overlaps},
    sessions::{self, Session},
    usage::quarter_of,
};

/// The condition that a row `d` is of the filter's branch and model.
pub(super) const ROW_MATCHES: &str = "($5 is null or d.branch = $5)
    and ($6 is null or $6 = '=' || d.model or strpos(lower(d.model), lower($6)) > 0)";

/// What is on record for a filter, from which the figures of any part of its span can be had.
pub(super) struct Recorded {
    pub cards: HashMap<SessionId, Session>,
    launched: HashSet<SessionId>,
    rows: Vec<Row>,
}

/// What a session did with one model.
pub(super) struct Marks<'a> {
    pub session: &'a Session,
    pub model: &'a str,
    names: Vec<&'a str>,
    packed: &'a [u8],
}

/// The quarter hours that a filter's times take in, as usage has them.
#[derive(Clone, Copy)]
pub(super) struct Span(Option<Quarter>, Option<Quarter>);

impl Span {
    pub fn of(filter: &Filter) -> Self {
        let last = filter.until.map(|until| until - chrono::TimeDelta::nanoseconds(1));
        Self(filter.since.map(Quarter::of), last.map(Quarter::of))
    }

    fn has(self, quarter: Quarter) -> bool {
        self.0.is_none_or(|first| first <= quarter) && self.1.is_none_or(|last| quarter <= last)
    }

    pub fn includes(self, at: Timestamp) -> bool {
        self.has(Quarter::of(at))
    }
}

impl Recorded {
    pub async fn load(store: &Store, filter: &Filter) -> Result<Self> {
        let filter = Filter { since: filter.since.map(quarter_of), ..filter.clone() };
        let (tenant, db) = (store.tenant(), store.client().await?);
        let values = filter.values(&tenant, &[]);
        let marks = format!(
            "select d.session, d.launched, d.model, d.names, d.marks
            from diagnostic_marks d join sessions s using (tenant, session)
            where {SESSION_MATCHES} and {} and {ROW_MATCHES}",
            overlaps("d.first", "d.last")
        );
        let sessions = format!(
            "select s.session from sessions s where {SESSION_MATCHES} and {}",
            overlaps("s.started_at - interval '15 minutes'", "s.updated_at")
        );
        let rows = sql::query(&db, &marks, &values).await?;
        let ids = sql::query(&db, &sessions, &values).await?;
        drop(db);
        let cards =
            sessions::cards(store, &Vec::from_iter(ids.iter().map(|row| row.get(0)))).await?;
        Ok(Self {
            cards: cards.into_iter().map(|card| (card.id, card)).collect(),
            launched: rows.iter().filter(|row| row.get(1)).map(|row| row.get(0)).collect(),
            rows,
        })
    }

    pub fn marks(&self) -> impl Iterator<Item = Marks<'_>> {
        self.rows.iter().filter_map(|row| {
            let session = self.cards.get(&row.get(0))?;
            Some(Marks { session, model: row.get(2), names: row.get(3), packed: row.get(4) })
        })
    }

    /// The sessions that did something that passes `filter`, or only began within it.
    pub fn sessions(&self, filter: &Filter) -> impl Iterator<Item = &Session> {
        let span = Span::of(filter);
        let active = self.marks().filter(|marks| marks.within(span).next().is_some());
        let active: HashSet<_> = active.map(|marks| marks.session.id).collect();
        let is_whole = filter.model.is_none() && filter.branch.is_none();
        self.cards.values().filter(move |card| {
            active.contains(&card.id) || is_whole && span.includes(card.started_at)
        })
    }

    pub fn category(&self, session: &Session) -> Category {
        Category::of(&session.agent, self.launched.contains(&session.id))
    }
}

impl<'a> Marks<'a> {
    pub fn within(&self, span: Span) -> impl Iterator<Item = Mark> + use<'a> {
        Mark::unpack(self.packed).filter(move |mark| span.has(mark.quarter))
    }

    pub fn name(&self, number: u32) -> &'a str {
        self.names.get(number as usize).copied().unwrap_or_default()
    }
}
