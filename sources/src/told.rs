//! What a reader has already said, so that a record which is read again adds only what changed.

use std::collections::{BTreeMap, HashMap};

use annals_domain::Event;
use serde::{Deserialize, Serialize};

use crate::digest::hash;

/// By a hash of each event's key, a hash of what it last said.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Told(BTreeMap<u64, u64>);

impl Told {
    /// Drops those of `events` that were told before, and remembers the rest.
    pub fn keep_news(&mut self, events: &mut Vec<Event>) {
        let mut latest: HashMap<_, _> = events.iter().map(|it| (key(it), wording(it))).collect();
        latest.retain(|key, wording| self.0.insert(*key, *wording) != Some(*wording));
        events.retain(|event| latest.contains_key(&key(event)));
    }

    /// Drops those of `events` that were told ahead of time, and forgets them.
    pub fn settle(&mut self, events: &mut Vec<Event>) {
        if !self.0.is_empty() {
            events.retain(|it| self.0.remove(&key(it)).is_none_or(|told| told != wording(it)));
        }
    }
}

fn key(event: &Event) -> u64 {
    hash(&[event.key.0.as_bytes(), event.session.0.as_bytes()])
}

/// Leaves out the time, which for some records is only that of the file.
fn wording(Event { fact, content, .. }: &Event) -> u64 {
    let json = serde_json::to_vec(&(fact, content)).unwrap_or_default();
    let images = content.images.iter().map(|image| &image.bytes[..]);
    hash(&Vec::from_iter(images.chain([&json[..]])))
}
