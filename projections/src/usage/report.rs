//! Groups the roll-ups.

use std::collections::HashMap;

use annals_domain::{SessionId, Timestamp, pricing::PriceTable};
use annals_eventstore::{Result, Store, row_struct, sql};
use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike, Weekday};

use super::{
    blocks::BlockStarts,
    totals::{COLUMNS, PricedQuarter, RollupRow, Totals},
};
use crate::{
    Filter,
    calendar::Zone,
    filter::{SESSION_MATCHES, overlaps},
    sessions::{self, Session},
};

/// Something to group usage by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// The hour of each call.
    Hour,
    /// The start of its agent's five-hour block.
    Block,
    /// Its date.
    Day,
    /// The Monday of its week.
    Week,
    /// Its month.
    Month,
    /// The session's project.
    Project,
    /// The git branch at the time of the call.
    Branch,
    /// The model.
    Model,
    /// The agent.
    Agent,
    /// The session.
    Session,
}

impl Dimension {
    /// All of them.
    pub const ALL: [Self; 10] = [
        Self::Hour,
        Self::Block,
        Self::Day,
        Self::Week,
        Self::Month,
        Self::Project,
        Self::Branch,
        Self::Model,
        Self::Agent,
        Self::Session,
    ];

    /// Its name in commands and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Block => "block",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Project => "project",
            Self::Branch => "branch",
            Self::Model => "model",
            Self::Agent => "agent",
            Self::Session => "session",
        }
    }

    /// Whether it is a span of time.
    pub fn is_time(self) -> bool {
        matches!(self, Self::Hour | Self::Block | Self::Day | Self::Week | Self::Month)
    }
}

/// One row of a report.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Its value for each dimension asked for; empty where the record has none.
    pub keys: Vec<String>,
    /// What it used.
    pub totals: Totals,
    /// For a session whose sub-agents used anything under the same other keys: that and its own use
    /// together. It is set by [`Report::add_sub_agents`].
    pub with_sub_agents: Option<Totals>,
}

impl Group {
    /// What it used, with any sub-agents.
    pub fn whole(&self) -> &Totals {
        self.with_sub_agents.as_ref().unwrap_or(&self.totals)
    }
}

/// Usage, grouped.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// In order of time if that is the first dimension, and otherwise the costliest first.
    pub groups: Vec<Group>,
    /// All of them together.
    pub totals: Totals,
    /// The cards of the sessions among the groups' keys, after [`Self::load_sessions`].
    pub sessions: HashMap<String, Session>,
}

impl Report {
    /// Fetches the cards of the sessions that the groups, which are by `dimensions`, name.
    pub async fn load_sessions(&mut self, store: &Store, dimensions: &[Dimension]) -> Result<()> {
        if let Some(column) =
            dimensions.iter().position(|dimension| *dimension == Dimension::Session)
        {
            let ids: Vec<_> =
                self.groups.iter().filter_map(|group| group.keys[column].parse().ok()).collect();
            self.sessions = sessions::cards(store, &ids)
                .await?
                .into_iter()
                .map(|card| (card.id.to_string(), card))
                .collect();
        }
        Ok(())
    }

    /// A group's keys by name, with the vendor's id and the title after a session's.
    pub fn named_keys<'a>(
        &'a self,
        dimensions: &[Dimension],
        group: Option<&'a Group>,
    ) -> Vec<(&'static str, &'a str)> {
        let mut keys = Vec::new();
        for (index, dimension) in dimensions.iter().enumerate() {
            let key = group.map_or("", |group| &group.keys[index]);
            keys.push((dimension.name(), key));
            if *dimension == Dimension::Session {
                let card = self.sessions.get(key);
                keys.push(("source_id", card.map_or("", |card| &card.source_id)));
                keys.push(("title", card.map_or("", |card| &card.title)));
            }
        }
        keys
    }
}

/// Usage that passes `filter`, grouped by `dimensions`, with days as they fall in `zone`. The
/// filter's times take effect at the start of a quarter hour.
pub async fn report(
    store: &Store,
    filter: &Filter,
    dimensions: &[Dimension],
    prices: &PriceTable,
    zone: Zone,
) -> Result<Report> {
    let [report] = reports(store, filter, [dimensions], prices, zone).await?;
    Ok(report)
}

/// A [`report`] for each of several groupings, from one reading of the roll-ups.
pub async fn reports<const N: usize>(
    store: &Store,
    filter: &Filter,
    groupings: [&[Dimension]; N],
    prices: &PriceTable,
    zone: Zone,
) -> Result<[Report; N]> {
    let query = format!(
        "select {COLUMNS}, u.branch, s.agent, coalesce(s.project, '') project, u.first, u.last
        from usage_rollups u join sessions s using (tenant, session)
        where {SESSION_MATCHES} and {} and ($5 is null or u.branch = $5)
            and ($6 is null or $6 = '=' || u.model or strpos(lower(u.model), lower($6)) > 0)",
        overlaps("u.first", "u.last")
    );
    let filter = Filter { since: filter.since.map(super::quarter_of), ..filter.clone() };
    let (tenant, mut totals) = (store.tenant(), Totals::default());
    let is_by = |dimension| groupings.iter().any(|it| it.contains(&dimension));
    let by_quarter = is_by(Dimension::Hour) || is_by(Dimension::Block);
    let blocks = &match is_by(Dimension::Block) {
        true => BlockStarts::load(store, filter.since).await?,
        false => BlockStarts::default(),
    };
    let mut groupings = groupings.map(|dimensions| Grouping {
        dimensions,
        blocks,
        zone,
        groups: Default::default(),
    });
    // In chunks, so that the adding is done while PostgreSQL is still sending.
    let add = |rows: sql::Rows| {
        for (rollup, context) in rows.all()?.iter().zip(&rows.all()?) {
            for (period, used) in by_period(rollup, context, &filter, prices, zone, by_quarter) {
                totals.merge(&used);
                groupings.iter_mut().for_each(|it| it.add(rollup, context, period, &used));
            }
        }
        Ok(())
    };
    sql::for_each_chunk(&store.client().await?, &query, &filter.values(&tenant, &[]), add).await?;
    Ok(groupings.map(|grouping| grouping.into_report(totals.clone())))
}

row_struct! {
    /// Where and when the use in a [`RollupRow`] took place.
    struct RollupContext<'a> {
        branch: &'a str,
        agent: &'a str,
        project: &'a str,
        first: Timestamp,
        last: Timestamp,
    }
}

/// A date, or one quarter hour of it.
#[derive(Clone, Copy)]
struct Period {
    date: NaiveDate,
    first_quarter: Timestamp,
}

/// What a roll-up used within the filter's times, on each date or else `by_quarter`.
fn by_period(
    row: &RollupRow,
    context: &RollupContext,
    filter: &Filter,
    prices: &PriceTable,
    zone: Zone,
    by_quarter: bool,
) -> Vec<(Period, Totals)> {
    let in_time = |priced: &PricedQuarter| {
        filter.since.is_none_or(|since| priced.quarter >= since)
            && filter.until.is_none_or(|until| priced.quarter < until)
    };
    let date_of = |at| zone.local(at).date();
    let only_date = Some(date_of(context.first)).filter(|first| *first == date_of(context.last));
    let mut periods = Vec::<(Period, Totals)>::new();
    for priced in PricedQuarter::all(row, prices).filter(in_time) {
        let date = only_date.unwrap_or_else(|| date_of(priced.quarter));
        if by_quarter || periods.last().is_none_or(|(last, _)| last.date != date) {
            periods.push((Period { date, first_quarter: priced.quarter }, Totals::default()));
        }
        periods.last_mut().into_iter().for_each(|(_, used)| used.add(&priced));
    }
    periods
}

/// A report in the making.
struct Grouping<'a> {
    dimensions: &'a [Dimension],
    blocks: &'a BlockStarts,
    zone: Zone,
    groups: foldhash::HashMap<Vec<GroupKey>, Totals>,
}

impl Grouping<'_> {
    fn add(&mut self, row: &RollupRow, context: &RollupContext, period: Period, used: &Totals) {
        let Period { date, first_quarter } = period;
        let keys = self.dimensions.iter().map(|dimension| match dimension {
            Dimension::Hour => GroupKey::Time(self.zone.local(first_quarter).with_minute(0)),
            Dimension::Block => {
                let start = self.blocks.of(context.agent, first_quarter);
                GroupKey::Time(start.map(|start| self.zone.local(start)))
            }
            Dimension::Day => GroupKey::Date(date),
            Dimension::Week => GroupKey::Date(date.week(Weekday::Mon).first_day()),
            Dimension::Month => GroupKey::Month(date.year(), date.month()),
            Dimension::Session => GroupKey::Session(row.session),
            Dimension::Model => GroupKey::Name(row.model.into()),
            Dimension::Branch => GroupKey::Name(context.branch.into()),
            Dimension::Agent => GroupKey::Name(context.agent.into()),
            Dimension::Project => GroupKey::Name(context.project.into()),
        });
        self.groups.entry(keys.collect()).or_default().merge(used);
    }

    fn into_report(self, totals: Totals) -> Report {
        let named = |(keys, totals): (Vec<GroupKey>, _)| Group {
            keys: keys.into_iter().map(GroupKey::into_text).collect(),
            totals,
            with_sub_agents: None,
        };
        let mut groups = Vec::from_iter(self.groups);
        groups.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let mut groups = Vec::from_iter(groups.into_iter().map(named));
        if self.dimensions.first().is_some_and(|first| !first.is_time()) {
            groups.sort_by_key(|group| std::cmp::Reverse(group.totals.weight()));
        }
        Report { groups, totals, sessions: HashMap::new() }
    }
}

/// A value of one dimension.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum GroupKey {
    Time(Option<NaiveDateTime>),
    Date(NaiveDate),
    Month(i32, u32),
    Session(SessionId),
    Name(String),
}

impl GroupKey {
    fn into_text(self) -> String {
        match self {
            Self::Time(time) => {
                time.map(|it| it.format("%Y-%m-%d %H:%M").to_string()).unwrap_or_default()
            }
            Self::Date(date) => date.to_string(),
            Self::Month(year, month) => format!("{year}-{month:02}"),
            Self::Session(session) => session.to_string(),
            Self::Name(name) => name,
        }
    }
}
