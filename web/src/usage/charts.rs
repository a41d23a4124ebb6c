//! The usage page's charts, as SVG.

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_app::{
    Filters,
    format::{self, ProjectNames},
    usage::{Certainty, Group, Report},
};
use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, TimeDelta, Weekday};
use maud::{Markup, html};

use super::{
    Interval, View,
    plot::{self, Axis, Block},
    sessions_address,
};

/// As many as there are colours; the rest are drawn as one.
const SERIES: usize = 6;
const HEAT_WEEKS: u64 = 53;

pub(crate) fn between(filters: &Filters, first: NaiveDate, last: NaiveDate) -> Filters {
    Filters { since: Some(first.to_string()), until: Some(last.to_string()), ..filters.clone() }
}

fn during_hour(filters: &Filters, start: NaiveDateTime) -> Filters {
    let [since, until] =
        [start, start + TimeDelta::hours(1)].map(|at| Some(at.format("%FT%R").to_string()));
    Filters { since, until, ..filters.clone() }
}

/// The start of the hour or the day that is a group's first key.
fn start_of(group: &Group) -> Option<NaiveDateTime> {
    let hour = || NaiveDateTime::parse_from_str(&group.keys[0], "%F %R").ok();
    group.keys[0].parse::<NaiveDate>().ok().map(Into::into).or_else(hour)
}

/// Stacked bars, from a report by the view's interval and split.
pub(super) fn bars(report: &Report, view: View, filters: &Filters, names: &ProjectNames) -> Markup {
    let rows = report.groups.iter().filter_map(|group| {
        Some((start_of(group)?, group.keys[1].as_str(), view.measure.of(&group.totals)))
    });
    let rows: Vec<_> = rows.collect();
    let (Some(&(first, ..)), Some(&(last, ..))) = (rows.first(), rows.last()) else {
        return html! {};
    };
    let axis = Axis::new(first.date(), last.date());
    let bar_of = |at: NaiveDateTime| match view.by {
        Interval::Day => axis.start_of(at.date()).into(),
        Interval::Hour => at,
    };

    let mut sums = HashMap::<&str, f64>::new();
    rows.iter()
        .filter(|(.., amount)| *amount > 0.0)
        .for_each(|(_, key, amount)| *sums.entry(key).or_default() += amount);
    let mut series: Vec<_> = sums.keys().copied().collect();
    series.sort_by(|a, b| sums[b].total_cmp(&sums[a]).then(a.cmp(b)));
    if series.is_empty() && report.totals.cost_usd().is_none() {
        return html! { p.note { "There is nothing to draw: the cost is " (format::cost(&report.totals)) "." } };
    }
    let has_others = series.len() > SERIES;
    series.truncate(SERIES);

    let mut estimated = HashSet::new();
    for group in
        report.groups.iter().filter(|group| group.totals.sessions_with(Certainty::Estimated) > 0)
    {
        estimated.extend(start_of(group).map(|at| (bar_of(at), rank_of(&series, &group.keys[1]))));
    }

    let mut stacks = HashMap::<_, [f64; SERIES + 1]>::new();
    for (at, key, amount) in &rows {
        stacks.entry(bar_of(*at)).or_default()[rank_of(&series, key)] += amount;
    }
    let blocks = |start: NaiveDateTime, span: Filters| {
        let amounts = stacks.get(&start).into_iter().flatten().enumerate();
        Vec::from_iter(amounts.map(|(rank, &amount)| {
            let key = series.get(rank);
            let about = if estimated.contains(&(start, rank)) { "~" } else { "" };
            let name = key.map_or("others", |key| view.split.label(key, names));
            Block {
                class: format!("series-{rank}"),
                amount,
                address: Some(sessions_address(
                    &key.map_or_else(|| span.clone(), |key| view.split.narrow(&span, key)),
                )),
                caption: format!("{name} · {about}{}", view.measure.show(amount)),
            }
        }))
    };

    let (label, least, show) = ("Usage over time", 0.02, |amount| view.measure.show(amount));
    let plot = match view.by {
        Interval::Day => axis.plot(label, least, show, |start, (first, last)| {
            blocks(start.into(), between(filters, first, last))
        }),
        Interval::Hour => plot::hours(first..=last, label, least, show, |start| {
            blocks(start, during_hour(filters, start))
        }),
    };
    html! {
        (plot)
        p.legend {
            @for (rank, key) in series.iter().enumerate() {
                a href=(sessions_address(&view.split.narrow(filters, key))) { i class={ "series-" (rank) } {} (view.split.label(key, names)) }
            }
            @if has_others { span { i class={ "series-" (SERIES) } {} "others" } }
        }
    }
}

fn rank_of(series: &[&str], key: &str) -> usize {
    series.iter().position(|known| *known == key).unwrap_or(SERIES)
}

/// Prompts on each day of the year up to the last day of a report by day.
pub(super) fn heat_map(days: &Report, filters: &Filters) -> Markup {
    let used: BTreeMap<NaiveDate, _> = days
        .groups
        .iter()
        .filter_map(|day| Some((day.keys[0].parse().ok()?, &day.totals)))
        .collect();
    let Some(&last) = used.keys().next_back() else { return html! {} };
    let first = last.week(Weekday::Mon).first_day() - Days::new(7 * (HEAT_WEEKS - 1));
    let busiest = used.range(first..).map(|(_, totals)| totals.prompts).max().unwrap_or(0).max(1);
    html! {
        div.heat { svg.chart viewBox={ "0 0 " (HEAT_WEEKS * 14 + 28) " 114" } role="group" aria-label="Prompts a day" {
            @for (row, name) in [(0, "Mon"), (2, "Wed"), (4, "Fri")] { text x="0" y=(25 + row * 14) { (name) } }
            @for (index, date) in first.iter_days().take_while(|date| *date <= last).enumerate() {
                @let (x, y) = (28 + index / 7 * 14, 16 + index % 7 * 14);
                @if index % 7 == 0 && date.day() <= 7 && index / 7 < HEAT_WEEKS as usize - 1 { text x=(x) y="9" { (date.format("%b")) } }
                @match used.get(&date) {
                    Some(totals) => a href=(sessions_address(&between(filters, date, date))) tabindex="-1" {
                        rect class={ "heat-" (1 + totals.prompts * 3 / busiest) } x=(x) y=(y) width="11" height="11" rx="2" {
                            title { (date.format("%a %-d %b %Y")) " · " (format::counted(totals.prompts, "prompt")) " · " (format::cost(totals)) }
                        }
                    },
                    None => rect x=(x) y=(y) width="11" height="11" rx="2" {},
                }
            }
        } }
    }
}
