//! What a command of the built-in agent may reach.
//!
//! The supervisor describes that in a [`Sandbox`], and the guard enforces it as it starts the
//! command. `folders`, `network`, `protected` and `grants` decide; `linux` enforces, or on
//! macOS `seatbelt`.

// Only Linux judges each change as it is made.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

mod blocked;
mod endpoint;
mod folders;
mod git_config;
mod grants;
#[cfg(target_os = "linux")]
mod linux;
mod network;
mod paths;
mod protected;
mod proxy;
mod request;
// It is compiled everywhere, so that its profile is tested everywhere.
#[cfg_attr(target_os = "linux", allow(dead_code))]
mod seatbelt;
mod tool_settings;
mod variables;

use std::{collections::HashMap, ffi::OsString, io};

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub(crate) use self::linux::Broker;
#[cfg(not(target_os = "linux"))]
pub(crate) use self::seatbelt::Broker;
use self::{folders::FolderAccess, network::NetworkAccess, protected::ProtectedPaths};
pub(crate) use self::{grants::Grants, request::SandboxRequest, tool_settings::ToolSettings};

/// Carries a [`Sandbox`] to the guard.
pub(crate) const VARIABLE: &str = "ANNALS_SANDBOX";
/// The prefix of each line that tells the model what was blocked.
pub(crate) const BLOCKED: &str = "[The sandbox blocked ";

/// The restrictions on one command.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sandbox {
    folders: FolderAccess,
    protected: ProtectedPaths,
    network: NetworkAccess,
    /// The Landlock version to use on Linux.
    landlock: i32,
}

/// Whether commands can be confined on this machine.
pub fn has_sandbox() -> bool {
    #[cfg(target_os = "linux")]
    return linux::USABLE_VERSION.is_some();
    #[cfg(not(target_os = "linux"))]
    *seatbelt::IS_USABLE
}

fn landlock_version() -> i32 {
    #[cfg(target_os = "linux")]
    return linux::USABLE_VERSION.unwrap_or(0);
    #[cfg(not(target_os = "linux"))]
    0
}

impl Sandbox {
    /// Takes the credentials out of a command's `variables`, and adds its sandbox. It blocks.
    pub fn apply(
        request: &SandboxRequest,
        variables: &mut HashMap<String, OsString>,
    ) -> io::Result<()> {
        if !has_sandbox() {
            return Err(io::Error::other("there is no sandbox"));
        }
        let folders = FolderAccess::new(request);
        let sandbox = Self {
            protected: ProtectedPaths::new(request, &folders),
            network: NetworkAccess::new(request),
            landlock: landlock_version(),
            folders,
        };
        variables::withhold(request, &sandbox.folders, variables)?;
        variables.insert("TMPDIR".into(), request.scratch.clone().into());
        variables.insert(VARIABLE.into(), serde_json::to_string(&sandbox)?.into());
        Ok(())
    }
}
