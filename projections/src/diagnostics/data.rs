//! Reads the sessions and samples that pass a filter.

use std::collections::{HashMap, HashSet};

use annals_domain::{SessionId, Timestamp, diagnostics::allowlist::Category};
use annals_eventstore::{Result, Store, row_struct, sql};

use super::sample::{Quarter, Sample};
use crate::{
    Filter,
    filter::{SESSION_MATCHES, overlaps},
    sessions::{self, Session},
    usage::quarter_of,
};

/// The condition that a row `d` is of the filter's branch and model.
pub(super) const ROW_MATCHES: &str = "($5 is null or d.branch = $5)
    and ($6 is null or $6 = '=' || d.model or strpos(lower(d.model), lower($6)) > 0)";

/// The data for a filter, from which the figures for any part of its time span can be computed.
pub(super) struct DiagnosticData {
    pub cards: HashMap<SessionId, Session>,
    launched: HashSet<SessionId>,
    rows: Vec<SamplesRow>,
}

row_struct! {
    struct SamplesRow {
        session: SessionId,
        model: String,
        names: Vec<String>,
        packed: Vec<u8>,
    }
}

/// What a session did with one model.
pub(super) struct ModelSamples<'a> {
    pub session: &'a Session,
    pub model: &'a str,
    names: &'a [String],
    packed: &'a [u8],
}

/// The quarter hours that a filter's times cover, rounded as they are for usage.
#[derive(Clone, Copy)]
pub(super) struct QuarterSpan(Option<Quarter>, Option<Quarter>);

impl QuarterSpan {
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

impl DiagnosticData {
    pub async fn load(store: &Store, filter: &Filter) -> Result<Self> {
        let filter = Filter { since: filter.since.map(quarter_of), ..filter.clone() };
        let (tenant, db) = (store.tenant(), store.client().await?);
        let values = filter.values(&tenant, &[]);
        let samples = format!(
            "select d.session, d.model, d.names, d.marks as packed
            from diagnostic_marks d join sessions s using (tenant, session)
            where {SESSION_MATCHES} and {} and {ROW_MATCHES}",
            overlaps("d.first", "d.last")
        );
        let sessions = format!(
            "select s.session, s.launched from sessions s where {SESSION_MATCHES} and {}",
            overlaps("s.started_at - interval '15 minutes'", "s.updated_at")
        );
        let rows = sql::query(&db, &samples, &values).await?.all::<SamplesRow>()?;
        let sessions: Vec<(_, bool)> = sql::query(&db, &sessions, &values).await?.all()?;
        drop(db);
        let cards =
            sessions::cards(store, &Vec::from_iter(sessions.iter().map(|(id, _)| *id))).await?;
        Ok(Self {
            cards: cards.into_iter().map(|card| (card.id, card)).collect(),
            launched: sessions
                .iter()
                .filter_map(|(id, launched)| launched.then_some(*id))
                .collect(),
            rows,
        })
    }

    pub fn samples(&self) -> impl Iterator<Item = ModelSamples<'_>> {
        self.rows.iter().filter_map(|row| {
            let session = self.cards.get(&row.session)?;
            Some(ModelSamples {
                session,
                model: &row.model,
                names: &row.names,
                packed: &row.packed,
            })
        })
    }

    /// The sessions that did something that passes `filter`, or only began within it.
    pub fn sessions(&self, filter: &Filter) -> impl Iterator<Item = &Session> {
        let span = QuarterSpan::of(filter);
        let active = self.samples().filter(|samples| samples.within(span).next().is_some());
        let active: HashSet<_> = active.map(|samples| samples.session.id).collect();
        let is_whole = filter.model.is_none() && filter.branch.is_none();
        self.cards.values().filter(move |card| {
            active.contains(&card.id) || is_whole && span.includes(card.started_at)
        })
    }

    pub fn category(&self, session: &Session) -> Category {
        Category::of(&session.agent, self.launched.contains(&session.id))
    }
}

impl<'a> ModelSamples<'a> {
    pub fn within(&self, span: QuarterSpan) -> impl Iterator<Item = Sample> + use<'a> {
        Sample::unpack(self.packed).filter(move |sample| span.has(sample.quarter))
    }

    pub fn name(&self, number: u32) -> &'a str {
        self.names.get(number as usize).map_or("", String::as_str)
    }
}
