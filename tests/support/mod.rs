//! The harness: scratch homes, running commands, reaching the database and the server,
//! and made-up history.

mod browser;
mod database;
pub mod history;
mod home;
mod http;
pub mod model;
#[path = "../../cluster/tests/cluster/programs.rs"]
mod programs;
mod refusals;
mod reports;
mod run;
mod server;
mod terminal;
mod wait;

pub use database::{assert_holds_unknown_facts, count, originals, tables_holding};
pub use home::Home;
pub use http::{Request, Response};
pub use programs::postgres;
pub use reports::{assert_has, column, figures};
pub use run::{Run, Running};
pub use server::Server;
pub use wait::{eventually, eventually_async, is_process};
