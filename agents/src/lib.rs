//! Runs the built-in agent, and launches and supervises vendors' CLIs. Knows no SQL and no front end.
//!
//! A *run* is one prompt and the work that follows from it. The process that supervises a run holds
//! its session's lock and is the only writer of its stream. Any other process on the machine
//! answers, steers and cancels it by appending requests to a second stream.
//!
//! Modules import from the rows above them:
//!
//! | Modules | Job |
//! |---|---|
//! | `util`, [`payload`], [`gate`] | Helpers; typed event content; the decision on each tool call |
//! | [`definitions`], [`skills`], [`conversation`] | What an agent is, and what its model is shown |
//! | `providers`, `clis` | Model APIs; the vendors' CLIs that can be launched |
//! | `journal`, [`schedules`] | A session's streams and state; runs that start later |
//! | `runtime`, [`presence`] | What a process's runs share; whether the user is there |
//! | `sandbox`, `run_config` | Confining commands; a run's checked configuration |
//! | `supervisor`, `process`, `tools` | Recording a run; running commands; the built-in tools |
//! | [`memory`], [`teamwork`] | What outlasts a run; agents that work together |
//! | `engine`, `launch` | One run of the built-in agent; one run of a CLI |
//! | [`hooks`] | Sessions that the person started themselves |
//! | `run_registry`, [`library`] | Starting and steering runs; managing definitions and skills |

mod clis;
pub mod conversation;
pub mod definitions;
mod engine;
mod error;
pub mod gate;
pub mod hooks;
mod journal;
mod launch;
pub mod library;
pub mod memory;
pub mod payload;
pub mod presence;
mod process;
mod providers;
mod run_config;
mod run_registry;
mod runtime;
mod sandbox;
pub mod schedules;
pub mod skills;
mod supervisor;
pub mod teamwork;
mod tools;
mod util;

pub use self::{
    clis::{AgentSpec, Gating, cli_agents},
    error::{Error, Result},
    journal::{
        Answer, GENERATED_ID_PREFIX, Question, QuestionDetails, QuestionKind, RunOptions, RunState,
        is_launched, state,
    },
    launch::{BRIEF_SUBJECT, Installation, find_installations},
    library::Library,
    process::{RUN_VARIABLE, SupervisorDied, run_guard, run_hook},
    providers::keys::{PROVIDERS, Provider, check_base_url},
    run_config::{has_model, project_root},
    run_registry::{FollowUp, RunRegistry, RunWatcher},
    runtime::Host,
    sandbox::has_sandbox,
    supervisor::{Attendance, RunUpdate},
    tools::{
        images::image_mention,
        mcp::{McpSetup, McpStatus},
    },
};
#[cfg(fuzzing)]
pub use self::{
    providers::read_model_stream,
    skills::rule_files::rule_files,
    tools::{env_file::merge_env_file, mcp::config::mcp_servers},
};
