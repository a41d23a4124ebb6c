//! The environment variables through which a CLI gets its key and base URL.

use std::collections::BTreeMap;

/// The variables from which one CLI reads one provider's key and address.
#[derive(Debug)]
pub(crate) struct KeyVariables {
    pub provider: &'static str,
    pub key: &'static [&'static str],
    pub base_url: &'static [&'static str],
}

impl KeyVariables {
    pub const fn new(
        provider: &'static str,
        key: &'static [&'static str],
        base_url: &'static [&'static str],
    ) -> Self {
        Self { provider, key, base_url }
    }
}

/// Variables to set, or with `None` to take away.
pub(crate) type EnvironmentChanges = BTreeMap<&'static str, Option<String>>;
