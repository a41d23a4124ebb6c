//! The variables that the built-in agent's commands and MCP servers get.

use std::{collections::HashMap, ffi::OsString, io, path::PathBuf};

use super::{Bench, shell::Command};
use crate::{
    PROVIDERS, os,
    plan::Plan,
    runs::Shared,
    sandbox::{self, Sandbox},
};

const UNATTENDED: [(&str, &str); 6] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];
/// Of providers that Annals does not call itself.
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

/// The environment of this process, less every provider's key and Annals' own settings.
pub(super) fn keyless(shared: &Shared, plan: &Plan) -> HashMap<String, OsString> {
    let mut variables = shared.host.environment.variables.clone();
    variables.retain(|name, value| {
        let is_for_key =
            PROVIDERS.iter().any(|provider| provider.variables.contains(&name.as_str()));
        let holds_key = plan.keys.iter().any(|key| value.to_string_lossy().contains(key));
        !is_for_key
            && !OTHER_KEYS.contains(&name.as_str())
            && !holds_key
            && !name.starts_with("ANNALS_")
    });
    variables
}

/// That of `command`, which also tells its guard how to confine it.
pub(super) fn of(command: &Command) -> io::Result<HashMap<String, OsString>> {
    let Bench { shared, plan, scratch, .. } = &*command.bench;
    let mut variables = keyless(shared, plan);
    variables.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    if !command.is_confined {
        return Ok(variables);
    }
    if scratch.get().is_none() {
        let _ = scratch.set(os::private_folder("annals-tmp-")?);
    }
    let mut own = Vec::from_iter(scratch.get().map(|it| it.path().to_owned()));
    variables.extend(own.iter().map(|folder| ("TMPDIR".into(), folder.into())));
    let locate = |path: &PathBuf| PathBuf::from(plan.locate(&shared.host, &path.to_string_lossy()));
    own.extend(plan.settings.engine.sandbox_writable.iter().map(locate));
    if command.may_write {
        own.extend(plan.limits.workspace.iter().map(PathBuf::from).chain(plan.git_folder.clone()));
    }
    let sandbox = Sandbox::new(&plan.limits, own, &command.line, &shared.host.environment);
    variables.insert(sandbox::VARIABLE.into(), serde_json::to_string(&sandbox)?.into());
    Ok(variables)
}
