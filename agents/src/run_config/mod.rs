//! Everything about a run that is decided and checked before it starts.

mod agent;
mod build;
mod config;
mod continuation;
mod cost;
mod run_gate;
mod workspace;

pub(crate) use self::{
    agent::BuiltInAgent,
    build::{RunRequest, check_prompt},
    config::{RunConfig, mode_instruction},
    cost::{check_prices, limit_reached, unpriced},
    run_gate::LocalFileSystem,
    workspace::{exclusions, research_folder},
};
pub use self::{agent::has_model, workspace::project_root};
