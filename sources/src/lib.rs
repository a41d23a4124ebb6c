//! Readers for coding agents' history: bytes in, domain events out.
//!
//! A reader opens no file and knows no database. Its whole memory is a small state that can be
//! saved after any line, so reading a file in pieces gives the events of reading it whole.

mod change;
mod described;
mod diff;
mod digest;
mod environment;
mod format;
pub mod identity;
mod json;
pub mod live;
mod message;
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
pub mod vendors;
pub mod worktrees;
mod wrapping;

pub use environment::Environment;
pub use format::{Context, Format, Layout, Source, format_named, formats};
pub use json::{damage, is_complete};
pub use path::Files;
pub use reader::{Reader, StateError};
pub use rows::{Conversation, Database, DatabaseError, Extractor, Queried, Queries, Rows, Table};
pub use sink::{Reading, count_unknown};
pub use vendor::{Location, Vendor};
