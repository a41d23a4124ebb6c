//! Standard output: coloured and paged where a person is reading it.

use std::{
    env,
    io::{self, BufWriter, IsTerminal, Write},
    process::{Child, Command, Stdio},
};

use annals_app::variable;
use clap::ColorChoice;
use serde::Serialize;

use super::{json, safe, style::Style};
use crate::args::OutputOptions;

pub struct Output {
    writer: BufWriter<Box<dyn Write>>,
    pager: Option<Child>,
    may_page: bool,
    colour: bool,
    wants_json: bool,
    /// The terminal's columns; none when the output goes elsewhere.
    pub width: Option<usize>,
}

impl Output {
    pub fn new(options: OutputOptions) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let is_capable = is_terminal && variable("TERM").is_none_or(|name| name != "dumb");
        Self {
            writer: BufWriter::with_capacity(64 << 10, Box::new(io::stdout())),
            pager: None,
            may_page: is_capable && !options.no_pager && !options.json,
            wants_json: options.json,
            colour: match options.color {
                ColorChoice::Always => true,
                ColorChoice::Never => false,
                ColorChoice::Auto => is_capable && variable("NO_COLOR").is_none(),
            },
            width: terminal_size::terminal_size()
                .filter(|_| is_terminal)
                .map(|(columns, _)| columns.0.into()),
        }
    }

    /// Sends what follows through the pager, if there is one that starts.
    pub fn paged(mut self) -> Self {
        let command = env::var("ANNALS_PAGER")
            .or_else(|_| env::var("PAGER"))
            .unwrap_or_else(|_| "less".into());
        let mut words = command.split_whitespace();
        if let Some(program) = words.next().filter(|_| self.may_page) {
            let mut pager = Command::new(program);
            // Quit if it all fits, pass colour on, and leave the text on the screen.
            pager.env("LESS", format!("{} -FRX", variable("LESS").unwrap_or_default()));
            pager.env("LESSCHARSET", variable("LESSCHARSET").unwrap_or_else(|| "utf-8".into()));
            self.pager = pager.args(words).stdin(Stdio::piped()).spawn().ok();
        }
        if let Some(input) = self.pager.as_mut().and_then(|pager| pager.stdin.take()) {
            self.writer = BufWriter::new(Box::new(input));
            // Ctrl-C is now the pager's. Were we to die of it, the pager and the shell would
            // fight over the keyboard. The handler outlasts the listener.
            drop(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt()));
        }
        self
    }

    /// Writes `text`, which may be recorded text.
    pub fn put(&mut self, style: Style, text: impl AsRef<str>) -> io::Result<&mut Self> {
        let style = if self.colour && !text.as_ref().is_empty() { style } else { Style::new() };
        write!(self.writer, "{style}{}{style:#}", safe(text.as_ref()))?;
        Ok(self)
    }

    pub fn line(&mut self, style: Style, text: impl AsRef<str>) -> io::Result<()> {
        self.put(style, text)?.end_line()
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        self.writer.write_all(b"\n")
    }

    /// Writes `value` as JSON, with nothing after it.
    pub fn put_json(&mut self, value: &impl Serialize) -> io::Result<&mut Self> {
        json::write(&mut self.writer, value)?;
        Ok(self)
    }

    /// Writes `value` as the whole of the output.
    pub fn json(mut self, value: &impl Serialize) -> io::Result<()> {
        self.put_json(value)?.end_line()?;
        self.finish()
    }

    /// Writes `json` for a program if that was asked for, or else `text` for a person.
    pub fn say(mut self, json: &impl Serialize, text: impl AsRef<str>) -> io::Result<()> {
        if self.wants_json {
            return self.json(json);
        }
        self.line(Style::new(), text)?;
        self.finish()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// Ends the output, and waits until the person has left the pager.
    pub fn finish(mut self) -> io::Result<()> {
        self.flush()
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if let Some(mut pager) = self.pager.take() {
            self.writer = BufWriter::new(Box::new(io::sink()));
            let _ = pager.wait();
        }
    }
}
