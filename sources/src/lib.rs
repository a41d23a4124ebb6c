//! Readers for coding agents' history: bytes in, domain events out.
//!
//! A reader opens no file and knows no database. It keeps only a small state that can be saved
//! after any line, so reading a file in pieces gives the same events as reading it whole.
//!
//! [`vendors`] has a module for each vendor, [`live`] reads the output of launched CLIs, and
//! [`hooks`] what agents tell their hooks.

mod api_error;
mod change;
mod context;
pub mod detect;
mod diff;
mod digest;
mod environment;
mod format;
pub mod hooks;
pub mod identity;
mod json;
mod limits;
pub mod live;
mod message;
mod parser;
mod patch;
mod path;
mod prompt_tags;
mod reader;
mod recent_map;
mod record;
mod response_ids;
pub mod retention;
mod rows;
mod seen_records;
mod session_tracker;
mod sink;
mod steps;
#[cfg(test)]
mod testing;
mod vendor;
pub mod vendors;
pub mod worktrees;

pub use context::{Context, Files};
pub use environment::Environment;
pub use format::{Format, Identity, Layout, Source};
pub use json::{damage, is_complete, is_plausible};
pub use reader::{Reader, StateError};
pub use rows::{
    Conversation, Database, DatabaseError, Extractor, Queries, QueryResult, Rows, Table,
};
pub use sink::{ReadOutput, count_unknown};
pub use vendor::{Location, Vendor};
pub use vendors::{claude_code::status::ClaudeStatus, format_named, formats};
