use std::thread;
use std::time::{Duration, Instant};

use crate::Error;

/// Polls `done` until it returns true or `limit` has passed, and returns its last answer.
///
/// The pause grows with the time waited, so a short wait ends promptly and a long one is cheap.
pub(super) fn until(
    limit: Duration,
    mut done: impl FnMut() -> Result<bool, Error>,
) -> Result<bool, Error> {
    let start = Instant::now();
    while !done()? {
        let waited = start.elapsed();
        if waited >= limit {
            return Ok(false);
        }
        thread::sleep((waited / 50).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    Ok(true)
}
