//! The CLIs that can be launched.

use annals_config::agents::{AgentSettings, CustomAgent};
use annals_domain::agent::Definition;
use annals_sources::{Environment, live::Dialect};
use serde::Serialize;
use serde_json::Value;

use crate::{
    Error, Result,
    providers::{Wiring, variable},
};

/// How an agent's calls reach the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gating {
    /// Through a hook that it runs before each.
    Hook,
    /// As the permission requests of ACP.
    Acp,
    /// They do not: it can only run with every call approved beforehand.
    PreApproved,
}

/// Which CLI it is, for its command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Kiro,
    OpenCode,
    Kimi,
    Custom(CustomAgent),
    /// No CLI, but a definition that the engine runs.
    Defined,
}

/// A CLI.
#[derive(Clone, Debug)]
pub struct Agent {
    /// Its name in Annals.
    pub name: String,
    /// What people call it.
    pub title: String,
    /// The name or path of its program.
    pub program: String,
    /// How its calls reach the gate.
    pub gating: Gating,
    /// The command that installs it; empty if that is not known.
    pub install: &'static str,
    /// The command that undoes that.
    pub(crate) uninstall: &'static str,
    pub(crate) kind: Kind,
    pub(crate) dialect: Dialect,
    /// The providers whose keys it takes, the usual one first.
    pub(crate) wirings: &'static [Wiring],
    /// The option by which it takes a further folder.
    pub(crate) add_folder: Option<&'static str>,
}

const ANTHROPIC: Wiring = Wiring::new("anthropic", &["ANTHROPIC_API_KEY"], &["ANTHROPIC_BASE_URL"]);
const CODEX: &[Wiring] = &[Wiring::new("openai", &["CODEX_API_KEY"], &["OPENAI_BASE_URL"])];
const GEMINI: &[Wiring] =
    &[Wiring::new("google", &["GEMINI_API_KEY"], &["GOOGLE_GEMINI_BASE_URL"])];
const CURSOR: &[Wiring] = &[Wiring::new("cursor", &["CURSOR_API_KEY"], &["CURSOR_API_ENDPOINT"])];
const COPILOT: &[Wiring] = &[
    Wiring::new("github", &["COPILOT_GITHUB_TOKEN"], &[]),
    Wiring::new("openai", &["COPILOT_PROVIDER_API_KEY"], &["COPILOT_PROVIDER_BASE_URL"]),
];
const KIRO: &[Wiring] = &[Wiring::new("kiro", &["KIRO_API_KEY"], &[])];
const OPENCODE: &[Wiring] = &[
    Wiring::new("opencode", &["OPENCODE_API_KEY"], &["OPENCODE_BASE_URL"]),
    ANTHROPIC,
    Wiring::new("openai", &["OPENAI_API_KEY"], &["OPENAI_BASE_URL"]),
    Wiring::new("google", &["GOOGLE_GENERATIVE_AI_API_KEY"], &[]),
];
const KIMI: &[Wiring] = &[Wiring::new(
    "moonshot",
    &["KIMI_MODEL_API_KEY"],
    &["KIMI_MODEL_BASE_URL", "KIMI_BASE_URL", "MOONSHOT_BASE_URL"],
)];

fn built_in() -> [Agent; 8] {
    [
        Agent {
            gating: Gating::Hook,
            dialect: Dialect::ClaudeCode,
            install: "npm install -g @anthropic-ai/claude-code",
            uninstall: "rm -rf ~/.local/bin/claude ~/.local/share/claude",
            wirings: &[ANTHROPIC],
            add_folder: Some("--add-dir"),
            ..Agent::new(Kind::ClaudeCode, "claude-code", "Claude Code", "claude")
        },
        Agent {
            gating: Gating::Hook,
            dialect: Dialect::Codex,
            install: "npm install -g @openai/codex",
            wirings: CODEX,
            add_folder: Some("--add-dir"),
            ..Agent::new(Kind::Codex, "codex", "Codex", "codex")
        },
        Agent {
            install: "npm install -g @google/gemini-cli",
            wirings: GEMINI,
            add_folder: Some("--include-directories"),
            ..Agent::new(Kind::Gemini, "gemini", "Gemini CLI", "gemini")
        },
        Agent {
            install: "curl -fsS https://cursor.com/install | bash",
            uninstall: "rm -rf ~/.local/bin/cursor-agent ~/.local/share/cursor-agent",
            wirings: CURSOR,
            ..Agent::new(Kind::Cursor, "cursor", "Cursor", "cursor-agent")
        },
        Agent {
            install: "npm install -g @github/copilot",
            wirings: COPILOT,
            add_folder: Some("--add-dir"),
            ..Agent::new(Kind::Copilot, "copilot", "Copilot", "copilot")
        },
        Agent {
            install: "curl -fsSL https://cli.kiro.dev/install | bash",
            uninstall: "kiro-cli uninstall",
            wirings: KIRO,
            ..Agent::new(Kind::Kiro, "kiro", "Kiro", "kiro-cli")
        },
        Agent {
            install: "npm install -g opencode-ai",
            uninstall: "opencode uninstall",
            wirings: OPENCODE,
            ..Agent::new(Kind::OpenCode, "opencode", "OpenCode", "opencode")
        },
        Agent {
            install: "npm install -g @moonshot-ai/kimi-code",
            wirings: KIMI,
            ..Agent::new(Kind::Kimi, "kimi", "Kimi Code", "kimi")
        },
    ]
}

/// The built-in agents, and the person's own, which replace any of the same name.
pub fn agents(settings: &AgentSettings) -> Result<Vec<Agent>> {
    let mut agents = Vec::from(built_in());
    for (name, custom) in &settings.custom {
        let named =
            Dialect::NAMED.iter().find(|(output, _)| custom.output.eq_ignore_ascii_case(output));
        let Some(&(_, dialect)) = named else {
            let known = Dialect::NAMED.map(|(output, _)| output).join(", ");
            return Err(Error::Refused(format!(
                "agents.custom: {name} has the output `{}`. Use one of: {known}",
                custom.output
            )));
        };
        let program = custom.command.first().map_or("", String::as_str);
        let gating = if dialect == Dialect::Acp { Gating::Acp } else { Gating::PreApproved };
        let mut agent = Agent {
            gating,
            dialect,
            ..Agent::new(Kind::Custom(custom.clone()), name, name, program)
        };
        match agents.iter_mut().find(|known| known.name == *name) {
            Some(known) => {
                agent.wirings = known.wirings;
                *known = agent;
            }
            None => agents.push(agent),
        }
    }
    Ok(agents)
}

fn claude_hooks_are_off(environment: &Environment) -> bool {
    let home = variable(environment, "CLAUDE_CONFIG_DIR").unwrap_or("~/.claude");
    let file = environment.expand(home).and_then(|it| std::fs::read(it.join("settings.json")).ok());
    let settings = file.and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    settings.is_some_and(|settings| settings["disableAllHooks"] == true)
}

impl Agent {
    /// One that speaks ACP, and of which nothing more is known.
    fn new(kind: Kind, name: &str, title: &str, program: &str) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            program: program.into(),
            gating: Gating::Acp,
            install: "",
            uninstall: "",
            kind,
            dialect: Dialect::Acp,
            wirings: &[],
            add_folder: None,
        }
    }

    pub(crate) fn defined(definition: &Definition) -> Self {
        Self::new(Kind::Defined, &definition.id, &definition.name, "")
    }

    /// How its calls reach the gate, given that the person can turn Claude Code's hooks off.
    pub(crate) fn gating_in(&self, environment: &Environment) -> Gating {
        match self.kind {
            Kind::ClaudeCode if claude_hooks_are_off(environment) => Gating::PreApproved,
            _ => self.gating,
        }
    }

    /// The providers whose keys it takes.
    pub fn providers(&self) -> Vec<&'static str> {
        self.wirings.iter().map(|wiring| wiring.provider).collect()
    }

    /// The agent that its sessions are recorded under: that of the history which it writes.
    pub(crate) fn recorded_as(&self) -> String {
        if self.kind == Kind::Defined {
            return annals_domain::agent::recorded_as(&self.name);
        }
        let vendors = Dialect::NAMED.iter().filter(|(_, dialect)| *dialect != Dialect::Acp);
        let mut own = vendors.filter(|(_, dialect)| *dialect == self.dialect);
        own.next().map_or(self.name.as_str(), |(name, _)| name).into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn definitions_know_every_cli_by_name() {
        let all = super::agents(&Default::default()).unwrap();
        assert_eq!(
            Vec::from_iter(all.iter().map(|it| it.name.as_str())),
            annals_config::agents::CLI_NAMES
        );
    }
}
