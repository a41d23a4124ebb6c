//! Lines typed while other things go on.

mod terminal;

use std::{
    io::{self, IsTerminal, Read, Write},
    time::Duration,
};

use tokio::task::JoinHandle;

use self::terminal::{MAX_LINE_BYTES, discard_typed, has_line, unended_line};
use crate::{
    error::{Error, Result},
    term::{safe, tell},
};

pub use self::terminal::HiddenInput;

/// More than any prompt or key may have.
const MAX_PIPED_BYTES: u64 = 8 << 20;
/// The lines of a paste come closer together than this.
const PASTE_PAUSE: Duration = Duration::from_millis(30);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Reads only when asked, so that a run in the background is not stopped for reading.
#[derive(Default)]
pub struct Keyboard(Option<JoinHandle<Option<String>>>);

/// The next line, with all that was pasted along with it. It blocks.
fn read_message() -> Option<String> {
    let mut lines = vec![io::stdin().lines().next()?.ok()?];
    loop {
        std::thread::sleep(PASTE_PAUSE);
        if !has_line() {
            break;
        }
        lines
            .extend(std::iter::from_fn(|| has_line().then(|| io::stdin().lines().next()?.ok())?));
    }
    lines.extend(unended_line());
    if lines.iter().any(|line| line.len() >= MAX_LINE_BYTES) {
        tell(format_args!(
            "warning: the terminal cut a line of over {MAX_LINE_BYTES} bytes, so that was not sent. Put it in a file, or pipe it in."
        ));
        return read_message();
    }
    Some(lines.join("\n").trim().into())
}

/// Whether a person can be asked something.
pub fn is_there() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// All of standard input.
pub fn piped() -> Result<String> {
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_PIPED_BYTES).read_to_end(&mut bytes);
    read.map_err(|cause| Error::Failed(format!("cannot read standard input: {cause}")))?;
    Ok(annals_domain::text::decode(&bytes).trim().into())
}

impl Keyboard {
    /// Shows `prompt`. What was typed before it is not an answer to it.
    pub fn prompt(&mut self, prompt: &str) {
        self.0.take_if(|reading| reading.is_finished());
        discard_typed();
        let _ = write!(io::stderr(), "{}", safe(prompt));
    }

    /// The next line; `None` at the end of input. Giving up on this loses nothing.
    pub async fn line(&mut self) -> Option<String> {
        self.read(|| io::stdin().lines().next()?.ok().map(|line| line.trim().into())).await
    }

    /// The same, with all that was pasted along with the line.
    pub async fn message(&mut self) -> Option<String> {
        self.read(read_message).await
    }

    async fn read(&mut self, read: fn() -> Option<String>) -> Option<String> {
        let line = self.0.get_or_insert_with(|| tokio::task::spawn_blocking(read)).await;
        self.0 = None;
        line.ok()?
    }

    /// What is typed or pasted with no prompt. Giving up on this loses nothing.
    pub async fn unasked(&mut self) -> Option<String> {
        while self.0.is_none() && !has_line() {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        self.message().await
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
        let _silence = HiddenInput::begin()?;
        self.ask(prompt).await
    }
}
