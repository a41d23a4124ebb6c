//! A helper process, such as an MCP server, that runs without a guard.

use std::io;

use tokio::process::{Child, Command};

/// A process and all that it starts, which end when this is dropped.
pub(crate) struct ProcessGroup(pub Child);

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.process_group(0);
        command.kill_on_drop(true).spawn().map(Self)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};

        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(leader, Signal::KILL);
        }
    }
}
