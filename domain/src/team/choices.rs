//! How much of their sessions a member shares with one organisation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::SessionId;

/// How much of a session teammates can see, in increasing order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Nothing.
    #[default]
    Off,
    /// Its card, daily totals and counts of risky commands.
    MetadataOnly,
    /// All of that, and a replay for whoever its owner approves.
    FullReplay,
}

impl Access {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Off, Self::MetadataOnly, Self::FullReplay];

    /// Its name in commands and on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::MetadataOnly => "metadata_only",
            Self::FullReplay => "full_replay",
        }
    }
}

/// What a member has chosen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    /// For sessions without an override.
    pub access: Access,
    /// Whether cards have titles.
    pub titles: bool,
    /// For single sessions, each with its sub-agents.
    pub overrides: BTreeMap<SessionId, Access>,
}

/// One change to [`Choices`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    /// Sets the access.
    Access(Access),
    /// Shows or withholds titles.
    Titles(bool),
    /// Sets a session's override, or with `None` removes it.
    Override(SessionId, Option<Access>),
}

impl Default for Choices {
    fn default() -> Self {
        Self { access: Access::Off, titles: true, overrides: BTreeMap::new() }
    }
}

impl Choices {
    /// The access to `session`.
    pub fn access_to(&self, session: SessionId) -> Access {
        self.overrides.get(&session).copied().unwrap_or(self.access)
    }

    /// Makes a change.
    pub fn apply(&mut self, choice: Choice) {
        match choice {
            Choice::Access(access) => self.access = access,
            Choice::Titles(titles) => self.titles = titles,
            Choice::Override(session, Some(access)) => _ = self.overrides.insert(session, access),
            Choice::Override(session, None) => _ = self.overrides.remove(&session),
        }
    }

    /// Whether teammates could see more after `choice`.
    pub fn is_raised_by(&self, choice: Choice) -> bool {
        match choice {
            Choice::Access(access) => access > self.access,
            Choice::Titles(titles) => titles && !self.titles,
            Choice::Override(session, access) => {
                access.unwrap_or(self.access) > self.access_to(session)
            }
        }
    }

    /// Gives every session the lower of its access here and in `limit`, and titles likewise.
    pub fn lower_to(&mut self, limit: &Self) {
        let access = self.access.min(limit.access);
        let sessions = self.overrides.keys().chain(limit.overrides.keys());
        let overrides = sessions.filter_map(|&session| {
            let lower = self.access_to(session).min(limit.access_to(session));
            // An override that changes nothing today is kept only if it was chosen, and not lifted.
            let is_chosen = self
                .overrides
                .get(&session)
                .is_some_and(|own| *own == lower || limit.overrides.contains_key(&session));
            (lower != access || is_chosen).then_some((session, lower))
        });
        *self =
            Self { access, titles: self.titles && limit.titles, overrides: overrides.collect() };
    }
}
