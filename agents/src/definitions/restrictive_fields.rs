//! The fields of a definition that restrict an agent. If one is misspelt, the agent must not run.

use annals_config::spelling::{self, Protective};
use serde_json::Value;

use super::inheritance::DefinitionLayer;

const FIELDS: [Protective; 20] = [
    Protective::new("agentPolicy", "policy"),
    Protective::new("agentPolicy.autonomy", "readonly"),
    Protective::new("agentPolicy.workspaceOnly", ""),
    Protective::new("agentPolicy.forbiddenPaths", "forbidden deniedPaths blockedPaths"),
    Protective::new("agentPolicy.blockedCommands", "deny deniedCommands forbiddenCommands"),
    Protective::new("agentPolicy.riskRules", ""),
    Protective::new("agentPolicy.riskRules.high", ""),
    Protective::new("agentPolicy.riskRules.medium", ""),
    Protective::new("tools", ""),
    Protective::new("tools.systemRestrictToTools", "restrictToTools"),
    Protective::new("tools.excludedTools", "disallowedTools disabledTools blockedTools"),
    Protective::new("tools.disabledMcpServers", ""),
    Protective::new("tools.disabledMcpTools", ""),
    Protective::new("executionMode", ""),
    Protective::new("inheritsFrom", "inherits extends"),
    Protective::new("loadWorkspaceResources", ""),
    Protective::new("loadWorkspaceRules", ""),
    Protective::new("skillsConfig.exclude", ""),
    Protective::new("delegationConfig.delegatable", ""),
    Protective::new("sessionModel.maxIterations", ""),
];
const ISOLATION: Protective = Protective::new("isolation", "worktree");

/// The restrictive keys in the frontmatter of an agent's Markdown file.
pub(super) const FRONTMATTER: [Protective; 7] = [
    Protective::new("tools", "allowedTools"),
    Protective::new("disallowedTools", "excludedTools deniedTools blockedTools"),
    Protective::new("readonly", "autonomy"),
    Protective::new("permissionMode", "executionMode"),
    Protective::new("disabled", ""),
    Protective::new("maxTurns", ""),
    Protective::new("max_turns", ""),
];

/// Whether the top-level field `name` holds any restrictive field.
pub(super) fn is_protective(name: &str) -> bool {
    FIELDS.iter().any(|field| field.key.split('.').next() == Some(name))
}

/// The field of `agentPolicy` that `name` resembles, for files that cannot hold a policy.
pub(super) fn policy_field_meant_by(name: &str) -> Option<&'static str> {
    let meant = spelling::meant(name, &FIELDS);
    meant.filter(|key| key.starts_with("agentPolicy") && !key.ends_with("autonomy"))
}

/// The first of the `unknown` paths in `layer` that resembles a restrictive field, with a message.
pub(super) fn misspelling(layer: &DefinitionLayer, unknown: &[String]) -> Option<(String, String)> {
    let in_fields = unknown.iter().find_map(|path| {
        let mut names = path.split('.');
        let nested = names.next().and_then(|top| layer.get(top));
        let nested = nested.map(|top| names.fold(top, |value, name| &value[name]));
        spelling::meant_within(
            path,
            layer.get(path).or(nested).unwrap_or(&Value::Bool(true)),
            &FIELDS,
        )
    });
    let workers = layer.get("subAgents").and_then(Value::as_array).into_iter().flatten();
    let names = workers.filter_map(Value::as_object).flat_map(|worker| worker.keys());
    let in_workers = names
        .filter(|name| *name != ISOLATION.key)
        .find_map(|name| Some((format!("subAgents.{name}"), spelling::meant(name, &[ISOLATION])?)));
    let (path, meant) = in_fields.or(in_workers)?;
    let advice = match path == meant {
        true => "Write each part as an object nested in the one before".into(),
        false => format!("Did you mean `{meant}`?"),
    };
    Some((path.clone(), format!("{path} is not a field. {advice}")))
}
