//! `annals sync`.

use std::time::Duration;

use annals_app::{
    format::{self, counted},
    sharing,
};
use annals_sync::{
    client::{self, Client, Preview, ReplayCopy, SecretsPreview, SyncReport, SyncScope},
    wire::Card,
};
use clap::Subcommand;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::json;

use super::{OrganisationOption, with_client};
use crate::{
    args::SESSION_HELP,
    context::Cli,
    error::{Error, Result},
    term::{
        Output, confirm, safe,
        style::{FAINT, ID, PLAIN, STRONG},
        tell,
    },
};

/// Enough to get past a server that is restarting.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(800), Duration::from_secs(2)];

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Sync your history, with its secrets removed, with your other machines and the server's pages
    On {
        /// Send secrets as they are. Choose this on each machine, or the others will remove them
        #[arg(long)]
        with_secrets: bool,
    },
    /// Stop syncing your history. What you share with an organisation is not affected
    Off {
        /// Also erase your history from the server
        #[arg(long)]
        erase: bool,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Show where this machine is signed in, and the state of sync
    Status,
    /// Show exactly what would be sent, without sending it
    Preview {
        #[arg(long, value_name = "SESSION", help = format!("What an approved replay of this session would hold: {SESSION_HELP}"))]
        replay: Option<String>,
        #[command(flatten)]
        within: OrganisationOption,
    },
}

pub async fn run(cli: &Cli, command: Option<Command>) -> Result {
    with_client(cli, async |app, client| match command {
        None => now(cli, &client).await,
        Some(Command::On { with_secrets }) => {
            // Said first, since a running `annals` starts to send as soon as sync is on.
            let secrets = SecretsPreview { removed: !with_secrets, ..client.secrets_preview().await? };
            tell(about_secrets(&secrets));
            sharing::set_history_sync(&cli.home, true, Some(with_secrets))?;
            now(cli, &client).await
        }
        Some(Command::Off { erase, yes }) => {
            confirm(yes || !erase, "Erase your history from the server?", "nothing was changed")?;
            sharing::set_history_sync(&cli.home, false, None)?;
            let mut text = "This machine no longer syncs your history. What the server has stays there, and later erasures here will not reach it; --erase removes it.";
            if erase {
                client.erase_history().await?;
                text = "Your history is erased from the server. Another machine that still syncs will send it again.";
            }
            cli.say(&json!({ "syncs_history": false, "erased": erase }), text)
        }
        Some(Command::Status) => status(cli, &client).await,
        Some(Command::Preview { replay: None, .. }) => {
            preview(cli, &client.preview().await?, &client.secrets_preview().await?)
        }
        Some(Command::Preview { replay: Some(name), within }) => {
            let session = sharing::shared_session(app, &name).await?;
            let outgoing = client.outgoing(client::organisation(&cli.home.paths, within.name())?.0, session, None).await?;
            if cli.options.json { Ok(cli.output().json(&outgoing)?) } else { show_outgoing(cli, &outgoing) }
        }
    })
    .await
}

fn about_secrets(SecretsPreview { removed, kinds }: &SecretsPreview) -> String {
    let rule = match removed {
        true => "Recognised secrets are removed from what is sent, and stay on this machine.",
        false => {
            "Secrets are sent as they are, so whoever runs the server's database can read them."
        }
    };
    if kinds.is_empty() {
        return format!("{rule} None has been found so far.");
    }
    let total = counted(kinds.values().sum::<i64>(), "secret");
    let kinds = Vec::from_iter(kinds.iter().map(|(kind, count)| format!("{kind}: {count}")));
    format!(
        "{rule} Your history holds {total} ({}); `annals audit secrets` lists them.",
        kinds.join(", ")
    )
}

async fn now(cli: &Cli, client: &Client) -> Result {
    let spinner = ProgressBar::new_spinner();
    let mut pauses = PAUSES.into_iter();
    let round = loop {
        let show = |round: &SyncReport| {
            spinner
                .set_message(format!("Syncing: {} sent, {} received", round.sent, round.received))
        };
        match (client.round(SyncScope::Everything, show).await, pauses.next()) {
            (Err(error), Some(pause)) if error.is_transient() => tokio::time::sleep(pause).await,
            (outcome, _) => break outcome,
        }
    };
    spinner.finish_and_clear();
    let round = round.map_err(|error| match error.is_transient() {
        true => {
            Error::Failed(format!("{error}. Nothing is lost; the next sync continues from there"))
        }
        false => error.into(),
    })?;
    let mut text = match client::account(&cli.home.paths)?.syncs_history {
        true => format!(
            "Sent {} and received {}.",
            counted(round.sent, "event"),
            format::count(round.received)
        ),
        false => "Your history is not synced; `annals sync on` does that.".into(),
    };
    if round.published + round.withdrawn > 0 {
        text += &format!(
            " Shared {} and withdrew {}.",
            counted(round.published, "card"),
            round.withdrawn
        );
    }
    if !round.ended.is_empty() {
        text += &format!("\n{}", format::has_ended(&round.ended));
    }
    if round.waiting > 0 {
        text += &format!(
            "\n{} for a replay to answer: `annals requests`.",
            counted(round.waiting, "request")
        );
    }
    cli.say(&round, text)
}

async fn status(cli: &Cli, client: &Client) -> Result {
    let (account, progress) = (client::account(&cli.home.paths)?, client.progress().await?);
    let pending = match account.syncs_history {
        true => Some(client.pending().await?.iter().map(|it| it.events).sum::<i64>()),
        false => None,
    };
    let mut text = format!(
        "Server     {}\nYou        {}\nHistory    {}\nLast sync  {}",
        account.server,
        account.email,
        pending.map_or("not synced".into(), |events| format!(
            "synced {} secrets, {} to send",
            if account.syncs_secrets { "with" } else { "without" },
            counted(events, "event")
        )),
        progress.synced_at.map_or("never".into(), |at| format::minute(at, cli.home.zone)),
    );
    text.extend(progress.problem.iter().map(|problem| format!("\nProblem    {problem}")));
    let json = json!({
        "server": account.server, "email": account.email, "syncs_history": account.syncs_history,
        "syncs_secrets": account.syncs_secrets,
        "pending": pending, "synced_at": progress.synced_at, "problem": progress.problem,
    });
    cli.say(&json, text)
}

fn preview(cli: &Cli, preview: &Preview, secrets: &SecretsPreview) -> Result {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        preview: &'a Preview,
        secrets: &'a SecretsPreview,
    }
    if cli.options.json {
        return Ok(cli.output().json(&Json { preview, secrets })?);
    }
    let mut out = cli.output().paged();
    match &preview.history {
        None => {
            out.put(STRONG, "Your own history")?.line(PLAIN, ": nothing, since its sync is off.")?
        }
        Some(pending) => {
            let events = counted(pending.iter().map(|it| it.events).sum::<i64>(), "event");
            out.put(STRONG, "Your own history")?
                .line(PLAIN, format!(": {events}, for you alone."))?;
            for it in pending {
                let title = safe(it.title.as_deref().unwrap_or_default());
                out.put(ID, format!("  {}", format::short_id(it.session)))?
                    .line(PLAIN, format!("  {:>12}  {title}", counted(it.events, "event")))?;
            }
        }
    }
    out.line(PLAIN, about_secrets(secrets))?;
    for (name, cards) in &preview.cards {
        out.put(STRONG, format!("\n{name}"))?
            .line(PLAIN, format!(": {}.", counted(cards.len(), "card")))?;
        cards.iter().try_for_each(|card| show_card(cli, &mut out, card))?;
    }
    out.line(
        FAINT,
        "\nA replay leaves only when you approve it; --replay SESSION shows what it would hold.",
    )?;
    Ok(out.finish()?)
}

fn show_card(cli: &Cli, out: &mut Output, card: &Card) -> Result {
    let Card {
        session,
        access,
        agent,
        title,
        project,
        branch,
        models,
        status,
        steps,
        started_at,
        updated_at,
        days,
        ..
    } = card;
    out.put(ID, format!("  {}", format::short_id(*session)))?
        .line(PLAIN, format!("  {}", title.as_deref().unwrap_or("(title withheld)")))?;
    let (from, to) =
        (format::minute(*started_at, cli.home.zone), format::minute(*updated_at, cli.home.zone));
    let branch = String::from_iter(branch.iter().map(|branch| format!(" on {branch}")));
    out.line(
        FAINT,
        format!(
            "    {}, {agent} ({}), {project}{branch}, {status}, {}, {from} to {to}",
            access.name(),
            models.join(" "),
            counted(steps, "step")
        ),
    )?;
    for day in days {
        let it = &day.figures;
        let counts = [
            (it.prompts, "prompt"),
            (it.tool_calls, "tool call"),
            (it.risky_commands, "risky command"),
        ]
        .map(|(number, what)| counted(number, what));
        out.line(
            FAINT,
            format!(
                "    {} {}: {}, {}, {}",
                day.day,
                day.model,
                counts.join(", "),
                counted(it.tokens.total(), "token"),
                format::team_cost(it)
            ),
        )?;
    }
    Ok(())
}

pub(super) fn show_outgoing(cli: &Cli, outgoing: &ReplayCopy) -> Result {
    let mut out = cli.output().paged();
    for own in &outgoing.events {
        let (heading, body) = format::outgoing_event(&own.event, cli.home.zone);
        out.line(FAINT, heading)?;
        body.lines().try_for_each(|line| out.line(PLAIN, format!("  {line}")))?;
    }
    out.line(STRONG, format::outgoing_summary(outgoing))?;
    Ok(out.finish()?)
}
