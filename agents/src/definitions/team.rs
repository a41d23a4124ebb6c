//! A team of agents, and who in it may message whom.

use serde::{Deserialize, Serialize};

/// The name of whoever is at the root.
pub const COORDINATOR: &str = "coordinator";

/// What reporting lines mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hierarchy {
    /// Nothing.
    Flat,
    /// Advice.
    #[default]
    Soft,
    /// A member reaches only its manager, its direct reports and the coordinator.
    Strict,
}

/// One place in a team.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TeamMember {
    /// What the others call it. No two are alike, whatever their case.
    pub name: String,
    /// What it is there for.
    pub role: String,
    /// The agent that fills it.
    pub agent: String,
    /// The name of whom it reports to; `None` for the coordinator.
    pub manager: Option<String>,
    /// Its model, if not the agent's usual.
    pub model: Option<String>,
    /// Its stored account, likewise.
    pub account: Option<String>,
    /// Whether it works in a git worktree of its own.
    pub worktree: bool,
}

/// A team. A run keeps the copy with which it began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentTeam {
    /// What it is named by in commands.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// What its reporting lines mean.
    pub hierarchy: Hierarchy,
    /// The coordinator, and then each member after its manager.
    #[serde(rename = "posts")]
    pub members: Vec<TeamMember>,
}

impl AgentTeam {
    /// The post called `name`.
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

    /// The post to which a message goes, or else a refusal that lists who can be reached.
    pub fn route(&self, from: &str, to: &str) -> Result<&TeamMember, String> {
        let reachable = self.member(from).map(|from| self.reachable(from)).unwrap_or_default();
        let why = match self.member(to) {
            Some(member) if reachable.contains(&member) => return Ok(member),
            Some(member) if member.name == from => "Nobody messages themselves".into(),
            Some(member) => {
                format!("The hierarchy is strict, and {} is out of your reach", member.name)
            }
            None => format!("The team has no {to}"),
        };
        let names = Vec::from_iter(reachable.iter().map(|member| member.name.as_str()));
        Err(format!("{why}. You can reach: {}.", names.join(", ")))
    }

    /// What the holder of the post `name` is told of the team.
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
