//! `annals teams`. It needs no database.

use annals_agents::definitions::{AgentTeam, TeamMember, Teams};
use annals_app::{format, workers};
use annals_domain::text;

use crate::{
    context::Cli,
    error::{Error, Result},
    term::{
        Column, Table,
        style::{FAINT, ID, PLAIN, STRONG},
        tell,
    },
};

const EXAMPLE: &str = r#"  [{"name": "Shop", "agentId": "builtin:os", "hierarchyMode": "soft", "children": [
    {"name": "dev", "role": "Writes the code", "agentId": "builtin:sde"},
    {"name": "reviewer", "role": "Checks it", "agentId": "claude-code"}]}]"#;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show the teams, and what is wrong with any that cannot be used
    List,
    /// Show who in a team can message whom
    Preview {
        /// Its id or name
        name: String,
    },
}

pub fn run(cli: &Cli, command: Option<Command>) -> Result {
    let teams = workers::teams(&cli.home);
    match command.unwrap_or(Command::List) {
        Command::List => list(cli, &teams),
        Command::Preview { name } => preview(cli, teams.find(&name).map_err(Error::Failed)?),
    }
}

fn list(cli: &Cli, Teams { teams, faults }: &Teams) -> Result {
    let mut out = cli.output();
    faults.iter().for_each(|fault| tell(format_args!("error: {fault}")));
    if cli.options.json {
        out.json(teams)?;
    } else if teams.is_empty() && faults.is_empty() {
        let file = Teams::file(&cli.home.paths);
        tell(format_args!("There are no teams. Write one in {}:\n\n{EXAMPLE}", file.display()));
    } else if !teams.is_empty() {
        let mut table = Table::new([
            Column::text("Team"),
            Column::text("Hierarchy"),
            Column::text("Members").shrinks_to(20),
            Column::text("Description").shrinks_to(20),
        ]);
        for team in teams {
            table.row([
                (ID, team.name.clone()),
                (PLAIN, format::variant(&team.hierarchy)),
                (PLAIN, names(team.members.iter().skip(1)).join(", ")),
                (FAINT, text::one_line(&team.description, 100)),
            ]);
        }
        table.write(&mut out)?;
        out.finish()?;
    }
    if faults.is_empty() { Ok(()) } else { Err(Error::AlreadyReported) }
}

fn preview(cli: &Cli, team: &AgentTeam) -> Result {
    let mut out = cli.output();
    if cli.options.json {
        return Ok(out.json(&workers::team_preview(team))?);
    }
    out.put(STRONG, &team.name)?
        .line(FAINT, format!("  {} hierarchy", format::variant(&team.hierarchy)))?;
    let mut table = Table::new([
        Column::text("Member"),
        Column::text("Agent"),
        Column::text("Role").shrinks_to(12).expendable(0),
        Column::text("Can message"),
    ]);
    for (post, branch) in team.members.iter().zip(format::tree_lines(&workers::team_depths(team))) {
        table.row([
            (ID, branch + &post.name),
            (PLAIN, post.agent.clone()),
            (FAINT, text::one_line(&post.role, 40)),
            (PLAIN, names(team.reachable(post)).join(", ")),
        ]);
    }
    table.write(&mut out)?;
    Ok(out.finish()?)
}

fn names<'a>(posts: impl IntoIterator<Item = &'a TeamMember>) -> Vec<&'a str> {
    posts.into_iter().map(|post| post.name.as_str()).collect()
}
