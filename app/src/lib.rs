//! Every use case of Annals, once. A front end parses its input, calls one function here and
//! renders the result.
//!
//! A use case brings the record up to date as far as it needs, and masks secrets unless it is asked
//! to reveal them. Front ends cannot reach the store, so they cannot forget to do either. Nothing
//! here knows of HTTP, HTML or terminals.

pub mod alerts;
pub mod audit;
pub mod background;
pub mod budgets;
pub mod bundles;
mod context;
pub mod continuing;
pub mod curation;
pub mod database;
pub mod demo;
pub mod diagnostics;
pub mod digest;
pub mod doctor;
pub mod erasure;
mod error;
pub mod export;
pub mod external;
pub mod files;
mod filters;
mod folders;
pub mod format;
pub mod history;
mod home;
pub mod hooks;
mod http;
pub mod json;
pub mod library;
pub mod limits;
pub mod memory;
pub mod overview;
pub mod paging;
pub mod presence;
pub mod prices;
pub mod proof;
pub mod questions;
pub mod review;
pub mod runs;
pub mod schedules;
pub mod search;
pub mod service;
pub mod sessions;
pub mod setup;
pub mod sharing;
pub mod sql_views;
pub mod status_line;
pub mod steps;
pub mod update;
pub mod upgrade;
pub mod usage;
pub mod workers;
pub mod wsl;

pub use annals_projections::calendar::Zone;
pub use context::{App, ImportWait, Visitor, detached};
pub use error::{Error, ErrorKind, Result};
pub use filters::{Filters, parse_names};
pub use home::{Home, HomeKind, Reporter, environment, variable};
