//! Readers for coding agents' history: bytes in, domain events out.
//!
//! A reader opens no file and knows no database. Its whole memory is a small state that can be
//! saved after any line, so reading a file in pieces gives the events of reading it whole.

mod aider;
mod change;
mod claude_code;
mod codex;
mod copilot;
mod cursor;
mod described;
mod diff;
mod digest;
mod format;
mod gemini;
pub mod identity;
mod json;
mod kiro;
pub mod live;
mod message;
mod opencode;
mod patch;
mod path;
mod reader;
mod recent;
mod record;
pub mod retention;
mod rows;
mod sink;
mod steps;
#[cfg(test)]
mod testing;
mod told;
mod vendor;
mod windsurf;
mod workbuddy;
pub mod worktrees;
mod wrapping;

pub use format::{Context, Format, Layout, Source, format_named, formats};
pub use json::{damage, is_complete};
pub use path::Files;
pub use reader::{Reader, StateError};
pub use rows::{Conversation, Database, DatabaseError, Extractor, Queried, Queries, Rows, Table};
pub use sink::{Reading, count_unknown};
pub use vendor::{Environment, Location, Vendor};

/// Every vendor whose history can be read.
pub static VENDORS: &[&Vendor] = &[
    &claude_code::VENDOR,
    &codex::VENDOR,
    &gemini::VENDOR,
    &opencode::VENDOR,
    &copilot::VENDOR,
    &cursor::VENDOR,
    &kiro::VENDOR,
    &windsurf::VENDOR,
    &workbuddy::VENDOR,
    &aider::VENDOR,
];
