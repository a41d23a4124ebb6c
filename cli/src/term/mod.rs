//! Writing to a terminal. Whatever goes out through here has been made [`safe`].

mod json;
mod output;
pub mod style;
mod table;
mod width;

use std::{
    fmt::Display,
    io::{self, Write},
};

pub use annals_api::format;
pub use annals_domain::text::{safe, spreadsheet_safe};
pub use output::Output;
pub use table::{Column, Table};
pub use width::fit;

/// Says something on stderr, where progress, warnings and errors go.
pub fn tell(message: impl Display) {
    // There is nowhere to report that stderr is closed.
    let _ = writeln!(io::stderr(), "{}", safe(&message.to_string()));
}
