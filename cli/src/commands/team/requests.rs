//! `annals requests`.

use annals_app::format;
use annals_domain::{OrganisationId, SessionId};
use annals_sync::{
    client::{Client, Recipient, Remote},
    wire::{Action, Grant, GrantState, Me},
};
use clap::{Args, Subcommand};
use serde_json::json;

use super::{OrganisationOption, hours, list, members, pick, shared, short, sync, with_client};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Table, confirm,
        style::{FAINT, GOOD, ID, PLAIN, WARN},
    },
};

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Also list those that have ended
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    within: OrganisationOption,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Ask a teammate for the replay of a session that `annals shared` lists
    Ask {
        /// The session's id, or the start of it
        session: String,
        /// Why you ask
        #[arg(long)]
        note: Option<String>,
        /// Whose it is, if several members share that session
        #[arg(long)]
        person: Option<String>,
    },
    /// See exactly what a request would get, and send it
    Approve {
        /// The request's id
        request: String,
        #[command(flatten)]
        terms: GrantOptions,
    },
    /// Deny a request
    Deny {
        /// The request's id
        request: String,
    },
    /// End a grant, or a request of your own. The copy is removed from the server
    #[command(alias = "cancel")]
    Revoke {
        /// Its id
        grant: String,
    },
    /// Show who asked for, was given and viewed your replays
    Log,
}

#[derive(Debug, Args)]
pub struct GrantOptions {
    /// How long the grant lasts, such as 12h or 30d
    #[arg(long, value_name = "SPAN", default_value = "7d", value_parser = hours)]
    expires: i32,
    /// It lasts until it is revoked
    #[arg(long, conflicts_with = "expires")]
    no_expiry: bool,
    /// Send it without showing it first
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(cli: &Cli, Arguments { command, all, within }: Arguments) -> Result {
    let remote = Remote::of(&cli.home.paths)?;
    let open = async |given: &str, is_wanted: fn(&Grant) -> bool, what| {
        let mut grants: Vec<Grant> = remote.get("grants", &()).await?;
        grants.retain(is_wanted);
        pick(grants, given, (what, "requests"), |it| vec![it.id.to_string()])
    };
    let is_waiting = |it: &Grant| it.is_incoming && it.state == GrantState::Requested;
    let (grant, said) = match command {
        None => return show(cli, &remote, all, &within).await,
        Some(Command::Log) => {
            return members::log(cli, &remote.get::<Vec<_>>("access-log", &within.query()).await?);
        }
        Some(Command::Ask { session, note, person }) => {
            let organisation =
                remote.get::<Me>("me", &()).await?.organisation(within.name())?.organisation;
            let found = shared::find(&remote, &within, &session, person).await?;
            let asked = remote
                .act(&Action::Request {
                    organisation,
                    owner: found.owner,
                    session: found.session,
                    note,
                })
                .await?;
            return cli.say(
                &json!({ "id": asked.id }),
                format!("Asked {}. `annals requests` shows their answer.", found.owner_name),
            );
        }
        Some(Command::Approve { request, terms }) => {
            let Grant { id, organisation, session, reader, reader_email, .. } =
                open(&request, is_waiting, "request to you").await?;
            return with_client(cli, async |_, client| {
                let to = (Recipient { reader, request: Some(id) }, reader_email.as_str());
                approve(cli, &client, (organisation, session), to, &terms).await
            })
            .await;
        }
        Some(Command::Deny { request }) => {
            (open(&request, is_waiting, "request to you").await?.id, "Denied.")
        }
        Some(Command::Revoke { grant }) => {
            (open(&grant, |it| it.state.is_open(), "open request or grant").await?.id, "Ended.")
        }
    };
    remote.act(&Action::End { grant }).await?;
    cli.say(&json!({ "id": grant }), said)
}

pub async fn approve(
    cli: &Cli,
    client: &Client,
    (organisation, session): (OrganisationId, SessionId),
    (recipient, email): (Recipient, &str),
    GrantOptions { expires, no_expiry, yes }: &GrantOptions,
) -> Result {
    let outgoing = client.outgoing(organisation, session, None).await?;
    if !yes {
        match sync::show_outgoing(cli, &outgoing) {
            // Whoever has left the pager early has still to answer.
            Ok(()) | Err(Error::OutputClosed) => {}
            Err(other) => return Err(other),
        }
    }
    confirm(*yes, &format!("Send this to {email}?"), "nothing was sent")?;
    let (summary, secrets) = (format::outgoing_summary(&outgoing), outgoing.secrets);
    let (grant, replay) =
        client.approve(organisation, outgoing, recipient, (!no_expiry).then_some(*expires)).await?;
    let url = format!("{}/sessions/{replay}", Remote::of(&cli.home.paths)?.url);
    let text = format!(
        "Sent {summary}\n{email} can read it at {url}\n`annals requests revoke {}` ends that.",
        short(grant)
    );
    cli.say(
        &json!({ "id": grant, "replay": replay, "url": url, "secrets_redacted": secrets }),
        text,
    )
}

async fn show(cli: &Cli, remote: &Remote, all: bool, within: &OrganisationOption) -> Result {
    let mut grants: Vec<Grant> = remote.get("grants", &()).await?;
    if within.name().is_some() {
        let organisation =
            remote.get::<Me>("me", &()).await?.organisation(within.name())?.organisation;
        grants.retain(|it| it.organisation == organisation);
    }
    // A denial is an answer, which whoever asked should get to see.
    let recently = chrono::Utc::now() - chrono::TimeDelta::days(7);
    grants.retain(|it| all || it.state.is_open() || it.created_at > recently);
    let mut table = Table::new([
        Column::text("id"),
        Column::text("state"),
        Column::text("with"),
        Column::text("until").expendable(1),
        Column::text("session"),
        Column::text("title").shrinks_to(16),
        Column::text("note").shrinks_to(12).expendable(0),
    ]);
    for it in &grants {
        let style = match it.state {
            GrantState::Requested => WARN,
            GrantState::Granted => GOOD,
            _ => FAINT,
        };
        let until = it
            .expires_at
            .filter(|_| it.state.is_open())
            .map(|at| format::minute(at, cli.home.zone));
        table.row([
            (ID, short(it.id)),
            (style, format::variant(&it.state)),
            (
                PLAIN,
                if it.is_incoming {
                    format!("for {}", it.reader_name)
                } else {
                    format!("from {}", it.owner_name)
                },
            ),
            (FAINT, until.unwrap_or_default()),
            (ID, short(it.session)),
            (PLAIN, it.title.clone().unwrap_or_default()),
            (FAINT, it.note.clone()),
        ]);
    }
    list(
        cli,
        &grants,
        &table,
        "There are no requests or grants. `annals requests ask SESSION` makes one.",
    )
}
