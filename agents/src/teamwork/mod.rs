//! A root session and all the agents that work under it.
//!
//! Delegation, teams and orgs have one primitive: a *letter* to a name, which may hire that name's
//! holder. A letter is appended to the root's stream of letters before anything comes of it, under
//! an id that follows from its cause, and the event by which its addressee takes it names that id.
//! So after a crash none is lost, and none is sent or taken twice.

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
