//! Installs and updates skills from git repositories.

use std::path::{Path, PathBuf};

use annals_domain::text;
use annals_workspace::{Download, FileKind, TreeEntry};
use serde::Serialize;

use super::{
    Library,
    package::{self, PackageFile, SkillPackage},
    source::SkillSource,
};
use crate::{
    definitions::frontmatter::{self, MarkdownFile},
    error::{Error, Result},
    skills::{InstallReceipt, SkillScope, folder::failed, roots::SKILL_FILE},
};

/// The result of installing or updating a skill.
#[derive(Debug, Serialize)]
pub struct InstalledSkill {
    /// Its name.
    pub name: String,
    /// Its folder.
    pub folder: PathBuf,
    /// Whether its files changed.
    pub changed: bool,
    /// Where the files came from.
    #[serde(flatten)]
    pub receipt: InstallReceipt,
}

impl Library {
    /// Installs the skill at `source`, under `name` if that is given.
    pub fn install(
        &self,
        source: &SkillSource,
        name: Option<&str>,
        scope: SkillScope,
        replaces: bool,
    ) -> Result<InstalledSkill> {
        self.root(scope)?;
        let (own_name, package, receipt) = self.fetch(source)?;
        let name = name.unwrap_or(&own_name).to_owned();
        let folder = self.place(&name, scope, replaces)?;
        package.unpack(&folder, Some(&receipt))?;
        Ok(InstalledSkill { name, folder, changed: true, receipt })
    }

    /// The names of the skills that [`Self::update`] can update.
    pub fn installed(&self) -> Vec<String> {
        let mut folders = self.writable_folders();
        folders.retain(|folder| !matches!(InstallReceipt::read(folder), Ok(None)));
        let names = folders.iter().filter_map(|it| Some(it.file_name()?.to_str()?.to_owned()));
        std::collections::BTreeSet::from_iter(names).into_iter().collect()
    }

    /// Fetches the skill `name` again. Local changes are overwritten only if `discards` is set.
    pub fn update(&self, name: &str, discards: bool) -> Result<InstalledSkill> {
        let folder = self.own_folder(name)?;
        let Some(old) = InstallReceipt::read(&folder)? else {
            return Err(Error::Refused(format!(
                "`{name}` was not installed from a repository, so there is nothing to update it from"
            )));
        };
        let (url, reference) = (old.url.clone(), old.reference.clone());
        let skill = Some(format!("./{}", old.path));
        let (_, package, receipt) = self.fetch(&SkillSource { url, reference, skill })?;
        let present = SkillPackage::read(&folder)?.hash();
        let name = name.to_owned();
        if receipt.hash == old.hash && (!discards || present == old.hash) {
            return Ok(InstalledSkill { name, folder, changed: false, receipt: old });
        }
        if present != old.hash && !discards {
            return Err(Error::Refused(format!(
                "`{name}` has been changed here. `annals skills update {name} --force` discards those changes"
            )));
        }
        package.unpack(&folder, Some(&receipt))?;
        Ok(InstalledSkill { name, folder, changed: true, receipt })
    }

    /// The skill's own name, its files and their receipt.
    fn fetch(&self, source: &SkillSource) -> Result<(String, SkillPackage, InstallReceipt)> {
        let (url, is_offline) = (&source.url, self.settings.offline_mode);
        let folder = tempfile::tempdir().map_err(failed("write", &std::env::temp_dir()))?;
        let download = Download::new(folder.path()).map_err(fetch_error)?;
        source.check(&download.real_url(url).map_err(fetch_error)?, is_offline)?;
        let reference = source.reference.as_deref().unwrap_or("HEAD");
        let commit = download.fetch(url, reference, is_offline).map_err(fetch_error)?;
        let mut files = download.files().map_err(fetch_error)?;

        let (name, path) = choose(&download, &files, source)?;
        files.retain(|file| file.path.starts_with(&path));
        if let Some(inner) = files.iter().find(|file| file.kind == FileKind::Submodule) {
            return Err(Error::Refused(format!(
                "the skill is refused: {} is a submodule. Clone it, and use `annals skills import`",
                inner.path.display()
            )));
        }
        package::check_size(files.iter().map(|file| file.size))?;
        let contents = download.read(&files).map_err(fetch_error)?;
        let package =
            SkillPackage::new(files.iter().zip(contents).map(|(file, bytes)| PackageFile {
                path: file.path.strip_prefix(&path).unwrap_or(&file.path).into(),
                kind: file.kind,
                bytes,
            }));
        let receipt = InstallReceipt {
            url: url.clone(),
            reference: source.reference.clone(),
            path: path.display().to_string(),
            commit,
            hash: package.hash(),
            installed_at: chrono::Utc::now(),
        };
        Ok((name, package, receipt))
    }
}

/// The name and the folder of the skill that `source` means. `./FOLDER` means only that folder.
fn choose(
    download: &Download,
    files: &[TreeEntry],
    source: &SkillSource,
) -> Result<(String, PathBuf)> {
    let is_main = |file: &&TreeEntry| {
        frontmatter::is_called(&file.path, SKILL_FILE) && file.kind != FileKind::Submodule
    };
    let mut mains = Vec::from_iter(files.iter().filter(is_main));
    // Repositories keep copies for several tools in hidden folders.
    mains.sort_by_key(|it| (it.path.to_string_lossy().starts_with('.'), it.path.iter().count()));
    let described = |main: &TreeEntry| {
        let folder = main.path.parent().unwrap_or(Path::new(""));
        let repository = source.url.trim_end_matches('/').rsplit(['/', ':']).next();
        let repository = repository.unwrap_or_default().trim_end_matches(".git");
        let name = folder.file_name().map_or(repository.into(), |it| it.to_string_lossy());
        (name.to_lowercase(), folder.to_owned())
    };
    let all = Vec::from_iter(mains.iter().map(|main| described(main)));
    let chosen = match source.skill.as_deref() {
        None => all.first().cloned().filter(|(name, folder)| {
            folder == Path::new("") || all.iter().all(|(other, _)| other == name)
        }),
        Some(wanted) => {
            let at = all.iter().find(|it| it.1 == Path::new(wanted.trim_start_matches("./")));
            let named = || all.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            at.or_else(named).cloned().or_else(|| {
                let main =
                    mains.iter().find(|main| has_frontmatter_name(download, main, wanted))?;
                Some((wanted.to_lowercase(), described(main).1))
            })
        }
    };
    chosen.ok_or_else(|| {
        let names = std::collections::BTreeSet::from_iter(all.iter().map(|(name, _)| &**name));
        let names = text::one_line(&Vec::from_iter(names).join(", "), 1000);
        Error::Refused(match &source.skill {
            _ if all.is_empty() => format!("the repository has no {SKILL_FILE}. Check the address"),
            None => format!("the repository has several skills. Name one with --skill: {names}"),
            Some(wanted) => format!("the repository has no skill `{wanted}`. It has: {names}"),
        })
    })
}

/// Skill catalogues use the name in the frontmatter, which can differ from the folder's.
fn has_frontmatter_name(download: &Download, main: &TreeEntry, name: &str) -> bool {
    let own = || {
        let files =
            Some(std::slice::from_ref(main)).filter(|_| main.size <= frontmatter::MAX_BYTES);
        let text = String::from_utf8(download.read(files?).ok()?.pop()?).ok()?;
        let text = frontmatter::with_plain_lines(annals_domain::text::without_bom(&text));
        MarkdownFile::parse(&main.path, &text).ok()?.text("name").ok()?
    };
    own().is_some_and(|own| own.eq_ignore_ascii_case(name))
}

fn fetch_error(complaint: String) -> Error {
    let complaint = annals_domain::secrets::KnownSecrets::default().mask(&complaint);
    Error::Refused(format!(
        "the repository cannot be fetched: {}. Check the address, and that git can clone it",
        text::one_line(&complaint, 300).trim_end_matches('.')
    ))
}
