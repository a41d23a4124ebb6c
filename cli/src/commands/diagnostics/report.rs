//! `annals diagnostics`: the report on agents.

use std::io;

use annals_app::{
    App, Filters, Zone,
    diagnostics::{
        self, Change, Figures, Finding, Named, Report, SessionCounts, ToolCalls, ToolRow,
    },
    format::{self, count, counted},
    history::nothing_recorded,
};
use annals_diagnostics::wording::{self, Comparison, percent, time, total_time};

use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Output, Table,
        style::{BAD, FAINT, GOOD, ID, PLAIN, STRONG, Style},
        tell,
    },
};

type Cell = (Style, String);

struct View {
    out: Output,
    zone: Zone,
    limit: usize,
    /// The rows and findings that the limit has cut.
    left_out: usize,
}

pub async fn run(cli: &Cli, app: &App, filters: &Filters, limit: usize) -> Result {
    let report = diagnostics::report(app, filters).await?;
    let is_empty = report.totals.sessions.total == 0;
    if cli.options.json {
        cli.output().json(&report)?;
    } else if !is_empty {
        let limit = if limit == 0 { usize::MAX } else { limit };
        let mut view = View { out: cli.output().paged(), zone: cli.home.zone, limit, left_out: 0 };
        view.write(&report)?;
        view.out.finish()?;
        if view.left_out > 0 {
            tell(format_args!(
                "The tables leave out {}. `--limit 0` shows every row.",
                counted(view.left_out, "row")
            ));
        }
    }
    if is_empty {
        tell(filters.explain_empty().map_or_else(nothing_recorded, Into::into));
    }
    Ok(())
}

impl View {
    fn write(&mut self, report: &Report) -> io::Result<()> {
        self.summary(&report.totals)?;
        let columns = ["sessions", "completed", "failed", "interrupted", "running", "empty"];
        self.table(
            "category",
            columns.map(Column::number),
            report.categories.iter().map(|(category, counts)| {
                let SessionCounts { total, completed, failed, interrupted, running, empty } =
                    *counts;
                (
                    category.title(),
                    [total, completed, failed, interrupted, running, empty]
                        .map(|it| (PLAIN, count(it))),
                )
            }),
        )?;

        let columns = ["calls", "failed", "rate", "median", "p95", "refused", "total time"];
        self.table(
            "tool",
            columns.map(Column::number),
            report.tools.iter().map(|ToolRow { name, tool_calls }| {
                let more = [count(tool_calls.refused), total_time(tool_calls.durations.total_ms)];
                (name.as_str(), calls(tool_calls).into_iter().chain(more.map(|text| (PLAIN, text))))
            }),
        )?;
        self.named("model", &report.models)?;
        self.named("agent", &report.agents)?;
        self.change(&report.change)?;
        report.findings.chunk_by(|a, b| a.kind == b.kind).try_for_each(|alike| self.findings(alike))
    }

    fn summary(&mut self, totals: &Figures) -> io::Result<()> {
        let Figures { sessions, tool_calls: calls, responses, .. } = totals;
        let parts = |parts: &[(u64, &str)]| {
            let some = parts.iter().filter(|(number, _)| *number > 0);
            Vec::from_iter(some.map(|(number, what)| format!("{} {what}", count(number))))
                .join(", ")
        };
        let by_status = parts(&[
            (sessions.completed, "completed"),
            (sessions.failed, "failed"),
            (sessions.interrupted, "interrupted"),
            (sessions.running, "running"),
            (sessions.empty, "empty"),
        ]);
        let by_outcome = parts(&[
            (calls.ok, "ok"),
            (calls.failed, "failed"),
            (calls.refused, "refused"),
            (calls.interrupted, "interrupted"),
            (calls.unknown, "unknown"),
        ]);
        let waits = responses
            .median_ms
            .map(|median| format!("median {}, p95 {}", time(Some(median)), time(responses.p95_ms)));
        for (name, figure, note) in [
            ("Sessions", count(sessions.total), by_status),
            ("Tool calls", count(calls.total), by_outcome),
            ("Model calls", count(totals.model_calls), waits.unwrap_or_default()),
            ("API errors", count(totals.api_errors), parts(&[(totals.retries, "retried")])),
            ("Interruptions", count(totals.interruptions), String::new()),
            ("Compactions", count(totals.compactions), String::new()),
            ("Cache hit rate", percent(totals.cache_hit_rate), String::new()),
        ] {
            self.out.put(FAINT, format!("{name:<14}"))?.put(STRONG, format!("{figure:>9}"))?;
            self.out.line(PLAIN, format!("  {note}").trim_end())?;
        }
        Ok(())
    }

    fn table<'a, Cells: IntoIterator<Item = Cell>>(
        &mut self,
        heading: &str,
        columns: impl IntoIterator<Item = Column>,
        rows: impl ExactSizeIterator<Item = (&'a str, Cells)>,
    ) -> io::Result<()> {
        if rows.len() == 0 {
            return Ok(());
        }
        self.left_out += rows.len().saturating_sub(self.limit);
        let mut table =
            Table::new([Column::text(heading).shrinks_to(16)].into_iter().chain(columns));
        for (name, cells) in rows.take(self.limit) {
            let name = if name.is_empty() { "(not recorded)" } else { name };
            table.row([(PLAIN, name.into())].into_iter().chain(cells));
        }
        self.out.end_line()?;
        table.write(&mut self.out)
    }

    fn named(&mut self, heading: &str, rows: &[Named]) -> io::Result<()> {
        let columns = ["tool calls", "failed", "rate", "median", "p95"].map(Column::number);
        let more = [("model calls", 4), ("errors", 5), ("median", 1), ("p95", 0), ("cached", 3)];
        let more = more.map(|(heading, order)| Column::number(heading).expendable(order));
        self.table(
            heading,
            columns.into_iter().chain(more),
            rows.iter().map(|Named { name, figures }| {
                let more = [
                    (PLAIN, count(figures.model_calls)),
                    (alarm(figures.api_errors), count(figures.api_errors)),
                    (PLAIN, time(figures.responses.median_ms)),
                    (PLAIN, time(figures.responses.p95_ms)),
                    (PLAIN, percent(figures.cache_hit_rate)),
                ];
                (name.as_str(), calls(&figures.tool_calls).into_iter().chain(more))
            }),
        )
    }

    fn change(&mut self, change: &Change) -> io::Result<()> {
        let Change { current, previous } = change;
        let [since, until] = [current.since, current.until].map(|at| format::minute(at, self.zone));
        self.out.end_line()?;
        if current.figures.sessions.total + previous.figures.sessions.total == 0 {
            let said = format!(
                "Nothing happened from {since} to {until}, or in as long before. --since chooses the period."
            );
            return self.out.line(FAINT, said);
        }
        self.out.line(STRONG, format!("From {since} to {until}, against as long before"))?;
        let numbers = ["now", "before", "change"].map(Column::number);
        let mut table = Table::new([Column::text("figure")].into_iter().chain(numbers));
        for compared in Comparison::all(change) {
            let style =
                compared.is_better().map_or(PLAIN, |is_better| if is_better { GOOD } else { BAD });
            let cells = format::compared(&compared);
            table.row(
                cells.map(|text| (PLAIN, text)).into_iter().chain([(style, compared.difference())]),
            );
        }
        table.write(&mut self.out)
    }

    fn findings(&mut self, alike: &[Finding]) -> io::Result<()> {
        self.left_out += alike.len().saturating_sub(self.limit);
        let mut table = Table::new([
            Column::text("annals show"),
            Column::text("what").shrinks_to(24),
            Column::text("title").shrinks_to(16).expendable(0),
        ]);
        for finding in alike.iter().take(self.limit) {
            let subject = format::finding_subject(finding);
            let what = Vec::from_iter(
                [wording::extent(finding), subject.unwrap_or_default()]
                    .into_iter()
                    .filter(|it| !it.is_empty()),
            );
            table.row([
                (ID, format!("{} --step {}", format::short_id(finding.session), finding.step)),
                (PLAIN, crate::term::fit(&what.join(": "), 90)),
                (FAINT, crate::term::fit(&finding.title, 50)),
            ]);
        }
        self.out.end_line()?;
        self.out.line(STRONG, format!("{} ({})", alike[0].kind.title(), count(alike.len())))?;
        table.write(&mut self.out)
    }
}

fn alarm(faults: u64) -> Style {
    if faults > 0 { BAD } else { PLAIN }
}

fn calls(calls: &ToolCalls) -> [Cell; 5] {
    [
        (PLAIN, count(calls.total)),
        (alarm(calls.failed), count(calls.failed)),
        (PLAIN, percent(calls.failure_rate)),
        (PLAIN, time(calls.durations.median_ms)),
        (PLAIN, time(calls.durations.p95_ms)),
    ]
}
