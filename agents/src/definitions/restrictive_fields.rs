//! The fields of a definition that restrict an agent. If one is misspelt, the agent must not run.

use annals_config::spelling::{self, ProtectedKey};
use serde_json::Value;

use super::inheritance::DefinitionLayer;

const FIELDS: [ProtectedKey; 20] = [
    ProtectedKey::new("agentPolicy", "policy"),
    ProtectedKey::new("agentPolicy.autonomy", "readonly"),
    ProtectedKey::new("agentPolicy.workspaceOnly", ""),
    ProtectedKey::new("agentPolicy.forbiddenPaths", "forbidden deniedPaths blockedPaths"),
    ProtectedKey::new("agentPolicy.blockedCommands", "deny deniedCommands forbiddenCommands"),
    ProtectedKey::new("agentPolicy.riskRules", ""),
    ProtectedKey::new("agentPolicy.riskRules.high", ""),
    ProtectedKey::new("agentPolicy.riskRules.medium", ""),
    ProtectedKey::new("tools", ""),
    ProtectedKey::new("tools.systemRestrictToTools", "restrictToTools"),
    ProtectedKey::new("tools.excludedTools", "disallowedTools disabledTools blockedTools"),
    ProtectedKey::new("tools.disabledMcpServers", ""),
    ProtectedKey::new("tools.disabledMcpTools", ""),
    ProtectedKey::new("executionMode", ""),
    ProtectedKey::new("inheritsFrom", "inherits extends"),
    ProtectedKey::new("loadWorkspaceResources", ""),
    ProtectedKey::new("loadWorkspaceRules", ""),
    ProtectedKey::new("skillsConfig.exclude", ""),
    ProtectedKey::new("delegationConfig.delegatable", ""),
    ProtectedKey::new("sessionModel.maxIterations", ""),
];
const ISOLATION: ProtectedKey = ProtectedKey::new("isolation", "worktree");

/// The restrictive keys in the frontmatter of an agent's Markdown file.
pub(super) const FRONTMATTER: [ProtectedKey; 7] = [
    ProtectedKey::new("tools", "allowedTools"),
    ProtectedKey::new("disallowedTools", "excludedTools deniedTools blockedTools"),
    ProtectedKey::new("readonly", "autonomy"),
    ProtectedKey::new("permissionMode", "executionMode"),
    ProtectedKey::new("disabled", ""),
    ProtectedKey::new("maxTurns", ""),
    ProtectedKey::new("max_turns", ""),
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
