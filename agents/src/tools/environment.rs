//! The variables that the built-in agent's commands and MCP servers get.

use std::{collections::HashMap, ffi::OsString, io, path::PathBuf, sync::Arc};

use annals_sources::Environment;

use super::context::ToolContext;
use crate::{
    providers::keys::PROVIDERS,
    sandbox::{Grants, Sandbox, SandboxRequest, ToolSettings},
    util::os,
};

const UNATTENDED: [(&str, &str); 6] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];
/// The keys of providers that Annals does not call itself.
const OTHER_KEYS: [&str; 11] = [
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "COHERE_API_KEY",
    "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
];

/// The environment of this process, without providers' keys or `ANNALS_` variables.
pub(super) fn without_keys(
    environment: &Environment,
    keys: &[String],
) -> HashMap<String, OsString> {
    let mut variables = environment.variables.clone();
    variables.retain(|name, value| {
        let is_for_key =
            PROVIDERS.iter().any(|provider| provider.variables.contains(&name.as_str()));
        let holds_key = keys.iter().any(|key| value.to_string_lossy().contains(key));
        !is_for_key
            && !OTHER_KEYS.contains(&name.as_str())
            && !holds_key
            && !name.starts_with("ANNALS_")
    });
    variables
}

/// The environment of a command, which also tells its guard how to confine it. It blocks.
pub(super) fn for_command(
    context: &ToolContext,
    line: &str,
    grants: Option<&Grants>,
    may_write: bool,
) -> io::Result<HashMap<String, OsString>> {
    let ToolContext { runtime, config, scratch, tool_settings, .. } = context;
    let mut variables = without_keys(&runtime.host.environment, &config.credentials.keys);
    variables.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    let Some(grants) = grants else { return Ok(variables) };
    let scratch = match scratch.get() {
        Some(scratch) => scratch,
        None => os::private_folder("annals-tmp-").map(|made| scratch.get_or_init(|| made))?,
    };
    let environment = &runtime.host.environment;
    let tool_settings = {
        let mut kept = tool_settings.lock();
        kept.take_if(|it| !it.is_current());
        let folder = config.options.folder.as_ref().unwrap_or(&config.workspace.project);
        let (root, began) = (&config.workspace.root, config.placement.began.map(Into::into));
        kept.get_or_insert_with(|| Arc::new(ToolSettings::new(root, folder, began, environment)))
            .clone()
    };
    let locate = |path: &str| PathBuf::from(config.gate(&runtime.host).locate(path));
    let chosen = config.settings.engine.sandbox_writable.iter();
    let mut writable = Vec::from_iter(chosen.map(|it| locate(&it.to_string_lossy())));
    if may_write {
        writable.extend(
            config
                .limits
                .workspace
                .iter()
                .map(PathBuf::from)
                .chain(config.workspace.git_folder.clone()),
        );
    }
    let fetching = Grants::of_plain_fetch(line, &tool_settings);
    let request = SandboxRequest {
        settings: &config.settings.engine,
        limits: &config.limits,
        root: &config.workspace.root,
        git_folder: config.workspace.git_folder.as_ref(),
        environment,
        tool_settings: &tool_settings,
        grants: fetching.as_ref().unwrap_or(grants),
        line,
        locate: &locate,
        scratch: scratch.path().canonicalize()?,
        writable,
    };
    Sandbox::apply(&request, &mut variables)?;
    Ok(variables)
}
