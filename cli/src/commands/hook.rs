//! `annals hook`.

use std::io::{self, Read, Write};

use annals_app::hooks::{self, HookedAgent};
use clap::Args;

use crate::error::{Error, Result};

#[derive(Debug, Args)]
pub struct Arguments {
    /// Whose hook this is: claude-code, codex or gemini
    agent: HookedAgent,
}

/// Never fails with the status 2, which agents take for a denial.
pub fn run(given: &Arguments) -> Result {
    let failed = |cause| Error::Failed(format!("cannot talk to the agent: {cause}"));
    let mut payload = Vec::new();
    io::stdin().read_to_end(&mut payload).map_err(failed)?;
    let reply = hooks::run(given.agent, &payload)?;
    writeln!(io::stdout(), "{reply}").map_err(failed)
}
