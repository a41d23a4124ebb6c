//! Charts as SVG. Widths are percentages, so they fit the page without scaling their text.

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_projections::usage::{Certainty, Report};
use chrono::{Datelike, Days, Months, NaiveDate, Weekday};
use maud::{Markup, html};

use super::{View, sessions_address};
use crate::{format, params::Filters};

/// As many as there are colours; the rest are drawn as one.
const SERIES: usize = 6;
const PLOT_HEIGHT: f64 = 180.0;
const PLOT_TOP: f64 = 18.0;
/// One stray date must not squeeze the rest of the chart flat.
const MAX_BARS: usize = 120;
const HEAT_WEEKS: u64 = 53;

/// What one bar covers.
#[derive(Clone, Copy)]
enum Period {
    Day,
    Week,
    Month,
}

impl Period {
    /// The first and last day of the one that `date` is in.
    fn around(self, date: NaiveDate) -> (NaiveDate, NaiveDate) {
        let month = date.with_day(1).unwrap_or(date);
        match self {
            Self::Day => (date, date),
            Self::Week => (date.week(Weekday::Mon).first_day(), date.week(Weekday::Mon).last_day()),
            Self::Month => (month, month + Months::new(1) - Days::new(1)),
        }
    }
}

fn between(filters: &Filters, first: NaiveDate, last: NaiveDate) -> Filters {
    Filters { since: Some(first.to_string()), until: Some(last.to_string()), ..filters.clone() }
}

/// Stacked bars, from a report by day and by the view's split.
pub(super) fn bars(report: &Report, view: View, filters: &Filters) -> Markup {
    let rows = report.groups.iter().filter_map(|group| {
        Some((
            group.keys[0].parse::<NaiveDate>().ok()?,
            group.keys[1].as_str(),
            view.measure.of(&group.totals),
        ))
    });
    let rows: Vec<_> = rows.collect();
    let (Some(&(first, ..)), Some(&(last, ..))) = (rows.first(), rows.last()) else {
        return html! {};
    };
    let period = match (last - first).num_days() {
        ..=92 => Period::Day,
        93..=730 => Period::Week,
        _ => Period::Month,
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
        estimated.extend(
            group.keys[0]
                .parse()
                .map(|date| (period.around(date).0, rank_of(&series, &group.keys[1]))),
        );
    }

    // At least a week wide, so that a single day is not one slab.
    let starts = std::iter::successors(Some(period.around(last).0), |start| {
        Some(period.around(start.pred_opt()?).0)
    });
    let starts = starts
        .enumerate()
        .take_while(|(index, start)| *index < 7 || period.around(*start).1 >= first)
        .take(MAX_BARS);
    let mut stacks: BTreeMap<_, _> = starts.map(|(_, start)| (start, [0.0; SERIES + 1])).collect();
    for (date, key, amount) in &rows {
        if let Some(stack) = stacks.get_mut(&period.around(*date).0) {
            stack[rank_of(&series, key)] += amount;
        }
    }
    let top = round_up(stacks.values().map(|stack| stack.iter().sum()).fold(0.0, f64::max));
    let (slot, y_of) =
        (100.0 / stacks.len() as f64, |amount: f64| PLOT_TOP + PLOT_HEIGHT * (1.0 - amount / top));
    let date_format = match period {
        Period::Month => "%b %Y",
        _ if first.year() != last.year() => "%-d %b %y",
        _ => "%-d %b",
    };

    html! {
        svg.bars.chart height=(PLOT_TOP + PLOT_HEIGHT + 22.0) role="group" aria-label="Usage over time" {
            @for share in [0.0, 0.5, 1.0] {
                line x1="0" x2="100%" y1=(y_of(top * share)) y2=(y_of(top * share)) {}
                text x="-8" y=(y_of(top * share) + 4.0) text-anchor="end" { (view.measure.show(top * share)) }
            }
            @for (index, (start, stack)) in stacks.iter().enumerate() {
                @let span = between(filters, (*start).max(first), period.around(*start).1.min(last));
                @for (rank, amount) in stack.iter().enumerate().filter(|(_, amount)| **amount > 0.0) {
                    @let key = series.get(rank);
                    a href=(sessions_address(&key.map_or_else(|| span.clone(), |key| view.split.narrow(&span, key)))) tabindex="-1" {
                        rect class={ "series-" (rank) } x=(format!("{:.2}%", slot * (index as f64 + 0.12))) width=(format!("{:.2}%", slot * 0.76))
                            y=(format!("{:.1}", y_of(stack[..=rank].iter().sum()))) height=(format!("{:.1}", PLOT_HEIGHT * amount / top)) {
                            title { (start.format(date_format)) " · " (key.map_or("others", |key| view.split.label(key))) " · " @if estimated.contains(&(*start, rank)) { "~" } (view.measure.show(*amount)) }
                        }
                    }
                }
                @if index % stacks.len().div_ceil(6) == 0 {
                    text x=(format!("{:.2}%", slot * (index as f64 + 0.5))) y=(PLOT_TOP + PLOT_HEIGHT + 17.0) text-anchor="middle" { (start.format(date_format)) }
                }
            }
        }
        p.legend {
            @for (rank, key) in series.iter().enumerate() {
                a href=(sessions_address(&view.split.narrow(filters, key))) { i class={ "series-" (rank) } {} (view.split.label(key)) }
            }
            @if has_others { span { i class={ "series-" (SERIES) } {} "others" } }
        }
    }
}

fn rank_of(series: &[&str], key: &str) -> usize {
    series.iter().position(|known| *known == key).unwrap_or(SERIES)
}

/// A round number that is at least `amount`, for the top of an axis.
fn round_up(amount: f64) -> f64 {
    let unit = 10_f64.powf(amount.max(0.02).log10().floor());
    [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * unit)
        .find(|top| *top >= amount.max(0.02))
        .unwrap_or(10.0 * unit)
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
