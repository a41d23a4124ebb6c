//! What a Unix terminal can do besides handing over a line.

use std::io;

use rustix::termios::{self, LocalModes, OptionalActions, QueueSelector, Termios};

/// A terminal drops the rest of a longer line.
pub const MAX_LINE_BYTES: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// While this lives, what is typed is not shown.
pub struct HiddenInput(Termios);

impl HiddenInput {
    pub fn begin() -> Option<Self> {
        let usual = termios::tcgetattr(io::stdin()).ok()?;
        let mut silent = usual.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        silent.local_modes.insert(LocalModes::ECHONL);
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &silent).ok()?;
        Some(Self(usual))
    }
}

impl Drop for HiddenInput {
    /// Half a secret is not left for the shell to show.
    fn drop(&mut self) {
        discard_typed();
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// Whether a whole line waits that is not the shell's.
pub fn has_line() -> bool {
    termios::tcgetpgrp(io::stdin()).ok().is_none_or(|group| group == rustix::process::getpgrp())
        && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0)
}

/// The terminal holds it back until it is taken out of line mode.
pub fn unended_line() -> Option<String> {
    let usual = termios::tcgetattr(io::stdin()).ok()?;
    let (mut raw, mut bytes) = (usual.clone(), [0; MAX_LINE_BYTES + 1]);
    raw.local_modes.remove(LocalModes::ICANON);
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).ok()?;
    let length = has_line().then(|| rustix::io::read(io::stdin(), &mut bytes).ok());
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &usual);
    Some(String::from_utf8_lossy(&bytes[..length??]).into())
}

pub fn discard_typed() {
    let _ = termios::tcflush(io::stdin(), QueueSelector::IFlush);
}
