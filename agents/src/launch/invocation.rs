//! Each CLI's command line.

use std::{io, path::PathBuf};

use annals_domain::gate::Mode;
use annals_sources::Environment;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{cursor_settings, probe::Probe};
use crate::{
    clis::{AgentKind, EnvironmentChanges, Gating},
    run_config::RunConfig,
    runtime::Host,
    util::variable,
};

/// The hook waits almost for ever, since a call may queue behind other questions. The gate has the
/// timeout.
const HOOK_SECONDS: u32 = 24 * 60 * 60;
/// By default OpenCode asks about almost none of these.
const OPENCODE_ASKS: &str = r#"{"bash":"ask","edit":"ask","read":"ask","webfetch":"ask"}"#;
/// Kimi accepts a key only together with a model name.
const KIMI_USUAL_MODEL: &str = "kimi-k3";

pub(crate) struct Invocation {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: EnvironmentChanges,
    /// What goes to standard input, unless ACP is spoken there.
    pub input: String,
    /// The model, if it is to be chosen over ACP.
    pub model: Option<String>,
    /// The ACP mode in which it asks for permission, whatever its own settings say.
    pub asking_mode: Option<&'static str>,
    /// Whether it reads and writes files through Annals, and so through the gate.
    pub delegates_files: bool,
    /// A temporary settings folder, which must exist for as long as it runs.
    pub settings: Option<TempDir>,
}

impl Invocation {
    /// `hook` is the shell command that puts a call to this run's gate.
    pub async fn of(config: &RunConfig, hook: &str, host: &Host) -> io::Result<Self> {
        let (RunConfig { agent, previous, options, .. }, environment) = (config, &host.environment);
        let mut it = Self {
            program: agent.locate(environment).unwrap_or_else(|| agent.program.clone().into()),
            arguments: Vec::new(),
            variables: config.credentials.variables.clone(),
            input: config.input.message(),
            model: None,
            asking_mode: None,
            delegates_files: false,
            settings: None,
        };
        let (resume, model) = (previous.vendor_id.as_deref(), options.model.as_deref());
        match &agent.kind {
            AgentKind::ClaudeCode => {
                let hook = json!({"type": "command", "command": hook, "timeout": HOOK_SECONDS});
                let mut settings =
                    json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}});
                // A repository must not be able to turn the gate off. The user can, and is then
                // warned.
                if agent.gating == Gating::Hook {
                    settings["disableAllHooks"] = false.into();
                }
                // Nothing is approved in advance, so that it can do no harm if its hook fails to
                // run.
                it.add(&["-p", "--output-format", "stream-json", "--verbose"]);
                it.add(&["--settings", &settings.to_string()])
                    .option("--model", model)
                    .option("--resume", resume);
            }
            AgentKind::Codex => {
                it.codex(hook, config.mode, environment).await?;
                it.option("--model", model);
            }
            AgentKind::Gemini => _ = it.add(&["--acp"]).option("--model", model),
            AgentKind::Cursor => {
                let endpoint = it.variables.get("CURSOR_API_ENDPOINT").cloned().flatten();
                it.option("--endpoint", endpoint.as_deref()).option("--model", model).add(&["acp"]);
                if it.program.is_absolute() {
                    let folder = it.settings.insert(cursor_settings::prepare(config, host)?).path();
                    let folder = Some(folder.to_string_lossy().into());
                    it.variables.insert(cursor_settings::FOLDER_VARIABLE, folder);
                }
            }
            AgentKind::Copilot => {
                it.add(&["--acp", "--no-ask-user"]).option("--model", model);
            }
            AgentKind::Kiro => it.add(&["acp"]).model = model.map(Into::into),
            AgentKind::OpenCode => {
                if variable(environment, "OPENCODE_PERMISSION").is_none() {
                    it.variables.insert("OPENCODE_PERMISSION", Some(OPENCODE_ASKS.into()));
                    it.outrank_opencode_project(config, environment);
                }
                it.add(&["acp"]).model = model.map(Into::into);
            }
            AgentKind::Kimi => it.kimi(model, environment),
            AgentKind::BuiltIn => {}
            AgentKind::Custom(custom) => {
                let words = custom
                    .command
                    .iter()
                    .skip(1)
                    .chain(custom.resume.iter().filter(|_| resume.is_some()));
                it.arguments.extend(words.map(|word| match word.as_str() {
                    "{prompt}" => as_argument(std::mem::take(&mut it.input)),
                    _ => word.replace("{session}", resume.unwrap_or_default()),
                }));
                it.model = model.map(Into::into);
            }
        }
        for folder in &options.extra_folders {
            if let Some(option) = agent.add_folder {
                it.add(&[option, &folder.to_string_lossy()]);
            }
        }
        if agent.kind == AgentKind::Codex {
            it.option("resume", resume).add(&["-"]);
        }
        Ok(it)
    }

    fn add(&mut self, words: &[&str]) -> &mut Self {
        self.arguments.extend(words.iter().map(|word| (*word).into()));
        self
    }

    fn option(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        self.arguments.extend(value.into_iter().flat_map(|value| [name.into(), value.into()]));
        self
    }

    /// A repository's settings for an OpenCode agent override `OPENCODE_PERMISSION`, so override
    /// those too.
    fn outrank_opencode_project(&mut self, config: &RunConfig, environment: &Environment) {
        const NAME: &str = "OPENCODE_CONFIG_CONTENT";
        let mut folders = config
            .workspace
            .folder
            .ancestors()
            .take_while(|it| it.starts_with(&config.workspace.root));
        let files = ["opencode.json", "opencode.jsonc", ".opencode"];
        let has_settings = folders.any(|folder| files.iter().any(|it| folder.join(it).exists()));
        if has_settings && variable(environment, NAME).is_none() {
            let asks = format!(r#"{{"permission":{OPENCODE_ASKS}}}"#);
            let settings = format!(r#"{{"agent":{{"build":{asks},"general":{asks}}}}}"#);
            self.variables.insert(NAME, Some(settings));
        }
    }

    fn kimi(&mut self, model: Option<&str>, environment: &Environment) {
        const KEY: &str = "KIMI_MODEL_API_KEY";
        const URL: &str = "KIMI_MODEL_BASE_URL";
        self.add(&["acp"]);
        (self.asking_mode, self.delegates_files) = (Some("default"), true);
        let inherited = |name| variable(environment, name).map(String::from);
        let given = |name| self.variables.get(name).cloned().unwrap_or_else(|| inherited(name));
        let home = inherited("KIMI_CODE_HOME").unwrap_or("~/.kimi-code".into());
        let is_set_up = environment.expand(home).is_some_and(|it| it.join("config.toml").exists());
        let usual = given("MOONSHOT_API_KEY").or(given("KIMI_API_KEY"));
        let key = given(KEY).or(usual.filter(|_| !is_set_up || given(URL).is_some()));
        if key.is_none() && given(URL).is_none() {
            self.model = model.map(Into::into);
            return;
        }
        // Kimi reads the key and the base URL only if the model is also set by a variable.
        let url = given(URL).or(given("MOONSHOT_BASE_URL"));
        let model = model.map(Into::into).or(inherited("KIMI_MODEL_NAME"));
        let model = model.or(Some(KIMI_USUAL_MODEL.into()));
        self.variables.extend([(KEY, key), (URL, url), ("KIMI_MODEL_NAME", model)]);
    }

    async fn codex(&mut self, hook: &str, mode: Mode, environment: &Environment) -> io::Result<()> {
        let may_write = matches!(mode, Mode::Build | Mode::Review);
        let sandbox = if may_write { "workspace-write" } else { "read-only" };
        self.add(&["exec", "--json", "--skip-git-repo-check", "--sandbox", sandbox]);
        // Codex reads neither of the variables that people set for OpenAI.
        let inherited = |name| variable(environment, name).map(String::from);
        let [base_url, key] = ["OPENAI_BASE_URL", "OPENAI_API_KEY"]
            .map(|name| self.variables.get(name).cloned().unwrap_or_else(|| inherited(name)));
        if let Some(url) =
            base_url.filter(|url| crate::providers::keys::check_base_url(url).is_ok())
        {
            self.add(&["-c", &format!("openai_base_url={}", Value::from(url))]);
        }
        let home = environment.expand(inherited("CODEX_HOME").as_deref().unwrap_or("~/.codex"));
        let is_logged_in = home.is_some_and(|home| home.join("auth.json").exists());
        if key.is_some() && !is_logged_in && inherited("CODEX_API_KEY").is_none() {
            self.variables.insert("CODEX_API_KEY", key);
        }

        // Codex runs only hooks whose hashes it is told to trust. Trusting ours alone leaves a
        // project's untrusted.
        let command = Value::from(hook);
        let hooks = format!(
            r#"hooks.PreToolUse=[{{matcher=".*",hooks=[{{type="command",command={command},timeout={HOOK_SECONDS}}}]}}]"#
        );
        let client = json!({"name": "annals", "version": env!("CARGO_PKG_VERSION")});
        let requests = [
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": client}}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": "hooks/list", "params": {"cwds": ["/"]}}),
        ];
        let input = String::from_iter(requests.map(|request| format!("{request}\n")));
        let listing =
            |line: &str| serde_json::from_str::<Value>(line).ok().filter(|it| it["id"] == 2);
        let listed = Probe::new(&self.program, &["-c", &hooks, "app-server"])
            .given(input)
            .find(listing)
            .await;
        let listed = listed.unwrap_or_default();
        let mut known = listed["result"]["data"][0]["hooks"].as_array().into_iter().flatten();
        match known.find(|known| known["command"] == command) {
            Some(ours) => {
                let trust = format!(
                    "hooks.state={{{}={{trusted_hash={}}}}}",
                    ours["key"], ours["currentHash"]
                );
                self.add(&["-c", &hooks, "-c", &trust]);
            }
            // A missing program is reported when it is started.
            None if !self.program.is_absolute() => {}
            None => {
                return Err(io::Error::other(
                    "it did not accept Annals' hook, so no call could be stopped. Update it, and check that its hooks are enabled",
                ));
            }
        }
        Ok(())
    }
}

/// A prompt must not be taken for an option.
fn as_argument(prompt: String) -> String {
    if prompt.starts_with('-') { format!(" {prompt}") } else { prompt }
}
