//! `teams.json`, and ORG-2's `agent-orgs.json`, which has the same form.

use std::path::{Path, PathBuf};

use annals_config::{
    Error, Paths,
    jsonc::{self, Document, Field},
    spelling::{self, ProtectedKey},
};

use super::team::{AgentTeam, COORDINATOR, Hierarchy, TeamMember};

const MAX_MEMBERS: usize = 200;
const PROTECTIVE: [ProtectedKey; 2] =
    [ProtectedKey::new("isolation", "worktree"), ProtectedKey::new("hierarchyMode", "hierarchy")];

/// The teams that can be used, and what is wrong with the others.
#[derive(Debug, Default)]
pub struct Teams {
    /// The teams, in the order of their files.
    pub teams: Vec<AgentTeam>,
    /// The errors, each with its file and line.
    pub faults: Vec<Error>,
}

impl Teams {
    /// The file in which the user writes them.
    pub fn file(paths: &Paths) -> PathBuf {
        paths.home().join("teams.json")
    }

    /// Loads the teams from both files.
    pub fn load(paths: &Paths, user_home: Option<&Path>) -> Self {
        let mut teams = Self::default();
        let others = user_home.map(|home| home.join(".orgii/agent-orgs.json"));
        for file in [Self::file(paths)].into_iter().chain(others) {
            if let Err(fault) = teams.read(&file) {
                teams.faults.push(fault);
            }
        }
        teams
    }

    /// The first with this id or name, or else why there is none.
    pub fn find(&self, name: &str) -> Result<&AgentTeam, String> {
        let is_meant = |it: &String| it.eq_ignore_ascii_case(name.trim());
        self.teams.iter().find(|team| is_meant(&team.id) || is_meant(&team.name)).ok_or_else(|| {
            let faults =
                String::from_iter(self.faults.iter().map(|it| format!("\nNot loaded: {it}")));
            format!("there is no team `{name}`. `annals teams` lists them{faults}")
        })
    }

    fn read(&mut self, file: &Path) -> Result<(), Error> {
        let text = jsonc::read(file)?;
        let document = Document::parse(file, &text)?;
        for team in document.root().into_iter().flat_map(Field::one_or_many) {
            match read_team(team) {
                Ok(team) => self.teams.push(team),
                Err(fault) => self.faults.push(fault),
            }
        }
        Ok(())
    }
}

fn field<'a>(entry: Field<'a>, name: &str) -> Result<Option<Field<'a>>, Error> {
    Ok(entry.fields()?.into_iter().find(|field| field.name == name && !field.is_null()))
}

fn text(entry: Field, name: &str) -> Result<Option<String>, Error> {
    let text = field(entry, name)?.map(|it| it.string::<String>("text in quotes")).transpose()?;
    Ok(text.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()))
}

fn needed(entry: Field, name: &str) -> Result<String, Error> {
    text(entry, name)?.ok_or_else(|| entry.error(format_args!("give its {name:?}")))
}

fn read_team(team: Field) -> Result<AgentTeam, Error> {
    let hierarchy = match text(team, "hierarchyMode")?.map(|it| it.to_lowercase()).as_deref() {
        Some("flat") => Hierarchy::Flat,
        Some("soft") | None => Hierarchy::Soft,
        Some("strict") => Hierarchy::Strict,
        Some(other) => {
            return Err(team
                .error(format_args!("its hierarchyMode is {other:?}; use flat, soft or strict")));
        }
    };
    let (name, mut members) = (needed(team, "name")?, Vec::new());
    add_member(team, COORDINATOR.into(), None, &mut members)?;
    if members.len() == 1 {
        return Err(team.error(r#"it has no members; list them under "children""#));
    }
    let id = text(team, "id")?.unwrap_or_else(|| name.clone());
    Ok(AgentTeam {
        id,
        name,
        description: text(team, "description")?.unwrap_or_default(),
        hierarchy,
        members,
    })
}

fn add_member(
    entry: Field,
    name: String,
    manager: Option<String>,
    members: &mut Vec<TeamMember>,
) -> Result<(), Error> {
    if members.iter().any(|member| member.name.eq_ignore_ascii_case(&name)) {
        return Err(entry.error(format_args!("two members are called {name:?}; rename one")));
    }
    if members.len() == MAX_MEMBERS {
        return Err(entry.error(format_args!("a team has at most {MAX_MEMBERS} members")));
    }
    spelling::check(&entry.fields()?, &PROTECTIVE)?;
    let isolation = text(entry, "isolation")?.unwrap_or_default();
    let agent = needed(entry, "agentId")?;
    let agent = agent.strip_prefix("cli:").map_or(agent.clone(), |cli| cli.replace('_', "-"));
    let runtime = field(entry, "runtimeConfig")?.unwrap_or(entry);
    members.push(TeamMember {
        name: name.clone(),
        role: text(entry, "role")?.unwrap_or_default(),
        agent,
        manager,
        model: text(runtime, "model")?,
        account: text(runtime, "accountId")?,
        worktree: spelling::is_near(&isolation, "worktree"),
    });
    for child in field(entry, "children")?.into_iter().flat_map(Field::one_or_many) {
        add_member(child, needed(child, "name")?, Some(name.clone()), members)?;
    }
    Ok(())
}
