//! One module per command.

pub mod agents;
pub mod audit;
mod bundle;
mod curate;
mod db;
mod demo;
pub mod diagnostics;
mod doctor;
pub mod erase;
pub mod export;
pub mod files;
mod import;
mod list;
pub mod mcp;
pub mod policy;
pub mod projects;
mod rebuild;
mod reference;
mod restore;
mod search;
mod serve;
pub mod settings;
mod show;
pub mod team;
mod usage;
mod verify;

use annals_domain::curation::Change;
use annals_eventstore::Store;

use crate::{
    app::App,
    args::{Arguments, Command, DbCommand, OutputOptions, Serve, StoreCommand},
    error::Result,
    term::Output,
};

/// Whether the command only converses with the database. That is far quicker on one thread, where
/// no reply has to be handed to another.
pub fn is_one_task(arguments: &Arguments) -> bool {
    use StoreCommand::{Audit, List, Projects, Search, Show, Usage};
    matches!(
        arguments.command,
        Some(
            Command::Import { .. }
                | Command::OnStore(
                    List(_) | Show(_) | Search(_) | Usage(_) | Projects(_) | Audit(_)
                )
        )
    )
}

pub async fn run(Arguments { command, output }: Arguments) -> Result {
    match command {
        // These must work whatever state the settings are in.
        Some(Command::Completions { shell }) => reference::completions(shell, Output::new(output)),
        Some(Command::Man { folder }) => reference::man(folder, Output::new(output)),
        Some(Command::Settings { command }) => settings::run(output, command),
        Some(Command::Doctor) => doctor::run(output).await,
        Some(Command::Db(DbCommand::Watch)) => db::watch(),

        Some(Command::Db(command)) => db::run(App::new(output)?, command).await,
        Some(Command::Agents(command)) => agents::run(output, command).await,
        Some(Command::Team(command)) => team::run(output, command).await,
        Some(Command::Policy(command)) => policy::run(&App::new(output)?, &command),
        Some(Command::Import { paths }) => {
            let app = App::new(output)?;
            if bundle::import(&app, &paths).await? {
                Ok(())
            } else {
                import::run(&app, &paths).await
            }
        }
        Some(Command::Demo { command }) => demo::run(&App::new(output)?.into_demo(), command).await,
        Some(Command::OnStore(command)) => on_own_store(output, command).await,
        None => on_own_store(output, StoreCommand::Serve(Serve::default())).await,
    }
}

async fn on_own_store(output: OutputOptions, command: StoreCommand) -> Result {
    let app = App::new(output)?;
    on_store(&app, &app.open().await?.store, command).await
}

async fn on_store(app: &App, store: &Store, command: StoreCommand) -> Result {
    match &command {
        StoreCommand::Serve(_)
        | StoreCommand::Mcp(_)
        | StoreCommand::Diagnostics(_)
        | StoreCommand::Verify { .. }
        | StoreCommand::Rebuild { .. } => {}
        StoreCommand::List(_) | StoreCommand::Usage(_) | StoreCommand::Projects(_) => {
            import::before_report(app, store).await?;
        }
        StoreCommand::Show(show) => import::before_reading(app, store, &show.session).await?,
        StoreCommand::Search(search) => {
            let session = search.session.as_deref().unwrap_or_default();
            import::before_reading(app, store, session).await?;
        }
        _ => import::before_change(app, store).await?,
    }
    match command {
        StoreCommand::Serve(serve) => serve::run(app, store, &serve).await,
        StoreCommand::List(list) => list::run(app, store, &list).await,
        StoreCommand::Show(show) => show::run(app, store, &show).await,
        StoreCommand::Search(search) => search::run(app, store, &search).await,
        StoreCommand::Usage(usage) => usage::run(app, store, &usage).await,
        StoreCommand::Diagnostics(given) => diagnostics::run(app, store, &given).await,
        StoreCommand::Projects(given) => projects::run(app, store, &given).await,
        StoreCommand::Files(command) => files::run(app, store, &command).await,
        StoreCommand::Mcp(given) => mcp::run(app, store, &given).await,
        StoreCommand::Star(name) => {
            curate::run(app, store, &name.session, Change::Star(true)).await
        }
        StoreCommand::Unstar(name) => {
            curate::run(app, store, &name.session, Change::Star(false)).await
        }
        StoreCommand::Archive(name) => {
            curate::run(app, store, &name.session, Change::Archive(true)).await
        }
        StoreCommand::Unarchive(name) => {
            curate::run(app, store, &name.session, Change::Archive(false)).await
        }
        StoreCommand::Rename { session, title } => {
            curate::run(app, store, &session, Change::Rename(title)).await
        }
        StoreCommand::Audit(command) => audit::run(app, store, &command).await,
        StoreCommand::Export(given) => export::run(app, store, &given).await,
        StoreCommand::Restore(name) => restore::run(app, store, &name.session).await,
        StoreCommand::Forget(given) => erase::forget(app, store, &given).await,
        StoreCommand::Redact(given) => erase::redact(app, store, &given).await,
        StoreCommand::Verify { seal } => verify::run(app, store, &seal).await,
        StoreCommand::Seal => verify::seal(app, store).await,
        StoreCommand::Rebuild { projection } => rebuild::run(app, store, projection).await,
    }
}
