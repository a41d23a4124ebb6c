//! Masks secrets in the names of projects and other folders.
//!
//! The read models keep these as they are, because blame, sharing and runs need the real paths.

use std::borrow::Cow;

use annals_domain::secrets::Masker;
use annals_projections::{
    audit::{Command, FileUse, Page, SeenSecret},
    search::SearchResults,
    sessions::{Listing, Project, Session},
    usage::Report,
};

use crate::{App, Result};

/// A result that names folders.
pub(crate) trait NamesFolders {
    /// Masks the secrets in each of them.
    fn mask_folders(&mut self, masker: &Masker);
}

impl App {
    /// `result` with its folders as they may be shown.
    pub(crate) async fn with_folders_masked<T: NamesFolders>(&self, mut result: T) -> Result<T> {
        result.mask_folders(&self.masker(false).await?);
        Ok(result)
    }
}

impl NamesFolders for String {
    fn mask_folders(&mut self, masker: &Masker) {
        if let Cow::Owned(masked) = masker.text(self) {
            *self = masked;
        }
    }
}

impl<T: NamesFolders> NamesFolders for Option<T> {
    fn mask_folders(&mut self, masker: &Masker) {
        self.iter_mut().for_each(|it| it.mask_folders(masker));
    }
}

impl<T: NamesFolders> NamesFolders for Vec<T> {
    fn mask_folders(&mut self, masker: &Masker) {
        self.iter_mut().for_each(|it| it.mask_folders(masker));
    }
}

/// A group of sessions, with its size.
impl NamesFolders for (String, i64) {
    fn mask_folders(&mut self, masker: &Masker) {
        self.0.mask_folders(masker);
    }
}

impl NamesFolders for Session {
    fn mask_folders(&mut self, masker: &Masker) {
        let Self { project, own_project, folder, worktree, .. } = self;
        [project, own_project, folder, worktree].into_iter().for_each(|it| it.mask_folders(masker));
    }
}

impl NamesFolders for Listing {
    fn mask_folders(&mut self, masker: &Masker) {
        self.sessions.mask_folders(masker);
    }
}

impl NamesFolders for Project {
    fn mask_folders(&mut self, masker: &Masker) {
        self.path.mask_folders(masker);
        self.worktrees.mask_folders(masker);
    }
}

impl NamesFolders for Report {
    fn mask_folders(&mut self, masker: &Masker) {
        self.groups.iter_mut().for_each(|it| it.keys.mask_folders(masker));
        self.sessions.values_mut().for_each(|it| it.mask_folders(masker));
    }
}

impl NamesFolders for SearchResults {
    fn mask_folders(&mut self, masker: &Masker) {
        self.sessions.values_mut().for_each(|it| it.mask_folders(masker));
    }
}

impl NamesFolders for Page<Command> {
    fn mask_folders(&mut self, masker: &Masker) {
        self.items.iter_mut().for_each(|it| it.action.project.mask_folders(masker));
    }
}

impl NamesFolders for Page<FileUse> {
    fn mask_folders(&mut self, masker: &Masker) {
        self.items.iter_mut().for_each(|it| it.action.project.mask_folders(masker));
    }
}

impl NamesFolders for SeenSecret {
    fn mask_folders(&mut self, masker: &Masker) {
        self.project.mask_folders(masker);
    }
}
