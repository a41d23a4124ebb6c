//! `annals cat`, `diff`, `commits` and `blame`.

mod blame;
mod cat;
mod diff;

use std::io::{self, IsTerminal, Write};

use annals_app::App;

use crate::{context::Cli, error::Result, term::style::Style};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print a file as it was in a session
    Cat(cat::Arguments),
    /// Show what a session and its sub-agents changed
    Diff(diff::Arguments),
    /// List the git commits that a session made
    Commits(diff::Commits),
    /// Say which session, step, model and prompt wrote each line of a file, or sum up a folder
    Blame(blame::Arguments),
}

pub async fn run(cli: &Cli, app: &App, command: &Command) -> Result {
    match command {
        Command::Cat(given) => cat::run(cli, app, given).await,
        Command::Diff(given) => diff::run(cli, app, given).await,
        Command::Commits(given) => diff::commits(cli, app, given).await,
        Command::Blame(given) => blame::run(cli, app, given).await,
    }
}

/// Writes the text of files: made safe for a terminal, but byte for byte to a file or a program.
fn print<'a>(cli: &Cli, pieces: impl IntoIterator<Item = (Style, &'a str)>) -> io::Result<()> {
    if io::stdout().is_terminal() || cli.options.color == clap::ColorChoice::Always {
        let mut out = cli.output().paged();
        for (style, piece) in pieces {
            // A pager forgets a colour at the end of the line.
            for line in piece.split_inclusive('\n') {
                out.put(style, line.trim_end_matches('\n'))?;
                line.ends_with('\n').then(|| out.end_line()).transpose()?;
            }
        }
        return out.finish();
    }
    let mut out = io::BufWriter::new(io::stdout().lock());
    pieces.into_iter().try_for_each(|(_, piece)| out.write_all(piece.as_bytes()))?;
    out.flush()
}
