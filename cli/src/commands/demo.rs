//! `annals demo`: the other commands, on made-up sessions in a store of their own.

use crate::{
    args::{Serve, StoreCommand},
    context::Cli,
    error::Result,
    term::tell,
};

pub async fn run(cli: Cli, command: Option<StoreCommand>) -> Result {
    let cli = &Cli { home: cli.home.demo(), ..cli };
    let app = &annals_app::demo::open(&cli.home).await?;
    tell("These are made-up sample sessions, kept apart from your own history.");
    if command.is_none() {
        tell(
            "The other commands work on them too: try `annals demo list` or `annals demo search HeaderVal`.",
        );
    }
    super::on_store(cli, app, command.unwrap_or(StoreCommand::Serve(Serve::default()))).await
}
