//! Pages of a list that is ordered by time, and the cursors that lead from one to the next.

use annals_domain::Timestamp;

use crate::{Error, Result, sessions::Session};

pub use annals_projections::search::HitKey;

/// Which part of a list to give. By default, all of it.
#[derive(Clone, Copy, Default)]
pub struct Page {
    /// The last item of the page before.
    pub after: Option<HitKey>,
    /// The most items to give.
    pub limit: Option<usize>,
}

impl Page {
    /// The first `limit` items, or all of them if `limit` is 0.
    pub fn first(limit: u32) -> Self {
        Self { after: None, limit: (limit > 0).then_some(limit as usize) }
    }

    /// The `limit` items that follow a [`cursor`].
    pub fn after(cursor: Option<&str>, limit: u32) -> Result<Self> {
        let decode = |cursor: &str| {
            let (micros, rest) = cursor.split_once('_')?;
            let (session, step) = rest.split_once('_')?;
            let at = Timestamp::from_timestamp_micros(micros.parse().ok()?)
                .filter(|at| at.timestamp() >= 0)?;
            Some((at, session.parse().ok()?, step.parse().ok()?))
        };
        let after = cursor.map(|cursor| decode(cursor).ok_or_else(wrong_cursor)).transpose()?;
        Ok(Self { after, ..Self::first(limit) })
    }
}

pub(crate) fn wrong_cursor() -> Error {
    Error::invalid("`cursor` is not one that this API gave out. Pass `next` as it is")
}

/// The cursor for what follows the item with this key.
pub fn cursor((at, session, step): HitKey) -> String {
    format!("{}_{session}_{step}", at.timestamp_micros())
}

/// The key of `session` in a list of sessions.
pub fn key_of(session: &Session) -> HitKey {
    (session.updated_at, session.id, Default::default())
}
