//! `annals share`.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use annals_app::{App, ErrorKind, format, sharing};
use annals_config::team::Sharing;
use annals_domain::{
    OrganisationId, SessionId,
    team::{Access, Choice, Choices},
};
use annals_sync::{
    client::{self, Change, ChangeOutcome, Client, Recipient, Status},
    wire::{LostAccess, by_project},
};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};

use super::{OrganisationOption, pick, requests, with_client};
use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::Result,
    term::{confirm, tell},
};

const ACCESS_HELP: &str =
    "off, metadata_only (cards and figures), or full_replay (also replays that you approve)";

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    within: OrganisationOption,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Choose how much teammates can have. Lowering it holds for all your machines
    Access {
        #[arg(help = ACCESS_HELP, value_parser = access)]
        access: Access,
        #[command(flatten)]
        consent: Consent,
    },
    /// Let the sessions that began in a folder, or in a worktree of it, be shared
    Allow {
        /// The folder
        folder: String,
    },
    /// Withdraw a workspace or a project, on all your machines
    Disallow {
        /// The folder, or a project that `annals share` lists
        folder: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Show or withhold titles, which are often a session's first prompt
    Titles {
        /// What to do with them
        titles: Titles,
        #[command(flatten)]
        consent: Consent,
    },
    /// Set a different access for one session
    Session {
        #[arg(help = SESSION_HELP)]
        session: String,
        #[arg(help = format!("{ACCESS_HELP}; or `default`, as other sessions"), value_parser = own_access)]
        access: std::option::Option<Access>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Offer a teammate a replay that they have not asked for
    Offer {
        #[arg(help = SESSION_HELP)]
        session: String,
        /// Their address or name
        to: String,
        #[command(flatten)]
        terms: requests::GrantOptions,
    },
}

#[derive(Debug, Default, Args)]
struct Consent {
    /// Do not ask before ending cards or grants
    #[arg(long, short)]
    yes: bool,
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

pub async fn run(cli: &Cli, Arguments { command, within }: Arguments) -> Result {
    with_client(cli, async |app, client| {
        let only = || client::organisation(&cli.home.paths, within.name()).map(|(id, _)| id);
        let Some(command) = command else {
            let all = match within.name() {
                Some(_) => vec![only()?],
                None => client::account(&cli.home.paths)?.organisations.into_keys().collect(),
            };
            return show(cli, &client, &all, None).await;
        };
        let organisation = only()?;
        let (change, Consent { yes }) = match command {
            Command::Access { access, consent } => (Change::Choose(Choice::Access(access)), consent),
            Command::Titles { titles, consent } => {
                (Change::Choose(Choice::Titles(titles == Titles::Show)), consent)
            }
            Command::Session { session, access, consent } => {
                let session = find_anywhere(app, &client, organisation, &session).await?;
                (Change::Choose(Choice::Override(session, access)), consent)
            }
            Command::Allow { folder } => (Change::Allow(folder), Consent::default()),
            Command::Disallow { folder, consent } => (Change::Disallow(folder), consent),
            Command::Offer { session, to, terms } => {
                let reader = super::members::find(cli, organisation, &to).await?;
                let session = sharing::shared_session(app, &session).await?;
                let to = (Recipient { reader: reader.person, request: None }, reader.email.as_str());
                return requests::approve(cli, &client, (organisation, session), to, &terms).await;
            }
        };
        let proposal = client.propose(organisation, change).await?;
        // A script can always withdraw. It is told afterwards what that ended.
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        if proposal.needs_confirming() && can_ask && !yes {
            tell(format::would_end(proposal.ending.as_ref()));
            confirm(false, "Go ahead?", "nothing was changed")?;
        }
        let ChangeOutcome { ended, delay } = client.make(proposal).await?;
        if let Some(error) = delay {
            tell(format_args!("warning: this holds here, and reaches the server with the next sync, which says what it ended. Just now, {error}"));
        }
        show(cli, &client, &[organisation], Some(&ended)).await
    })
    .await
}

/// A session of this machine, or else one that another of the person's machines has shared.
async fn find_anywhere(
    app: &App,
    client: &Client,
    organisation: OrganisationId,
    name: &str,
) -> Result<SessionId> {
    match sharing::shared_session(app, name).await {
        Err(unknown) if unknown.kind == ErrorKind::NotFound => {
            let Ok(overview) = client.overview(organisation).await else {
                return Err(unknown.into());
            };
            let mut known = BTreeSet::from_iter(overview.choices.overrides.into_keys());
            known.extend(overview.cards.iter().map(|card| card.session));
            let names = |session: &SessionId| vec![session.to_string()];
            pick(known.into_iter().collect(), name, ("session", "shared"), names)
        }
        found => Ok(found?),
    }
}

async fn show(
    cli: &Cli,
    client: &Client,
    organisations: &[OrganisationId],
    ended: Option<&LostAccess>,
) -> Result {
    let mut text = Vec::from_iter(ended.filter(|it| !it.is_empty()).map(format::has_ended));
    let mut json = Vec::new();
    for &organisation in organisations {
        let status = client.sharing_status(organisation).await?;
        text.push(as_text(&status));
        json.push(as_json(&status, ended));
    }
    cli.say(&json, text.join("\n\n"))
}

fn as_json(
    Status { sharing, overview, cards, held_back }: &Status,
    ended: Option<&LostAccess>,
) -> Value {
    let (Sharing { name, policy, .. }, whole) = (sharing, overview.as_ref().ok());
    let (Choices { access, titles, overrides }, here) = (&policy.ceiling, policy.in_force());
    json!({
        "organisation": name, "access": access, "titles": titles, "workspaces": policy.workspaces,
        "overrides": overrides, "sessions": whole.map_or(cards.len(), |it| it.cards.len()),
        "projects": whole.map(|it| by_project(&it.cards)), "grants": whole.map(|it| &it.grants),
        "this_machine": {
            "access": here.access, "titles": here.titles, "overrides": here.overrides,
            "sessions": cards.len(), "withdrawn": held_back,
        },
        "problem": overview.as_ref().err().map(ToString::to_string), "ended": ended,
    })
}

fn as_text(status: &Status) -> String {
    let section = |heading: &str, rows: Vec<(&str, String)>| {
        let lines = rows.iter().map(|(label, text)| format!("\n  {label:<12}{text}"));
        heading.to_owned() + &String::from_iter(lines)
    };
    let whole = section(&status.sharing.name, whole_rows(status));
    format!("{whole}\n{}", section("This machine", machine_rows(status)))
}

/// What the person shares from all of their machines.
fn whole_rows(Status { sharing, overview, .. }: &Status) -> Vec<(&'static str, String)> {
    let Choices { access, titles, overrides } = &sharing.policy.ceiling;
    let lowered = if sharing.lowered_elsewhere && *access == sharing.policy.choices.access {
        " (lowered on another machine, or on the server)"
    } else {
        ""
    };
    let mut rows = vec![
        ("Access", format!("{}{lowered}", access.name())),
        ("Titles", if *titles { "shown" } else { "withheld" }.into()),
    ];
    rows.extend(overrides.iter().map(|(session, access)| {
        ("Session", format!("{} {}", format::short_id(*session), access.name()))
    }));
    match overview {
        Ok(overview) => {
            let sessions = format::counted(overview.cards.len(), "session");
            rows.push(("Shared", format!("{sessions}, from all your machines")));
            rows.extend(by_project(&overview.cards).iter().map(|it| {
                ("Project", format!("{}: {}", it.project, format::cards_and_machines(it)))
            }));
            if !overview.grants.is_empty() {
                let grants = format::open_grants(&overview.grants);
                rows.push(("Replays", format!("{grants}; `annals requests` lists them")));
            }
        }
        Err(error) => rows.push(("Shared", format!("not known just now: {error}"))),
    }
    rows
}

/// This machine's part, and where it shares less than the person does.
fn machine_rows(Status { sharing, cards, held_back, .. }: &Status) -> Vec<(&'static str, String)> {
    let Sharing { policy, removed_elsewhere, .. } = sharing;
    let (whole, here, mut rows) = (&policy.ceiling, policy.in_force(), Vec::new());
    let lower = |now: &str, command: String| {
        format!("{now} here, until you run `annals share {command}` here")
    };
    if here.access < whole.access {
        rows.push(("Access", lower(here.access.name(), format!("access {}", whole.access.name()))));
    }
    if whole.titles && !here.titles {
        rows.push(("Titles", lower("withheld", "titles show".into())));
    }
    for (&session, access) in here.overrides.iter().filter(|(id, it)| **it < whole.access_to(**id))
    {
        let (id, wanted) = (format::short_id(session), whole.access_to(session).name());
        rows.push((
            "Session",
            lower(&format!("{id} {}", access.name()), format!("session {id} {wanted}")),
        ));
    }
    let workspaces = policy.workspaces.join("\n              ");
    rows.push(("Workspaces", if workspaces.is_empty() { "none".into() } else { workspaces }));
    rows.extend(removed_elsewhere.iter().map(|it| ("Removed", format!("{it}, on another device"))));
    rows.extend(held_back.iter().map(|(project, sessions)| {
        let sessions = format::counted(sessions, "session");
        ("Withdrawn", format!("{sessions} of {project}, until you allow its folder again"))
    }));
    let advice = match cards.len() {
        0 if policy.workspaces.is_empty() => "; `annals share allow FOLDER` adds a workspace",
        0 if whole.access == Access::Off => "; `annals share access metadata_only` shares figures",
        0 => "",
        _ => "; `annals sync preview` shows exactly what",
    };
    rows.push(("Sends", format::counted(cards.len(), "card") + advice));
    if sharing.has_unsent() {
        rows.push(("Unsent", "a change made here; `annals sync` tells the server".into()));
    }
    rows
}
