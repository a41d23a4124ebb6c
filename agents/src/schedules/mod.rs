//! Routines that start sessions, and follow-ups within one.
//!
//! They are one stream. A process claims a due time by appending to it at the version that it read,
//! so of several that try, one succeeds.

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
