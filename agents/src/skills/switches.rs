//! Which skills are switched off, for the user or in one project.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use annals_config::{
    Error, Paths,
    agents::stored,
    jsonc::{self, Document},
};

const FILE: &str = "skills.json";
const DISABLED: &str = "disabled";

/// A file of the form `{ "disabled": ["name"] }`.
#[derive(Clone, Debug)]
pub struct SkillSwitches {
    file: PathBuf,
    is_of_project: bool,
}

impl SkillSwitches {
    /// The switches of `project`, or else the user's.
    pub fn of(paths: &Paths, project: Option<&Path>) -> Self {
        let folder = project.map_or(paths.preferences().into(), |it| it.join(".annals"));
        Self { file: folder.join(FILE), is_of_project: project.is_some() }
    }

    /// The names of the skills that are off, in lower case.
    pub fn disabled(&self) -> Result<BTreeSet<String>, Error> {
        if self.file.exists() && !self.file.is_file() {
            return Err(Error::invalid(&self.file, 1, "this is not a plain file; remove it"));
        }
        let (text, mut names) = (jsonc::read(&self.file)?, BTreeSet::new());
        for field in Document::parse(&self.file, &text)?.fields()? {
            if field.name != DISABLED {
                return Err(field.error(r#"unknown; write { "disabled": ["name"] }"#));
            }
            for name in field.one_or_many() {
                names.insert(name.string::<String>("skills' names, in quotes")?.to_lowercase());
            }
        }
        Ok(names)
    }

    /// Switches the skill `name` on or off. Says whether that changed anything.
    pub fn set(&self, paths: &Paths, name: &str, is_on: bool) -> Result<bool, Error> {
        let (_lock, mut names) = (stored::lock(paths)?, self.disabled()?);
        let name = name.to_lowercase();
        let is_changed = if is_on { names.remove(&name) } else { names.insert(name) };
        if is_changed {
            if self.is_of_project {
                stored::refuse_links(&self.file)?;
            }
            stored::edit(&self.file, 0o644, |file| match file.get(DISABLED) {
                Some(list) => list.set_value(Vec::from_iter(names).into()),
                None => drop(file.append(DISABLED, Vec::from_iter(names).into())),
            })?;
        }
        Ok(is_changed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_is_not_written_through_a_link_that_came_with_a_project() {
        let [home, project, elsewhere] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let paths = Paths::at(home.path());
        std::os::unix::fs::symlink(elsewhere.path(), project.path().join(".annals")).unwrap();
        let refusal = SkillSwitches::of(&paths, Some(project.path())).set(&paths, "pdf", false);
        assert!(refusal.unwrap_err().to_string().contains("this is a link"));
        assert!(!elsewhere.path().join(FILE).exists());
    }
}
