//! Lines typed while other things go on.

use std::{
    io::{self, IsTerminal, Read, Write},
    time::Duration,
};

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};
use tokio::task::JoinHandle;

use crate::{
    error::{Error, Result},
    term::safe,
};

/// More than any prompt or key may have.
const MAX_PIPED_BYTES: u64 = 8 << 20;
/// A terminal drops the rest of a longer line.
const MAX_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
/// The lines of a paste come closer together than this.
const PASTE_PAUSE: Duration = Duration::from_millis(30);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Reads only when asked, so that a run in the background is not stopped for reading.
#[derive(Default)]
pub struct Keyboard(Option<JoinHandle<Option<String>>>);

/// While this lives, what is typed is not shown.
pub struct Silence(Termios);

impl Silence {
    pub fn begin() -> Option<Self> {
        let usual = termios::tcgetattr(io::stdin()).ok()?;
        let mut silent = usual.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        silent.local_modes.insert(LocalModes::ECHONL);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &silent).ok()?;
        Some(Self(usual))
    }
}

impl Drop for Silence {
    /// Half a secret is not left for the shell to show.
    fn drop(&mut self) {
        let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// Whether a whole line waits that is not the shell's.
fn has_line() -> bool {
    termios::tcgetpgrp(io::stdin()).ok().is_none_or(|group| group == rustix::process::getpgrp())
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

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
        let _ = writeln!(
            io::stderr(),
            "warning: the terminal cut a line of over {MAX_LINE_BYTES} bytes, so that was not sent. Put it in a file, or pipe it in."
        );
        return read_message();
    }
    Some(lines.join("\n").trim().into())
}

/// The terminal holds it back until it is taken out of line mode.
fn unended_line() -> Option<String> {
    let usual = termios::tcgetattr(io::stdin()).ok()?;
    let (mut raw, mut bytes) = (usual.clone(), [0; MAX_LINE_BYTES + 1]);
    raw.local_modes.remove(LocalModes::ICANON);
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok()?;
    let length = has_line().then(|| rustix::io::read(io::stdin(), &mut bytes).ok());
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &usual);
    Some(String::from_utf8_lossy(&bytes[..length??]).into())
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
        let _silence = Silence::begin()?;
        self.ask(prompt).await
    }
}
