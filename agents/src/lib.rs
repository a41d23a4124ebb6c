//! Annals' own agent, and the launching and supervising of vendors'. Knows no terminal and no page.
//!
//! A *run* is one prompt, and the work that comes of it. The process that supervises a run holds
//! its session's lock and is the only writer of its stream; any other process on the machine
//! answers, steers and cancels it by appending requests to a second stream.

mod awake;
mod choices;
mod cursor_settings;
mod engine;
mod error;
mod family;
mod http;
mod installed;
mod invocation;
mod journal;
mod library;
pub mod memory;
mod models;
pub mod notes;
pub mod org;
mod os;
mod plan;
pub mod presence;
mod process;
mod providers;
mod question;
mod registry;
pub mod rules;
mod run;
mod runs;
mod sandbox;
pub mod schedules;
mod secrets;
pub mod skills;
mod sync;
mod tools;

pub use choices::Choices;
pub use error::{Error, Result};
pub use installed::{Installation, survey};
pub use journal::{OWN_ID_PREFIX, State, is_launched, state};
pub use library::Library;
#[cfg(fuzzing)]
pub use models::read_model_stream;
pub use plan::{has_model, project_root};
pub use process::{Abandoned, RUN_VARIABLE, guard, hook};
pub use providers::{PROVIDERS, Provider, check_base_url};
pub use question::{Answer, Question, Terms, Wants};
pub use registry::{Agent, Gating, agents};
pub use runs::{Attendance, Host, Runs, Sent, Update, Watch};
pub use sandbox::has_sandbox;
#[cfg(fuzzing)]
pub use tools::env_file::merged as merge_env_file;
