//! What a run prints on standard output: replies as they stream, and steps as they are committed.

use std::io;

use annals_app::{
    json,
    steps::{Standing, Step, StepRef},
};
use annals_domain::{
    Content, Event, Fact, NoticeKind, Position, StepNumber, StreamId, StreamVersion, Timestamp,
    secrets::Masker,
};
use serde::Serialize;

use crate::{
    commands::show::text::StepWriter,
    context::Cli,
    term::{Output, tell},
};

/// A key over several lines is only recognised whole, so what follows this waits for the record.
const KEY_BEGINS: &str = "-----BEGIN";

pub struct Transcript {
    /// Knows the record's secrets, and learns those of this run as they appear.
    pub masker: Masker,
    out: Output,
    /// `None` for JSON.
    writer: Option<StepWriter>,
    /// What has been printed of a reply that is yet to be recorded.
    streamed: String,
    is_held_back: bool,
    /// Whether the last thing printed was part of that reply.
    is_in_reply: bool,
    /// Reasoning is recorded ahead of its reply, and would cut it in two.
    deferred: Vec<Step>,
}

impl Transcript {
    pub fn new(cli: &Cli, masker: Masker) -> Self {
        Self {
            masker,
            out: cli.output(),
            writer: (!cli.options.json).then(|| StepWriter::live(cli.home.zone)),
            streamed: String::new(),
            is_held_back: false,
            is_in_reply: false,
            deferred: Vec::new(),
        }
    }

    /// Writes a line of JSON, if that is what is printed.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        if self.writer.is_none() {
            self.out.put_json(value)?.end_line()?;
        }
        self.out.flush()
    }

    pub fn stream(&mut self, lines: &str) -> io::Result<()> {
        self.is_held_back |= lines.contains(KEY_BEGINS);
        if self.is_held_back {
            return Ok(());
        }
        self.streamed.push_str(lines);
        self.reply(chrono::Utc::now(), lines)
    }

    /// An event of the run, or of its `worker`.
    pub fn record(&mut self, worker: Option<&str>, event: Event) -> io::Result<()> {
        self.masker.learn(&event.content);
        let is_note = event.fact == Fact::NoticeGiven { notice: NoticeKind::Supervisor };
        if is_note && event.content.subject.is_empty() {
            let who = worker.map(|name| format!("[{name}] ")).unwrap_or_default();
            tell(format_args!("{who}note: {}", self.masker.text(&event.content.text)));
        }
        self.writer.iter_mut().for_each(|writer| writer.answers.note(&event.fact));
        match event.fact {
            _ if self.writer.is_none() => {
                self.json(&json::RunEvent::new(event, &self.masker).by(worker))
            }
            // The system prompt is for the record.
            Fact::NoticeGiven { notice: NoticeKind::Instructions } => Ok(()),
            _ if is_note
                || !event.fact.is_step() && !matches!(event.fact, Fact::RunEnded { .. }) =>
            {
                Ok(())
            }
            _ if worker.is_some() => self.step(worker, step(event)),
            Fact::ReasoningNoted if !self.streamed.is_empty() => {
                self.deferred.push(step(event));
                Ok(())
            }
            Fact::AssistantSpoke if !self.streamed.trim().is_empty() => {
                let (streamed, text) = unmatched(&self.streamed, &event.content.text);
                let text = text.to_owned();
                self.streamed = streamed.into();
                self.reply(event.at, &text)?;
                if self.streamed.is_empty() { self.end_reply() } else { Ok(()) }
            }
            // Text may follow these in the same response.
            Fact::ToolCalled { .. } | Fact::SubAgentStarted { .. } => self.step(None, step(event)),
            _ => self.end_reply().and_then(|()| self.step(None, step(event))),
        }
    }

    fn reply(&mut self, at: Timestamp, text: &str) -> io::Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        if !self.is_in_reply && !text.trim().is_empty() {
            writer.write(&mut self.out, None, &spoken(at))?;
            self.is_in_reply = true;
        }
        if self.is_in_reply {
            StepWriter::write_lines(&mut self.out, &self.masker.text(text))?;
        }
        self.out.flush()
    }

    fn end_reply(&mut self) -> io::Result<()> {
        self.streamed.clear();
        (self.is_held_back, self.is_in_reply) = (false, false);
        std::mem::take(&mut self.deferred).into_iter().try_for_each(|step| self.step(None, step))
    }

    fn step(&mut self, worker: Option<&str>, mut step: Step) -> io::Result<()> {
        let Some(writer) = self.writer.as_mut().filter(|_| step.fact.is_step()) else {
            return Ok(());
        };
        self.is_in_reply = false;
        self.masker.content(&mut step.content);
        writer.write(&mut self.out, worker, &step)?;
        self.out.flush()
    }
}

fn step(Event { session, at, fact, content, .. }: Event) -> Step {
    Step { stream: StreamId(session.0), fact, content, ..spoken(at) }
}

/// A reply with no words yet.
fn spoken(at: Timestamp) -> Step {
    Step {
        place: StepRef {
            step: StepNumber::ZERO,
            position: Position::ZERO,
            content_position: Position::ZERO,
            standing: Standing::Own,
        },
        stream: StreamId(Default::default()),
        version: StreamVersion::ZERO,
        at,
        fact: Fact::AssistantSpoke,
        content: Content::default(),
        erased: false,
        tests: None,
    }
}

/// What each has beyond the other. A recorded reply that is not the one `streamed` is left whole.
fn unmatched<'a>(streamed: &'a str, recorded: &'a str) -> (&'a str, &'a str) {
    let (streamed, recorded) = (streamed.trim(), recorded.trim());
    match (streamed.strip_prefix(recorded), recorded.strip_prefix(streamed)) {
        (Some(rest), _) => (rest, ""),
        (_, Some(rest)) => {
            ("", rest.split_once('\n').filter(|it| it.0.trim().is_empty()).map_or(rest, |it| it.1))
        }
        _ => ("", recorded),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_a_reply_is_printed_twice_or_left_out() {
        assert_eq!(unmatched("one\ntwo\n", "one\ntwo"), ("", ""));
        assert_eq!(unmatched("\none\n", "one\n  two"), ("", "  two"));
        assert_eq!(unmatched("one\ntwo\n", "one"), ("\ntwo", ""));
        assert_eq!(unmatched("cut off\n", "again"), ("", "again"));
    }
}
