//! `annals import`.

use std::{path::PathBuf, time::Instant};

use annals_app::history;

use super::bundle;
use crate::{context::Cli, error::Result, term::tell};

pub async fn run(cli: &Cli, paths: &[PathBuf]) -> Result {
    if bundle::import(cli, paths).await? {
        return Ok(());
    }
    let started = Instant::now();
    let report = history::import(&cli.home, paths).await?;
    if report.files == 0 && paths.is_empty() {
        tell(history::no_history());
    }
    cli.say(&report, history::summary(&report, started))
}
