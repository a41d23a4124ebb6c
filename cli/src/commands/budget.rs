//! `annals budget`.

use std::path::PathBuf;

use annals_app::{
    budgets::{self, Budget, BudgetPeriod, BudgetUse},
    format,
    limits::NEARLY_USED_PERCENT,
};
use annals_config::agents::cents;
use clap::Subcommand;

use super::agents::refuse_agents;
use crate::{
    context::Cli,
    error::Result,
    term::{
        Column, Table,
        style::{BAD, FAINT, ID, PLAIN, WARN},
        tell,
    },
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show each budget, and how much of it is spent
    List,
    /// Add a budget, or change the amount of one
    Add {
        /// The amount, at list prices
        #[arg(value_name = "DOLLARS", value_parser = cents)]
        amount: u64,
        /// What it is counted over: session, day, week or month
        #[arg(long, value_name = "PERIOD")]
        per: BudgetPeriod,
        /// Count only this project: its name or its folder
        #[arg(long)]
        project: Option<PathBuf>,
        /// Stop sessions once it is spent. Otherwise you are only alerted
        #[arg(long)]
        stop: bool,
    },
    /// Remove a budget
    Remove {
        /// Its number in the list
        number: usize,
    },
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    let app = &cli.open().await?;
    match command.unwrap_or(Command::List) {
        Command::List => {}
        Command::Add { amount, per, project, stop } => {
            refuse_agents("change budgets")?;
            if let Some(old) =
                budgets::add(app, Budget { per, cents: amount, project, stop }).await?
            {
                tell(format_args!("It replaces the budget of {}.", format::dollars(old.dollars())));
            }
        }
        Command::Remove { number } => {
            refuse_agents("change budgets")?;
            budgets::remove(app, number).await?;
        }
    }
    let (all, mut out) = (budgets::list(app).await?, cli.output());
    if cli.options.json {
        return Ok(out.json(&all)?);
    }
    if all.is_empty() {
        tell("There are no budgets. `annals budget add 20 --per day` adds one.");
        return Ok(());
    }
    table(cli, &all).write(&mut out)?;
    out.finish()?;
    if annals_app::service::address(&cli.home.paths).is_none() {
        tell("Budgets are watched only while Annals runs. `annals service start` starts it.");
    }
    Ok(())
}

fn table(cli: &Cli, budgets: &[BudgetUse]) -> Table {
    let mut table = Table::new([
        Column::number("#"),
        Column::text("budget"),
        Column::text("then"),
        Column::number("spent"),
        Column::number("used"),
        Column::text("until"),
    ]);
    for budget in budgets {
        let style = match budget.used_percent {
            100.0.. => BAD,
            NEARLY_USED_PERCENT.. => WARN,
            _ => PLAIN,
        };
        let session = budget.session.map(|id| format!("session {} ends", format::short_id(id)));
        let until = budget.resets_at.map(|at| format::minute(at, cli.home.zone)).or(session);
        table.row([
            (ID, budget.number.to_string()),
            (PLAIN, budget.name()),
            (PLAIN, if budget.stop { "stop" } else { "alert" }.into()),
            (style, budget.spent()),
            (style, format!("{}%", budget.used_percent.floor())),
            (FAINT, until.unwrap_or_default()),
        ]);
    }
    table
}
