//! A launched session's streams on this device, and the state that they fold to.
//!
//! Only this device's own streams are ever read here, and those that it took over with a restored
//! backup, so nothing that was synced or imported acts.

mod options;
mod placement;
mod question;
mod run_state;
mod streams;

pub use self::{
    options::RunOptions,
    question::{Answer, Question, QuestionDetails, QuestionKind},
    run_state::{RunState, is_launched, state},
};
pub(crate) use self::{
    placement::Placement,
    run_state::RunStartedPayload,
    streams::{
        Journal, append, append_with_retries, events_after, history, live_event, named_stream,
    },
};

/// Starts the id of a session to which its CLI gave none in time.
pub const GENERATED_ID_PREFIX: &str = "run-";
