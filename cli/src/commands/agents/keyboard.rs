//! Lines typed while other things go on.

use std::io::{self, IsTerminal, Read, Write};

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector};
use tokio::task::JoinHandle;

use crate::{
    error::{Error, Result},
    term::safe,
};

/// More than any prompt or key may have.
const MAX_PIPED_BYTES: u64 = 8 << 20;

/// Reads only when asked, so that a run in the background is not stopped for reading.
#[derive(Default)]
pub struct Keyboard(Option<JoinHandle<Option<String>>>);

/// Whether a person can be asked something.
pub fn is_there() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// All of standard input.
pub fn piped() -> Result<String> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_PIPED_BYTES).read_to_end(&mut bytes);
    read.map_err(|cause| Error::Failed(format!("cannot read standard input: {cause}")))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().into())
}

impl Keyboard {
    /// Shows `prompt`. What was typed before it is not an answer to it.
    pub fn prompt(&mut self, prompt: &str) {
        self.0.take_if(|reading| reading.is_finished());
        let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
        let _ = write!(io::stderr(), "{}", safe(prompt));
    }

    /// The next line; `None` at the end of input. Giving up on this loses nothing.
    pub async fn line(&mut self) -> Option<String> {
        let read = || io::stdin().lines().next()?.ok().map(|line| line.trim().into());
        let line = self.0.get_or_insert_with(|| tokio::task::spawn_blocking(read)).await;
        self.0 = None;
        line.ok()?
    }

    /// Asks for a line; `None` also after Ctrl-C.
    pub async fn ask(&mut self, prompt: &str) -> Option<String> {
        self.prompt(prompt);
        tokio::select! {
            line = self.line() => line,
            _ = tokio::signal::ctrl_c() => None,
        }
    }

    /// The same, without showing what is typed.
    pub async fn ask_secretly(&mut self, prompt: &str) -> Option<String> {
        let usual = termios::tcgetattr(io::stdin()).ok()?;
        let mut silent = usual.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        silent.local_modes.insert(LocalModes::ECHONL);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &silent).ok()?;
        let line = self.ask(prompt).await;
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &usual);
        line
    }
}
