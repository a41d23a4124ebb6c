//! A team of agents, and who in it may message whom.

use serde::{Deserialize, Serialize};

/// The name by which the root of a team or group is addressed.
pub const COORDINATOR: &str = "coordinator";

/// How strictly a team's reporting lines apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hierarchy {
    /// They are ignored.
    Flat,
    /// They are advice.
    #[default]
    Soft,
    /// A member reaches only its manager, its direct reports and the coordinator.
    Strict,
}

/// One member of a team.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TeamMember {
    /// Its name, which is unique in the team whatever the case.
    pub name: String,
    /// A description of its job.
    pub role: String,
    /// The agent that runs as this member.
    pub agent: String,
    /// The name of its manager; `None` for the coordinator.
    pub manager: Option<String>,
    /// Its model, if not the agent's default.
    pub model: Option<String>,
    /// Its stored account, if not the agent's default.
    pub account: Option<String>,
    /// Whether it works in a git worktree of its own.
    pub worktree: bool,
}

/// A team. A run keeps the copy with which it began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentTeam {
    /// Its id in commands.
    pub id: String,
    /// The name shown to the user.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// How strictly its reporting lines apply.
    pub hierarchy: Hierarchy,
    /// The coordinator, and then each member after its manager.
    #[serde(rename = "posts")]
    pub members: Vec<TeamMember>,
}

impl AgentTeam {
    /// The member called `name`.
    pub fn member(&self, name: &str) -> Option<&TeamMember> {
        self.members.iter().find(|member| member.name.eq_ignore_ascii_case(name.trim()))
    }

    /// Whom `from` may message.
    pub fn reachable(&self, from: &TeamMember) -> Vec<&TeamMember> {
        let manages =
            |one: &TeamMember, other: &TeamMember| other.manager.as_ref() == Some(&one.name);
        let is_near = |to: &TeamMember| {
            from.manager.is_none() || to.manager.is_none() || manages(from, to) || manages(to, from)
        };
        let others = self.members.iter().filter(|to| to.name != from.name);
        others.filter(|to| self.hierarchy != Hierarchy::Strict || is_near(to)).collect()
    }

    /// The member to whom a message goes, or a refusal that lists who can be reached.
    pub fn route(&self, from: &str, to: &str) -> Result<&TeamMember, String> {
        let reachable = self.member(from).map(|from| self.reachable(from)).unwrap_or_default();
        let why = match self.member(to) {
            Some(member) if reachable.contains(&member) => return Ok(member),
            Some(member) if member.name == from => "You cannot message yourself".into(),
            Some(member) => {
                format!("The hierarchy is strict, so you cannot message {} directly", member.name)
            }
            None => format!("The team has no member called {to}"),
        };
        let names = Vec::from_iter(reachable.iter().map(|member| member.name.as_str()));
        Err(format!("{why}. You can reach: {}.", names.join(", ")))
    }

    /// The description of the team for the member called `name`.
    pub fn briefing(&self, name: &str) -> String {
        let mut lines =
            vec![format!("You are {name} in the team {}. {}", self.name, self.description)];
        for member in &self.members {
            let line = member.manager.as_ref().filter(|_| self.hierarchy != Hierarchy::Flat);
            let line = line.map(|manager| format!(" Reports to {manager}.")).unwrap_or_default();
            lines.push(format!("- {} ({}): {}{line}", member.name, member.agent, member.role));
        }
        lines.push(
            match self.hierarchy {
                Hierarchy::Flat => "You may message anyone.",
                Hierarchy::Soft => {
                    "Follow the reporting lines where you can. You may message anyone."
                }
                Hierarchy::Strict => {
                    "A member can message only its manager, its direct reports and the coordinator."
                }
            }
            .into(),
        );
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_preview_and_the_enforcement_agree_on_any_team() {
        let mut chance = fastrand::Rng::with_seed(12);
        for round in 0..150 {
            let managers = Vec::from_iter(
                (0..chance.usize(1..12)).map(|it| (it > 0).then(|| chance.usize(..it))),
            );
            let member = |(index, manager): (usize, &Option<usize>)| TeamMember {
                name: format!("m{index}"),
                manager: manager.map(|it| format!("m{it}")),
                ..TeamMember::default()
            };
            let hierarchy = [Hierarchy::Flat, Hierarchy::Soft, Hierarchy::Strict][round % 3];
            let members = managers.iter().enumerate().map(member).collect();
            let team = AgentTeam { hierarchy, members, ..AgentTeam::default() };
            for (a, from) in team.members.iter().enumerate() {
                let preview = team.reachable(from);
                let listed = Vec::from_iter(preview.iter().map(|it| it.name.as_str())).join(", ");
                for (b, to) in team.members.iter().enumerate() {
                    let is_near =
                        a == 0 || b == 0 || managers[a] == Some(b) || managers[b] == Some(a);
                    let expected = a != b && (hierarchy != Hierarchy::Strict || is_near);
                    assert_eq!(preview.contains(&to), expected);
                    match team.route(&from.name, &to.name.to_uppercase()) {
                        Ok(found) => assert!(expected && found == to),
                        Err(refusal) => {
                            assert!(!expected && refusal.ends_with(&format!("reach: {listed}.")))
                        }
                    }
                }
            }
        }
    }
}
