//! Writing to a terminal. Whatever goes out through here has been made [`safe`].

mod json;
mod output;
mod progress;
pub mod style;
mod table;
mod width;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use crate::error::{Error, Result};

pub use annals_domain::text::{safe, spreadsheet_safe};
pub use output::Output;
pub use progress::{download_progress, import_progress};
pub use table::{Column, Table};
pub use width::fit;

/// Says something on stderr, where progress, warnings and errors go.
pub fn tell(message: impl Display) {
    // There is nowhere to report that stderr is closed.
    let _ = writeln!(io::stderr(), "{}", safe(&message.to_string()));
}

pub fn warn(problem: impl Display) {
    tell(format_args!("warning: {problem}"));
}

pub fn tell_if_masked(is_masked: bool) {
    if is_masked {
        tell("Secrets are masked. `--reveal` shows them.");
    }
}

/// Asks whether to go ahead, unless that was said with `--yes`. `undone` is what then did not happen.
pub fn confirm(yes: bool, question: &str, undone: &str) -> Result {
    if yes {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return Err(Error::Usage(format!(
            "{undone}. Nobody is here to ask, so add --yes to go ahead"
        )));
    }
    tell(format_args!("{question} [y/N]"));
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer).map(|_| answer.trim().to_lowercase()).as_deref() {
        Ok("y" | "yes") => Ok(()),
        _ => Err(Error::Failed(undone.into())),
    }
}
