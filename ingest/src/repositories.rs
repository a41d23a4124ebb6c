//! Records the git repository that a session's folder is in, while the folder still exists.

use std::{
    fs::File,
    io::Read,
    path::{Component, Path, PathBuf},
};

use annals_domain::{Content, Event, Fact, RecordKey};
use annals_sources::worktrees;
use annals_workspace::is_checkout;

use crate::excluded_projects::is_local;

/// No system has longer paths.
const MAX_PATH_BYTES: usize = 4096;

/// Inserts a `RepositoryFound` event after each `FolderEntered`, unless the folder is the
/// repository itself.
pub fn note_repositories(events: &mut Vec<Event>) {
    if !events.iter().any(|event| event.fact == Fact::FolderEntered) {
        return;
    }
    for event in std::mem::take(events) {
        let found = repository_of(&event);
        events.extend([event].into_iter().chain(found));
    }
}

fn repository_of(entered: &Event) -> Option<Event> {
    let Event { session, key, at, place, fact: Fact::FolderEntered, content } = entered else {
        return None;
    };
    let folder = Some(&content.subject).filter(|folder| folder.len() <= MAX_PATH_BYTES)?;
    let (repository, worktree) = locate(folder).filter(|(repository, _)| repository != folder)?;
    let fact = Fact::RepositoryFound;
    let key = RecordKey::derive(&[fact.kind(), &session.to_string(), &key.to_string()]);
    let content = Content { text: worktree, ..Content::subject(repository) };
    Some(Event { session: *session, key, at: *at, place: *place, fact, content })
}

/// Returns the roots of the repository and of the worktree that contain `folder`.
fn locate(folder: &str) -> Option<(String, String)> {
    let on_disk = on_disk(folder);
    match worktrees::containing(folder) {
        // The worktree is gone or on another machine, so the disk only shows a repository above it.
        Some(named) if on_disk.as_ref().is_none_or(|(_, root)| root.len() < named.root.len()) => {
            let above = locate(named.repository).map(|(repository, _)| repository);
            Some((above.unwrap_or_else(|| named.repository.into()), named.root.into()))
        }
        _ => on_disk,
    }
}

fn on_disk(folder: &str) -> Option<(String, String)> {
    // A recorded path must not cause network access.
    let folder = is_local(folder).then(|| Path::new(folder))?;
    // Many people keep dotfiles in git, which does not make their whole home one project.
    let home = std::env::home_dir();
    let mut below_home = folder.ancestors().take_while(|above| Some(*above) != home.as_deref());
    let root = below_home.find(|above| is_checkout(above))?;
    let repository = main_worktree(root).unwrap_or_else(|| root.into());
    Some((repository.to_str()?.into(), root.to_str()?.into()))
}

/// In a linked worktree, `.git` is a file that says `gitdir: REPOSITORY/.git/worktrees/NAME`.
fn main_worktree(root: &Path) -> Option<PathBuf> {
    let link = Some(root.join(".git")).filter(|link| link.is_file())?;
    let mut said = String::new();
    File::open(link).ok()?.take(2 * MAX_PATH_BYTES as u64).read_to_string(&mut said).ok()?;
    let mut own = PathBuf::new();
    for part in root.join(said.strip_prefix("gitdir:")?.trim()).components() {
        match part {
            Component::ParentDir => drop(own.pop()),
            part => own.push(part),
        }
    }
    let common = own.parent().filter(|all| all.ends_with("worktrees"))?.parent()?;
    // A bare repository is its own root, unless it is in a hidden folder like `.git`.
    let is_hidden = common.file_name()?.as_encoded_bytes().starts_with(b".");
    Some(if is_hidden { common.parent()? } else { common }.into())
}
