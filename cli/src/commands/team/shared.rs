//! `annals shared`: what teammates share.

use annals_app::format;
use annals_domain::SessionId;
use annals_sync::{
    client::Remote,
    wire::{Grant, SharedSession, SharedSessions, TeamQuery, TeamSearch, TeamUsage, UsageGroup},
};
use clap::{Args, Subcommand, ValueEnum};
use serde::Deserialize;
use serde_json::Value;

use super::{OrganisationOption, list, short};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Table,
        style::{FAINT, GOOD, ID, MATCH, PLAIN, STRONG},
        tell,
    },
};

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    within: OrganisationOption,
    /// Only this member, by address or name
    #[arg(long, global = true)]
    person: Option<String>,
    /// Only this project
    #[arg(long, global = true)]
    project: Option<String>,
    /// Only models whose name contains this
    #[arg(long, global = true)]
    model: Option<String>,
    /// From this time on: 7d, yesterday, 2026-03 or 2026-03-01. Days are those of UTC
    #[arg(long, global = true, value_name = "WHEN")]
    since: Option<String>,
    /// Through the end of this day or month
    #[arg(long, global = true, value_name = "WHEN")]
    until: Option<String>,
    /// At most this many sessions or matches; 0 means all sessions, or 1,000 matches
    #[arg(long, global = true, short = 'n', value_name = "N", default_value_t = 50)]
    limit: u32,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// List shared sessions, the most recently active first. This is the default
    List,
    /// Report cost, tokens and risky commands
    Usage {
        /// What to group by
        #[arg(long, default_value = "person")]
        by: By,
    },
    /// Search the cards, and the replays that you were granted
    Search {
        /// What to look for
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Print a replay that you were granted
    Show {
        /// The session's id, or the start of it
        session: String,
    },
    /// Download a replay that you were granted, and check its signature and chain
    Verify {
        /// The session's id, or the start of it
        session: String,
    },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum By {
    Person,
    Project,
    Model,
    /// By day for up to three months, and otherwise by month
    Time,
}

pub async fn run(
    cli: &Cli,
    Arguments { command, within, person, project, model, since, until, limit }: Arguments,
) -> Result {
    let remote = Remote::of(&cli.home.paths)?;
    let query =
        TeamQuery { person, project, model, since, until, limit: Some(limit), ..within.query() };
    match command.unwrap_or(Command::List) {
        Command::List => sessions(cli, &remote, query, limit as usize).await,
        Command::Usage { by } => usage(cli, &remote.get("usage", &query).await?, by),
        Command::Search { text } => {
            search(cli, &remote.get("search", &TeamQuery { q: Some(text), ..query }).await?)
        }
        Command::Show { session } => show(cli, &remote, granted(&remote, &session).await?.1).await,
        Command::Verify { session } => {
            let (grant, _) = granted(&remote, &session).await?;
            let copy = remote.verify(&grant).await?;
            let text = format!(
                "The signature and chain hold: {}, {} redacted, signed {}.\nThe key is {:.16}; {} sees theirs with `annals devices`.",
                format::counted(copy.events, "event"),
                format::counted(copy.secrets_redacted, "secret"),
                format::minute(copy.signed_at, cli.home.zone),
                copy.public_key,
                grant.owner_name,
            );
            cli.say(&copy, text)
        }
    }
}

/// The shared session whose id starts with `name`.
pub(super) async fn find(
    remote: &Remote,
    within: &OrganisationOption,
    name: &str,
    person: Option<String>,
) -> Result<SharedSession> {
    let query =
        TeamQuery { session: Some(name.trim().into()), person, limit: Some(1), ..within.query() };
    let SharedSessions { mut items, more } = remote.get("sessions", &query).await?;
    match items.pop().filter(|_| !name.trim().is_empty()) {
        Some(only) if !more => Ok(only),
        Some(_) => Err(Error::Failed(format!(
            "`{name}` matches several shared sessions. Give more of the id, or --person"
        ))),
        None => Err(Error::Failed(format!(
            "no shared session matches `{name}`. `annals shared` lists them"
        ))),
    }
}

async fn granted(remote: &Remote, name: &str) -> Result<(Grant, SessionId)> {
    let grants = remote.get::<Vec<Grant>>("grants", &()).await?.into_iter();
    let mut named = grants.filter_map(|it| {
        let replay = it.replay?;
        let ids = [it.session.0, replay.0, it.id].map(|id| id.to_string());
        ids.iter().any(|id| id.starts_with(&name.trim().to_lowercase())).then_some((it, replay))
    });
    match (named.next(), named.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err(Error::Failed(format!(
            "you have no replay of `{name}`. `annals requests ask {name}` asks for one"
        ))),
        _ => Err(Error::Failed(format!(
            "`{name}` matches several replays. Give the id that `annals requests` lists"
        ))),
    }
}

async fn sessions(cli: &Cli, remote: &Remote, mut query: TeamQuery, limit: usize) -> Result {
    let mut all = Vec::new();
    let is_cut = loop {
        let SharedSessions { items, more } = remote.get("sessions", &query).await?;
        all.extend(items);
        if !more || (1..=all.len()).contains(&limit) {
            break more;
        }
        (query.skip, query.limit) =
            (Some(all.len() as u32), Some(limit.saturating_sub(all.len()) as u32));
    };
    list(
        cli,
        &all,
        &session_table(cli, &all),
        "No shared session matches. Members share theirs with `annals share`.",
    )?;
    if is_cut {
        tell("There are more; --limit 0 lists all.");
    }
    Ok(())
}

fn session_table(cli: &Cli, sessions: &[SharedSession]) -> Table {
    let mut table = Table::new([
        Column::text("id"),
        Column::text("person").shrinks_to(8),
        Column::text("project").shrinks_to(10).expendable(3),
        Column::text("updated").expendable(2),
        Column::number("risky").expendable(0),
        Column::number("cost").expendable(1),
        Column::text("replay").expendable(4),
        Column::text("title").shrinks_to(16),
    ]);
    let names = format::ProjectNames::among(sessions.iter().map(|it| it.project.as_str()));
    for it in sessions {
        let on_request =
            if it.access == annals_domain::team::Access::FullReplay { "on request" } else { "" };
        table.row([
            (ID, short(it.session)),
            (PLAIN, it.owner_name.clone()),
            (PLAIN, names.of(&it.project).into()),
            if it.status == "running" {
                (GOOD, "running".into())
            } else {
                (FAINT, format::minute(it.updated_at, cli.home.zone))
            },
            (PLAIN, format::count(it.figures.risky_commands)),
            (PLAIN, format::team_cost(&it.figures)),
            (FAINT, it.grant.map_or(on_request.into(), |state| format::variant(&state))),
            it.title.clone().map_or((FAINT, "(withheld)".into()), |title| (PLAIN, title)),
        ]);
    }
    table
}

fn usage(cli: &Cli, usage: &TeamUsage, by: By) -> Result {
    if cli.options.json {
        return Ok(cli.output().json(usage)?);
    }
    let (heading, shares) = match by {
        By::Person => ("person", &usage.people),
        By::Project => ("project", &usage.projects),
        By::Model => ("model", &usage.models),
        By::Time => ("period", &usage.periods),
    };
    let numbers =
        ["sessions", "prompts", "tool calls", "risky", "tokens", "cost"].map(Column::number);
    let mut table = Table::new([Column::text(heading).shrinks_to(12)].into_iter().chain(numbers));
    let rows = shares.iter().map(|UsageGroup { label, figures, .. }| {
        (PLAIN, if label.is_empty() { "-" } else { label }, figures)
    });
    for (style, label, it) in rows.chain([(STRONG, "Total", &usage.totals)]) {
        let counts = [it.sessions, it.prompts, it.tool_calls, it.risky_commands].map(format::count);
        let cells = [label.to_owned()]
            .into_iter()
            .chain(counts)
            .chain([format::abbreviated(it.tokens.total()), format::team_cost(it)]);
        table.row(cells.map(|cell| (style, cell)));
    }
    list(cli, shares, &table, "No shared session matches.")
}

fn search(cli: &Cli, found: &TeamSearch) -> Result {
    let mut out = cli.output().paged();
    if cli.options.json {
        return Ok(out.json(found)?);
    }
    if !found.sessions.is_empty() {
        session_table(cli, &found.sessions).write(&mut out)?;
    }
    for hits in found.hits.chunk_by(|a, b| a.replay == b.replay) {
        out.put(ID, format!("\n{}", short(hits[0].replay)))?
            .line(STRONG, format!("  {}: {}", hits[0].owner_name, hits[0].title))?;
        for hit in hits {
            let part = |range: std::ops::Range<usize>| hit.snippet.get(range).unwrap_or_default();
            out.put(FAINT, format!("  step {:<5}", hit.step))?
                .put(PLAIN, part(0..hit.matched.start))?
                .put(MATCH, part(hit.matched.clone()))?;
            out.line(PLAIN, part(hit.matched.end..hit.snippet.len()))?;
        }
    }
    out.finish()?;
    if found.more {
        tell("There are more; raise --limit.");
    } else if found.sessions.is_empty() && found.hits.is_empty() {
        tell("No matches in the cards, or in the replays that you were granted.");
    }
    Ok(())
}

/// As Markdown, or with `--json` its steps.
async fn show(cli: &Cli, remote: &Remote, replay: SessionId) -> Result {
    #[derive(Deserialize)]
    struct Steps {
        items: Vec<Value>,
        next: Option<String>,
    }
    let mut out = cli.output().paged();
    if !cli.options.json {
        out.put(PLAIN, remote.report(&format!("sessions/{replay}/export?format=markdown")).await?)?;
        return Ok(out.finish()?);
    }
    let (mut steps, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page =
            remote.report(&format!("sessions/{replay}/steps?limit=1000&cursor={after}")).await?;
        let Steps { items, next } = serde_json::from_str(&page).map_err(|cause| {
            Error::Failed(format!("the server's answer cannot be read: {cause}"))
        })?;
        steps.extend(items);
        cursor = next;
    }
    Ok(out.json(&steps)?)
}
