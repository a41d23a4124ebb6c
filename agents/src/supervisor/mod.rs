//! What supervising a run takes, whether the built-in agent or a launched CLI does the work.

pub(crate) mod opening;
mod recorder;

use std::sync::Arc;

use annals_domain::{Content, Event};
use tokio::sync::{mpsc, watch};

pub(crate) use self::recorder::{Recorder, key_marks};
use crate::{
    error::Error,
    gate::PermissionRule,
    run_config::RunConfig,
    runtime::{Host, Runtime},
    teamwork::AgentGroup,
};

/// Whether anyone could answer a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// A question waits for an answer from any terminal or page.
    Attended,
    /// A call that needs an answer is denied at once.
    Unattended,
}

/// News of a run.
#[derive(Debug)]
pub enum RunUpdate {
    /// This was committed.
    Recorded(Box<Event>),
    /// These lines of a reply have come. The whole of it is recorded later, unless it breaks off.
    Streamed(String),
    /// This was committed in the session of the worker with this name.
    Worker(String, Box<Event>),
    /// The run could not be recorded, and was ended; or a queued one could not be started.
    Broken(Error),
}

/// What a run is given besides its plan.
pub(crate) struct RunContext {
    pub shared: Arc<Runtime>,
    pub attendance: Attendance,
    pub cancelled: watch::Receiver<bool>,
    /// The version up to which the session's requests have been dealt with.
    pub heard: i64,
    /// Set if it works for another agent.
    pub family: Option<Arc<AgentGroup>>,
    /// Where the news of its workers goes.
    pub updates: mpsc::UnboundedSender<RunUpdate>,
}

/// Stores the rule that a person's `answer` asks for, and gives the reason for their decision.
pub(crate) fn heed(
    host: &Host,
    plan: &RunConfig,
    allowed: bool,
    answer: &Content,
    recorder: &mut Recorder,
) -> String {
    if let Ok(rule) = answer.subject.parse::<PermissionRule>() {
        match plan.rules(host).allow(&rule) {
            Ok(()) => return format!("always allow {rule}"),
            Err(error) => recorder.note(format!("The rule was not stored: {error}")),
        }
    }
    match answer.text.as_str() {
        _ if allowed => String::new(),
        "" => "the user said no".into(),
        words => format!("the user said: {words}"),
    }
}
