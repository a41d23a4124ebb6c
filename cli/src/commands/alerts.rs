//! `annals alerts`.

use annals_app::alerts;
use clap::Subcommand;
use serde_json::json;

use crate::{
    context::Cli,
    error::{Error, Result},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Send a sample alert to the desktop, the webhook and the command
    Test,
}

pub async fn run(cli: &Cli, Command::Test: Command) -> Result {
    let outcomes = alerts::test(&cli.home).await?;
    let json =
        outcomes.iter().map(|(to, outcome)| json!({"to": to, "problem": outcome.as_ref().err()}));
    let lines = outcomes.iter().map(|(to, outcome)| match outcome {
        Ok(()) => format!("{to}: sent"),
        Err(problem) => format!("{to}: {problem}"),
    });
    cli.say(&Vec::from_iter(json), Vec::from_iter(lines).join("\n"))?;
    // The desktop is on by default, also where there is none.
    match outcomes
        .iter()
        .all(|(to, outcome)| outcome.is_ok() || *to == "desktop" && outcomes.len() > 1)
    {
        true => Ok(()),
        false => {
            Err(Error::Failed("not all of it arrived. Check the settings under `alerts`".into()))
        }
    }
}
