//! Routines that start sessions, and follow-ups within a session.
//!
//! They are kept in one stream. A process claims a due run by appending at the version that it
//! read, so only one of several processes succeeds.

mod log;
mod routine;
mod timing;

pub(crate) use self::{
    log::{ScheduleLog, check_room},
    routine::Scheduler,
};
pub use self::{
    routine::{Routine, Schedule},
    timing::ScheduleTiming,
};
