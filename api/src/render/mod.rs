//! Recorded text as HTML. None of it can become markup, a script or a request.

mod code;
mod diff;
mod markdown;

pub(crate) use code::{code, warm_up};
pub(crate) use diff::{diff, line_counts, proposed_diff};
pub(crate) use markdown::{document, markdown};
