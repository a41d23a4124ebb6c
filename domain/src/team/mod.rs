//! Organisations, and what may leave a machine for one.

mod choices;
mod plan;
mod policy;
mod project;

pub use choices::{Access, Choice, Choices};
pub use plan::{Candidate, Release, plan};
pub use policy::{Exceptions, Policy};
pub use project::project_name;
