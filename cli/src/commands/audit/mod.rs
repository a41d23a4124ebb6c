//! `annals audit`.

mod secrets;
mod tables;

use annals_app::{
    App, Filters,
    audit::{self, AuditQuery, Findings, OUTCOMES, outcome_name},
    json,
    paging::Page,
};
use annals_domain::{Outcome, test_runs::TestResult};
use clap::{Args, Subcommand};

use crate::{
    args::one_of,
    context::Cli,
    error::Result,
    term::{Table, style::PLAIN, tell},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Shell commands that agents ran or tried, newest first
    Commands {
        /// Only those that the policy would ask about or deny
        #[arg(long)]
        risky: bool,
        /// Only those that ran tests with this result
        #[arg(long, value_name = "RESULT", ignore_case = true, value_parser = one_of(&TestResult::ALL, TestResult::name))]
        tests: Option<TestResult>,
        #[command(flatten)]
        filters: ActionFilters,
    },
    /// Files that agents read and wrote, newest first
    Files {
        /// Only those outside the workspace or on a sensitive path
        #[arg(long, visible_alias = "flagged")]
        risky: bool,
        /// Only changes
        #[arg(long, conflicts_with = "reads")]
        writes: bool,
        /// Only reads
        #[arg(long)]
        reads: bool,
        /// Only deletions
        #[arg(long, conflicts_with = "reads")]
        deletes: bool,
        #[command(flatten)]
        filters: ActionFilters,
    },
    /// Keys, tokens and passwords that are in the record, masked
    Secrets(secrets::Arguments),
}

#[derive(Debug, Args)]
pub struct ActionFilters {
    /// Only commands or paths that contain this, in any case
    #[arg(value_name = "TEXT")]
    containing: Option<String>,
    /// Only those with this outcome
    #[arg(long, ignore_case = true, value_parser = one_of(&OUTCOMES, outcome_name))]
    outcome: Option<Outcome>,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
    #[command(flatten)]
    options: ReportOptions,
}

#[derive(Debug, Args)]
pub struct ReportOptions {
    /// Only this session and its sub-agents
    #[arg(long)]
    session: Option<String>,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// At most this many; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 0)]
    limit: u32,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(cli: &Cli, app: &App, command: &Command) -> Result {
    match command {
        Command::Commands { risky, tests, filters } => {
            let query =
                AuditQuery { tests: tests.map(|it| it.name().into()), ..filters.query(*risky) };
            let found =
                audit::commands(app, &query, &filters.options.filters, filters.options.page())
                    .await?;
            let none = if *risky { "No risky commands." } else { "No commands." };
            filters.options.report::<_, json::Command>(cli, found, tables::commands, none)
        }
        Command::Files { risky, writes, reads, deletes, filters } => {
            let query = AuditQuery {
                writes: (*writes || *reads).then_some(*writes),
                deletes: Some(*deletes),
                ..filters.query(*risky)
            };
            let found =
                audit::files(app, &query, &filters.options.filters, filters.options.page()).await?;
            let none = if *risky { "No flagged files." } else { "No files." };
            filters.options.report::<_, json::FileUse>(cli, found, tables::files, none)
        }
        Command::Secrets(given) => secrets::run(cli, app, given).await,
    }
}

impl ActionFilters {
    fn query(&self, risky: bool) -> AuditQuery {
        AuditQuery {
            session: self.options.session.clone(),
            risky: Some(risky),
            outcome: self.outcome.map(|it| outcome_name(it).into()),
            q: self.containing.clone(),
            reveal: Some(self.reveal),
            ..AuditQuery::default()
        }
    }
}

impl ReportOptions {
    fn page(&self) -> Page {
        Page::first(self.limit)
    }

    fn report<F, W: From<F> + json::Tabular>(
        &self,
        cli: &Cli,
        Findings { items, next }: Findings<F>,
        table: impl Fn(&Cli, &[F]) -> Table,
        none: &str,
    ) -> Result {
        let shown = items.len();
        if cli.options.json {
            cli.output().json(&Vec::from_iter(items.into_iter().map(W::from)))?;
        } else if self.csv {
            let mut out = cli.output();
            out.put(PLAIN, json::csv(items.into_iter().map(W::from)))?;
            out.finish()?;
        } else if shown > 0 {
            table(cli, &items).print(cli.output())?;
        }
        if shown == 0 {
            tell(self.filters.explain_empty().unwrap_or(none));
        } else if next.is_some() {
            tell(format_args!(
                "Showing the newest {shown}; there are more. `--limit 0` shows them all."
            ));
        }
        Ok(())
    }
}
