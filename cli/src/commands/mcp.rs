//! `annals mcp`. Standard output carries the protocol, so nothing else may be printed there.

use std::io::{self, IsTerminal};

use annals_api::mcp::Record;
use annals_domain::secrets::Masker;
use annals_eventstore::Store;

use super::import;
use crate::{
    app::App,
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Do not mask secrets
    #[arg(long)]
    reveal: bool,
}

pub async fn run(app: &App, store: &Store, given: &Arguments) -> Result {
    if io::stdin().is_terminal() {
        tell(
            "This is for an agent to start, as after `claude mcp add annals -- annals mcp`. \
             Ctrl-D ends it.",
        );
    }
    let record = Record {
        store: store.clone(),
        prices: app.prices()?.into(),
        zone: app.zone,
        masker: if given.reveal { Masker::Revealing } else { Masker::default() },
    };
    let refresh = async |needs_all| {
        let refreshed = match needs_all {
            true => import::before_change(app, store).await,
            false => import::before_report(app, store).await,
        };
        refreshed.or_else(Error::into_problem)
    };
    record.serve(refresh).await.map_err(Error::Failed)
}
