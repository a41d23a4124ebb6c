//! Definitions as JSON: the built-in ones, `builtin-overrides.json` and `agent-definitions.json`.

use std::path::{Path, PathBuf};

use annals_config::{
    Error,
    jsonc::{self, Document, Field},
};
use serde_json::Value;

use super::{
    DefinitionCatalogue, DefinitionOrigin, PREFIX,
    definition::{BASE, Definition},
    inheritance::{DefinitionLayer, add_to_policy, resolve},
    restrictive_fields,
};
use crate::gate::{MCP_PREFIX, Tool, tool_meant_by};

/// What an override cannot change.
pub(super) const FIXED: [&str; 3] = ["id", "builtIn", "inheritsFrom"];
/// Fields that are valid in a file but are not part of a [`Definition`].
const OTHERS: [&str; 7] =
    ["inheritsFrom", "builtIn", "tier", "iconId", "animate", "processingLock", "contextBuilders"];

/// Only the first two add tools. The others are accepted for compatibility with ORG-2.
const CAPABILITIES: [&str; 6] = ["coding", "management", "desktop", "browser", "gateway", "data"];

/// A definition before it has inherited anything.
pub(super) struct RawDefinition {
    pub layer: DefinitionLayer,
    pub origin: DefinitionOrigin,
    pub file: Option<PathBuf>,
    pub line: usize,
}

impl RawDefinition {
    pub fn id(&self) -> &str {
        self.layer.get("id").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        let name = self.layer.get("name").and_then(Value::as_str);
        name.filter(|name| !name.trim().is_empty()).unwrap_or(self.id())
    }

    pub fn error(&self, problem: &str) -> Error {
        let file = self.file.as_deref().unwrap_or(Path::new("built-in"));
        Error::invalid(file, self.line, format!("agent `{}`: {problem}", self.id()))
    }
}

pub(super) fn built_in() -> Vec<RawDefinition> {
    let layers: Vec<DefinitionLayer> =
        serde_json::from_str(include_str!("built-in.json")).unwrap_or_default();
    let written =
        |layer| RawDefinition { layer, origin: DefinitionOrigin::BuiltIn, file: None, line: 1 };
    layers.into_iter().map(written).collect()
}

/// Deserialises `layer`. The error is the dotted path of the invalid field, and a message.
pub(super) fn typed(layer: DefinitionLayer) -> Result<Definition, (String, String)> {
    let wrong = |path: String, problem: String| (path.clone(), format!("{path}: {problem}"));
    let definition: Definition = serde_path_to_error::deserialize(Value::Object(layer))
        .map_err(|error| wrong(error.path().to_string(), error.inner().to_string()))?;
    match definition.fault() {
        Some((path, problem)) => Err(wrong(path.into(), problem)),
        None => Ok(definition),
    }
}

/// Checks `layer` by itself, so that an error is reported once and not in every child. Returns the
/// paths of unknown fields.
pub(super) fn check(layer: &DefinitionLayer) -> Result<Vec<String>, (String, String)> {
    let (mut own, empty) = (layer.clone(), DefinitionLayer::new());
    if own.remove("inheritsFrom").is_some_and(|it| !it.is_string() && !it.is_null()) {
        return Err(("inheritsFrom".into(), "inheritsFrom: write one agent's id".into()));
    }
    let own = resolve("", |id| Some(if id == BASE { &empty } else { &own })).unwrap_or_default();
    let mut definition = typed(own.clone())?;
    definition.capabilities.retain(|name, _| CAPABILITIES.contains(&name.as_str()));
    let known = serde_json::to_value(definition).unwrap_or_default();
    let unknown = unknown(&own, &known);
    restrictive_fields::misspelling(&own, &unknown).map_or(Ok(unknown), Err)
}

fn unknown(written: &DefinitionLayer, known: &Value) -> Vec<String> {
    let fields = written.iter().filter(|(name, _)| !OTHERS.contains(&name.as_str()));
    let paths = fields.flat_map(|(name, value)| match (known.get(name), value) {
        (None, _) => vec![name.clone()],
        (Some(known), Value::Object(inner)) => {
            unknown(inner, known).iter().map(|path| format!("{name}.{path}")).collect()
        }
        _ => Vec::new(),
    });
    paths.collect()
}

/// The line of the field at `path` in `object`, or of its nearest parent that exists.
fn line_of(object: Field, path: &str) -> usize {
    let names = path.split('.').map(|part| part.split('[').next().unwrap_or(part));
    let found = names.scan(object, |outer, name| {
        *outer = outer.fields().ok()?.into_iter().find(|field| field.name == name)?;
        Some(*outer)
    });
    found.last().unwrap_or(object).line()
}

impl DefinitionCatalogue {
    pub(super) fn read_definitions(
        &mut self,
        file: &Path,
        origin: DefinitionOrigin,
    ) -> Vec<RawDefinition> {
        let text = self.or_record_fault(jsonc::read(file)).unwrap_or_default();
        let Some(document) = self.or_record_fault(Document::parse(file, &text)) else {
            return Vec::new();
        };
        let elements = document.root().map(Field::one_or_many).unwrap_or_default();
        let all = elements.into_iter().filter_map(|element| {
            let fields = self.or_record_fault(element.fields())?;
            let layer = fields.iter().map(|it| (it.name.into(), it.to_json())).collect();
            let one =
                RawDefinition { layer, origin, file: Some(file.into()), line: element.line() };
            if one.id().trim().is_empty() {
                return self
                    .or_record_fault(Err(element.error(r#"give the agent an "id", in quotes"#)));
            }
            // ORG-2 may keep copies of its own built-in agents here.
            let is_copy = origin == DefinitionOrigin::User && one.id().starts_with(PREFIX);
            let is_valid = !is_copy && self.is_valid(&one, element);
            if !is_valid && origin == DefinitionOrigin::Custom {
                self.block(one.id());
            }
            let has_parent = one.layer.get("inheritsFrom").is_some_and(Value::is_string);
            let line = line_of(element, if has_parent { "inheritsFrom" } else { "id" });
            is_valid.then_some(RawDefinition { line, ..one })
        });
        all.collect()
    }

    /// An invalid field is skipped. If it may have been a restriction, its agent is blocked from
    /// running.
    pub(super) fn read_overrides(
        &mut self,
        file: &Path,
        origin: DefinitionOrigin,
        all: &mut [RawDefinition],
    ) {
        if let Err(fault) = self.try_overrides(file, origin, all) {
            self.faults.push(fault);
            if origin == DefinitionOrigin::Custom {
                self.block(BASE);
            }
        }
    }

    fn try_overrides(
        &mut self,
        file: &Path,
        origin: DefinitionOrigin,
        all: &mut [RawDefinition],
    ) -> Result<(), Error> {
        let text = jsonc::read(file)?;
        let document = Document::parse(file, &text)?;
        for agent in document.fields()? {
            let Some(built_in) = all.iter_mut().find(|it| it.id() == agent.name) else {
                // ORG-2 has built-in agents that Annals lacks.
                if origin == DefinitionOrigin::Custom {
                    self.faults
                        .push(agent.error("no such built-in agent; use an id such as builtin:sde"));
                    let fields = agent.fields().unwrap_or_default();
                    if fields.iter().any(|field| restrictive_fields::is_protective(field.name)) {
                        self.block(BASE);
                    }
                }
                continue;
            };
            let fields = self.or_record_fault(agent.fields()).unwrap_or_default();
            for field in fields.iter().filter(|it| !it.is_null() && !FIXED.contains(&it.name)) {
                let change = (field.name.to_owned(), field.to_json());
                let layer = DefinitionLayer::from_iter([("id".into(), agent.name.into()), change]);
                let one =
                    RawDefinition { layer, origin, file: Some(file.into()), line: agent.line() };
                if !self.is_valid(&one, agent) {
                    let misspelt =
                        || restrictive_fields::misspelling(&one.layer, &[field.name.into()]);
                    if restrictive_fields::is_protective(field.name) || misspelt().is_some() {
                        self.block(agent.name);
                    }
                    continue;
                }
                match built_in.layer.get_mut("agentPolicy").filter(|_| field.name == "agentPolicy")
                {
                    Some(policy) => add_to_policy(policy, &field.to_json()),
                    None => built_in.layer.extend(one.layer),
                }
                (built_in.file, built_in.line) = (one.file, one.line);
            }
        }
        Ok(())
    }

    /// Records any error in `one`, which was read from `object`, and says whether it is usable.
    fn is_valid(&mut self, one: &RawDefinition, object: Field) -> bool {
        let at = |path: &str, problem: &str| {
            object.error_at(line_of(object, path), format!("agent `{}`: {problem}", one.id()))
        };
        let checked = check(&one.layer).map_err(|(path, problem)| at(&path, &problem));
        let Some(unknown) = self.or_record_fault(checked) else { return false };
        let unknown = unknown.iter().filter(|_| one.origin == DefinitionOrigin::Custom);
        self.warnings.extend(unknown.map(|path| {
            at(path, &format!("{path} is not a field, so it has no effect; check its spelling"))
        }));
        let unknown_names =
            unknown_tools(&one.layer).filter(|_| one.origin == DefinitionOrigin::Custom);
        for (list, name) in unknown_names {
            let meant = tool_meant_by(name).filter(|_| list == "tools.excludedTools");
            let advice = meant
                .map_or("check its spelling".into(), |tool| format!("write `{}`", tool.name()));
            let warning = at(&list, &format!("{list}: Annals has no tool `{name}`; {advice}"));
            self.blocked.extend(meant.map(|_| (one.id().to_lowercase(), warning.to_string())));
            self.warnings.push(warning);
        }
        true
    }
}

/// The unknown names in the tool lists of `layer`, each with the path of its list.
fn unknown_tools(layer: &DefinitionLayer) -> impl Iterator<Item = (String, &str)> {
    let is_unknown = |name: &&str| {
        !name.starts_with(MCP_PREFIX) && !Tool::ALL.iter().any(|tool| tool.is_named(name))
    };
    ["systemRestrictToTools", "userAllowedTools", "excludedTools"].into_iter().flat_map(
        move |list| {
            let names =
                layer.get("tools").and_then(|tools| tools[list].as_array()).into_iter().flatten();
            names
                .filter_map(Value::as_str)
                .filter(is_unknown)
                .map(move |it| (format!("tools.{list}"), it))
        },
    )
}
