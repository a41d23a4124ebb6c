//! Reading history into the log.

mod automatic;
mod bad_input;
mod counting;
mod crashes;
mod cursor;
mod exclusions;
mod locations;
mod locks;
mod opencode;
mod pieces;
mod rewrites;
