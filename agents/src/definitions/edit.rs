//! Changes the user's definitions, keeping their files' comments and layout.

use std::{collections::BTreeSet, path::Path};

use annals_config::{
    ChangeError, Error, Paths,
    agents::{is_name, stored},
    jsonc::{self, Document, input},
};
use jsonc_parser::cst::{CstArray, CstObject, CstRootNode};
use serde_json::Value;

use super::{
    DEFINITIONS_FILE, DefinitionCatalogue, DefinitionEntry, DefinitionOrigin, OVERRIDES_FILE,
    agent_files,
    definition::BASE,
    inheritance::{DefinitionLayer, resolve},
    json_files,
};

type Result<T = ()> = std::result::Result<T, ChangeError>;

/// Groups in which a child's settings add to its parent's. Other groups are replaced whole.
const MERGED: [&str; 3] = ["agentPolicy", "capabilities", "tools"];

const MAX_FIELD_DEPTH: usize = 3;

/// These methods look names up in the loaded catalogue, but edit the file as it is now on disk.
impl DefinitionCatalogue {
    /// The definition called `name`, or an error that says why there is none.
    pub fn require(&self, name: &str) -> Result<&DefinitionEntry> {
        self.entry(name).ok_or_else(|| {
            let mark = format!("agent `{}`", name.trim());
            let fault = self.faults.iter().map(Error::to_string).find(|it| it.contains(&mark));
            ChangeError::Refused(fault.unwrap_or_else(|| {
                format!(
                    "no agent is called `{name}`. `annals agents list` shows the available agents"
                )
            }))
        })
    }

    /// Adds a custom agent that inherits from `parent` and sets `fields`.
    pub fn create(
        &self,
        paths: &Paths,
        id: &str,
        parent: &str,
        fields: &[(&str, Value)],
    ) -> Result {
        if !is_name(id) {
            return refuse("name it with up to 64 lower-case letters, digits, `-`, `_` and `.`");
        }
        if let Some(entry) = self.entry(id) {
            return refuse(format!(
                "`{}` already has that name. Choose another",
                entry.definition.id
            ));
        }
        let mut layer =
            DefinitionLayer::from_iter([("id".into(), id.into()), ("name".into(), id.into())]);
        self.apply(&mut layer, &[&[("inheritsFrom", parent.into())], fields].concat())?;
        append(paths, &layer)
    }

    /// Sets each field, or unsets it if its value is null. Either all changes are made or none.
    pub fn change(&self, paths: &Paths, name: &str, fields: &[(&str, Value)]) -> Result {
        let entry = self.editable(name)?;
        let id = entry.definition.id.as_str();
        if entry.origin == DefinitionOrigin::Custom {
            return edit(paths, DEFINITIONS_FILE, |root, written| {
                let (object, mut layer) = element(&root.array_value_or_set(), &written, id)?;
                write(&object, &self.apply(&mut layer, fields)?, &layer);
                Ok(())
            });
        }
        if let Some((path, _)) = fields.iter().find(|(path, _)| json_files::FIXED.contains(path)) {
            return refuse(format!(
                "a built-in agent's {path} is fixed. Create an agent of your own to change it"
            ));
        }
        edit(paths, OVERRIDES_FILE, |root, written| {
            let mut layer = entry.layer.clone();
            layer.extend(written[id].as_object().cloned().unwrap_or_default());
            let changed = self.apply(&mut layer, fields)?;
            write(&root.object_value_or_set().object_value_or_set(id), &changed, &layer);
            Ok(())
        })
    }

    /// Removes a custom agent, even a faulty one.
    pub fn remove(&self, paths: &Paths, name: &str) -> Result {
        let id = match self.entry(name).map(|_| self.editable(name)).transpose()? {
            Some(DefinitionEntry { origin: DefinitionOrigin::BuiltIn, .. }) => {
                let advice = format!("`annals agents reset {name}` undoes your changes to it");
                return refuse(format!("a built-in agent cannot be removed. {advice}"));
            }
            entry => entry.map_or(name, |entry| &entry.definition.id),
        };
        let is_child =
            |it: &&DefinitionEntry| it.layer.get("inheritsFrom").is_some_and(|it| it == id);
        if let Some(child) = self.entries.iter().find(is_child) {
            let child = &child.definition.id;
            return refuse(format!("`{child}` inherits from it. Change or remove that one first"));
        }
        edit(paths, DEFINITIONS_FILE, |root, written| {
            element(&root.array_value_or_set(), &written, id).map(|(object, _)| object.remove())
        })
    }

    /// Undoes the user's changes to a built-in agent.
    pub fn reset(&self, paths: &Paths, name: &str) -> Result {
        let entry = self.require(name)?;
        if entry.origin != DefinitionOrigin::BuiltIn {
            return refuse(format!("`{name}` is not built in, so it has no defaults to return to"));
        }
        edit(paths, OVERRIDES_FILE, |root, _| {
            if let Some(changes) = root.object_value_or_set().get(&entry.definition.id) {
                changes.remove();
            }
            Ok(())
        })
    }

    /// Copies the agent called `source`, or defined in that file, to the custom agents. Returns its
    /// id.
    pub fn import(&self, paths: &Paths, source: &str) -> Result<String> {
        let layer = match Path::new(source) {
            file if file.is_file() => {
                agent_files::read(file, DefinitionOrigin::User)?.map(|it| it.layer)
            }
            _ => Some(self.require(source)?.layer.clone()),
        };
        let Some(layer) = layer else {
            return refuse(format!("{source} defines no agent. It needs frontmatter with a name"));
        };
        self.adopt(paths, &layer)
    }

    /// Imports each agent in `folder`, or in its `agents` subfolder.
    pub fn import_folder(&self, paths: &Paths, folder: &Path) -> Vec<Result<String>> {
        let inner = Some(folder.join("agents")).filter(|inner| inner.is_dir());
        let found = agent_files::read_all(inner.as_deref().unwrap_or(folder), None);
        if found.is_empty() {
            let folder = folder.display();
            return vec![refuse(format!("{folder} has no agents. Name a folder such as .claude"))];
        }
        found.into_iter().map(|one| self.adopt(paths, &one?.layer)).collect()
    }

    /// Imports a definition that has already been read.
    pub fn adopt(&self, paths: &Paths, layer: &DefinitionLayer) -> Result<String> {
        let id = layer.get("id").and_then(Value::as_str).unwrap_or_default();
        if self.entry(id).is_some_and(|entry| entry.origin.is_editable()) {
            return refuse(format!(
                "an agent called `{id}` already exists. Change it with `annals agents set`"
            ));
        }
        append(paths, layer).map(|()| id.into())
    }

    fn editable(&self, name: &str) -> Result<&DefinitionEntry> {
        match self.require(name)? {
            DefinitionEntry { origin, file: Some(file), definition, .. }
                if !origin.is_editable() =>
            {
                refuse(format!(
                    "Annals only reads {}. Change that file, or take a copy with `annals agents import {}`",
                    file.display(),
                    definition.id
                ))
            }
            entry => Ok(entry),
        }
    }

    /// Makes the changes in `layer` and checks the result. Returns the top-level fields that
    /// changed.
    fn apply(
        &self,
        layer: &mut DefinitionLayer,
        fields: &[(&str, Value)],
    ) -> Result<BTreeSet<String>> {
        let mut changed = BTreeSet::new();
        if fields.iter().any(|(path, _)| path.split('.').count() > MAX_FIELD_DEPTH) {
            return refuse("that is not a field. `annals agents show sde` lists them");
        }
        for (path, value) in fields {
            let (top, value) = (path.split('.').next().unwrap_or(path), value.clone());
            let value = match (top, value.as_str()) {
                ("id", _) => {
                    return refuse(
                        "an agent's id cannot change, because recorded sessions refer to it",
                    );
                }
                ("capabilities", Some(_)) => return refuse(format!("{path}: write true or false")),
                ("inheritsFrom", Some(parent)) => {
                    self.require(parent)?.definition.id.clone().into()
                }
                _ => value,
            };
            // One setting in a group must not silently drop the others that it inherited.
            if top != *path && !MERGED.contains(&top) && layer.get(top).is_none_or(Value::is_null) {
                layer.extend(self.resolved(layer)?.remove_entry(top));
            }
            put(layer, path, value);
            changed.insert(top.to_owned());
        }
        let unknown = json_files::check(layer).or_else(|(_, problem)| refuse(problem))?;
        let is_given = |path: &&String| {
            fields.iter().any(|(given, _)| given.starts_with(*path) || path.starts_with(given))
        };
        if let Some(path) = unknown.iter().find(is_given) {
            return refuse(format!("{path} is not a field. `annals agents show sde` lists them"));
        }
        self.resolved(layer).map(|_| changed)
    }

    fn resolved(&self, layer: &DefinitionLayer) -> Result<DefinitionLayer> {
        let id = layer.get("id").and_then(Value::as_str).unwrap_or(BASE);
        let find = |wanted: &str| {
            let mut own = self.entries.iter().filter(|it| it.origin != DefinitionOrigin::Project);
            let other = || own.find(|it| it.definition.id == wanted).map(|it| &it.layer);
            (wanted == id).then_some(layer).or_else(other)
        };
        resolve(id, find).or_else(|problem| refuse(format!("`{id}` would not load: {problem}")))
    }
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(ChangeError::Refused(message.into()))
}

fn put(layer: &mut DefinitionLayer, path: &str, value: Value) {
    match path.split_once('.') {
        None if value.is_null() => drop(layer.shift_remove(path)),
        None => drop(layer.insert(path.into(), value)),
        Some((name, rest)) => {
            let mut inner = layer.get(name).and_then(Value::as_object).cloned().unwrap_or_default();
            put(&mut inner, rest, value);
            put(layer, name, if inner.is_empty() { Value::Null } else { inner.into() });
        }
    }
}

fn append(paths: &Paths, layer: &DefinitionLayer) -> Result {
    let id = layer.get("id").and_then(Value::as_str).unwrap_or_default();
    edit(paths, DEFINITIONS_FILE, |root, written| {
        let list = root.array_value_or_set();
        if element(&list, &written, id).is_ok() {
            return refuse(format!("{DEFINITIONS_FILE} has `{id}` already. Choose another name"));
        }
        list.append(input(&layer.clone().into()));
        list.ensure_multiline();
        Ok(())
    })
}

/// The agent `id` in `list`, whose value is `written`.
fn element(list: &CstArray, written: &Value, id: &str) -> Result<(CstObject, DefinitionLayer)> {
    let mut all = list.elements().into_iter().zip(written.as_array().into_iter().flatten());
    let found = all.find(|(_, value)| value["id"] == id);
    match found.and_then(|(node, value)| node.as_object().zip(value.as_object().cloned())) {
        Some(found) => Ok(found),
        None => refuse(format!("no custom agent is called `{id}`. See `annals agents list`")),
    }
}

fn write(object: &CstObject, names: &BTreeSet<String>, layer: &DefinitionLayer) {
    for name in names {
        match (object.get(name), layer.get(name)) {
            (Some(field), Some(value)) => field.set_value(input(value)),
            (Some(field), None) => field.remove(),
            (None, Some(value)) => drop(object.append(name, input(value))),
            (None, None) => {}
        }
    }
}

/// Edits one of the JSON files. A file that is unreadable or has the wrong shape is never
/// overwritten.
fn edit(paths: &Paths, name: &str, change: impl FnOnce(&CstRootNode, Value) -> Result) -> Result {
    let (file, _lock) = (paths.preferences().join(name), stored::lock(paths)?);
    let text = jsonc::read(&file)?;
    let written = Document::parse(&file, &text)?.root().map(|it| it.to_json()).unwrap_or_default();
    let (fits, shape) = match name {
        DEFINITIONS_FILE => (written.is_array(), "write a list of agents: [{ … }]"),
        _ => (written.is_object(), r#"write an object: { "builtin:sde": { … } }"#),
    };
    if !fits && !written.is_null() {
        return Err(Error::invalid(&file, 1, shape).into());
    }
    let root = jsonc::editable(&file, &text)?;
    change(&root, written)?;
    Ok(jsonc::replace(&file, &root.to_string())?)
}
