//! The models that a session names, for a session that reports no calls to go by.

use annals_domain::Timestamp;

use super::quarter_of;

/// Each model with the quarter hour in which it was named, in order.
#[derive(Clone, Default)]
pub(crate) struct NamedModels(Vec<(Timestamp, String)>);

impl NamedModels {
    pub fn push(&mut self, at: Timestamp, model: &str) {
        self.0.push((quarter_of(at), model.into()));
    }

    /// The last that was named by the end of the quarter hour of `at`, or else the first. Empty if
    /// there is none.
    pub fn at(&self, at: Timestamp) -> &str {
        let named = self.0.iter().rfind(|(since, _)| *since <= at).or(self.0.first());
        named.map_or("", |(_, model)| model)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Timestamp, String)> {
        self.0.iter()
    }
}
