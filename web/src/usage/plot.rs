//! Stacked bars over time. Widths are percentages, so they fit the page without scaling their text.

use std::ops::RangeInclusive;

use chrono::{Datelike, Days, Months, NaiveDate, NaiveDateTime, TimeDelta, Weekday};
use maud::{Markup, html};

const PLOT_HEIGHT: f64 = 180.0;
const PLOT_TOP: f64 = 18.0;
/// One stray date must not squeeze the rest of the chart flat.
const MAX_BARS: usize = 120;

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

/// The days that a chart covers.
pub(crate) struct Axis {
    first: NaiveDate,
    last: NaiveDate,
    period: Period,
}

/// One part of a bar.
pub(crate) struct Block {
    pub class: String,
    pub amount: f64,
    /// Where it leads.
    pub address: Option<String>,
    /// What it says of itself, after its date.
    pub caption: String,
}

impl Axis {
    pub fn new(first: NaiveDate, last: NaiveDate) -> Self {
        let period = match (last - first).num_days() {
            ..=92 => Period::Day,
            93..=730 => Period::Week,
            _ => Period::Month,
        };
        Self { first, last, period }
    }

    /// The first day of the bar that `date` is in.
    pub fn start_of(&self, date: NaiveDate) -> NaiveDate {
        self.period.around(date).0
    }

    /// `blocks` is given each bar's start, and the first and last of its days that are covered.
    /// The scale, whose marks `show` writes, goes up to `least` at least.
    pub fn plot(
        &self,
        label: &str,
        least: f64,
        show: impl Fn(f64) -> String,
        blocks: impl Fn(NaiveDate, (NaiveDate, NaiveDate)) -> Vec<Block>,
    ) -> Markup {
        let Self { first, last, period } = *self;
        // At least a week wide, so that a single day is not one slab.
        let starts = std::iter::successors(Some(self.start_of(last)), |start| {
            Some(self.start_of(start.pred_opt()?))
        });
        let starts = starts
            .enumerate()
            .take_while(|(index, start)| *index < 7 || period.around(*start).1 >= first);
        let bar = |(_, start): (_, NaiveDate)| {
            (start, blocks(start, (start.max(first), period.around(start).1.min(last))))
        };
        let mut bars = Vec::from_iter(starts.take(MAX_BARS).map(bar));
        bars.reverse();

        let date_format = match period {
            Period::Month => "%b %Y",
            _ if first.year() != last.year() => "%-d %b %y",
            _ => "%-d %b",
        };
        let named =
            |(start, blocks): (NaiveDate, _)| (start.format(date_format).to_string(), blocks);
        draw(label, least, show, &Vec::from_iter(bars.into_iter().map(named)))
    }
}

/// The same as [`Axis::plot`], with a bar for each of the last hours of `span`.
pub(crate) fn hours(
    span: RangeInclusive<NaiveDateTime>,
    label: &str,
    least: f64,
    show: impl Fn(f64) -> String,
    blocks: impl Fn(NaiveDateTime) -> Vec<Block>,
) -> Markup {
    let all = (*span.end() - *span.start()).num_hours() + 1;
    let drawn = all.clamp(24, MAX_BARS as i64);
    let starts = (0..drawn).rev().map(|back| *span.end() - TimeDelta::hours(back));
    let bars = starts.map(|start| (start.format("%-d %b %R").to_string(), blocks(start)));
    html! {
        (draw(label, least, show, &Vec::from_iter(bars)))
        @if drawn < all { p.note { "These are the last " (drawn) " hours. Choose an earlier end to see others." } }
    }
}

/// Draws `bars`, each with its name.
fn draw(
    label: &str,
    least: f64,
    show: impl Fn(f64) -> String,
    bars: &[(String, Vec<Block>)],
) -> Markup {
    let height = |blocks: &[Block]| blocks.iter().map(|block| block.amount).sum::<f64>();
    let top = round_up(bars.iter().map(|(_, blocks)| height(blocks)).fold(least, f64::max));
    let (slot, y_of) =
        (100.0 / bars.len() as f64, |amount: f64| PLOT_TOP + PLOT_HEIGHT * (1.0 - amount / top));
    html! {
        svg.bars.chart height=(PLOT_TOP + PLOT_HEIGHT + 22.0) role="group" aria-label=(label) {
            @for share in [0.0, 0.5, 1.0] {
                line x1="0" x2="100%" y1=(y_of(top * share)) y2=(y_of(top * share)) {}
                text x="-8" y=(y_of(top * share) + 4.0) text-anchor="end" { (show(top * share)) }
            }
            @for (index, (name, blocks)) in bars.iter().enumerate() {
                @for (place, block) in blocks.iter().enumerate().filter(|(_, block)| block.amount > 0.0) {
                    a href=[&block.address] tabindex="-1" {
                        rect class=(block.class) x=(format!("{:.2}%", slot * (index as f64 + 0.12))) width=(format!("{:.2}%", slot * 0.76))
                            y=(format!("{:.1}", y_of(height(&blocks[..=place])))) height=(format!("{:.1}", PLOT_HEIGHT * block.amount / top)) {
                            title { (name) " · " (block.caption) }
                        }
                    }
                }
                @if index % bars.len().div_ceil(6) == 0 {
                    text x=(format!("{:.2}%", slot * (index as f64 + 0.5))) y=(PLOT_TOP + PLOT_HEIGHT + 17.0) text-anchor="middle" { (name) }
                }
            }
        }
    }
}

/// A round number that is at least `amount`, for the top of an axis.
pub(crate) fn round_up(amount: f64) -> f64 {
    let unit = 10_f64.powf(amount.log10().floor());
    [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * unit)
        .find(|top| *top >= amount)
        .unwrap_or(10.0 * unit)
}
