//! Git and the working tree.
//!
//! Everything here blocks, and but for [`Worktrees`] and [`Download`] only reads. Where git is
//! missing or refuses, there is simply no repository: what Annals has recorded is worth showing
//! without it.

mod blame;
mod download;
mod git;
mod origin;
mod repository;
mod settings;
mod tracker;
mod tree;
mod worktrees;

pub use blame::Committed;
#[cfg(fuzzing)]
pub use blame::parse as parse_blame;
pub use download::{Download, FileKind, Listed};
pub use origin::origin;
pub use repository::{Commit, Repository};
pub use settings::{GitSetting, git_settings};
#[cfg(fuzzing)]
pub use tracker::indexed as parse_index;
pub use tracker::{Change, Side, Tracker};
pub use tree::{ReadError, is_personal_root, locate, read_text};
pub use worktrees::{Worktree, WorktreeError, Worktrees};
