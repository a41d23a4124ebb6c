//! `annals audit`.

mod secrets;
mod tables;

use annals_api::audit as wire;
use annals_domain::{Outcome, policy::Verdict};
use annals_eventstore::Store;
use annals_projections::{
    Filter,
    audit::{self, FileQuery, OUTCOMES, Page, Query, outcome_name},
    sessions,
};
use chrono::Utc;
use clap::{Args, Subcommand};

use crate::{
    app::App,
    args::{Filters, one_of},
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
        #[command(flatten)]
        deeds: Deeds,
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
        #[command(flatten)]
        deeds: Deeds,
    },
    /// Keys, tokens and passwords that are in the record, masked
    Secrets(secrets::Arguments),
}

#[derive(Debug, Args)]
pub struct Deeds {
    /// Only commands or paths that contain this, in any case
    #[arg(value_name = "TEXT")]
    containing: Option<String>,
    /// Only what ended this way
    #[arg(long, ignore_case = true, value_parser = one_of(&OUTCOMES, outcome_name))]
    outcome: Option<Outcome>,
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Debug, Args)]
pub struct Scope {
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

pub async fn run(app: &App, store: &Store, command: &Command) -> Result {
    match command {
        Command::Commands { risky, deeds } => {
            let (query, policy) =
                (deeds.query(app, store).await?, annals_config::load_policy(&app.paths)?);
            let least = if *risky { Verdict::Ask } else { Verdict::Allow };
            let found = audit::commands(store, &query, &policy, least).await?;
            let none = if *risky { "No risky commands." } else { "No commands." };
            deeds.scope.report::<_, wire::Command>(app, found, tables::commands, none)
        }
        Command::Files { risky, writes, reads, deeds } => {
            let which =
                FileQuery { flagged: *risky, writes: (*writes || *reads).then_some(*writes) };
            let found = audit::files(store, &deeds.query(app, store).await?, which).await?;
            let none = if *risky { "No flagged files." } else { "No files." };
            deeds.scope.report::<_, wire::FileUse>(app, found, tables::files, none)
        }
        Command::Secrets(given) => secrets::run(app, store, given).await,
    }
}

impl Deeds {
    async fn query(&self, app: &App, store: &Store) -> Result<Query> {
        Ok(Query {
            filter: self.scope.filter(app, store).await?,
            outcome: self.outcome,
            containing: self.containing.clone(),
            limit: self.scope.limit(),
            after: None,
            reveal: self.reveal,
        })
    }
}

impl Scope {
    fn limit(&self) -> Option<usize> {
        (self.limit > 0).then_some(self.limit as usize)
    }

    async fn filter(&self, app: &App, store: &Store) -> Result<Filter> {
        let mut filter = self.filters.resolve(app.zone, Utc::now())?;
        if let Some(name) = &self.session {
            filter.session = Some(sessions::find(store, name).await?);
        }
        Ok(filter)
    }

    fn report<F, W: From<F> + wire::Tabular>(
        &self,
        app: &App,
        Page { items, next }: Page<F>,
        table: fn(&App, &[F]) -> Table,
        none: &str,
    ) -> Result {
        let shown = items.len();
        if app.options.json {
            app.output().json(&Vec::from_iter(items.into_iter().map(W::from)))?;
        } else if self.csv {
            let mut out = app.output();
            out.put(PLAIN, wire::csv(items.into_iter().map(W::from)))?;
            out.finish()?;
        } else if shown > 0 {
            table(app, &items).print(app.output())?;
        }
        if shown == 0 {
            tell(self.filters.explain_empty().as_deref().unwrap_or(none));
        } else if next.is_some() {
            tell(format_args!(
                "Showing the newest {shown}; there are more. `--limit 0` shows them all."
            ));
        }
        Ok(())
    }
}
