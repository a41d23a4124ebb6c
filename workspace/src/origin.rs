//! Where a repository came from.

use std::path::Path;

use crate::git;

/// The address of the remote `origin` of the repository that `folder` is in.
pub fn origin(folder: &Path) -> Option<String> {
    Some(git::run(folder, &["config", "--local", "--get", "remote.origin.url"])?.trim().into())
}
