//! Agents in files of their own: `AGENT.md`, and those of Claude Code, Cursor, Gemini and Codex.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use annals_config::{
    Error,
    spelling::{self, ProtectedKey},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    DefinitionOrigin,
    definition::Effort,
    frontmatter::{self, MarkdownFile, has_extension, is_called},
    inheritance::DefinitionLayer,
    json_files::{self, RawDefinition},
    restrictive_fields,
};
use crate::gate::MCP_PREFIX;

const AGENT_FILE: &str = "AGENT.md";
/// How deep a folder of agents is searched.
const MAX_DEPTH: usize = 3;
/// Model names that only their own CLI understands. Annals chooses the model instead.
const MODEL_ALIASES: [&str; 9] =
    ["inherit", "default", "auto", "fast", "haiku", "sonnet", "opus", "flash", "pro"];

/// The agents in `folder`. `workspace` is given if the folder is part of one.
pub(super) fn read_all(
    folder: &Path,
    workspace: Option<&Path>,
) -> Vec<Result<RawDefinition, Error>> {
    let origin =
        if workspace.is_some() { DefinitionOrigin::Project } else { DefinitionOrigin::User };
    let files = files(folder, workspace, MAX_DEPTH).into_iter();
    files.filter_map(|file| file.and_then(|file| read(&file, origin)).transpose()).collect()
}

fn files(path: &Path, workspace: Option<&Path>, depth: usize) -> Vec<Result<PathBuf, Error>> {
    let is_agent = has_extension(path, &["md", "toml"]) && !is_called(path, "README.md");
    if !is_agent && (depth == 0 || !path.is_dir()) {
        return Vec::new();
    }
    if let Some(Err(refusal)) = workspace.map(|workspace| frontmatter::confined(workspace, path)) {
        return vec![Err(refusal)];
    }
    if is_agent {
        return vec![Ok(path.into())];
    }
    let mut entries = frontmatter::entries(path);
    // Other files beside an AGENT.md belong to that agent, and are not agents themselves.
    if depth < MAX_DEPTH && entries.iter().any(|it| is_called(it, AGENT_FILE)) {
        entries.retain(|it| is_called(it, AGENT_FILE));
    }
    entries.iter().flat_map(|entry| files(entry, workspace, depth - 1)).collect()
}

/// The agent in `file`, or `None` if the file defines none.
pub(super) fn read(file: &Path, origin: DefinitionOrigin) -> Result<Option<RawDefinition>, Error> {
    let text = frontmatter::read(file)?;
    let kind = match has_extension(file, &["toml"]) {
        true => Some(from_toml(file, &text)?),
        false => from_markdown(file, &MarkdownFile::parse(file, &text)?)?,
    };
    let Some(Value::Object(mut layer)) = kind else { return Ok(None) };
    let stem = stem(file);
    let name = layer.get("name").and_then(Value::as_str).unwrap_or(&stem).to_owned();
    let parts = name.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.'));
    let id = Vec::from_iter(parts.filter(|part| !part.is_empty())).join("-").to_lowercase();
    if id.is_empty() {
        return Err(Error::invalid(file, 1, "give the agent a name with letters or digits in it"));
    }
    layer
        .extend([("name".into(), name.into()), ("capabilities".into(), json!({ "coding": true }))]);
    let layer: DefinitionLayer = [("id".into(), id.into())].into_iter().chain(layer).collect();
    let layer = layer.into_iter().filter_map(|(name, it)| Some((name, pruned(it)?))).collect();
    json_files::check(&layer).map_err(|(_, problem)| Error::invalid(file, 1, problem))?;
    Ok(Some(RawDefinition { layer, origin, file: Some(file.into()), line: 1 }))
}

/// The default name of the agent in `file`.
pub(super) fn stem(file: &Path) -> String {
    let named_by = if is_called(file, AGENT_FILE) { file.parent() } else { Some(file) };
    named_by.and_then(Path::file_stem).unwrap_or_default().to_string_lossy().into()
}

fn from_markdown(file: &Path, page: &MarkdownFile) -> Result<Option<Value>, Error> {
    if !page.has_frontmatter() {
        let problem = "start the file with its name and description between two lines of ---";
        let is_meant = is_called(file, AGENT_FILE);
        return if is_meant { Err(Error::invalid(file, 1, problem)) } else { Ok(None) };
    }
    if page.flag("disabled")? == Some(true) || page.text("kind")?.as_deref() == Some("remote") {
        return Ok(None);
    }
    page.check_spelling(&restrictive_fields::FRONTMATTER)?;
    for name in page.fields.keys() {
        if let Some(meant) = restrictive_fields::policy_field_meant_by(name) {
            let problem =
                format!("this has no effect here; set `{meant}` with `annals agents set`");
            return Err(page.error(name, &problem));
        }
    }
    let kind = page.text("type")?.map(|kind| kind.to_lowercase().replace('-', "_"));
    let kind = kind.filter(|kind| kind == "deep_research");
    let number = |key: &str, most: f64| match page.text(key)?.map(|text| text.parse::<f64>()) {
        None => Ok(None),
        Some(Ok(number)) if (0.0..=most).contains(&number) => Ok(Some(number)),
        Some(_) => Err(page.error(key, &format!("write a number from 0 to {most}"))),
    };
    let turns = number("maxTurns", 1e5)?.or(number("max_turns", 1e5)?).filter(|it| *it >= 1.0);
    let tools = page.list("tools")?.filter(|tools| !tools.iter().any(|tool| tool == "*"));
    // `Bash(git log *)` allows only part of a tool, which a tool list cannot express, so it is left
    // out.
    let is_whole = |tool: &String| !tool.contains('(') || tool.starts_with(['A', 'T']);
    let tools = tools.map(|tools| Vec::from_iter(tools.into_iter().filter(is_whole).map(tool)));
    let denied = page.list("disallowedTools")?.map(|it| Vec::from_iter(it.into_iter().map(tool)));
    let is_read_only = page.flag("readonly")? == Some(true)
        || page.text("permissionMode")?.is_some_and(|mode| means_read_only(&mode));
    Ok(Some(json!({
        "name": page.text("name")?,
        "description": page.text("description")?,
        "soulContent": page.body,
        "type": kind,
        "selectedModelId": model(page.text("model")?),
        "effort": effort(page.text("effort")?),
        "temperature": number("temperature", 2.0)?,
        "tools": { "systemRestrictToTools": tools, "excludedTools": denied },
        "sessionModel": { "maxIterations": turns.map(|turns| turns as u32) },
        "agentPolicy": { "autonomy": is_read_only.then_some("readonly") },
    })))
}

fn means_read_only(mode: &str) -> bool {
    ["plan", "read-only"].iter().any(|word| spelling::is_near(mode, word))
}

#[derive(Deserialize)]
struct CodexAgent {
    name: Option<String>,
    description: Option<String>,
    developer_instructions: Option<String>,
    model: Option<String>,
    model_reasoning_effort: Option<String>,
    sandbox_mode: Option<String>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

fn from_toml(file: &Path, text: &str) -> Result<Value, Error> {
    let agent: CodexAgent = toml::from_str(text).map_err(|error| {
        let line =
            annals_config::jsonc::line_at(text.as_bytes(), error.span().map_or(0, |it| it.start));
        Error::invalid(file, line, format!("{}; correct the TOML", error.message()))
    })?;
    let keys = [ProtectedKey::new("sandbox_mode", "sandbox readonly")];
    if let Some(name) = agent.others.keys().find(|name| spelling::meant(name, &keys).is_some()) {
        let line = 1 + text.lines().position(|it| it.starts_with(name)).unwrap_or_default();
        let problem = format!("{name}: this has no effect. Did you mean `sandbox_mode`?");
        return Err(Error::invalid(file, line, problem));
    }
    let is_read_only = agent.sandbox_mode.as_deref().is_some_and(means_read_only);
    Ok(json!({
        "name": agent.name,
        "description": agent.description,
        "soulContent": agent.developer_instructions.as_deref().map(str::trim),
        "selectedModelId": model(agent.model),
        "effort": effort(agent.model_reasoning_effort),
        "agentPolicy": { "autonomy": is_read_only.then_some("readonly") },
    }))
}

/// Translates an entry in a vendor's tool list to the name that Annals uses.
fn tool(entry: String) -> String {
    let name = entry.split('(').next().unwrap_or_default().trim();
    match name.strip_prefix("mcp_").filter(|rest| !rest.starts_with('_')) {
        // Gemini has one underscore where the others have two.
        Some(rest) => format!("{MCP_PREFIX}{}", rest.replacen('_', "__", 1)),
        None => name.into(),
    }
}

fn model(name: Option<String>) -> Option<String> {
    name.filter(|name| !MODEL_ALIASES.contains(&name.to_lowercase().as_str()))
}

fn effort(name: Option<String>) -> Option<Effort> {
    match name?.to_lowercase().as_str() {
        "none" | "minimal" => Some(Effort::Low),
        name => Effort::ALL.into_iter().find(|effort| effort.name() == name),
    }
}

/// `value` without nulls and empty groups, since an empty group would replace the inherited one.
fn pruned(value: Value) -> Option<Value> {
    let Value::Object(fields) = value else { return Some(value).filter(|it| !it.is_null()) };
    let set: DefinitionLayer =
        fields.into_iter().filter_map(|(name, it)| Some((name, pruned(it)?))).collect();
    (!set.is_empty()).then(|| set.into())
}
