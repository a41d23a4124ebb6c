//! Organisations, and what a machine may share with one.

mod choices;
mod plan;
mod policy;
mod project;

pub use choices::{Access, Choice, Choices};
pub use plan::{Release, plan};
pub use policy::{Candidate, Exceptions, Policy};
pub use project::project_name;
