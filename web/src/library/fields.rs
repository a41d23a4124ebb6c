//! The fields of a definition, as its page arranges and explains them.

use Control::*;
use annals_agents::{
    Library,
    definitions::{BASE, DefinitionOrigin},
    gate::Tool,
};

/// Its dotted path, its label, what it does, and how it is changed.
pub(super) struct Field(pub &'static str, pub &'static str, pub &'static str, pub Control);

/// The text of each is an example.
#[derive(Clone, Copy)]
pub(super) enum Control {
    Text(&'static str),
    Number(&'static str),
    Prose,
    Lines(&'static str),
    /// A list that adds to its parent's.
    AddedLines(&'static str),
    /// On unless it is `false`.
    Switch,
    Capability,
    /// Pairs of value and label.
    Choice(&'static [(&'static str, &'static str)]),
    Parent,
    Workers,
    /// Only shows what the other fields come to.
    Tools,
}

/// Those that do not depend on an agent's place among others.
pub(super) const WORKING_TOOLS: [Tool; 11] = [
    Tool::ReadFile,
    Tool::ListDir,
    Tool::Glob,
    Tool::Grep,
    Tool::EditFile,
    Tool::WriteFile,
    Tool::DeleteFile,
    Tool::RunShell,
    Tool::WebFetch,
    Tool::SearchSessions,
    Tool::ManageTodo,
];

#[rustfmt::skip]
pub(super) const SECTIONS: [(&str, &[Field]); 6] = [
    ("General", &[
        Field("name", "Name", "", Text("")),
        Field("description", "Description", "Work is routed to it by this.", Prose),
        Field("inheritsFrom", "Inherits from", "It takes from that one whatever it does not set.", Parent),
        Field("soulContent", "Soul", "Its system prompt.", Prose),
        Field("sovereignPrompt", "Soul alone", "Leaves out the default system prompt.", Switch),
        Field("executionMode", "Starts in", "", Choice(&[("build", "Build"), ("ask", "Ask"), ("plan", "Plan"), ("debug", "Debug"), ("review", "Review")])),
        Field("loadWorkspaceResources", "Uses the workspace", "Off, it takes no rules, skills or agents from a project.", Switch),
        Field("loadWorkspaceRules", "Reads rule files", "`AGENTS.md`, `.annals/rules` and `.cursor/rules`.", Switch),
    ]),
    ("Models", &[
        Field("selectedModelId", "Model", "", Text("the default")),
        Field("selectedAccountId", "Account", "One of `annals keys`.", Text("the default")),
        Field("reliability.fallbackModels", "Fallback models", "Tried in order if the model keeps failing. One a line.", Lines("none")),
        Field("reliability.maxRetries", "Retries", "From 1 to 10.", Number("")),
        Field("effort", "Effort", "", Choice(&[("", "The provider's default"), ("low", "Low"), ("medium", "Medium"), ("high", "High"), ("xhigh", "Extra high"), ("max", "Most")])),
        Field("temperature", "Temperature", "From 0 to 2.", Number("default")),
        Field("contextWindow", "Context window", "In tokens.", Number("the model's")),
        Field("maxTokens", "Longest response", "In tokens.", Number("default")),
    ]),
    ("Capabilities", &[
        Field("capabilities.coding", "Coding", "Edits files and keeps a list of tasks.", Capability),
        Field("capabilities.management", "Management", "Forms orgs, keeps state and schedules work.", Capability),
        Field("tools", "Its tools", "As last saved. A mode may take more away.", Tools),
        Field("tools.excludedTools", "Denied tools", "One a line. This outranks the other two lists.", AddedLines("none")),
        Field("tools.systemRestrictToTools", "Only these tools", "", Lines("no limit")),
        Field("tools.userAllowedTools", "Allowed besides", "Whatever its capabilities and the list above.", AddedLines("none")),
        Field("tools.disabledMcpServers", "Denied MCP servers", "", AddedLines("none")),
        Field("tools.disabledMcpTools", "Denied MCP tools", "Each `SERVER__TOOL`.", AddedLines("none")),
        Field("skillsConfig.enabled", "Uses skills", "", Switch),
        Field("skillsConfig.include", "Only these skills", "", Lines("no limit")),
        Field("skillsConfig.exclude", "Never these skills", "", Lines("none")),
        Field("skillsConfig.sourceDirs", "More folders of skills", "", Lines("none")),
    ]),
    ("Sub-agents", &[
        Field("subAgents", "May delegate to", "A sub-agent never has more rights than its parent.", Workers),
        Field("delegationConfig.delegatable", "May be delegated to", "", Switch),
        Field("type", "As a sub-agent", "", Choice(&[("standard", "Works where its parent does"), ("deep_research", "Keeps notes in a folder of its own")])),
    ]),
    ("Policy", &[
        Field("agentPolicy.autonomy", "Access", "", Choice(&[("full", "Reads, writes and runs commands"), ("readonly", "Only reads")])),
        Field("agentPolicy.workspaceOnly", "Workspace only", "Files elsewhere are out of bounds.", Switch),
        Field("agentPolicy.blockedCommands", "Blocked commands", "Besides your own block list, which no agent can lift.", Lines("none")),
        Field("agentPolicy.riskRules.high", "High-risk commands", "Denied too.", Lines("none")),
        Field("agentPolicy.riskRules.medium", "Always asked about", "Whatever rule is stored.", Lines("none")),
        Field("agentPolicy.forbiddenPaths", "Forbidden paths", "Besides those in the settings.", Lines("none")),
        Field("execTimeout", "Time for a command", "In seconds.", Number("")),
    ]),
    ("Sessions", &[
        Field("sessionModel.mode", "A prompt", "", Choice(&[("per-session", "Starts a session"), ("singleton", "Goes to its latest session")])),
        Field("sessionModel.maxIterations", "Most requests in a run", "", Number("")),
        Field("maxToolUseConcurrency", "Most calls at once", "", Number("")),
        Field("sessionModel.compaction.enabled", "Summarises a full context", "", Switch),
        Field("sessionModel.compaction.triggerRatio", "Full at", "The share of the usable window.", Number("")),
        Field("sessionModel.compaction.model", "Model for side work", "Summaries and the like.", Text("its own")),
        Field("learnings.enabled", "Remembers", "", Switch),
        Field("learnings.extractMemoriesEnabled", "Draws memories from its turns", "", Switch),
        Field("learnings.autoDreamEnabled", "Merges memories", "", Switch),
    ]),
];

/// The ids and names of those that `heir` could inherit from. A project's agents come and go.
pub(super) fn parents<'a>(library: &'a Library, heir: &str) -> Vec<(&'a str, &'a str)> {
    let lasting =
        library.catalogue.entries().filter(|entry| entry.origin != DefinitionOrigin::Project);
    let all = lasting.map(|entry| (entry.definition.id.as_str(), entry.definition.name.as_str()));
    [(BASE, "Base")].into_iter().chain(all).filter(|(id, _)| *id != heir).collect()
}

#[cfg(test)]
mod tests {
    use annals_agents::definitions::Definition;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_field_and_choice_is_one_of_a_definitions() {
        let usual = json!(Definition::default());
        for Field(path, _, _, control) in SECTIONS.iter().flat_map(|(_, fields)| *fields) {
            let pointer = format!("/{}", path.replace('.', "/"));
            assert!(usual.pointer(&pointer).is_some() || matches!(control, Parent | Capability));
            let Choice(options) = control else { continue };
            for (value, _) in options.iter().filter(|(value, _)| !value.is_empty()) {
                let mut changed = usual.clone();
                *changed.pointer_mut(&pointer).unwrap() = json!(value);
                assert!(serde_json::from_value::<Definition>(changed).is_ok(), "{path}: {value}");
            }
        }
    }
}
