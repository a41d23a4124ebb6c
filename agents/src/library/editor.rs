//! Reads and writes the single files of a skill.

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

/// A file of a skill's.
#[derive(Debug, Serialize)]
pub struct SkillFile {
    /// What it holds.
    pub text: String,
    /// Changes when that does.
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

    /// The skill that this would be if its `SKILL.md` held `text`.
    pub fn preview(name: &str, text: &str) -> Result<Self, annals_config::Error> {
        let text = frontmatter::with_plain_lines(annals_domain::text::without_bom(text));
        Self::parse(name, Path::new(SKILL_FILE), &text)
    }

    /// Where a bundled file is or would be, if no link leads out of the folder on the way.
    fn bundled(&self, path: &Path) -> Result<PathBuf> {
        let is_reserved =
            [RECEIPT, SKILL_FILE].iter().any(|name| frontmatter::is_called(path, name));
        let is_sound = folder::stays_inside(path) && !folder::is_ignored(path) && !is_reserved;
        let inside = self.folder.as_ref().filter(|_| is_sound).and_then(|folder| {
            let folder = folder.canonicalize().ok()?;
            let file = folder.join(path);
            let existing = file.ancestors().find(|it| it.symlink_metadata().is_ok())?;
            existing.canonicalize().ok()?.starts_with(&folder).then_some(file)
        });
        inside.ok_or_else(|| {
            Error::Invalid(format!(
                "`{}` is no bundled file's path. Give one within the skill's folder, such as `scripts/run.sh`",
                path.display()
            ))
        })
    }
}

impl Library {
    /// Writes the bundled file at `path`, or else `SKILL.md`, unless it is no longer at `revision`.
    /// The empty revision is that of a file that is not there.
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
                    "" => "there is such a file already. Choose another name".into(),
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

/// Whole or not at all. A script stays one, and a new file that starts like one becomes one.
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
