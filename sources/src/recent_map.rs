//! A map of the most recent entries, which keeps a reader's state small however long the file.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// The last `N` entries, oldest first.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecentMap<V, const N: usize>(VecDeque<(String, V)>);

impl<V, const N: usize> Default for RecentMap<V, N> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<V, const N: usize> RecentMap<V, N> {
    pub fn insert(&mut self, key: impl Into<String>, value: V) {
        let key = key.into();
        self.remove(&key);
        if self.0.len() == N {
            self.0.pop_front();
        }
        self.0.push_back((key, value));
    }

    pub fn get(&self, key: &str) -> Option<&V> {
        self.0.iter().rev().find(|(known, _)| known == key).map(|(_, value)| value)
    }

    pub fn remove(&mut self, key: &str) -> Option<V> {
        let index = self.0.iter().rposition(|(known, _)| known == key)?;
        self.0.remove(index).map(|(_, value)| value)
    }

    pub fn iter_mut(&mut self) -> impl DoubleEndedIterator<Item = (&str, &mut V)> {
        self.0.iter_mut().map(|(key, value)| (key.as_str(), value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entry_written_longest_ago_goes_first() {
        let mut recent = RecentMap::<u8, 2>::default();
        for (key, value) in [("a", 1), ("b", 2), ("a", 3), ("c", 4)] {
            recent.insert(key, value);
        }
        assert_eq!(["a", "b", "c"].map(|key| recent.get(key).copied()), [Some(3), None, Some(4)]);
    }
}
