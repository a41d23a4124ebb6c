//! One module per command.

pub mod agents;
pub mod alerts;
pub mod audit;
pub mod budget;
mod bundle;
mod db;
mod demo;
pub mod diagnostics;
pub mod digest;
mod doctor;
pub mod erase;
pub mod export;
pub mod files;
pub mod hook;
mod import;
mod limits;
mod list;
mod mark;
pub mod mcp;
mod outcomes;
pub mod policy;
pub mod prices;
pub mod projects;
mod rebuild;
mod reference;
mod restore;
pub mod resume;
pub mod review;
mod search;
mod serve;
pub mod service;
pub mod settings;
pub mod setup;
mod show;
pub mod statusline;
pub mod team;
pub mod update;
mod usage;
mod verify;

use annals_app::App;
use annals_domain::curation::CurationChange;

use crate::{
    args::{Arguments, Command, DbCommand, Serve, StoreCommand},
    context::Cli,
    error::Result,
    term::Output,
};

/// Whether the command does nothing but query the database. That is far quicker on one thread, where
/// no reply has to be handed to another.
pub fn is_one_task(arguments: &Arguments) -> bool {
    use StoreCommand::{Audit, Diagnostics, Limits, List, Projects, Search, Show, Usage};
    if let Some(Command::OnStore(Diagnostics(diagnostics))) = &arguments.command {
        return diagnostics.is_report();
    }
    matches!(
        arguments.command,
        Some(
            Command::Import { .. }
                | Command::OnStore(
                    List(_) | Show(_) | Search(_) | Usage(_) | Limits | Projects(_) | Audit(_)
                )
        )
    )
}

pub async fn run(arguments: Arguments, pages: &'static dyn annals_api::Pages) -> Result {
    let (is_short_lived, Arguments { command, output }) = (is_one_task(&arguments), arguments);
    let cli = || Cli::new(output, pages, is_short_lived);
    match command.unwrap_or(Command::OnStore(StoreCommand::Serve(Serve::default()))) {
        // These must work whatever state the settings are in.
        Command::Completions { shell } => reference::completions(shell, Output::new(output)),
        Command::Man { folder } => reference::man(folder, Output::new(output)),
        Command::Settings { command } => settings::run(output, cli, command),
        Command::Statusline(given) => {
            statusline::run(&given);
            Ok(())
        }
        Command::Setup(given) => Box::pin(setup::run(output, &given)).await,
        Command::Service(command) => Box::pin(service::run(output, cli, command)).await,
        Command::Hook(given) => hook::run(&given),
        Command::Doctor => Box::pin(doctor::run(output)).await,
        Command::Db(DbCommand::Watch) => db::watch(),
        Command::Agents(command) => Box::pin(agents::run(output, cli, command)).await,

        Command::Db(command) => Box::pin(db::run(&cli()?, command)).await,
        Command::Team(command) => Box::pin(team::run(&cli()?, command)).await,
        Command::Alerts(command) => Box::pin(alerts::run(&cli()?, command)).await,
        Command::Budget { command } => Box::pin(budget::run(&cli()?, command)).await,
        Command::Resume(given) => Box::pin(resume::run(&cli()?, &given)).await,
        Command::Policy(command) => policy::run(&cli()?, &command),
        Command::Prices(command) => Box::pin(prices::run(&cli()?, command)).await,
        Command::Update(given) => Box::pin(update::run(&cli()?, &given)).await,
        Command::Import { paths } => Box::pin(import::run(&cli()?, &paths)).await,
        Command::Demo { command } => Box::pin(demo::run(cli()?, command)).await,
        // The store is not opened if a server runs.
        Command::OnStore(StoreCommand::Serve(given)) => {
            let cli = &cli()?;
            Box::pin(serve::run(cli, &given, cli.open())).await
        }
        Command::OnStore(command) => {
            let cli = &cli()?;
            if is_short_lived {
                cli.home.prepare_for_report(!matches!(
                    command,
                    StoreCommand::Search(_) | StoreCommand::Audit(_)
                ));
            }
            Box::pin(on_store(cli, &cli.open().await?, command)).await
        }
    }
}

async fn on_store(cli: &Cli, app: &App, command: StoreCommand) -> Result {
    match command {
        StoreCommand::Serve(serve) => serve::run(cli, &serve, async { Ok(app.clone()) }).await,
        StoreCommand::List(list) => list::run(cli, app, &list).await,
        StoreCommand::Show(show) => show::run(cli, app, &show).await,
        StoreCommand::Search(search) => search::run(cli, app, &search).await,
        StoreCommand::Digest(given) => digest::run(cli, app, &given).await,
        StoreCommand::Review(given) => review::run(cli, app, &given).await,
        StoreCommand::Usage(usage) if usage.outcomes => outcomes::run(cli, app, &usage).await,
        StoreCommand::Usage(usage) => usage::run(cli, app, &usage).await,
        StoreCommand::Limits => limits::run(cli, app).await,
        StoreCommand::Diagnostics(given) => diagnostics::run(cli, app, &given).await,
        StoreCommand::Projects(given) => projects::run(cli, app, &given).await,
        StoreCommand::Files(command) => files::run(cli, app, &command).await,
        StoreCommand::Mcp(given) => mcp::run(app, &given).await,
        StoreCommand::Star(name) => {
            mark::run(cli, app, &name.session, CurationChange::Star(true)).await
        }
        StoreCommand::Unstar(name) => {
            mark::run(cli, app, &name.session, CurationChange::Star(false)).await
        }
        StoreCommand::Archive(name) => {
            mark::run(cli, app, &name.session, CurationChange::Archive(true)).await
        }
        StoreCommand::Unarchive(name) => {
            mark::run(cli, app, &name.session, CurationChange::Archive(false)).await
        }
        StoreCommand::Rename { session, title } => {
            mark::run(cli, app, &session, CurationChange::Rename(title)).await
        }
        StoreCommand::Audit(command) => audit::run(cli, app, &command).await,
        StoreCommand::Export(given) => export::run(cli, app, &given).await,
        StoreCommand::Restore(name) => restore::run(cli, app, &name.session).await,
        StoreCommand::Forget(given) => erase::forget(cli, app, &given).await,
        StoreCommand::Redact(given) => erase::redact(cli, app, &given).await,
        StoreCommand::Verify { seal } => verify::run(cli, app, &seal).await,
        StoreCommand::Seal => verify::seal(cli, app).await,
        StoreCommand::Rebuild { projection } => rebuild::run(cli, app, projection).await,
    }
}
