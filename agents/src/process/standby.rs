//! A guard that is started before its command is known, since starting one takes longer than most
//! commands.

use std::{collections::HashMap, ffi::OsString, io, path::Path};

use tokio::{io::AsyncWriteExt, process, sync::mpsc};

use super::{
    ProcessEvent, ProcessSpec,
    child::{GuardedProcess, RunSocket},
};

/// Makes a guard wait for one more argument, which arrives on its socket as a line of JSON.
pub(super) const VARIABLE: &str = "ANNALS_STANDBY";

/// A waiting guard. Dropping this makes it exit without running anything.
pub(crate) struct StandbyGuard {
    guard: process::Child,
    socket: RunSocket,
    variables: HashMap<String, OsString>,
}

impl StandbyGuard {
    /// Starts a guard for `launch`, whose last argument is supplied later.
    pub fn spawn(annals: &Path, mut launch: ProcessSpec<'_>) -> io::Result<Self> {
        let (socket, variables) = (RunSocket::open()?, launch.variables.clone());
        launch.variables.insert(VARIABLE.into(), "1".into());
        Ok(Self { guard: launch.spawn_guard(annals, &socket)?, socket, variables })
    }

    /// Whether it is still waiting, and has these `variables` and therefore the same sandbox.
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
