//! Git and the working tree.
//!
//! Everything here blocks, and but for [`Worktrees`] only reads. Where git is missing or refuses, there is simply no
//! repository: what Annals has recorded is worth showing without it.

mod blame;
mod git;
mod origin;
mod repository;
mod tree;
mod worktrees;

pub use blame::Committed;
pub use origin::origin;
pub use repository::{Commit, Repository};
pub use tree::{ReadError, is_personal_root, locate, read_text};
pub use worktrees::{Worktree, WorktreeError, Worktrees};
