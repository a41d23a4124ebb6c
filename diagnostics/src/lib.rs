//! The health of Annals, and the snapshots that report it.

/// Watches this process.
#[derive(Clone, Default)]
pub struct Monitor;

impl Monitor {
    /// Waits while background work is paused for want of memory.
    pub async fn until_roomy(&self) {}
}
