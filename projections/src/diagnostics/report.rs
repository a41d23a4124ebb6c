//! Groups the marks.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use annals_domain::{
    Outcome, Timestamp, TurnOutcome, diagnostics::allowlist::Category, pricing::PriceTable,
};
use annals_eventstore::{Result, Store};
use chrono::{NaiveDate, TimeDelta};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    Figures, Finding, SessionCounts, ToolCalls,
    data::{DiagnosticData, QuarterSpan},
    figures::FiguresBuilder,
    findings,
    sample::{Sample, SampleKind},
};
use crate::{
    Filter,
    calendar::Zone,
    usage::{self, Dimension, quarter_of},
};

/// The span that is compared with the one before it, if the filter has no start.
const RECENT: TimeDelta = TimeDelta::days(7);

/// How the agents are doing.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Diagnostics)]
pub struct Report {
    /// Everything that passes the filter.
    pub totals: Figures,
    /// Sessions by where they ran: `cli_agent` (launched by Annals), `rust_agent` (built in),
    /// `cursor_ide` or `external_history`.
    #[schema(value_type = BTreeMap<String, SessionCounts>)]
    pub categories: BTreeMap<Category, SessionCounts>,
    /// By tool, the most called first.
    pub tools: Vec<ToolRow>,
    /// By model. A tool call goes to the model that usage gives it to.
    pub models: Vec<Named>,
    /// By agent.
    pub agents: Vec<Named>,
    /// By day, without the days on which nothing happened.
    pub days: Vec<Day>,
    /// Against the time before.
    pub change: Change,
    /// Sessions worth a look.
    pub findings: Vec<Finding>,
}

/// The calls to one tool.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ToolRow {
    /// The vendor's name for it.
    pub name: String,
    /// Its calls.
    pub tool_calls: ToolCalls,
}

/// The figures of one model or agent.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = NamedFigures)]
pub struct Named {
    /// Empty for a model that was not recorded.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// What happened on one day.
#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
#[schema(as = DiagnosticDay)]
pub struct Day {
    /// The day.
    pub date: NaiveDate,
    /// Tool calls.
    pub tool_calls: u64,
    /// Those that failed.
    pub failed: u64,
    /// Those that were refused.
    pub refused: u64,
    /// Requests to a model that failed.
    pub api_errors: u64,
    /// Turns that a person stopped.
    pub interruptions: u64,
    /// Compactions.
    pub compactions: u64,
}

/// Two spans of the same length, one after the other.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = DiagnosticChange)]
pub struct Change {
    /// The filter's span, or its last seven days if it has no start.
    pub current: Period,
    /// The span before.
    pub previous: Period,
}

/// The figures of a span of time.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = DiagnosticPeriod)]
pub struct Period {
    /// The first instant included.
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    /// The first left out.
    #[schema(value_type = String, format = DateTime)]
    pub until: Timestamp,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

/// The report on what passes `filter`, whose times take effect at the start of a quarter hour.
pub async fn report(
    store: &Store,
    filter: &Filter,
    prices: &PriceTable,
    zone: Zone,
    now: Timestamp,
) -> Result<Report> {
    let [earliest, since, until] = spans(filter, now);
    let widest = Filter { since: filter.since.and(Some(earliest)), ..filter.clone() };
    let data = DiagnosticData::load(store, &widest).await?;
    let groupings: [&[Dimension]; 3] =
        [&[Dimension::Model], &[Dimension::Agent], &[Dimension::Session]];
    let [by_model, by_agent, mut by_session] =
        usage::reports(store, filter, groupings, prices, zone).await?;
    by_session.add_sub_agents(store, &[Dimension::Session]).await?;

    let period = async |since, until| {
        let filter = Filter { since: Some(since), until: Some(until), ..filter.clone() };
        let used = usage::report(store, &filter, &[], prices, zone).await?.totals;
        Result::<_>::Ok(Period {
            since,
            until,
            figures: total(&data, &filter, now).finish(Some(&used)),
        })
    };
    let change =
        Change { current: period(since, until).await?, previous: period(earliest, since).await? };

    let mut groups = Groups::default();
    groups.add(&data, filter, zone, now);
    let Groups { categories, tools, models, agents, days } = groups;
    let tool = |(name, tally): (&str, FiguresBuilder)| ToolRow {
        name: name.into(),
        tool_calls: tally.finish(None).tool_calls,
    };
    let mut tools = Vec::from_iter(tools.into_iter().map(tool));
    tools.sort_by_cached_key(|tool| (Reverse(tool.tool_calls.total), tool.name.clone()));
    Ok(Report {
        totals: total(&data, filter, now).finish(Some(&by_session.totals)),
        categories,
        tools,
        models: named(models, &by_model),
        agents: named(agents, &by_agent),
        days: days.into_values().collect(),
        change,
        findings: findings::find(store, filter, &data, &by_session).await?,
    })
}

/// Where the previous period begins, where the current one does, and where that ends.
fn spans(filter: &Filter, now: Timestamp) -> [Timestamp; 3] {
    let last = filter.until.unwrap_or(now) - TimeDelta::nanoseconds(1);
    let until = quarter_of(last) + TimeDelta::minutes(15);
    let since = filter.since.map_or(until - RECENT, quarter_of).min(until);
    // Clamped, because PostgreSQL cannot store arbitrarily early times.
    [(since - (until - since)).max(since.min(Timestamp::UNIX_EPOCH)), since, until]
}

fn total(data: &DiagnosticData, filter: &Filter, now: Timestamp) -> FiguresBuilder {
    let (mut tally, span) = (FiguresBuilder::default(), QuarterSpan::of(filter));
    data.sessions(filter).for_each(|session| tally.add_session(session.status(now)));
    data.samples()
        .flat_map(|samples| samples.within(span))
        .for_each(|sample| tally.add(sample.kind));
    tally
}

#[derive(Default)]
struct Groups<'a> {
    categories: BTreeMap<Category, SessionCounts>,
    tools: foldhash::HashMap<&'a str, FiguresBuilder>,
    models: BTreeMap<&'a str, FiguresBuilder>,
    agents: BTreeMap<&'a str, FiguresBuilder>,
    days: BTreeMap<NaiveDate, Day>,
}

impl<'a> Groups<'a> {
    fn add(&mut self, data: &'a DiagnosticData, filter: &'a Filter, zone: Zone, now: Timestamp) {
        for session in data.sessions(filter) {
            let status = session.status(now);
            self.categories.entry(data.category(session)).or_default().add(status);
            self.agents.entry(&session.agent).or_default().add_session(status);
        }
        let (span, mut counted) = (QuarterSpan::of(filter), HashSet::new());
        for samples in data.samples().filter(|samples| samples.within(span).next().is_some()) {
            let model = self.models.entry(samples.model).or_default();
            let agent = self.agents.entry(&samples.session.agent).or_default();
            if counted.insert((samples.session.id, samples.model)) {
                model.add_session(samples.session.status(now));
            }
            let all = Vec::from_iter(samples.within(span));
            for of_a_quarter in all.chunk_by(|one, next| one.quarter == next.quarter) {
                let date = zone.local(of_a_quarter[0].quarter.start()).date();
                let day = self.days.entry(date).or_insert(Day { date, ..Day::default() });
                for &Sample { kind, .. } in of_a_quarter {
                    model.add(kind);
                    agent.add(kind);
                    day.add(kind);
                    if let SampleKind::ToolCall { name, .. } = kind {
                        self.tools.entry(samples.name(name)).or_default().add(kind);
                    }
                }
            }
        }
    }
}

impl Day {
    fn add(&mut self, kind: SampleKind) {
        match kind {
            SampleKind::ToolCall { outcome, .. } => {
                self.tool_calls += 1;
                self.failed += u64::from(outcome == Outcome::Failed);
                self.refused += u64::from(outcome == Outcome::Refused);
            }
            SampleKind::ApiError { .. } => self.api_errors += 1,
            SampleKind::Turn { ending: Some(TurnOutcome::Interrupted), .. } => {
                self.interruptions += 1
            }
            SampleKind::Compaction => self.compactions += 1,
            SampleKind::Turn { .. } | SampleKind::Response { .. } | SampleKind::Edit { .. } => {}
        }
    }
}

/// The busiest first. `used` is grouped by the same names.
fn named<'a>(
    mut tallies: BTreeMap<&'a str, FiguresBuilder>,
    used: &'a usage::Report,
) -> Vec<Named> {
    let used: HashMap<_, _> =
        used.groups.iter().map(|it| (it.keys[0].as_str(), &it.totals)).collect();
    used.keys().for_each(|name| _ = tallies.entry(name).or_default());
    let row = |(name, tally): (&str, FiguresBuilder)| Named {
        name: name.into(),
        figures: tally.finish(used.get(name).copied()),
    };
    let mut rows = Vec::from_iter(tallies.into_iter().map(row));
    rows.sort_by_key(|row| Reverse((row.figures.tool_calls.total, row.figures.model_calls)));
    rows
}
