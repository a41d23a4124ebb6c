//! What supervising a run takes, whether the built-in agent or a launched CLI does the work.

mod answer;
pub(crate) mod opening;
mod recorder;

use std::sync::Arc;

use annals_domain::{Event, StreamVersion};
use tokio::sync::{mpsc, watch};

pub(crate) use self::{
    answer::{apply_answer, refusal},
    recorder::{Recorder, key_marks},
};
use crate::{error::Error, runtime::Runtime};

/// Whether anyone could answer a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// A question waits for an answer from any terminal or page.
    Attended,
    /// A call that needs an answer is denied at once.
    Unattended,
}

/// An update on a run's progress.
#[derive(Debug)]
pub enum RunUpdate {
    /// This event was committed.
    Recorded(Box<Event>),
    /// These lines of a reply have arrived. The whole reply is recorded later, unless it breaks
    /// off.
    Streamed(String),
    /// This event was committed in the session of the named worker.
    Worker(String, Box<Event>),
    /// The run was ended because it could not be recorded, or a queued run could not be started.
    Broken(Error),
}

/// What a run is given besides its configuration.
pub(crate) struct RunContext {
    pub runtime: Arc<Runtime>,
    pub attendance: Attendance,
    pub cancelled: watch::Receiver<bool>,
    /// The version up to which the session's requests have been handled.
    pub handled_requests: StreamVersion,
    /// Whether another agent started this run.
    pub is_worker: bool,
    /// Where updates from its workers go.
    pub updates: mpsc::UnboundedSender<RunUpdate>,
}
