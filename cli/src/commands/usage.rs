//! `annals usage`.

use std::io;

use annals_app::{
    App, format,
    history::nothing_recorded,
    json,
    usage::{self, Certainty, Dimension, Ranking, Report, Rows, Totals},
};
use annals_domain::{Relation, Tokens};

use crate::{
    args::Usage,
    context::Cli,
    error::Result,
    term::{
        self, Column, Output, Table, spreadsheet_safe,
        style::{PLAIN, STRONG, Style},
        tell,
    },
};

struct View<'a> {
    dimensions: &'a [Dimension],
    report: &'a Report,
}

pub async fn run(cli: &Cli, app: &App, given: &Usage) -> Result {
    let rows = if given.limit == 0 { Rows::All } else { Rows::Top(given.limit as usize) };
    let ranking = if cli.options.json || given.csv { Ranking::Own } else { Ranking::WithSubAgents };
    let found = usage::report(app, &given.filters, given.by.clone(), rows, ranking).await?;
    let (view, all_rows) =
        (View { dimensions: &found.dimensions, report: &found.report }, found.all_rows);
    let left_out = all_rows - found.report.groups.len();
    if cli.options.json {
        cli.output().json(&json::Usage::new(&found))?;
    } else if given.csv {
        view.write_csv(cli.output())?;
    } else if all_rows > 0 {
        view.table().print(cli.output())?;
    }

    if all_rows == 0 {
        tell(given.filters.explain_empty().map_or_else(nothing_recorded, Into::into));
    } else if left_out > 0 {
        tell(format_args!(
            "Showing {} of {all_rows} rows; the total covers them all. `--limit 0` shows every row.",
            all_rows - left_out
        ));
    }
    if ranking == Ranking::WithSubAgents
        && found.report.groups.iter().any(|it| it.with_sub_agents.is_some())
    {
        tell(
            "A session's cost includes its sub-agents (↳). Its other figures are its own, and the total counts each once.",
        );
    }
    format::uncertainty_note(&view.report.totals).into_iter().for_each(tell);
    if !view.report.totals.unpriced_models.is_empty() {
        let models = Vec::from_iter(view.report.totals.unpriced_models.iter().map(String::as_str))
            .join(", ");
        let file = cli.home.paths.prices_file();
        tell(format_args!(
            "The cost leaves out models that have no price: {models}. `annals prices update` gets the latest, and you can add your own in {}.",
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
        let is_by_session = self.dimensions.contains(&Dimension::Session);
        let dollars =
            |totals: &Totals| totals.cost_usd().map(|usd| format!("{usd:.6}")).unwrap_or_default();
        let mut csv = csv::Writer::from_writer(Vec::new());
        csv.write_record(
            self.report
                .named_keys(self.dimensions, None)
                .into_iter()
                .map(|(name, _)| name)
                .chain(figures)
                .chain(is_by_session.then_some("total_cost_usd")),
        )?;
        for group in &self.report.groups {
            let totals = &group.totals;
            let keys = self
                .report
                .named_keys(self.dimensions, Some(group))
                .into_iter()
                .map(|(_, key)| spreadsheet_safe(key));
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
                    .chain([dollars(totals), unpriced, accuracy, unknown])
                    .chain(is_by_session.then(|| dollars(group.whole()))),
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
        let mut add = |style: Style, keys: Vec<String>, totals: &Totals, whole: Option<&Totals>| {
            let tokens =
                tokens(totals).map(|count| format::with_certainty(format::count(count), totals));
            let figures = counts(totals)
                .map(format::count)
                .into_iter()
                .chain(tokens)
                .chain([format::session_cost(totals, whole)]);
            table.row(keys.into_iter().chain(figures).map(|text| (style, text)));
        };
        for group in &self.report.groups {
            let shown = |key: &String| match self.report.sessions.get(key) {
                Some(card) => {
                    let mark = if matches!(card.parent, Some((_, Relation::SubAgent))) {
                        "↳ "
                    } else {
                        ""
                    };
                    format!(
                        "{}  {mark}{}",
                        format::short_id(card.id),
                        term::fit(format::title(card), 50)
                    )
                }
                None if key.is_empty() => "-".into(),
                None => key.clone(),
            };
            add(
                PLAIN,
                group.keys.iter().map(shown).collect(),
                &group.totals,
                group.with_sub_agents.as_ref(),
            );
        }
        let mut label = vec![String::new(); self.dimensions.len()];
        label[0] = "Total".into();
        add(STRONG, label, &self.report.totals, None);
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
