//! Agent definitions and teams: the built-in ones, the user's, and those of other tools.

mod agent_files;
mod definition;
mod edit;
mod field;
pub mod frontmatter;
mod inheritance;
mod json_files;
mod restrictive_fields;
#[cfg(test)]
mod rules_tests;
mod team;
mod teams_file;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use annals_config::{Error, Paths, agents::AgentSettings};
use serde::Serialize;
use serde_json::Value;

pub use self::{
    definition::{
        AgentPolicy, Autonomy, BASE, Compaction, Definition, EXPLORE, Effort, GENERAL, Isolation,
        SDE,
    },
    field::DefinitionField,
    inheritance::DefinitionLayer,
    team::{AgentTeam, COORDINATOR, Hierarchy, TeamMember},
    teams_file::Teams,
};
pub(crate) use self::{
    definition::{SessionMode, WorkerKind},
    inheritance::MAX_INHERITANCE_DEPTH,
};
use self::{inheritance::resolve, json_files::RawDefinition};

/// The vendors' CLIs, which can be sub-agents with no definition.
pub const CLI_NAMES: [&str; 8] =
    ["claude-code", "codex", "gemini", "cursor", "copilot", "kiro", "opencode", "kimi"];
const PREFIX: &str = "builtin:";
const SUPERVISOR: &str = "builtin:os";
const DEFINITIONS_FILE: &str = "agent-definitions.json";
const OVERRIDES_FILE: &str = "builtin-overrides.json";
/// The folders of other tools whose `agents` folders are read.
const VENDORS: [&str; 4] = [".claude", ".codex", ".cursor", ".gemini"];

/// Where a definition comes from. If two have the same name, the earlier variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DefinitionOrigin {
    /// Shipped with Annals. It can be changed, but not removed.
    BuiltIn,
    /// The user's, in `agent-definitions.json`.
    Custom,
    /// The user's, in a file that Annals only reads.
    User,
    /// It came with the project.
    Project,
}

impl DefinitionOrigin {
    /// Its name in listings.
    pub fn name(self) -> &'static str {
        ["built-in", "custom", "user", "project"][self as usize]
    }

    /// Whether Annals can edit such a definition.
    pub fn is_editable(self) -> bool {
        matches!(self, Self::BuiltIn | Self::Custom)
    }
}

/// A definition, and where it comes from.
#[derive(Clone, Debug)]
pub struct DefinitionEntry {
    /// The definition, with everything that it inherits.
    pub definition: Definition,
    /// Where it comes from.
    pub origin: DefinitionOrigin,
    /// Its file. For a built-in definition, the file that overrides it.
    pub file: Option<PathBuf>,
    /// The definition as it is written, before inheritance.
    pub layer: DefinitionLayer,
}

impl DefinitionEntry {
    /// The id of the definition that it inherits from.
    pub fn parent(&self) -> Option<&str> {
        let named = self.own("inheritsFrom").and_then(Value::as_str).filter(|id| !id.is_empty());
        named.or((self.definition.id != BASE).then_some(BASE))
    }

    /// The value that it sets itself, rather than inherits, for the field at the dotted `path`.
    pub fn own(&self, path: &str) -> Option<&Value> {
        let mut names = path.split('.');
        let top = self.layer.get(names.next()?)?;
        Some(names.fold(top, |value, name| &value[name])).filter(|value| !value.is_null())
    }
}

/// The definitions that load, and what is wrong with the others.
#[derive(Debug, Default)]
pub struct DefinitionCatalogue {
    entries: Vec<DefinitionEntry>,
    faults: Vec<Error>,
    warnings: Vec<Error>,
    /// Agents that must not run because a restriction could not be read: the lower-case id, and the
    /// error.
    blocked: Vec<(String, String)>,
}

impl DefinitionCatalogue {
    /// Loads every definition, including those of `project` if one is given.
    pub fn load(
        paths: &Paths,
        user_home: Option<&Path>,
        settings: &AgentSettings,
        project: Option<&Path>,
    ) -> Self {
        let mut catalogue = Self::default();
        let in_home = |folder: &Path| Some(user_home?.join(folder));
        let (own, orgii) = (paths.preferences(), in_home(".orgii".as_ref()));
        let mut written = json_files::built_in();
        for (folder, origin) in orgii
            .iter()
            .map(|it| (&**it, DefinitionOrigin::User))
            .chain([(own, DefinitionOrigin::Custom)])
        {
            catalogue.read_overrides(&folder.join(OVERRIDES_FILE), origin, &mut written);
        }
        written.extend(
            catalogue.read_definitions(&own.join(DEFINITIONS_FILE), DefinitionOrigin::Custom),
        );
        if let Some(folder) = orgii {
            written.extend(
                catalogue.read_definitions(&folder.join(DEFINITIONS_FILE), DefinitionOrigin::User),
            );
        }

        let configured =
            settings.folders.iter().filter_map(|folder| match folder.strip_prefix("~") {
                Ok(rest) => in_home(rest),
                Err(_) => Some(folder.clone()),
            });
        let of_vendors = VENDORS.iter().filter_map(|it| in_home(&Path::new(it).join("agents")));
        let folders =
            Vec::from_iter([own.join("agents")].into_iter().chain(configured).chain(of_vendors));
        let mut files =
            Vec::from_iter(folders.iter().flat_map(|it| agent_files::read_all(it, None)));
        if let Some(project) = project.and_then(|project| project.canonicalize().ok()) {
            let inner =
                [".annals"].iter().chain(&VENDORS).map(|it| project.join(it).join("agents"));
            for folder in inner.filter(|folder| !folders.contains(folder)) {
                files.extend(agent_files::read_all(&folder, Some(&project)));
            }
        }
        for file in files {
            // A later file of the same name must not run in place of a faulty one.
            let faulty = match &file {
                Err(Error::Invalid { path, .. }) => Some(agent_files::stem(path).to_lowercase()),
                _ => None,
            };
            written.extend(catalogue.or_record_fault(file));
            if let Some(id) = faulty.filter(|id| !written.iter().any(|it| has_id(it.id(), id))) {
                catalogue.block(&id);
            }
        }
        catalogue.add_all(written, settings);
        catalogue
    }

    /// Finds a definition by its id, with or without `builtin:`, or by its name. Case is ignored.
    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.entry(name).map(|entry| &entry.definition)
    }

    /// Like [`Self::get`], with where the definition comes from.
    pub fn entry(&self, name: &str) -> Option<&DefinitionEntry> {
        let name = name.trim().to_lowercase();
        let named = || self.entries.iter().find(|it| it.definition.name.to_lowercase() == name);
        self.entries.iter().find(|it| has_id(&it.definition.id, &name)).or_else(named)
    }

    /// Every definition that can run, the built-in ones first.
    pub fn all(&self) -> impl Iterator<Item = &Definition> {
        self.entries().map(|entry| &entry.definition)
    }

    /// Like [`Self::all`], with where each comes from.
    pub fn entries(&self) -> impl Iterator<Item = &DefinitionEntry> {
        self.entries.iter().filter(|entry| entry.definition.id != BASE)
    }

    /// The errors that kept definitions or overrides from loading.
    pub fn faults(&self) -> &[Error] {
        &self.faults
    }

    /// Why the agent `name` must not run, although it loaded: a restriction on it, or on one that it
    /// inherits from, could not be read.
    pub fn refusal(&self, name: &str) -> Option<&str> {
        let lineage = std::iter::successors(self.entry(name), |it| self.entry(it.parent()?));
        lineage.take(MAX_INHERITANCE_DEPTH).find_map(|entry| {
            let id = entry.definition.id.to_lowercase();
            self.blocked.iter().find(|(held, _)| *held == id).map(|(_, why)| why.as_str())
        })
    }

    /// Blocks the agent `id` from running, because of the last recorded error.
    fn block(&mut self, id: &str) {
        self.blocked.extend(self.faults.last().map(|it| (id.to_lowercase(), it.to_string())));
    }

    /// Likely mistakes in definitions that did load.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The warnings about the agent `id`.
    pub fn warnings_of(&self, id: &str) -> impl Iterator<Item = &Error> {
        let mark = format!("agent `{id}`");
        self.warnings.iter().filter(move |warning| warning.to_string().contains(&mark))
    }

    fn or_record_fault<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    /// Resolves each of `all` whose name is still free.
    fn add_all(&mut self, all: Vec<RawDefinition>, settings: &AgentSettings) {
        let mut kept = Vec::<RawDefinition>::new();
        for new in all {
            let (id, is_foreign) =
                (new.id().to_lowercase(), new.origin == DefinitionOrigin::Project);
            let conflicts = |old: &&RawDefinition| {
                let takes_name =
                    old.origin != DefinitionOrigin::Project && old.name().to_lowercase() == id;
                has_id(old.id(), &id) || is_foreign && takes_name
            };
            match kept.iter().find(conflicts) {
                None if id.starts_with(PREFIX) && new.origin != DefinitionOrigin::BuiltIn => {
                    self.faults.push(new.error(
                        "only built-in agents have ids that start with `builtin:`; choose another",
                    ));
                }
                None => kept.push(new),
                Some(old) if old.origin == DefinitionOrigin::BuiltIn || old.file == new.file => {
                    let problem = format!("`{}` already has that name; choose another", old.id());
                    match new.origin {
                        DefinitionOrigin::Custom => self.faults.push(new.error(&problem)),
                        _ => self.warnings.push(new.error(&problem)),
                    }
                }
                // People often keep the same agent in several tools' folders, so a duplicate is no
                // mistake.
                Some(_) => {}
            }
        }
        for one in &kept {
            let may_inherit =
                |it: &&RawDefinition| it.origin != DefinitionOrigin::Project || it.id() == one.id();
            let find = |id: &str| {
                kept.iter().filter(may_inherit).find(|it| it.id() == id).map(|it| &it.layer)
            };
            let resolved = resolve(one.id(), find)
                .map_err(|problem| format!("{problem}; correct inheritsFrom"))
                .and_then(|layer| json_files::typed(layer).map_err(|(_, problem)| problem));
            let resolved = self.or_record_fault(resolved.map_err(|problem| one.error(&problem)));
            self.entries.extend(resolved.map(|definition| DefinitionEntry {
                definition: Definition { name: one.name().into(), ..definition },
                origin: one.origin,
                file: one.file.clone(),
                layer: one.layer.clone(),
            }));
        }
        self.warn_of_missing_workers(&kept, settings);
    }

    fn warn_of_missing_workers(&mut self, all: &[RawDefinition], settings: &AgentSettings) {
        let is_program = |id: &str| {
            let project = id.strip_prefix("project:");
            CLI_NAMES.contains(&id)
                || settings.custom.contains_key(id)
                || project.is_some_and(|it| settings.engine.projects.contains_key(it))
        };
        for one in all {
            let workers = one.layer.get("subAgents").and_then(Value::as_array);
            for id in workers.into_iter().flatten().filter_map(|it| it["agentId"].as_str()) {
                if id != "*" && !is_program(id) && self.get(id).is_none() {
                    let problem = format!("its sub-agent `{id}` is not defined; correct subAgents");
                    self.warnings.push(one.error(&problem));
                }
            }
        }
    }
}

/// Whether `name`, which is in lower case, means the definition `id`.
fn has_id(id: &str, name: &str) -> bool {
    id.to_lowercase() == name
        || id.strip_prefix(PREFIX) == Some(name)
        || id == SUPERVISOR && name == "supervisor"
}
