//! The folds that this process keeps, to resume them when their sessions grow.
//!
//! Each is found by the id in its session's card. If the transaction that wrote that id fails, or
//! another process folds the session, nothing asks for it again.

use std::{
    collections::VecDeque,
    sync::{Mutex, PoisonError},
};

use uuid::Uuid;

use super::open_session::OpenSession;

const MAX_SESSIONS: usize = 32;
/// About 20 MB.
const MAX_ENTRIES: usize = 50_000;

/// The least recently folded first.
static KEPT: Mutex<VecDeque<(Uuid, OpenSession)>> = Mutex::new(VecDeque::new());

pub(super) fn keep(fold: Uuid, session: OpenSession) {
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.push_back((fold, session));
    while kept.len() > MAX_SESSIONS
        || kept.iter().map(|(_, it)| it.held_entries()).sum::<usize>() > MAX_ENTRIES
    {
        kept.pop_front();
    }
}

pub(super) fn take(fold: Uuid) -> Option<OpenSession> {
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let index = kept.iter().position(|(id, _)| *id == fold)?;
    kept.remove(index).map(|(_, session)| session)
}
