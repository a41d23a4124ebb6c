//! Tokens, in kinds that do not overlap.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Token counts. No token is in two fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Sent to the model, leaving out both caches.
    pub input: u64,
    /// Produced by the model, reasoning included.
    pub output: u64,
    /// Read from the prompt cache.
    pub cache_read: u64,
    /// Written to the prompt cache.
    pub cache_write: u64,
}

impl Tokens {
    /// Everything that was sent to the model.
    pub fn context(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// All four kinds together.
    pub fn total(&self) -> u64 {
        self.context().saturating_add(self.output)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// What one model call used, or several calls that are priced alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The model, as the vendor names it; empty when unknown.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// The tokens.
    pub tokens: Tokens,
    /// The part of `tokens.cache_write` that was cached for an hour, which costs more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_write_1h: u64,
    /// Web searches that the provider ran and bills for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub web_searches: u64,
    /// Whether the provider's faster and more expensive mode served it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fast: bool,
    /// How far the figures can be trusted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accuracy: Accuracy,
}

impl Usage {
    /// What a call to `model` used. No call is free, so one without tokens is
    /// [unrecorded](Self::unrecorded).
    pub fn of_call(model: String, tokens: Tokens) -> Self {
        let accuracy = if tokens.total() == 0 { Accuracy::Incomplete } else { Accuracy::Exact };
        Self { model, tokens, accuracy, ..Self::default() }
    }

    /// A call whose tokens were not recorded. It names the model, and keeps totals from being exact.
    pub fn unrecorded(model: String) -> Self {
        Self::of_call(model, Tokens::default())
    }

    /// Whether this is [unrecorded](Self::unrecorded).
    pub fn is_unrecorded(&self) -> bool {
        self.accuracy == Accuracy::Incomplete && self.tokens.total() == 0
    }
}

/// How far a report of usage can be trusted, from most to least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Accuracy {
    /// As the provider counted.
    #[default]
    Exact,
    /// The vendor rounded or estimated it.
    Estimated,
    /// Some of it was not recorded, so more was used.
    Incomplete,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
