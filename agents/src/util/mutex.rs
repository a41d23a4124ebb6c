//! A lock for data that is only ever changed in whole steps.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one run does not take the data from the others.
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
