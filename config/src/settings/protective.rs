//! The settings that protect something, whose misspelling is never passed over.

use super::{EXCLUDED_PROJECTS, OFFLINE_MODE, Setting, diagnostics::LEVEL};
use crate::{
    Error,
    jsonc::Field,
    spelling::{self, Protective},
};

/// A near miss of one of these stops only what it was meant to stop: the sending.
const PRIVACY: [Protective; 2] = [
    Protective::new(OFFLINE_MODE, "offline"),
    Protective::new(LEVEL, "diagnostics telemetry telemetryLevel"),
];

const OTHERS: [Protective; 10] = [
    Protective::new(
        EXCLUDED_PROJECTS,
        "exclude exclusions excludedFolders excludedPaths excludedDirs excludedDirectories \
         excludedRepos ignoredProjects ignoredFolders ignore skipProjects projectsExcluded",
    ),
    Protective::new(
        "agents.forbiddenPaths",
        "forbidden forbiddenFolders forbiddenDirs deniedPaths denyPaths blockedPaths",
    ),
    Protective::new("agents.workspaceOnly", "onlyWorkspace restrictToWorkspace"),
    Protective::new("agents.maxCost", "maxCostUsd maximumCost costLimit budget maxBudget maxSpend"),
    Protective::new("agents.sandbox", ""),
    Protective::new("agents.maxDepth", ""),
    Protective::new("agents.maxWorkers", ""),
    Protective::new("agents.maxMessages", ""),
    Protective::new("agent.sde.planAutoApproveTimeoutByPresence", "planAutoApproveTimeout"),
    Protective::new(COMMAND_RULES, "ask blockedCommands deniedCommands"),
];
/// No setting at all, but the list in `policy.jsonc`.
const COMMAND_RULES: &str = "deny";

/// The privacy setting of which `key` is another spelling.
pub(super) fn privacy_key_meant_by(key: &str) -> Option<&'static str> {
    let is_setting = Setting::ALL.iter().any(|setting| setting.key == key);
    let is_level = spelling::is_near(key, "diagnostics.level").then_some(LEVEL);
    // A bare `diagnostics` is a section, written as an object.
    spelling::meant(key, &PRIVACY).or(is_level).filter(|_| !is_setting && key != "diagnostics")
}

/// Refuses `field`, which is no setting, if it was meant to be one that protects something.
pub(super) fn check(field: Field) -> Result<(), Error> {
    let keys = [&PRIVACY[..], &OTHERS].concat();
    let within = || spelling::meant_within(field.name, &field.to_json(), &keys);
    let advice = match privacy_key_meant_by(field.name).or_else(|| Some(within()?.1)) {
        None => return Ok(()),
        Some(COMMAND_RULES) => "Rules for commands go in policy.jsonc: see `annals policy`".into(),
        Some(meant) => format!("Did you mean `{meant}`?"),
    };
    Err(field.error(format_args!("this is not a setting. {advice}")))
}
