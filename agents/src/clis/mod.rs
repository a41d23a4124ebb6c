//! The CLIs that can be launched.

mod key_variables;

use std::{collections::BTreeMap, env, path::PathBuf};

use annals_config::agents::{Account, AgentSettings, CustomAgent};
use annals_sources::{Environment, live::Dialect};
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::key_variables::EnvironmentChanges;
use self::key_variables::KeyVariables;
use crate::{
    definitions::Definition,
    error::{Error, Result},
    journal::RunOptions,
    providers::keys::{PROVIDERS, check_base_url},
    util::{os, variable},
};

/// How a CLI's tool calls reach the permission gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Gating {
    /// Through a hook that the CLI runs before each call.
    Hook,
    /// As ACP permission requests.
    Acp,
    /// They never reach it: the CLI can only run with every call approved in advance.
    PreApproved,
}

/// Which agent it is, which decides its command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AgentKind {
    ClaudeCode,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Kiro,
    OpenCode,
    Kimi,
    Custom(CustomAgent),
    /// The built-in agent, running one of its definitions.
    BuiltIn,
}

/// An agent that can be run: a vendor's CLI, or a definition for the built-in agent.
#[derive(Clone, Debug)]
pub struct AgentSpec {
    /// Its name in Annals.
    pub name: String,
    /// The name shown to the user.
    pub title: String,
    /// The name or path of its program.
    pub program: String,
    /// How its calls reach the gate.
    pub gating: Gating,
    /// The command that installs it; empty if that is not known.
    pub install: &'static str,
    /// The command that uninstalls it.
    pub(crate) uninstall: &'static str,
    pub(crate) kind: AgentKind,
    pub(crate) dialect: Dialect,
    /// The providers whose keys it accepts, with its default first.
    pub(crate) key_variables: &'static [KeyVariables],
    /// The command-line option that gives it an extra folder.
    pub(crate) add_folder: Option<&'static str>,
}

const ANTHROPIC: KeyVariables =
    KeyVariables::new("anthropic", &["ANTHROPIC_API_KEY"], &["ANTHROPIC_BASE_URL"]);
const CODEX: &[KeyVariables] =
    &[KeyVariables::new("openai", &["CODEX_API_KEY"], &["OPENAI_BASE_URL"])];
const GEMINI: &[KeyVariables] =
    &[KeyVariables::new("google", &["GEMINI_API_KEY"], &["GOOGLE_GEMINI_BASE_URL"])];
const CURSOR: &[KeyVariables] =
    &[KeyVariables::new("cursor", &["CURSOR_API_KEY"], &["CURSOR_API_ENDPOINT"])];
const COPILOT: &[KeyVariables] = &[
    KeyVariables::new("github", &["COPILOT_GITHUB_TOKEN"], &[]),
    KeyVariables::new("openai", &["COPILOT_PROVIDER_API_KEY"], &["COPILOT_PROVIDER_BASE_URL"]),
];
const KIRO: &[KeyVariables] = &[KeyVariables::new("kiro", &["KIRO_API_KEY"], &[])];
const OPENCODE: &[KeyVariables] = &[
    KeyVariables::new("opencode", &["OPENCODE_API_KEY"], &["OPENCODE_BASE_URL"]),
    ANTHROPIC,
    KeyVariables::new("openai", &["OPENAI_API_KEY"], &["OPENAI_BASE_URL"]),
    KeyVariables::new("google", &["GOOGLE_GENERATIVE_AI_API_KEY"], &[]),
];
const KIMI: &[KeyVariables] = &[KeyVariables::new(
    "moonshot",
    &["KIMI_MODEL_API_KEY"],
    &["KIMI_MODEL_BASE_URL", "KIMI_BASE_URL", "MOONSHOT_BASE_URL"],
)];

fn built_in() -> [AgentSpec; 8] {
    [
        AgentSpec {
            gating: Gating::Hook,
            dialect: Dialect::ClaudeCode,
            install: "npm install -g @anthropic-ai/claude-code",
            uninstall: "rm -rf ~/.local/bin/claude ~/.local/share/claude",
            key_variables: &[ANTHROPIC],
            add_folder: Some("--add-dir"),
            ..AgentSpec::new(AgentKind::ClaudeCode, "claude-code", "Claude Code", "claude")
        },
        AgentSpec {
            gating: Gating::Hook,
            dialect: Dialect::Codex,
            install: "npm install -g @openai/codex",
            key_variables: CODEX,
            add_folder: Some("--add-dir"),
            ..AgentSpec::new(AgentKind::Codex, "codex", "Codex", "codex")
        },
        AgentSpec {
            install: "npm install -g @google/gemini-cli",
            key_variables: GEMINI,
            add_folder: Some("--include-directories"),
            ..AgentSpec::new(AgentKind::Gemini, "gemini", "Gemini CLI", "gemini")
        },
        AgentSpec {
            install: "curl -fsS https://cursor.com/install | bash",
            uninstall: "rm -rf ~/.local/bin/cursor-agent ~/.local/share/cursor-agent",
            key_variables: CURSOR,
            ..AgentSpec::new(AgentKind::Cursor, "cursor", "Cursor", "cursor-agent")
        },
        AgentSpec {
            install: "npm install -g @github/copilot",
            key_variables: COPILOT,
            add_folder: Some("--add-dir"),
            ..AgentSpec::new(AgentKind::Copilot, "copilot", "Copilot", "copilot")
        },
        AgentSpec {
            install: "curl -fsSL https://cli.kiro.dev/install | bash",
            uninstall: "kiro-cli uninstall",
            key_variables: KIRO,
            ..AgentSpec::new(AgentKind::Kiro, "kiro", "Kiro", "kiro-cli")
        },
        AgentSpec {
            install: "npm install -g opencode-ai",
            uninstall: "opencode uninstall",
            key_variables: OPENCODE,
            ..AgentSpec::new(AgentKind::OpenCode, "opencode", "OpenCode", "opencode")
        },
        AgentSpec {
            install: "npm install -g @moonshot-ai/kimi-code",
            key_variables: KIMI,
            ..AgentSpec::new(AgentKind::Kimi, "kimi", "Kimi Code", "kimi")
        },
    ]
}

/// The CLIs that Annals knows, and those in `agents.custom`, which replace any of the same name.
pub fn cli_agents(settings: &AgentSettings) -> Result<Vec<AgentSpec>> {
    let mut agents = Vec::from(built_in());
    for (name, custom) in &settings.custom {
        let named =
            Dialect::NAMED.iter().find(|(output, _)| custom.output.eq_ignore_ascii_case(output));
        let Some(&(_, dialect)) = named else {
            let known = Dialect::NAMED.map(|(output, _)| output).join(", ");
            return Err(Error::Refused(format!(
                "agents.custom: {name} has the unknown output format `{}`. Use one of: {known}",
                custom.output
            )));
        };
        let program = custom.command.first().map_or("", String::as_str);
        let gating = if dialect == Dialect::Acp { Gating::Acp } else { Gating::PreApproved };
        let mut agent = AgentSpec {
            gating,
            dialect,
            ..AgentSpec::new(AgentKind::Custom(custom.clone()), name, name, program)
        };
        match agents.iter_mut().find(|known| known.name == *name) {
            Some(known) => {
                agent.key_variables = known.key_variables;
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

impl AgentSpec {
    /// An ACP agent with default settings.
    fn new(kind: AgentKind, name: &str, title: &str, program: &str) -> Self {
        Self {
            name: name.into(),
            title: title.into(),
            program: program.into(),
            gating: Gating::Acp,
            install: "",
            uninstall: "",
            kind,
            dialect: Dialect::Acp,
            key_variables: &[],
            add_folder: None,
        }
    }

    pub(crate) fn built_in(definition: &Definition) -> Self {
        Self::new(AgentKind::BuiltIn, &definition.id, &definition.name, "")
    }

    /// How its calls reach the gate here, since the user can turn Claude Code's hooks off.
    pub(crate) fn gating_in(&self, environment: &Environment) -> Gating {
        match self.kind {
            AgentKind::ClaudeCode if claude_hooks_are_off(environment) => Gating::PreApproved,
            _ => self.gating,
        }
    }

    /// The providers whose keys it accepts.
    pub fn providers(&self) -> Vec<&'static str> {
        self.key_variables.iter().map(|accepted| accepted.provider).collect()
    }

    /// The agent name under which its sessions are recorded, which matches that of its history
    /// files.
    pub(crate) fn recorded_as(&self) -> String {
        if self.kind == AgentKind::BuiltIn {
            return annals_domain::agent::recorded_as(&self.name);
        }
        let vendors = Dialect::NAMED.iter().filter(|(_, dialect)| *dialect != Dialect::Acp);
        let mut own = vendors.filter(|(_, dialect)| *dialect == self.dialect);
        own.next().map_or(self.name.as_str(), |(name, _)| name).into()
    }
}

/// Where installers put programs, which a desktop's `PATH` often lacks.
pub(crate) const USUAL_FOLDERS: [&str; 4] =
    ["~/.local/bin", "~/.opencode/bin", "~/.kimi-code/bin", "~/.claude/local"];

impl AgentSpec {
    /// Finds its program on this machine.
    pub fn locate(&self, environment: &Environment) -> Option<PathBuf> {
        let path = environment.variables.get("PATH").cloned().unwrap_or_default();
        let usual = USUAL_FOLDERS.iter().filter_map(|folder| environment.expand(folder));
        let program = environment.expand(&self.program)?;
        let mut files = env::split_paths(&path).chain(usual).map(|folder| folder.join(&program));
        files.find(|file| os::is_program(file))
    }
}

/// The CLI that has this name, or else whose program has.
pub(crate) fn find_cli<'a>(clis: &'a [AgentSpec], name: &str) -> Option<&'a AgentSpec> {
    let by_name = clis.iter().find(|agent| name.eq_ignore_ascii_case(&agent.name));
    by_name.or(clis.iter().find(|agent| name.eq_ignore_ascii_case(&agent.program)))
}

/// The changes to the environment that give `agent` its key. If no account is chosen, it uses the
/// key in the environment, then the account named after its provider, then its own login.
pub(crate) fn variables(
    agent: &AgentSpec,
    options: &RunOptions,
    accounts: &BTreeMap<String, Account>,
    environment: &Environment,
) -> Result<EnvironmentChanges> {
    let usual = agent.key_variables.first();
    let provider = |name: &str| PROVIDERS.iter().find(|provider| provider.name == name);
    let account = match &options.account {
        Some(name) => Some(accounts.get(name).ok_or_else(|| {
            Error::Invalid("there is no such account. `annals keys list` shows them".into())
        })?),
        None => usual
            .filter(|it| {
                provider(it.provider).is_some_and(|it| it.in_environment(environment).is_none())
            })
            .and_then(|usual| accounts.get(usual.provider)),
    };
    let mut variables = EnvironmentChanges::new();
    let mut accepted = agent.key_variables.iter().find(|accepted| !accepted.base_url.is_empty());
    if let Some(account) = account {
        accepted =
            agent.key_variables.iter().find(|accepted| accepted.provider == account.provider);
        let Some(accepted) = accepted else {
            let takes = if usual.is_some() { agent.providers().join(", ") } else { "none".into() };
            return Err(Error::Invalid(format!(
                "that account is for {}. The providers whose keys {} accepts are: {takes}",
                account.provider, agent.title
            )));
        };
        // A key in the environment would take precedence over the account's, and a base URL there
        // would be sent the account's key. GitHub's tokens stay, because `gh` needs them.
        let overriding = provider(accepted.provider).filter(|it| it.name != "github");
        let overriding =
            overriding.into_iter().flat_map(|it| it.variables).chain(accepted.base_url);
        variables.extend(overriding.map(|name| (*name, None)));
        variables.extend(accepted.key.iter().map(|name| (*name, Some(account.key.clone()))));
    }
    if let Some(url) = options.base_url.as_ref().or(account.and_then(|it| it.base_url.as_ref())) {
        check_base_url(url)?;
        let names = accepted.map(|accepted| accepted.base_url).filter(|names| !names.is_empty());
        let names = names.ok_or_else(|| {
            Error::Invalid(format!("{} does not accept a base URL for that provider", agent.title))
        })?;
        variables.extend(names.iter().map(|name| (*name, Some(url.clone()))));
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    #[test]
    fn definitions_know_every_cli_by_name() {
        let all = super::cli_agents(&Default::default()).unwrap();
        assert_eq!(
            Vec::from_iter(all.iter().map(|it| it.name.as_str())),
            crate::definitions::CLI_NAMES
        );
    }
}
