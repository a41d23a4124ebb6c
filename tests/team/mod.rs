//! The team server, with real processes on either side.

mod accounts;
mod consent;
mod erasure;
mod faults;
mod fleet;
mod isolation;
mod machines;
mod operations;
mod rig;
mod secrets;
mod sharing;
mod unknown_events;
mod witness;
