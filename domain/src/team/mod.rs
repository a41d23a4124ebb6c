//! Organisations, and what a machine may share with one.

mod choices;
mod plan;
mod policy;
mod project;

pub use choices::{Access, Choice, Choices};
pub use plan::{SharedSession, plan};
pub use policy::{Exceptions, Policy, ShareCandidate};
pub use project::project_name;
