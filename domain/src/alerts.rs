//! The kinds of thing that a person is alerted to.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What an alert is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    /// A session needs the person.
    Waiting,
    /// A long turn was completed.
    Finished,
    /// A turn ended in an error.
    Failed,
    /// A budget is nearly or wholly spent.
    Budget,
    /// A subscription's limit is nearly or wholly used.
    Limit,
    /// A rule denied a call.
    Denied,
    /// A secret appeared in the record for the first time.
    Secret,
}

impl AlertKind {
    /// Every kind.
    pub const ALL: [Self; 7] = [
        Self::Waiting,
        Self::Finished,
        Self::Failed,
        Self::Budget,
        Self::Limit,
        Self::Denied,
        Self::Secret,
    ];

    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::Budget => "budget",
            Self::Limit => "limit",
            Self::Denied => "denied",
            Self::Secret => "secret",
        }
    }
}

impl FromStr for AlertKind {
    type Err = ();

    fn from_str(typed: &str) -> Result<Self, ()> {
        Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(typed.trim())).ok_or(())
    }
}
