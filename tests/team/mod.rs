//! The team server, with real processes on either side.

mod accounts;
mod erasure;
mod faults;
mod fleet;
mod isolation;
mod operations;
mod rig;
mod sharing;
mod witness;
