//! A guard that is started before its command is known: starting takes longer than most commands.

use std::{collections::HashMap, ffi::OsString, io, path::Path};

use tokio::{io::AsyncWriteExt, process, sync::mpsc};

use super::{Child, Launch, Socket};
use crate::run::Input;

/// Has a guard wait for one more argument, which comes on its socket as a line of JSON.
pub(super) const VARIABLE: &str = "ANNALS_STANDBY";

/// Dropping this has the guard exit, with nothing run.
pub(crate) struct Standby {
    guard: process::Child,
    socket: Socket,
    variables: HashMap<String, OsString>,
}

impl Standby {
    /// For `launch`, which lacks its last argument.
    pub fn spawn(annals: &Path, mut launch: Launch<'_>) -> io::Result<Self> {
        let (socket, variables) = (Socket::open()?, launch.variables.clone());
        launch.variables.insert(VARIABLE.into(), "1".into());
        Ok(Self { guard: launch.spawn_guard(annals, &socket)?, socket, variables })
    }

    /// Whether it still waits, with these `variables` and so with the same sandbox.
    pub fn suits(&mut self, variables: &HashMap<String, OsString>) -> bool {
        self.variables == *variables && matches!(self.guard.try_wait(), Ok(None))
    }

    pub async fn start(self, argument: &str, inputs: &mpsc::Sender<Input>) -> io::Result<Child> {
        let mut child = Child::attach(self.guard, self.socket, inputs).await?;
        let line = serde_json::to_string(argument)? + "\n";
        child.guard.write_all(line.as_bytes()).await?;
        Ok(child)
    }
}
