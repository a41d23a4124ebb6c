//! `annals share`.

use annals_config::team::Sharing;
use annals_domain::team::{Access, Choice};
use annals_projections::sessions;
use annals_sync::client::{self, Client};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use super::{Within, requests, with_client};
use crate::{
    app::App,
    args::SESSION_HELP,
    error::Result,
    term::{format, tell},
};

const ACCESS_HELP: &str =
    "off, metadata_only (cards and figures), or full_replay (also replays that you approve)";

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    within: Within,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Choose how much teammates can have. Lowering it withdraws what was shared
    Access {
        #[arg(help = ACCESS_HELP, value_parser = access)]
        access: Access,
    },
    /// Let the sessions that began in a folder, or in a worktree of it, be shared
    Allow {
        /// The folder
        folder: String,
    },
    /// Take a folder off the allowed workspaces, and withdraw its sessions
    Disallow {
        /// The folder
        folder: String,
    },
    /// Show or withhold titles, which are often a session's first prompt
    Titles {
        /// What to do with them
        titles: Titles,
    },
    /// Give one session an access of its own
    Session {
        #[arg(help = SESSION_HELP)]
        session: String,
        #[arg(help = format!("{ACCESS_HELP}; or `default`, as other sessions"), value_parser = own_access)]
        access: std::option::Option<Access>,
    },
    /// Offer a teammate a replay unasked
    Offer {
        #[arg(help = SESSION_HELP)]
        session: String,
        /// Their address or name
        to: String,
        #[command(flatten)]
        terms: requests::Terms,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Titles {
    Show,
    Withhold,
}

fn access(text: &str) -> Result<Access, &'static str> {
    let name = text.trim().to_lowercase().replace('-', "_");
    Access::ALL
        .into_iter()
        .find(|access| access.name() == name)
        .ok_or("give off, metadata_only or full_replay")
}

fn own_access(text: &str) -> Result<Option<Access>, &'static str> {
    if text.trim().eq_ignore_ascii_case("default") { Ok(None) } else { access(text).map(Some) }
}

pub async fn run(app: &App, Arguments { command, within }: Arguments) -> Result {
    with_client(app, async |client| {
        let find = async |name: &str| Ok::<_, crate::error::Error>(client.shared_as(sessions::find(&client.store, name).await?).await?);
        let Some(command) = command else { return status(app, &client, within.name()).await };
        let (organisation, _) = client::organisation(&app.paths, within.name())?;
        match command {
            Command::Access { access } => client.choose(organisation, Choice::Access(access))?,
            Command::Titles { titles } => client.choose(organisation, Choice::Titles(titles == Titles::Show))?,
            Command::Session { session, access } => client.choose(organisation, Choice::Override(find(&session).await?, access))?,
            Command::Allow { folder } => drop(client.allow(organisation, &folder)?),
            Command::Disallow { folder } => drop(client.disallow(organisation, &folder)?),
            Command::Offer { session, to, terms } => {
                let reader = super::members::find(app, organisation, &to).await?;
                return requests::approve(app, &client, (organisation, find(&session).await?), (reader.person, &reader.email), &terms).await;
            }
        }
        if let Err(error) = client.share_now().await {
            tell(format_args!("warning: this holds here, and reaches the server with the next sync. Just now, {error}"));
        }
        status(app, &client, Some(&organisation.to_string())).await
    })
    .await
}

async fn status(app: &App, client: &Client, only: Option<&str>) -> Result {
    let all = match only {
        Some(_) => vec![client::organisation(&app.paths, only)?.1],
        None => client::account(&app.paths)?.organisations.into_values().collect(),
    };
    let (preview, mut json, mut text) = (client.preview().await?, Vec::new(), Vec::new());
    for Sharing { name, policy, .. } in &all {
        let (access, titles) = (
            policy.choices.access.min(policy.ceiling.access),
            policy.choices.titles && policy.ceiling.titles,
        );
        let overrides = Vec::from_iter(
            policy.choices.overrides.keys().map(|session| (*session, policy.access_to(*session))),
        );
        let shared = preview.cards.get(name).map_or(0, Vec::len);
        let advice = match shared {
            0 if policy.workspaces.is_empty() => "; `annals share allow FOLDER` adds a workspace",
            0 if access == Access::Off => "; `annals share access metadata_only` shares figures",
            0 => "",
            _ => "; `annals sync preview` shows exactly what",
        };
        let lowered =
            if access < policy.choices.access { " (lowered on another machine)" } else { "" };
        let workspaces = if policy.workspaces.is_empty() {
            "none".into()
        } else {
            policy.workspaces.join("\n              ")
        };
        let own = overrides.iter().map(|(session, access)| {
            format!("\n  Session     {} {}", format::short_id(*session), access.name())
        });
        text.push(format!(
            "{name}\n  Access      {}{lowered}\n  Titles      {}\n  Workspaces  {workspaces}{}\n  Shared      {}{advice}",
            access.name(), if titles { "shown" } else { "withheld" }, String::from_iter(own), format::counted(shared, "session"),
        ));
        json.push(json!({
            "organisation": name, "access": access, "titles": titles, "workspaces": policy.workspaces,
            "overrides": std::collections::BTreeMap::from_iter(overrides), "sessions": shared,
        }));
    }
    app.say(&json, text.join("\n\n"))
}
