//! A mutex for data that is never left half changed.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A mutex that ignores poisoning, so that a panic in one run does not break the others.
#[derive(Default)]
pub(crate) struct UnpoisonedMutex<T>(Mutex<T>);

impl<T> UnpoisonedMutex<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
