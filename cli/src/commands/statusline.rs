//! `annals statusline`.

use std::{
    ffi::{OsStr, OsString},
    io::{self, IsTerminal, Read, Write},
    process::{Command, Stdio},
    thread,
};

use annals_app::status_line;

use crate::term::{safe, warn};

/// Claude Code sends about 2 kB.
const MAX_INPUT_BYTES: u64 = 16 << 20;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Give this shell command the same input, and print its output first
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    wrap: Option<OsString>,
}

/// It cannot fail: Claude Code would show no line at all.
pub fn run(given: &Arguments) {
    let mut input = Vec::new();
    if !io::stdin().is_terminal() {
        let _ = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut input);
    }
    // First, so that the limits are kept even if Claude Code tires of the other command.
    let line = status_line::line(&input);
    let wrapped = given.wrap.as_ref().map(|command| output_of(command, &input));
    let wrapped = wrapped.transpose().inspect_err(|cause| {
        warn(format_args!("cannot run the wrapped command: {cause}"));
    });
    // That is the person's own program, so it keeps its colours.
    let mut output = wrapped.ok().flatten().unwrap_or_default().trim_ascii_end().to_vec();
    if !output.is_empty() {
        output.push(b'\n');
    }
    output.extend(safe(&line).bytes().chain(*b"\n"));
    let _ = io::stdout().write_all(&output);
}

fn output_of(command: &OsStr, input: &[u8]) -> io::Result<Vec<u8>> {
    let mut shell = Command::new("/bin/sh");
    let shell = shell.arg("-c").arg(command).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = shell.spawn()?;
    let (stdin, input) = (child.stdin.take(), input.to_vec());
    // It may print before it reads, or never read.
    thread::Builder::new().spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)))?;
    Ok(child.wait_with_output()?.stdout)
}
