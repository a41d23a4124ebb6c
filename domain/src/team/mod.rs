//! Organisations, and what may leave a machine for one.

mod choices;
mod plan;
mod project;

pub use choices::{Access, Choice, Choices};
pub use plan::{Candidate, Policy, Release, plan};
pub use project::project_name;
