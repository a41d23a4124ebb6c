//! Groups the roll-ups.

use std::collections::{BTreeMap, HashMap};

use annals_domain::{SessionId, pricing::PriceTable};
use annals_eventstore::{Result, Store, sql};
use chrono::{Datelike, NaiveDate, Weekday};
use tokio_postgres::Row;

use super::totals::{COLUMNS, Priced, Totals};
use crate::{
    Filter,
    calendar::Zone,
    filter::{SESSION_MATCHES, overlaps},
    sessions::{self, Session},
};

/// Something to group usage by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// The date of each call.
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
    pub const ALL: [Self; 8] = [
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
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

/// One row of a report.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Its value for each dimension asked for; empty where the record has none.
    pub keys: Vec<String>,
    /// What it used.
    pub totals: Totals,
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
        "select {COLUMNS}, u.branch, s.agent, coalesce(s.project, ''), u.first, u.last
        from usage_rollups u join sessions s using (tenant, session)
        where {SESSION_MATCHES} and {} and ($5 is null or u.branch = $5)
            and ($6 is null or $6 = '=' || u.model or strpos(lower(u.model), lower($6)) > 0)",
        overlaps("u.first", "u.last")
    );
    let filter = Filter { since: filter.since.map(super::quarter_of), ..filter.clone() };
    let (tenant, mut slices) = (store.tenant(), Vec::new());
    let wanted = groupings.concat();
    let add = |row: &Row| add_slices(row, &filter, &wanted, prices, zone, &mut slices);
    sql::for_each_row(&store.client().await?, &query, &filter.values(&tenant, &[]), add).await?;
    slices.sort_by_cached_key(|slice| slice.place.session);

    let mut totals = Totals::default();
    slices.iter().for_each(|slice| totals.merge(&slice.totals));

    Ok(groupings.map(|dimensions| {
        let mut groups = BTreeMap::<Vec<Key>, Totals>::new();
        let mut keys = Vec::new();
        for slice in &slices {
            keys.clear();
            keys.extend(dimensions.iter().map(|dimension| slice.place.key(*dimension)));
            match groups.get_mut(&keys) {
                Some(totals) => totals.merge(&slice.totals),
                None => groups.entry(keys.clone()).or_default().merge(&slice.totals),
            }
        }
        let named = |(keys, totals): (Vec<Key>, _)| Group {
            keys: keys.into_iter().map(Key::into_text).collect(),
            totals,
        };
        let mut groups: Vec<_> = groups.into_iter().map(named).collect();
        if dimensions.first().is_some_and(|first| !first.is_time()) {
            groups.sort_by_key(|group| std::cmp::Reverse(group.totals.weight()));
        }
        Report { groups, totals: totals.clone(), sessions: HashMap::new() }
    }))
}

/// Everything that usage can be grouped by. Names that no grouping wants are left empty.
struct Place {
    session: SessionId,
    date: NaiveDate,
    model: String,
    branch: String,
    agent: String,
    project: String,
}

/// Roll-ups that no grouping tells apart.
struct Slice {
    place: Place,
    totals: Totals,
}

/// Most of a row's quarters differ only in time of day or price, and are added up at once.
fn add_slices(
    row: &Row,
    filter: &Filter,
    wanted: &[Dimension],
    prices: &PriceTable,
    zone: Zone,
    slices: &mut Vec<Slice>,
) {
    let in_time = |priced: &Priced| {
        filter.since.is_none_or(|since| priced.quarter >= since)
            && filter.until.is_none_or(|until| priced.quarter < until)
    };
    let date_of = |at| zone.local(at).date();
    let only_date = Some(date_of(row.get(7))).filter(|first| *first == date_of(row.get(8)));
    let mut current = None;
    for priced in Priced::all(row, prices).filter(in_time) {
        let date = only_date.unwrap_or_else(|| date_of(priced.quarter));
        if current.replace(date) != Some(date) {
            let name =
                |by, column| if wanted.contains(&by) { row.get(column) } else { String::new() };
            let (model, branch) = (name(Dimension::Model, 1), name(Dimension::Branch, 4));
            let (agent, project) = (name(Dimension::Agent, 5), name(Dimension::Project, 6));
            let place = Place { session: priced.session, date, model, branch, agent, project };
            slices.push(Slice { place, totals: Totals::default() });
        }
        slices.last_mut().into_iter().for_each(|slice| slice.totals.add(&priced));
    }
}

impl Place {
    fn key(&self, dimension: Dimension) -> Key<'_> {
        match dimension {
            Dimension::Day => Key::Date(self.date),
            Dimension::Week => Key::Date(self.date.week(Weekday::Mon).first_day()),
            Dimension::Month => Key::Month(self.date.year(), self.date.month()),
            Dimension::Session => Key::Session(self.session),
            Dimension::Model => Key::Name(&self.model),
            Dimension::Branch => Key::Name(&self.branch),
            Dimension::Agent => Key::Name(&self.agent),
            Dimension::Project => Key::Name(&self.project),
        }
    }
}

/// A value of one dimension.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Date(NaiveDate),
    Month(i32, u32),
    Session(SessionId),
    Name(&'a str),
}

impl Key<'_> {
    fn into_text(self) -> String {
        match self {
            Self::Date(date) => date.to_string(),
            Self::Month(year, month) => format!("{year}-{month:02}"),
            Self::Session(session) => session.to_string(),
            Self::Name(name) => name.into(),
        }
    }
}
