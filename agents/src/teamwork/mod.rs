//! Agents that work together: delegation, teams and orgs.
//!
//! All three are built on a *message* to a name, which can also start a worker of that name. A
//! message is appended to the root's stream before it has any effect, under an id derived from its
//! cause, and the event that delivers it names that id. After a crash, none is lost, sent twice or
//! delivered twice.

mod budget;
mod candidates;
mod delegation;
mod group;
mod message;
pub mod org;
mod report;
mod restore;
mod state;

pub(crate) use self::{
    candidates::worker_candidates,
    delegation::{DelegateArgs, Delegator, check_team, delegate, send_message},
    group::{AgentGroup, WorkerRunner},
    message::WorkerSpec,
    report::{SignOffArgs, WorkerReport},
    restore::{RunHistory, report_id},
    state::Worker,
};
pub use self::{message::AgentMessage, report::ReplySignals};
