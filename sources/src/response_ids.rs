//! Tells apart the responses of a gateway that gives them all one id.

use serde::{Deserialize, Serialize};

use crate::{json, recent_map::RecentMap};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ResponseIds(RecentMap<LatestUse, 16>);

#[derive(Serialize, Deserialize)]
struct LatestUse {
    turn: String,
    context: u64,
    unique: String,
    reuses: u64,
}

impl ResponseIds {
    /// An id for the response that was sent `context` tokens in `turn`. Reports of one response
    /// agree on both, and the first response with an `id` keeps it.
    pub fn unique(&mut self, id: &str, turn: &str, context: u64) -> String {
        let id = json::ident(id);
        let (unique, reuses) = match self.0.get(&id) {
            None => (id.clone(), 0),
            Some(last) if last.turn == turn && last.context == context => {
                return last.unique.clone();
            }
            Some(last) => (format!("{} {turn} {id}", last.reuses + 1), last.reuses + 1),
        };
        self.0.insert(id, LatestUse { turn: turn.into(), context, unique: unique.clone(), reuses });
        unique
    }
}
