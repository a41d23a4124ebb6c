//! `annals diagnostics show` and `send`.

use std::io;

use annals_app::format::counted;
use annals_diagnostics::Outbox;

use crate::{
    context::Cli,
    error::{Error, Result},
    term::{style::PLAIN, tell, warn},
};

/// With `--json`, a line for each body, byte for byte; otherwise the same, indented.
pub async fn show(cli: &Cli, outbox: Outbox) -> Result {
    let (envelopes, status) = (outbox.preview().await?, outbox.status()?);
    let mut out = cli.output().paged();
    for envelope in &envelopes {
        if cli.options.json {
            out.put_json(envelope)?.end_line()?;
        } else {
            out.line(PLAIN, serde_json::to_string_pretty(envelope).map_err(io::Error::from)?)?;
        }
    }
    out.finish()?;

    status.warnings.iter().for_each(warn);
    if status.waiting > 0 {
        tell(format_args!(
            "That is {} from the queue, and then a new one.",
            counted(status.waiting, "snapshot")
        ));
    }
    match (status.held_back, status.collector) {
        (None, Some(collector)) => tell(format_args!("This is what would go to {collector}.")),
        (reason, _) => tell(format_args!("Nothing is being sent: {}.", reason.unwrap_or_default())),
    }
    Ok(())
}

pub async fn send(cli: &Cli, outbox: Outbox) -> Result {
    let round = outbox.send().await?;
    round.warnings.iter().for_each(warn);
    let mut out = cli.output();
    if cli.options.json {
        out.json(&round)?;
    } else if round.sent > 0 {
        out.line(PLAIN, format!("Sent {}.", counted(round.sent, "snapshot")))?;
        out.finish()?;
    }
    round.problem.map_or(Ok(()), |problem| Err(Error::Failed(problem)))
}
