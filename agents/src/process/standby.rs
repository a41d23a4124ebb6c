//! A guard that is started before its command is known: starting takes longer than most commands.

use std::{collections::HashMap, ffi::OsString, io, path::Path};

use tokio::{io::AsyncWriteExt, process, sync::mpsc};

use super::{
    ProcessEvent, ProcessSpec,
    child::{GuardedProcess, RunSocket},
};

/// Has a guard wait for one more argument, which comes on its socket as a line of JSON.
pub(super) const VARIABLE: &str = "ANNALS_STANDBY";

/// Dropping this has the guard exit, with nothing run.
pub(crate) struct StandbyGuard {
    guard: process::Child,
    socket: RunSocket,
    variables: HashMap<String, OsString>,
}

impl StandbyGuard {
    /// For `launch`, which lacks its last argument.
    pub fn spawn(annals: &Path, mut launch: ProcessSpec<'_>) -> io::Result<Self> {
        let (socket, variables) = (RunSocket::open()?, launch.variables.clone());
        launch.variables.insert(VARIABLE.into(), "1".into());
        Ok(Self { guard: launch.spawn_guard(annals, &socket)?, socket, variables })
    }

    /// Whether it still waits, with these `variables` and so with the same sandbox.
    pub fn suits(&mut self, variables: &HashMap<String, OsString>) -> bool {
        self.variables == *variables && matches!(self.guard.try_wait(), Ok(None))
    }

    pub async fn start(
        self,
        argument: &str,
        events: &mpsc::Sender<ProcessEvent>,
    ) -> io::Result<GuardedProcess> {
        let mut child = GuardedProcess::attach(self.guard, self.socket, events).await?;
        let line = serde_json::to_string(argument)? + "\n";
        child.guard.write_all(line.as_bytes()).await?;
        Ok(child)
    }
}
