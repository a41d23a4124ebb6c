//! Saves a fold that began at the log's first event from asking the database whether each key is
//! new.

use annals_domain::{Position, RecordKey, SessionId};
use annals_eventstore::RecordedEvent;

/// 4 MB, which takes a million keys with one false alarm in a thousand.
const BITS: usize = 1 << 25;
const PROBES: usize = 3;

/// A Bloom filter of the keys of all events through a position.
#[derive(Default)]
pub(crate) struct SeenKeys {
    through: Position,
    words: Vec<u64>,
}

impl SeenKeys {
    /// A filter that calls no key new, for events that are folded again: later events may share
    /// their keys.
    pub fn unknown() -> Self {
        Self { through: Position(-1), words: Vec::new() }
    }

    /// The keys of `events` that an earlier event may have too. Once an event was missed, that is
    /// all of them.
    pub fn possible_repeats(&mut self, events: &[RecordedEvent]) -> Vec<(SessionId, RecordKey)> {
        let repeats = events.iter().filter(|it| self.may_hold(it.position, it.event.key));
        repeats.map(|it| (it.event.session, it.event.key)).collect()
    }

    fn may_hold(&mut self, position: Position, key: RecordKey) -> bool {
        if position != self.through + 1 {
            return true;
        }
        self.through = position;
        if self.words.is_empty() {
            self.words = vec![0; BITS / 64];
        }
        // A key is a hash already.
        let mut was_set = true;
        for part in &key.0.as_bytes().as_chunks().0[..PROBES] {
            let bit = u32::from_le_bytes(*part) as usize % BITS;
            let (word, mask) = (&mut self.words[bit / 64], 1 << (bit % 64));
            was_set &= *word & mask != 0;
            *word |= mask;
        }
        was_set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_called_new_only_if_every_event_before_it_was_seen() {
        let (mut seen, key) = (SeenKeys::default(), |name| RecordKey::derive(&[name]));
        let answers = [(1, "a"), (2, "b"), (3, "a"), (5, "c"), (6, "d")]
            .map(|(position, name)| seen.may_hold(Position(position), key(name)));
        assert_eq!(answers, [false, false, true, true, true]);
    }
}
