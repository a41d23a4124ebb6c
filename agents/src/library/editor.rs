//! Reads and writes the individual files of a skill.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::{
    Library,
    manage::{built_in_text, read_only_error},
    package::SkillPackage,
};
use crate::{
    definitions::frontmatter,
    error::{Error, Result},
    skills::{
        InstallReceipt, Skill,
        folder::{self, RECEIPT, failed},
        roots::SKILL_FILE,
    },
    util::os,
};

/// One file of a skill.
#[derive(Debug, Serialize)]
pub struct SkillFile {
    /// Its content.
    pub text: String,
    /// A hash of its content, for detecting concurrent edits.
    pub revision: String,
}

impl Skill {
    /// Where it was installed from, if it was, and whether it has been changed since.
    pub fn receipt(&self) -> Result<Option<(InstallReceipt, bool)>> {
        let Some(folder) = &self.folder else { return Ok(None) };
        Ok(InstallReceipt::read(folder)?.map(|receipt| {
            let is_changed = !SkillPackage::read(folder).is_ok_and(|it| it.hash() == receipt.hash);
            (receipt, is_changed)
        }))
    }

    /// The bundled file at `path`, or else its `SKILL.md`.
    pub fn text(&self, path: Option<&Path>) -> Result<SkillFile> {
        let text = match (path, &self.file) {
            (Some(path), _) => frontmatter::read(&self.bundled(path)?)?,
            (None, Some(file)) => frontmatter::read(file)?,
            (None, None) => built_in_text(&self.name).into(),
        };
        Ok(SkillFile { revision: blake3::hash(text.as_bytes()).to_hex()[..16].into(), text })
    }

    /// Parses `text` as the `SKILL.md` of the skill `name`, without saving it.
    pub fn preview(name: &str, text: &str) -> Result<Self, annals_config::Error> {
        let text = frontmatter::with_plain_lines(annals_domain::text::without_bom(text));
        Self::parse(name, Path::new(SKILL_FILE), &text)
    }

    /// The path of a bundled file, which need not exist. It must not leave the folder, even through
    /// a link.
    fn bundled(&self, path: &Path) -> Result<PathBuf> {
        let is_reserved =
            [RECEIPT, SKILL_FILE].iter().any(|name| frontmatter::is_called(path, name));
        let is_valid = folder::stays_inside(path) && !folder::is_ignored(path) && !is_reserved;
        let inside = self.folder.as_ref().filter(|_| is_valid).and_then(|folder| {
            let folder = folder.canonicalize().ok()?;
            let file = folder.join(path);
            let existing = file.ancestors().find(|it| it.symlink_metadata().is_ok())?;
            existing.canonicalize().ok()?.starts_with(&folder).then_some(file)
        });
        inside.ok_or_else(|| {
            Error::Invalid(format!(
                "`{}` is not a valid path for a bundled file. Use a path within the skill's folder, such as `scripts/run.sh`",
                path.display()
            ))
        })
    }
}

impl Library {
    /// Writes the bundled file at `path`, or else `SKILL.md`, unless it has changed since
    /// `revision`. An empty revision means that the file must not exist yet.
    pub fn save(
        &self,
        skill: &Skill,
        path: Option<&Path>,
        text: &str,
        revision: Option<&str>,
    ) -> Result<()> {
        let main = skill
            .file
            .clone()
            .filter(|_| self.owns(skill))
            .ok_or_else(|| read_only_error(skill))?;
        let file = path.map_or(Ok(main), |path| skill.bundled(path))?;
        if text.len() as u64 > frontmatter::MAX_BYTES {
            return Err(Error::Invalid("the text is over 1 MB. Split it into files".into()));
        }
        if path.is_none() {
            let refused = |fault| Error::Invalid(format!("nothing was saved: {fault}"));
            Skill::preview(&skill.name, text).map_err(refused)?;
        }
        if let Some(revision) = revision {
            let present = if file.exists() { skill.text(path)?.revision } else { String::new() };
            if revision != present {
                return Err(Error::Refused(match revision {
                    "" => "that file already exists. Choose another name".into(),
                    _ => "the file has changed since you opened it. Copy your text, and reload"
                        .into(),
                }));
            }
        }
        write(&file.canonicalize().unwrap_or(file.clone()), text).map_err(failed("write", &file))
    }

    /// Deletes the bundled file at `path`.
    pub fn discard(&self, skill: &Skill, path: &Path) -> Result<()> {
        if !self.owns(skill) {
            return Err(read_only_error(skill));
        }
        let file = skill.bundled(path)?;
        fs::remove_file(&file).map_err(failed("remove", &file))
    }
}

/// Writes atomically. An executable file stays executable, and one that starts with `#!` becomes
/// so.
fn write(file: &Path, text: &str) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    os::set_mode(draft.as_file(), file.metadata().map_or(0o644, |it| os::mode(&it)))?;
    if text.starts_with("#!") {
        os::make_runnable(draft.as_file())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(file).map(drop).map_err(|refusal| refusal.error)
}
