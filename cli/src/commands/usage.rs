//! `annals usage`.

use std::io;

use annals_api::wire;
use annals_domain::Tokens;
use annals_eventstore::Store;
use annals_projections::usage::{self, Certainty, Dimension, Report, Totals};
use chrono::Utc;

use super::list::nothing_recorded;
use crate::{
    app::App,
    args::Usage,
    error::Result,
    term::{
        self, Column, Output, Table, format, spreadsheet_safe,
        style::{PLAIN, STRONG, Style},
        tell,
    },
};

struct View<'a> {
    dimensions: &'a [Dimension],
    report: Report,
}

pub async fn run(app: &App, store: &Store, usage: &Usage) -> Result {
    let (filter, prices, zone) =
        (usage.filters.resolve(app.zone, Utc::now())?, app.prices()?, app.zone);
    let mut report = usage::report(store, &filter, &usage.by, &prices, zone).await?;
    let all_rows = report.groups.len();
    let left_out =
        all_rows.saturating_sub(if usage.limit == 0 { all_rows } else { usage.limit as usize });
    let oldest_first = usage.by.first().is_some_and(|first| first.is_time());
    report.groups.drain(if oldest_first { 0..left_out } else { all_rows - left_out..all_rows });

    report.load_sessions(store, &usage.by).await?;
    let view = View { dimensions: &usage.by, report };

    if app.options.json {
        app.output().json(&wire::Usage::new(&view.report, &usage.by, prices.as_of()))?;
    } else if usage.csv {
        view.write_csv(app.output())?;
    } else if all_rows > 0 {
        view.table().print(app.output())?;
    }

    if all_rows == 0 {
        tell(usage.filters.explain_empty().unwrap_or_else(nothing_recorded));
    } else if left_out > 0 {
        tell(format_args!(
            "Showing {} of {all_rows} rows; the total covers them all. `--limit 0` shows every row.",
            all_rows - left_out
        ));
    }
    format::doubts(&view.report.totals).into_iter().for_each(tell);
    if !view.report.totals.unpriced_models.is_empty() {
        let models = Vec::from_iter(view.report.totals.unpriced_models.iter().map(String::as_str))
            .join(", ");
        let file = app.paths.prices_file();
        tell(format_args!(
            "The cost leaves out models that have no price: {models}. You can add prices in {}.",
            file.display()
        ));
    }
    Ok(())
}

impl View<'_> {
    fn write_csv(&self, mut out: Output) -> io::Result<()> {
        let figures = [
            "sessions",
            "prompts",
            "tool_calls",
            "input",
            "output",
            "cache_read",
            "cache_write",
            "cost_usd",
            "unpriced_models",
            "accuracy",
            "sessions_unknown",
        ];
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(
            self.report
                .named_keys(self.dimensions, None)
                .into_iter()
                .map(|(name, _)| name)
                .chain(figures),
        )?;
        for group in &self.report.groups {
            let totals = &group.totals;
            let keys = self
                .report
                .named_keys(self.dimensions, Some(group))
                .into_iter()
                .map(|(_, key)| spreadsheet_safe(key));
            let cost = totals.cost_usd().map(|usd| format!("{usd:.6}")).unwrap_or_default();
            let unpriced = spreadsheet_safe(
                &Vec::from_iter(totals.unpriced_models.iter().map(String::as_str)).join(" "),
            );
            let is_known = totals.certainty() != Certainty::Unknown;
            let tokens = tokens(totals)
                .map(|count| if is_known { count.to_string() } else { String::new() });
            let accuracy = format::variant(&totals.certainty());
            let unknown = totals.sessions_with(Certainty::Unknown).to_string();
            csv.write_record(
                keys.chain(counts(totals).map(|count| count.to_string()))
                    .chain(tokens)
                    .chain([cost, unpriced, accuracy, unknown]),
            )?;
        }
        csv.flush()?;
        out.put(PLAIN, String::from_utf8_lossy(csv.get_ref()))?;
        out.finish()
    }

    fn table(&self) -> Table {
        let keys =
            self.dimensions.iter().map(|dimension| Column::text(dimension.name()).shrinks_to(20));
        let mut table = Table::new(keys.chain([
            Column::number("sessions").expendable(1),
            Column::number("prompts").expendable(2),
            Column::number("tools").expendable(0),
            Column::number("input"),
            Column::number("output"),
            Column::number("cache read").expendable(4),
            Column::number("cache write").expendable(3),
            Column::number("cost"),
        ]));
        let mut add = |style: Style, keys: Vec<String>, totals: &Totals| {
            let tokens = tokens(totals).map(|count| format::hedged(format::count(count), totals));
            let figures = counts(totals)
                .map(format::count)
                .into_iter()
                .chain(tokens)
                .chain([format::cost(totals)]);
            table.row(keys.into_iter().chain(figures).map(|text| (style, text)));
        };
        for group in &self.report.groups {
            let shown = |key: &String| match self.report.sessions.get(key) {
                Some(card) => {
                    format!("{}  {}", format::short_id(card.id), term::fit(format::title(card), 50))
                }
                None if key.is_empty() => "-".into(),
                None => key.clone(),
            };
            add(PLAIN, group.keys.iter().map(shown).collect(), &group.totals);
        }
        let mut label = vec![String::new(); self.dimensions.len()];
        label[0] = "Total".into();
        add(STRONG, label, &self.report.totals);
        table
    }
}

fn counts(totals: &Totals) -> [i64; 3] {
    [totals.sessions() as i64, totals.prompts, totals.tool_calls]
}

fn tokens(totals: &Totals) -> [u64; 4] {
    let Tokens { input, output, cache_read, cache_write } = totals.tokens;
    [input, output, cache_read, cache_write]
}
