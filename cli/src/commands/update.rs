//! `annals update`.

use annals_app::update::{self, Update};

use crate::{context::Cli, error::Result};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only say whether there is a later release
    #[arg(long)]
    check: bool,
    /// Take the release from this mirror. It must be signed all the same
    #[arg(long, value_name = "URL")]
    from: Option<String>,
}

pub async fn run(cli: &Cli, given: &Arguments) -> Result {
    let result = match given.check {
        true => update::check(&cli.home, given.from.as_deref()).await?,
        false => update::update(&cli.home, given.from.as_deref()).await?,
    };
    let Update { current, latest, how, .. } = &result;
    let text = match () {
        () if latest == current => format!("Annals {current} is the latest release."),
        () if !result.updated => {
            format!("Annals {latest} is out, and this is {current}. Update it with {how}.")
        }
        () if result.has_service => format!(
            "Updated Annals from {current} to {latest}. The service restarts in a few seconds, or once its runs have ended."
        ),
        () => format!("Updated Annals from {current} to {latest}."),
    };
    cli.say(&result, text)
}
