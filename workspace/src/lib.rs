//! Git and the working tree.
//!
//! Every call blocks. Only [`Worktrees`], [`Download`] and notes write anything. If git is missing
//! or fails, the folder is treated as having no repository, since the record is useful without one.

mod blame;
mod diffs;
mod download;
mod git;
mod repository;
mod revisions;
mod settings;
mod tracker;
mod tree;
mod worktrees;

pub use blame::CommittedFile;
#[cfg(fuzzing)]
pub use blame::parse as parse_blame;
pub use diffs::{BlobReader, ChangedFile};
pub use download::{Download, FileKind, TreeEntry};
pub use repository::{Commit, Repository, is_checkout, origin};
pub use revisions::{Branches, USUAL_BASES};
pub use settings::{GitSetting, git_settings};
#[cfg(fuzzing)]
pub use tracker::parse_index;
pub use tracker::{ChangeTracker, FileChange, FileContent};
pub use tree::{ReadError, files_under, is_personal_root, locate, read_text};
pub use worktrees::{Worktree, WorktreeError, Worktrees};
