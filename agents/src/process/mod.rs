//! Starts and ends an agent's processes.
//!
//! A CLI or command is started by a *guard*, a second Annals process that adopts all its
//! descendants. The guard ends them when the CLI exits, when it is told to, or when its socket to
//! the supervisor closes, which happens however the supervisor dies. Hooks connect to the same
//! socket.

mod child;
mod descendants;
mod group;
mod guard;
mod hook;
mod hook_call;
mod standby;
mod streams;

use std::{collections::HashMap, ffi::OsString, path::Path};

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    child::{GuardedProcess, RunSocket},
    group::ProcessGroup,
    hook_call::{HookCall, HookReply},
    standby::StandbyGuard,
};
pub use self::{guard::run_guard, hook::run_hook};

/// An environment variable that is set for an agent and everything that it starts.
pub const RUN_VARIABLE: &str = "ANNALS_RUN";

/// Whether the supervisor died, and so did not record the end of its run.
pub struct SupervisorDied(pub bool);

/// How the CLI's own process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ProcessExit {
    Status(i32),
    Signal(i32),
    Missing,
    Unstartable(String),
    /// Someone killed the guard.
    Unknown,
}

/// What a guard is to start.
pub(crate) struct ProcessSpec<'a> {
    pub program: &'a Path,
    pub arguments: &'a [String],
    /// Its whole environment.
    pub variables: HashMap<String, OsString>,
    pub folder: &'a Path,
}

/// What a guarded process did.
pub(crate) enum ProcessEvent {
    /// It printed these lines.
    Lines(Vec<Vec<u8>>),
    /// It did this, which a working program would not.
    Misbehaved(String),
    /// Its hook asks about a tool call.
    Hook(HookCall),
    /// Always the last event.
    Exited { exit: ProcessExit, stderr: String },
}
