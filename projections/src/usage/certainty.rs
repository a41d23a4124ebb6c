//! How much is known of what was used.

use annals_domain::Accuracy;
use serde::Serialize;

/// How far a figure of tokens or cost can be trusted, the most first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// As the provider counted.
    #[default]
    Exact,
    /// The vendor rounded or estimated some of it.
    Estimated,
    /// Some use was not recorded, so the figure is too low.
    Incomplete,
    /// A model answered, and none of its use was recorded.
    Unknown,
}

impl Certainty {
    pub(super) fn from_stored(stored: i64) -> Self {
        let all = [Self::Exact, Self::Estimated, Self::Incomplete, Self::Unknown];
        all.into_iter().find(|certainty| *certainty as i64 == stored).unwrap_or_default()
    }
}

impl From<Accuracy> for Certainty {
    fn from(accuracy: Accuracy) -> Self {
        match accuracy {
            Accuracy::Exact => Self::Exact,
            Accuracy::Estimated => Self::Estimated,
            Accuracy::Incomplete => Self::Incomplete,
        }
    }
}
