//! The tiles, tables and charts that these pages share.

use std::collections::HashMap;

use annals_app::{Filters, format};
use chrono::NaiveDate;
use maud::{Markup, html};

use crate::{
    address::{encode, url},
    usage::{
        charts::between,
        plot::{Axis, Block},
    },
};

/// More than this are folded away.
pub(super) const TOP_ROWS: usize = 10;

/// Each is a name, a figure and a note.
pub(super) fn tiles<const N: usize>(tiles: [(&str, String, String); N]) -> Markup {
    html! { div.tiles { @for (name, figure, note) in tiles { div.card.tile { span { (name) } strong { (figure) } small { (note) } } } } }
}

/// A card with a table, whose first column is a name and whose others are figures.
pub(super) fn table(title: &str, about: &str, headings: &[&str], rows: Vec<Vec<Markup>>) -> Markup {
    let part = |rows: &[Vec<Markup>]| {
        html! {
            div.figures { table {
                thead { tr { @for heading in headings { th { (heading) } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
            } }
        }
    };
    let (top, rest) = rows.split_at(if rows.len() > TOP_ROWS + 2 { TOP_ROWS } else { rows.len() });
    html! {
        @if !rows.is_empty() {
            section.card aria-label=(title) {
                h2 { (title) span.about.minor { (about) } }
                (part(top))
                @if !rest.is_empty() { details.rest { summary { (rest.len()) " more" } (part(rest)) } }
            }
        }
    }
}

/// Plain cells.
pub(super) fn cells<const N: usize>(texts: [String; N]) -> Vec<Markup> {
    texts.into_iter().map(|text| html! { (text) }).collect()
}

/// A count of things that went wrong.
pub(super) fn faults(count: u64) -> Markup {
    html! { span.worse[count > 0] { (format::count(count)) } }
}

/// A card with a bar for each name, as long as its share of `whole`.
pub(super) fn shares(
    title: &str,
    whole: f64,
    rows: impl IntoIterator<Item = (String, f64, String)>,
) -> Markup {
    html! {
        section.card aria-label=(title) {
            h2 { (title) }
            @for (name, amount, figure) in rows {
                div.share {
                    span.name { (name) } span {} span { (figure) }
                    progress.share-bar value=(format!("{:.4}", amount / whole.max(f64::MIN_POSITIVE))) aria-hidden="true" {}
                }
            }
        }
    }
}

/// A card with stacked bars of counts, from `days` in order. Each series has a name and a class.
/// With `filters`, each bar leads to the report on its days.
pub(super) fn over_time<const N: usize>(
    title: &str,
    series: [(&str, &str); N],
    days: &[(NaiveDate, [u64; N])],
    filters: Option<&Filters>,
) -> Markup {
    let (Some((first, _)), Some((last, _))) = (days.first(), days.last()) else { return html! {} };
    let (axis, mut stacks) = (Axis::new(*first, *last), HashMap::new());
    for (date, counts) in days {
        let stack = stacks.entry(axis.start_of(*date)).or_insert([0; N]);
        stack.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }
    let blocks = |start, (first, last)| {
        let address = filters.map(|it| url("/diagnostics", &[encode(&between(it, first, last))]));
        let counts = stacks.get(&start).into_iter().flatten().zip(series);
        Vec::from_iter(counts.map(|(count, (name, class))| Block {
            class: class.into(),
            amount: *count as f64,
            address: address.clone(),
            caption: format!("{name} · {}", format::count(count)),
        }))
    };
    let show = |amount: f64| {
        if amount.fract() == 0.0 { format::abbreviated(amount as u64) } else { String::new() }
    };
    html! {
        section.card {
            h2 { (title) output.about {} }
            (axis.plot(title, 2.0, show, blocks))
            p.legend { @for (name, class) in series { span { i class=(class) {} (name) } } }
        }
    }
}
