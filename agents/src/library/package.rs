//! A skill's files in memory, before they are written to one of Annals' folders.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use annals_workspace::FileKind;

use crate::{
    definitions::frontmatter,
    error::{Error, Result},
    skills::{
        InstallReceipt, Skill,
        folder::{self, MAX_FILES, RECEIPT, failed},
        roots::SKILL_FILE,
    },
    util::os,
};

const MAX_MEGABYTES: u64 = 50;

pub(super) struct PackageFile {
    pub path: PathBuf,
    pub kind: FileKind,
    /// Its content. For a link, its target.
    pub bytes: Vec<u8>,
}

pub(super) struct SkillPackage(Vec<PackageFile>);

impl SkillPackage {
    pub fn new(items: impl IntoIterator<Item = PackageFile>) -> Self {
        let mut items = Vec::from_iter(items);
        items.retain(|it| it.path != Path::new(RECEIPT) && !folder::is_ignored(&it.path));
        items.sort_by(|a, b| a.path.cmp(&b.path));
        Self(items)
    }

    /// A skill that consists only of its `SKILL.md`.
    pub fn of_text(text: &str) -> Self {
        Self(vec![PackageFile {
            path: SKILL_FILE.into(),
            kind: FileKind::Plain,
            bytes: text.into(),
        }])
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let failed = failed("read", folder);
        let found = folder::files(folder).map_err(&failed)?.into_iter();
        let found = found.map(|path| Ok((folder.join(&path).symlink_metadata()?, path)));
        let mut found = found.collect::<io::Result<Vec<_>>>().map_err(&failed)?;
        // Reading a pipe would wait for ever.
        found.retain(|(metadata, _)| metadata.is_file() || metadata.is_symlink());
        check_size(found.iter().map(|(metadata, _)| metadata.len()))?;
        let items = found.into_iter().map(|(metadata, path)| {
            let (file, may_run) = (folder.join(&path), os::mode(&metadata) & 0o100 != 0);
            let (kind, bytes) = match metadata.is_symlink() {
                true => (FileKind::Link, os::read_link(&file)?),
                false if may_run => (FileKind::Program, fs::read(file)?),
                false => (FileKind::Plain, fs::read(file)?),
            };
            Ok(PackageFile { path, kind, bytes })
        });
        items.collect::<io::Result<Vec<_>>>().map(Self::new).map_err(failed)
    }

    /// A hash of every path and its content.
    pub fn hash(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for PackageFile { path, kind, bytes } in &self.0 {
            hasher.update(&[u8::from(*kind == FileKind::Link)]);
            for part in [path.as_os_str().as_encoded_bytes(), bytes] {
                hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
            }
        }
        format!("blake3:{}", hasher.finalize())
    }

    /// Replaces the folder `target` with this skill. If the skill is invalid, `target` is
    /// unchanged.
    pub fn unpack(&self, target: &Path, receipt: Option<&InstallReceipt>) -> Result<()> {
        if let Some(PackageFile { path, .. }) =
            self.0.iter().find(|it| !folder::stays_inside(&it.path))
        {
            return Err(escape(format!("its path {} leaves its folder", path.display())));
        }
        let failed = failed("write", target);
        let draft = folder::draft_for(target).map_err(&failed)?;
        let real = draft.path().canonicalize().map_err(&failed)?;
        self.write(&real).map_err(&failed)?;
        // Let the system resolve each link, since one may lead through another. The draft's name
        // cannot be guessed, so a link cannot leave the folder and come back in.
        for PackageFile { path, .. } in self.0.iter().filter(|it| it.kind == FileKind::Link) {
            if !real.join(path).canonicalize().is_ok_and(|end| end.starts_with(&real)) {
                return Err(escape(format!("its link {} leaves its folder", path.display())));
            }
        }
        self.check_instructions(&real, target)?;
        if let Some(receipt) = receipt {
            receipt.write(&real).map_err(&failed)?;
        }
        folder::replace(target, draft).map_err(failed)
    }

    /// Every folder is made before any link, so nothing is written through one.
    fn write(&self, draft: &Path) -> io::Result<()> {
        for folder in self.0.iter().filter_map(|item| item.path.parent()) {
            fs::create_dir_all(draft.join(folder))?;
        }
        for PackageFile { path, kind, bytes } in &self.0 {
            if *kind == FileKind::Link {
                os::symlink(bytes, &draft.join(path))?;
                continue;
            }
            let mut file = File::create_new(draft.join(path))?;
            if *kind == FileKind::Program {
                os::make_runnable(&file)?;
            }
            file.write_all(bytes)?;
            file.sync_all()?;
        }
        Ok(())
    }

    fn check_instructions(&self, draft: &Path, target: &Path) -> Result<()> {
        let is_main = |item: &&PackageFile| item.path.as_os_str().eq_ignore_ascii_case(SKILL_FILE);
        let Some(PackageFile { path, .. }) = self.0.iter().find(is_main) else {
            return Err(Error::Refused(format!("it has no {SKILL_FILE}, so it is not a skill")));
        };
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let skill =
            frontmatter::read(&draft.join(path)).and_then(|it| Skill::parse(&name, path, &it));
        skill.map(drop).map_err(|fault| {
            let fault = fault.to_string().replace(&format!("{}/", draft.display()), "");
            Error::Refused(format!(
                "nothing was changed, because the skill would not load: {fault}"
            ))
        })
    }
}

/// Refuses files of these lengths if they are too many or too large, before any is read.
pub(super) fn check_size(lengths: impl ExactSizeIterator<Item = u64>) -> Result<()> {
    match lengths.len() > MAX_FILES || lengths.fold(0, u64::saturating_add) > MAX_MEGABYTES << 20 {
        true => Err(Error::Refused(format!(
            "it has over {MAX_FILES} files or {MAX_MEGABYTES} MB. Name the skill's own folder"
        ))),
        false => Ok(()),
    }
}

fn escape(how: String) -> Error {
    Error::Refused(format!(
        "the skill is refused: {how}. Every file that it needs must be inside its folder"
    ))
}
