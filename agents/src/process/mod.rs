//! An agent's processes.
//!
//! A CLI is started by a *guard*: a second Annals process, which adopts whatever the CLI leaves
//! behind, and ends all of it when the CLI exits, when told to, or when its socket to the
//! supervisor closes, as it does however the supervisor dies. Hooks call on the same socket.

mod group;
mod hook_call;
mod probe;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
mod unsupported;

use std::{collections::HashMap, ffi::OsString, path::Path};

use serde::{Deserialize, Serialize};

pub use self::system::{guard, hook};
#[cfg(unix)]
use self::unix as system;
#[cfg(not(unix))]
use self::unsupported as system;
pub(crate) use self::{
    group::Group,
    hook_call::{HookCall, HookReply},
    probe::Probe,
    system::{Child, Socket, Standby},
};

/// Set for an agent and all that it starts.
pub const RUN_VARIABLE: &str = "ANNALS_RUN";
/// Guards need process groups and local sockets, and the gate knows only Unix's paths.
pub(crate) const NEEDS_UNIX: &str =
    "Annals runs agents only on Linux and macOS. On Windows, use WSL";

/// Whether the supervisor died, and so did not record the end of its run.
pub struct Abandoned(pub bool);

/// How the CLI's own process ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exit {
    Status(i32),
    Signal(i32),
    Missing,
    Unstartable(String),
    /// Someone killed the guard.
    Unknown,
}

/// What a guard is to start.
pub(crate) struct Launch<'a> {
    pub program: &'a Path,
    pub arguments: &'a [String],
    /// Its whole environment.
    pub variables: HashMap<String, OsString>,
    pub folder: &'a Path,
}
