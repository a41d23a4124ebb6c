//! The agents that can be connected: their files, their events, and what only the person can do.

use std::path::{Path, PathBuf};

use annals_domain::text::without_bom;
use annals_sources::Environment;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Part, document::Document};
use crate::service::program;

const HOOK_SECONDS: u64 = 5;
/// The hook waits for the person's answer.
const PERMISSION_SECONDS: u64 = 24 * 60 * 60;
/// Codex allows no more at the end of a session, and warns of a longer limit at every start.
const CODEX_END_SECONDS: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
}

/// An event on which an agent runs the hook.
pub(super) struct HookEvent {
    pub name: &'static str,
    agents: &'static [Agent],
    /// Whether it concerns a tool, and so takes a matcher.
    pub has_tool: bool,
    seconds: u64,
}

#[rustfmt::skip]
const EVENTS: [HookEvent; 13] = {
    use Agent::{ClaudeCode, Codex, Gemini};
    [
        HookEvent { name: "UserPromptSubmit",   agents: &[ClaudeCode, Codex],  has_tool: false, seconds: HOOK_SECONDS },
        HookEvent { name: "BeforeAgent",        agents: &[Gemini],             has_tool: false, seconds: HOOK_SECONDS },
        HookEvent { name: "PreToolUse",         agents: &[ClaudeCode, Codex],  has_tool: true,  seconds: HOOK_SECONDS },
        HookEvent { name: "BeforeTool",         agents: &[Gemini],             has_tool: true,  seconds: HOOK_SECONDS },
        HookEvent { name: "PermissionRequest",  agents: &[ClaudeCode, Codex],  has_tool: true,  seconds: PERMISSION_SECONDS },
        HookEvent { name: "PostToolUse",        agents: &[ClaudeCode, Codex],  has_tool: true,  seconds: HOOK_SECONDS },
        HookEvent { name: "PostToolUseFailure", agents: &[ClaudeCode],         has_tool: true,  seconds: HOOK_SECONDS },
        HookEvent { name: "AfterTool",          agents: &[Gemini],             has_tool: true,  seconds: HOOK_SECONDS },
        HookEvent { name: "Notification",       agents: &[Gemini],             has_tool: false, seconds: HOOK_SECONDS },
        HookEvent { name: "Stop",               agents: &[ClaudeCode, Codex],  has_tool: false, seconds: HOOK_SECONDS },
        HookEvent { name: "AfterAgent",         agents: &[Gemini],             has_tool: false, seconds: HOOK_SECONDS },
        HookEvent { name: "SessionEnd",         agents: &[ClaudeCode, Gemini], has_tool: false, seconds: HOOK_SECONDS },
        HookEvent { name: "SessionEnd",         agents: &[Codex],              has_tool: false, seconds: CODEX_END_SECONDS },
    ]
};

impl Agent {
    pub const ALL: [Self; 3] = [Self::ClaudeCode, Self::Codex, Self::Gemini];

    /// Its name in the record, and in `annals hook`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    pub fn events(self) -> impl Iterator<Item = &'static HookEvent> {
        EVENTS.iter().filter(move |event| event.agents.contains(&self))
    }

    /// The time that `event`'s hook may take, in this agent's unit.
    pub fn timeout(self, event: &HookEvent) -> u64 {
        if self == Self::Gemini { event.seconds * 1000 } else { event.seconds }
    }

    /// An editor's extension has the folder, but may put no program on `PATH`.
    pub fn is_installed(self, environment: &Environment) -> bool {
        let command = if self == Self::ClaudeCode { "claude" } else { self.name() };
        program::on_path(command, environment).is_some()
            || self.folder(environment).is_some_and(|folder| folder.is_dir())
    }

    /// The file in which `part` goes, if this agent has such a thing.
    pub fn file(self, part: Part, environment: &Environment) -> Option<PathBuf> {
        let folder = self.folder(environment)?;
        Some(match (self, part) {
            (Self::ClaudeCode, Part::Hooks | Part::Statusline) => folder.join("settings.json"),
            (Self::ClaudeCode, Part::Mcp) => {
                self.moved_folder(environment).or(environment.home.clone())?.join(".claude.json")
            }
            (Self::Codex, Part::Hooks) => codex_hooks_file(&folder),
            (Self::Codex, Part::Mcp) => folder.join("config.toml"),
            (Self::Gemini, Part::Hooks | Part::Mcp) => folder.join("settings.json"),
            (_, Part::Service | Part::Statusline) => return None,
        })
    }

    fn folder(self, environment: &Environment) -> Option<PathBuf> {
        let (moved, home) = (self.moved_folder(environment), environment.home.as_ref());
        match self {
            Self::ClaudeCode => moved.or_else(|| Some(home?.join(".claude"))),
            Self::Codex => moved.or_else(|| Some(home?.join(".codex"))),
            // Its variable stands for the home folder.
            Self::Gemini => Some(moved.as_ref().or(home)?.join(".gemini")),
        }
    }

    fn moved_folder(self, environment: &Environment) -> Option<PathBuf> {
        let given = Path::new(environment.variables.get(match self {
            Self::ClaudeCode => "CLAUDE_CONFIG_DIR",
            Self::Codex => "CODEX_HOME",
            Self::Gemini => "GEMINI_CLI_HOME",
        })?);
        // People who use several folders give usage tools, and Annals' import, a list.
        let list = given.to_str().filter(|_| self == Self::ClaudeCode && !given.exists());
        let first = list.and_then(|list| list.split(',').next()).map_or(given, Path::new);
        std::path::absolute(environment.expand(first)?).ok()
    }

    /// What the person has to do, or know, before `part` works.
    pub fn next_step(self, part: Part) -> Option<&'static str> {
        match (self, part) {
            (Self::Codex, Part::Hooks) => Some(
                "Codex skips a new or changed hook until you trust it: start `codex`, type /hooks, and trust those of Annals.",
            ),
            (Self::Gemini, Part::Hooks | Part::Mcp) => Some(
                "Gemini CLI uses hooks and MCP servers only in folders that you trust. It asks when it starts in a new one.",
            ),
            _ => None,
        }
    }

    /// Why the agent will not use `part` although it is in `file`, if that can be seen.
    pub fn obstacle(self, part: Part, file: &Path) -> Option<String> {
        let Document { text, value, .. } = Document::read(file).ok()?;
        // These two pass over such a file without a word, or nearly. Gemini CLI takes comments.
        let strict = match self {
            Self::ClaudeCode => text.as_deref().map(without_bom),
            Self::Codex if file.ends_with("hooks.json") => text.as_deref(),
            Self::Codex | Self::Gemini => None,
        };
        if let Some(Err(cause)) = strict.map(serde_json::from_str::<IgnoredAny>) {
            return Some(format!(
                "{} ignores all of {}, which is not plain JSON at line {}. Remove comments, trailing commas and any byte order mark",
                self.name(),
                file.display(),
                cause.line()
            ));
        }
        let config = file.with_file_name("config.toml");
        let (setting, file, is_off) = match self {
            _ if part != Part::Hooks => return None,
            Self::ClaudeCode => ("disableAllHooks", file, value["disableAllHooks"] == true),
            Self::Gemini => ("hooksConfig.enabled", file, value["hooksConfig"]["enabled"] == false),
            Self::Codex => {
                let features = &Document::read(&config).ok()?.value["features"];
                ("features.hooks", config.as_path(), features["hooks"] == false)
            }
        };
        is_off.then(|| format!("{setting} in {} turns all hooks off", file.display()))
    }

    /// Whether the person has yet to trust the hook at this place among those for `event`. Only
    /// Codex asks, and only it can tell whether a trusted hook has changed since.
    pub fn lacks_trust(self, file: &Path, event: &str, (group, hook): (usize, usize)) -> bool {
        if self != Self::Codex {
            return false;
        }
        let Ok(config) = Document::read(&file.with_file_name("config.toml")) else { return true };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let end = format!("/{name}:{event}:{group}:{hook}").to_lowercase();
        let folder = file.parent().and_then(|folder| folder.canonicalize().ok());
        let mut states = config.value["hooks"]["state"].as_object().into_iter().flatten();
        !states.any(|(key, state)| {
            key.replace('_', "").ends_with(&end)
                && Path::new(key).parent().and_then(|it| it.canonicalize().ok()) == folder
                && state["trusted_hash"].is_string()
                && state["enabled"] != false
        })
    }
}

/// Codex warns at every start if hooks are in both of its files, so ours go where the person's are.
fn codex_hooks_file(folder: &Path) -> PathBuf {
    let (inline, separate) = (folder.join("config.toml"), folder.join("hooks.json"));
    let has_hooks = |file: &Path| {
        let Ok(document) = Document::read(file) else { return false };
        document.value["hooks"].as_object().is_some_and(|it| it.values().any(Value::is_array))
    };
    if has_hooks(&inline) && !has_hooks(&separate) { inline } else { separate }
}
