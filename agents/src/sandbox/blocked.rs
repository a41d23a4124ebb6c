//! What the model is told of the things that the sandbox blocked.

use std::collections::{BTreeMap, BTreeSet};

use super::BLOCKED;
use crate::util::UnpoisonedMutex;

const MAX_NOTES: usize = 8;

/// What the sandbox blocked, grouped by the advice that the model is given.
#[derive(Default)]
pub(super) struct BlockedActions(UnpoisonedMutex<BTreeMap<&'static str, BTreeSet<String>>>);

impl BlockedActions {
    pub fn add(&self, what: impl AsRef<str>, advice: &'static str) {
        let mut notes = self.0.lock();
        let blocked = notes.entry(advice).or_default();
        if blocked.len() < MAX_NOTES {
            blocked.insert(annals_domain::text::one_line(what.as_ref(), 200).to_string());
        }
    }

    pub fn text(&self) -> String {
        let line = |(advice, blocked): (&&str, &BTreeSet<String>)| {
            let blocked = Vec::from_iter(blocked.iter().map(String::as_str));
            format!("{BLOCKED}{}. {advice}]\n", blocked.join(", "))
        };
        self.0.lock().iter().map(line).collect()
    }

    pub fn add_host(&self, what: impl AsRef<str>) {
        self.add(what, "Only package managers and git reach other machines, to download from their registries and remotes. Run it again with network: true to ask the user.");
    }
}
