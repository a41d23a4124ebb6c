//! Waiting for a condition. The deadline only turns a hang into a failure.

use std::time::{Duration, Instant};

use rustix::{
    io::Errno,
    process::{Pid, test_kill_process},
};

pub(super) const DEADLINE: Duration = Duration::from_secs(240);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Whether there is a process with this id.
pub fn is_process(id: &str) -> bool {
    let id = Pid::from_raw(id.trim().parse().unwrap()).unwrap();
    test_kill_process(id) != Err(Errno::SRCH)
}

pub async fn eventually_async(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < DEADLINE / 2, "gave up waiting until {what}");
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
