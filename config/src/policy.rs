//! The person's lists of commands.

use annals_domain::policy::Policy;

use crate::{Error, Paths};

/// The default policy with the person's changes.
pub fn load_policy(_paths: &Paths) -> Result<Policy, Error> {
    Ok(Policy::default())
}
