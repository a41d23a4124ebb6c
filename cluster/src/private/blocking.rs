//! Runs blocking clients outside the async runtime.

/// Runs `work` on a thread of its own, because the blocking PostgreSQL and HTTP clients panic on
/// one that belongs to an async runtime.
pub(super) fn off_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
