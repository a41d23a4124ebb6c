//! A launched session's streams on this device, and the state that they fold to.
//!
//! Only this device's own streams are read, with those it took over from a restored backup. Events
//! that were synced or imported can therefore never start or steer anything.

mod options;
mod placement;
mod question;
mod run_state;
mod streams;

pub use self::{
    options::RunOptions,
    question::{Answer, Question, QuestionDetails, QuestionKind, QuestionPart},
    run_state::{RunState, is_launched, state},
};
pub(crate) use self::{
    placement::Placement,
    run_state::RunStartedPayload,
    streams::{
        Journal, append, append_with_retries, events_after, history, live_event, named_stream,
    },
};

/// The prefix of a session id that Annals generated, because the agent supplied none in time.
pub const GENERATED_ID_PREFIX: &str = "run-";
