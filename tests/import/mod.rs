//! Reading history into the log.

mod automatic;
mod bad_input;
mod claude_code;
mod counting;
mod crashes;
mod cursor;
mod exclusions;
mod locations;
mod locks;
mod opencode;
mod pieces;
mod rewrites;
mod wsl;
