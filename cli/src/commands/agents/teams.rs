//! `annals teams`. It needs no database.

use annals_agents::definitions::{AgentTeam, TeamMember, Teams};
use annals_api::crew;
use annals_domain::text;

use crate::{
    app::{App, environment},
    error::{Error, Result},
    term::{
        Column, Table, format,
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

pub fn run(app: &App, command: Option<Command>) -> Result {
    let teams = Teams::load(&app.paths, environment().home.as_deref());
    match command.unwrap_or(Command::List) {
        Command::List => list(app, &teams),
        Command::Preview { name } => preview(app, teams.find(&name).map_err(Error::Failed)?),
    }
}

fn list(app: &App, Teams { teams: rosters, faults }: &Teams) -> Result {
    let mut out = app.output();
    faults.iter().for_each(|fault| tell(format_args!("error: {fault}")));
    if app.options.json {
        out.json(rosters)?;
    } else if rosters.is_empty() && faults.is_empty() {
        let file = Teams::file(&app.paths);
        tell(format_args!("There are no teams. Write one in {}:\n\n{EXAMPLE}", file.display()));
    } else if !rosters.is_empty() {
        let mut table = Table::new([
            Column::text("Team"),
            Column::text("Hierarchy"),
            Column::text("Members").shrinks_to(20),
            Column::text("Description").shrinks_to(20),
        ]);
        for team in rosters {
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
    if faults.is_empty() { Ok(()) } else { Err(Error::FaultFound) }
}

fn preview(app: &App, team: &AgentTeam) -> Result {
    let mut out = app.output();
    if app.options.json {
        return Ok(out.json(&crew::preview(team))?);
    }
    out.put(STRONG, &team.name)?
        .line(FAINT, format!("  {} hierarchy", format::variant(&team.hierarchy)))?;
    let mut table = Table::new([
        Column::text("Member"),
        Column::text("Agent"),
        Column::text("Role").shrinks_to(12).expendable(0),
        Column::text("Can message"),
    ]);
    for (post, branch) in team.members.iter().zip(format::branches(&crew::depths(team))) {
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
