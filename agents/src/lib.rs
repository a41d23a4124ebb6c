//! Launching and supervising coding agents. Knows no terminal and no page.
//!
//! A *run* is one prompt, and the work that comes of it. The process that supervises a run holds
//! its session's lock and is the only writer of its stream; any other process on the machine
//! answers, steers and cancels it by appending requests to a second stream.

mod choices;
mod error;
mod installed;
mod invocation;
mod journal;
mod locks;
mod plan;
mod process;
mod providers;
mod registry;
mod run;
mod runs;

pub use choices::Choices;
pub use error::{Error, Result};
pub use installed::{Installation, survey};
pub use journal::{OWN_ID_PREFIX, Question, State, is_launched, state};
pub use plan::project_root;
pub use process::{Abandoned, RUN_VARIABLE, guard, hook};
pub use providers::{PROVIDERS, Provider, check_base_url};
pub use registry::{Agent, Gating, agents};
pub use runs::{Answer, Attendance, Host, Runs, Sent, Update, Watch};
