//! A recorded change, and the evidence that it wrote a line.

use std::{borrow::Cow, sync::Arc};

use crate::SessionId;

/// The change that wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribution {
    /// Its index among the operations.
    pub operation: usize,
    /// How sure that is.
    pub proof: Evidence,
}

/// The evidence for a [`Attribution`], strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// The line is next to the same lines as in that change.
    Placed,
    /// The line is alone in a new place. Any evidence that it is older overrules this.
    Alone,
    /// The change overwrote a file that the record does not have, so it may only have kept the
    /// line. This counts only with other evidence that the line is not older.
    Overwritten,
}

/// One change, in the most exact form that the record allows.
pub(super) struct Change<'a> {
    pub operation: usize,
    pub session: SessionId,
    pub diff: Cow<'a, str>,
    /// The file before it, if the session knew it.
    pub before: Option<Arc<str>>,
    /// `None` if the agent did not write its lines.
    pub proof: Option<Evidence>,
}
