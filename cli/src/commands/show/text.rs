//! A session's steps as text.

use std::{collections::HashMap, io};

use annals_agents::payload::DeliveredMessages;
use annals_app::{
    Zone,
    format::{self, counted},
    steps::{self, Answers, Standing, Step, StepKind, Tone},
};
use annals_domain::{
    Action, Content, Fact, NoticeKind, Outcome, StepNumber, test_runs::TestResult,
};
use chrono::NaiveDate;

use crate::term::{
    self, Output, safe,
    style::{AGENT, BAD, FAINT, GOOD, ID, PERSON, PLAIN, Style, TOOL, WARN},
};

const INDENT: &str = "               ";
const SHORT_LINES: usize = 12;
const SHORT_LINE_COLUMNS: usize = 240;

pub struct StepWriter {
    zone: Zone,
    full: bool,
    /// Whether the steps are those of a run as it goes, whose numbers are not final yet.
    is_live: bool,
    date: Option<NaiveDate>,
    /// The step of each call whose result is yet to come.
    open_calls: HashMap<String, StepNumber>,
    pub answers: Answers,
}

/// How a step is introduced: a label, and what follows it on the line.
struct Headline(Style, String, String);

impl StepWriter {
    pub fn new(zone: Zone, full: bool) -> Self {
        Self {
            zone,
            full,
            is_live: false,
            date: None,
            open_calls: HashMap::new(),
            answers: Answers::default(),
        }
    }

    pub fn live(zone: Zone) -> Self {
        Self { is_live: true, ..Self::new(zone, false) }
    }

    /// What people and models said to each other is never shortened.
    pub fn shortens(&self, fact: &Fact) -> bool {
        !self.full && !StepKind::of(fact).is_message()
    }

    /// More lines of the reply that was written last.
    pub fn write_lines(out: &mut Output, text: &str) -> io::Result<()> {
        text.lines().try_for_each(|line| write_indented(out, PLAIN, &safe(line)))
    }

    /// Writes a step of the session, or else of its `worker`.
    pub fn write(&mut self, out: &mut Output, worker: Option<&str>, step: &Step) -> io::Result<()> {
        let number = if self.is_live { String::new() } else { step.place.step.to_string() };
        let local = self.zone.local(step.at);
        if self.date.replace(local.date()) != Some(local.date()) && !self.is_live {
            out.line(FAINT, format!("\n── {} ──", local.format("%A %Y-%m-%d")))?;
        }
        // A system prompt has many sections, of which the names say enough.
        let is_section =
            step.fact == Fact::NoticeGiven { notice: NoticeKind::Instructions } && !self.full;
        if !is_section
            && !matches!(
                step.fact,
                Fact::ToolFinished { .. }
                    | Fact::FileChanged { .. }
                    | Fact::PermissionDecided { .. }
                    | Fact::ToolCalled { within: Some(_), .. }
            )
        {
            out.end_line()?;
        }
        let Headline(style, label, detail) = self.headline(step);
        out.put(FAINT, format!("{number:>4} {}  ", local.format("%H:%M:%S")))?
            .put(ID, worker.map(|name| format!("[{name}] ")).unwrap_or_default())?
            .put(style, label)?;
        if !detail.is_empty() {
            out.put(PLAIN, format!("  {detail}"))?;
        }
        let mark = match step.place.standing {
            _ if step.erased || step.content.withheld => "  (erased)",
            Standing::Inherited => "  (inherited)",
            Standing::Revised => "  (as edited later)",
            Standing::Own | Standing::Repeat => "",
        };
        out.line(FAINT, mark)?;

        if !is_section {
            self.write_body(out, step)?;
        }
        step.content.images.iter().try_for_each(|image| {
            out.line(
                FAINT,
                format!("{INDENT}[{}, {}]", image.media_type, format::bytes(image.size())),
            )
        })
    }

    fn headline(&mut self, step: &Step) -> Headline {
        let (kind, subject) = (StepKind::of(&step.fact), &step.content.subject);
        let label = kind.label(&step.content, "You", "Agent");
        let detail = if is_brief(subject) { subject.clone() } else { String::new() };
        let style = match kind.tone() {
            Tone::Person => PERSON,
            Tone::Agent => AGENT,
            Tone::Tool => TOOL,
            Tone::Faint => FAINT,
            Tone::Warning => WARN,
            Tone::Failure => BAD,
        };
        match kind {
            StepKind::Call { call, within, .. } => {
                self.open_calls.insert(call.into(), step.place.step);
                Headline(
                    style.bold(),
                    format!("{} {label}", if within.is_some() { '↳' } else { '▸' }),
                    detail,
                )
            }
            StepKind::Result { call, outcome, exit_code } => {
                let tests = step.tests.map(|result| format!("tests {}", result.name()));
                let has_failed_tests = step.tests == Some(TestResult::Failed);
                let ending = match (outcome, tests) {
                    (Outcome::Ok, Some(tests)) => tests,
                    (_, Some(tests)) => format!("{}, {tests}", format::variant(&outcome)),
                    (_, None) => format::variant(&outcome),
                };
                let (style, sign) = match outcome {
                    _ if has_failed_tests => (BAD, '✗'),
                    Outcome::Ok => (GOOD, '✓'),
                    Outcome::Failed | Outcome::Refused => (BAD, '✗'),
                    Outcome::Interrupted | Outcome::Unknown => (WARN, '?'),
                };
                let code = exit_code
                    .filter(|code| *code != 0)
                    .map(|code| format!(", exit {code}"))
                    .unwrap_or_default();
                let called = self.open_calls.remove(call);
                let apart = called.filter(|called| *called + 1 != step.place.step && !self.is_live);
                let remark =
                    self.answers.remark(call, "you").map(|(words, _)| format!(", {words}"));
                Headline(
                    style,
                    format!("{sign} {ending}{code}{}", remark.unwrap_or_default()),
                    apart.map(|called| format!("(step {called})")).unwrap_or_default(),
                )
            }
            StepKind::SubAgent(child) => {
                Headline(style, format!("{label} {}", format::short_id(child)), detail)
            }
            StepKind::Message | StepKind::Permission { .. } => {
                Headline(style, label, String::new())
            }
            _ => Headline(style, label, detail),
        }
    }

    fn write_body(
        &self,
        out: &mut Output,
        Step { fact, content, place, .. }: &Step,
    ) -> io::Result<()> {
        let body = self.body(fact, content);
        let body = body.trim_end().trim_start_matches(['\n', '\r']);
        let (max_lines, max_columns) = match fact {
            _ if !self.shortens(fact) => (usize::MAX, usize::MAX),
            Fact::TurnEnded { .. } if self.is_live => (usize::MAX, usize::MAX),
            Fact::SkillLoaded | Fact::NoticeGiven { notice: NoticeKind::Injected } => {
                (1, SHORT_LINE_COLUMNS)
            }
            _ => (SHORT_LINES, SHORT_LINE_COLUMNS),
        };
        for line in body.lines().take(max_lines) {
            let style = match (fact, line.bytes().next()) {
                (Fact::PromptSubmitted | Fact::MessageReceived | Fact::AssistantSpoke, _) => PLAIN,
                (Fact::FileChanged { .. }, Some(b'+')) => GOOD,
                (Fact::FileChanged { .. }, Some(b'-')) => BAD,
                (Fact::ToolCalled { .. } | Fact::TurnEnded { .. }, _) => PLAIN,
                _ => FAINT,
            };
            write_indented(out, style, &term::fit(&safe(line), max_columns))?;
        }
        let more = match (&content.whole, body.lines().count().saturating_sub(max_lines)) {
            (Some(whole), _) => format!("{} in all", format::bytes(whole.size)),
            (None, 0) => return Ok(()),
            (None, lines) => counted(lines, "more line"),
        };
        let how = if self.is_live { String::new() } else { format!(" (--step {})", place.step) };
        out.line(FAINT, format!("{INDENT}… {more}{how}"))
    }

    fn body(&self, fact: &Fact, content @ Content { subject, text, .. }: &Content) -> String {
        if let Fact::PermissionDecided { .. } = fact {
            return String::new();
        }
        let mut parts = Vec::from_iter((!is_brief(subject)).then(|| subject.clone()));
        // The subject says enough of these, and an edit's diff follows as a step of its own.
        let is_told = !subject.is_empty()
            && matches!(
                fact,
                Fact::ToolCalled { action: Action::RunCommand | Action::Read | Action::Edit, .. }
            );
        // Other steps keep the bookkeeping of a run there.
        let is_bookkeeping = !fact.is_tool_call() && DeliveredMessages::are_in(content);
        if (self.full || !is_told) && !is_bookkeeping {
            parts.extend(steps::arguments(content));
        }
        parts.push(text.clone());
        parts.join("\n")
    }
}

fn write_indented(out: &mut Output, style: Style, line: &str) -> io::Result<()> {
    let room = out.width.map(|columns| columns.saturating_sub(INDENT.len()).max(20));
    for part in room.map_or_else(|| vec![line.into()], |room| textwrap::wrap(line, room)) {
        out.put(PLAIN, if part.is_empty() { "" } else { INDENT })?.line(style, part)?;
    }
    Ok(())
}

/// Whether a subject fits on the line that introduces its step.
fn is_brief(subject: &str) -> bool {
    subject.len() <= SHORT_LINE_COLUMNS && !subject.contains('\n')
}
