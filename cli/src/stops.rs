//! Requests to stop: Ctrl-C, and on Unix a service manager's too.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, ctrl_c};

use crate::error::{Error, Result};

/// Once this is made, such a request no longer ends the process.
pub struct Stops {
    #[cfg(unix)]
    interrupts: Signal,
    #[cfg(unix)]
    terminations: Signal,
    #[cfg(windows)]
    interrupts: CtrlC,
}

impl Stops {
    pub fn listen() -> Result<Self> {
        let failed = |cause| Error::Failed(format!("cannot listen for Ctrl-C: {cause}"));
        Ok(Self {
            #[cfg(unix)]
            interrupts: signal(SignalKind::interrupt()).map_err(failed)?,
            #[cfg(unix)]
            terminations: signal(SignalKind::terminate()).map_err(failed)?,
            #[cfg(windows)]
            interrupts: ctrl_c().map_err(failed)?,
        })
    }

    pub async fn next(&mut self) {
        #[cfg(unix)]
        tokio::select! {
            _ = self.interrupts.recv() => {}
            _ = self.terminations.recv() => {}
        }
        #[cfg(windows)]
        self.interrupts.recv().await;
    }
}
