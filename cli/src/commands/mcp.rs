//! `annals mcp`. Standard output carries the protocol, so nothing else may be printed there.

use std::io::{self, IsTerminal};

use annals_app::App;

use crate::{
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

pub async fn run(app: &App, given: &Arguments) -> Result {
    if io::stdin().is_terminal() {
        tell(
            "This is for an agent to start, as after `claude mcp add annals -- annals mcp`. \
             Ctrl-D ends it.",
        );
    }
    annals_api::mcp::serve(app.clone(), given.reveal).await.map_err(Error::Failed)
}
