//! Remembers the events already emitted, so that rereading a record adds only what changed.

use std::collections::{BTreeMap, HashMap};

use annals_domain::Event;
use serde::{Deserialize, Serialize};

use crate::digest::hash;

/// Maps the hash of each event's key to the hash of its latest content.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SeenRecords(BTreeMap<u64, u64>);

impl SeenRecords {
    /// Removes the events that were already emitted unchanged, and remembers the rest.
    pub fn retain_new(&mut self, events: &mut Vec<Event>) {
        let mut latest: HashMap<_, _> =
            events.iter().map(|it| (key(it), content_hash(it))).collect();
        latest
            .retain(|key, content_hash| self.0.insert(*key, *content_hash) != Some(*content_hash));
        events.retain(|event| latest.contains_key(&key(event)));
    }

    /// Removes the events that were emitted early, during a pause, and forgets them.
    pub fn drop_emitted_early(&mut self, events: &mut Vec<Event>) {
        if !self.0.is_empty() {
            events.retain(|it| {
                self.0.remove(&key(it)).is_none_or(|emitted| emitted != content_hash(it))
            });
        }
    }
}

fn key(event: &Event) -> u64 {
    hash(&[event.key.0.as_bytes(), event.session.0.as_bytes()])
}

/// The time is left out, because for some records it is only the file's modification time.
fn content_hash(Event { fact, content, .. }: &Event) -> u64 {
    let json = serde_json::to_vec(&(fact, content)).unwrap_or_default();
    let images = content.images.iter().map(|image| &image.bytes[..]);
    hash(&Vec::from_iter(images.chain([&json[..]])))
}
