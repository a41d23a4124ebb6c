//! What Aider itself prints: its banner, tokens, questions, and what it did.
//!
//! Aider has no tools. An edit or a command is a call made within the model's reply, so it is
//! replayed and audited like any other, but not counted as a tool call.

use annals_domain::{
    Accuracy, Action, Content, Decider, Fact, Moment, NoticeKind, Outcome, Tokens, TurnOutcome,
    Usage, text,
};

use super::session::{Banner, Session};
use crate::{json, record::Record, sink::Sink};

const APPLIED: &str = "Applied edit to ";
const INTERRUPTED: &str = "^C";
const RUN_QUESTION: &str = "Run shell command";
const EDIT_QUESTIONS: [&str; 2] = ["Create new file?", "Allow edits to "];
/// The errors after which Aider does not try again.
const FINAL_ERRORS: [&str; 4] =
    ["AuthenticationError", "BadRequestError", "ContextWindowExceededError", "NotFoundError"];
const MAX_SUBJECT_BYTES: usize = 1 << 16;

pub(super) fn read(session: &mut Session, message: &str, line: i64, sink: &mut Sink) {
    session.banner.read(message, session.has_started());
    if !session.has_started() || message.is_empty() {
        return;
    }
    let subject = text::clip(message, MAX_SUBJECT_BYTES).into();
    let subject = std::mem::replace(&mut session.turn.subject, subject);
    let error = message.strip_prefix("litellm.");

    if let Some(tokens) = tokens(message) {
        responded(session, tokens, line, sink);
    } else if let Some(path) = message.strip_prefix(APPLIED) {
        applied(session, path, line, sink);
    } else if let Some(command) =
        message.strip_prefix("Running ").filter(|_| session.turn.may_run_commands)
    {
        // Neither a command's output nor its exit code is recorded.
        let record = called(session, Action::RunCommand, command, Some(true), line, sink);
        finished(&record, Outcome::Unknown, sink);
    } else if error.is_some_and(|error| FINAL_ERRORS.iter().any(|name| error.starts_with(name))) {
        session.step(line, sink).end_turn(TurnOutcome::Failed, message, sink);
        session.turn.awaits_reply = false;
    } else if message.starts_with(INTERRUPTED) && session.turn.awaits_reply {
        session.step(line, sink).end_turn(TurnOutcome::Interrupted, "", sink);
        session.turn.awaits_reply = false;
    } else {
        let kind = match error {
            Some(_) => NoticeKind::ApiError,
            None if session.turn.is_command => NoticeKind::CommandOutput,
            None => NoticeKind::Info,
        };
        session.note(kind, message, line, sink);
        answered(session, message, &subject, line, sink);
    }
}

/// Recognises Aider's lines by their text, in a file that has lost its trailing spaces.
pub(super) fn is_known(message: &str) -> bool {
    [APPLIED, INTERRUPTED, "Commit ", "litellm."].iter().any(|start| message.starts_with(start))
}

/// The figures in `Tokens: 12k sent, 1.5k cache write, 9.0k cache hit, 87 received.`
pub(super) fn tokens(message: &str) -> Option<Tokens> {
    let (figures, _) = message.strip_prefix("Tokens: ")?.split_once(" received")?;
    let (mut tokens, mut sent) = (Tokens::default(), 0);
    for figure in figures.split(", ") {
        let (number, label) = figure.split_once(' ').unwrap_or((figure, ""));
        let (digits, scale) = number.strip_suffix('k').map_or((number, 1.0), |it| (it, 1e3));
        let count = digits.replace(',', "").parse::<f64>().ok()? * scale;
        let count = (0.0..1e12).contains(&count).then_some(count.round() as u64)?;
        match label {
            "sent" => sent = count,
            "cache write" => tokens.cache_write = count,
            "cache hit" => tokens.cache_read = count,
            _ => tokens.output = count,
        }
    }
    tokens.input = sent.saturating_sub(tokens.cache_read + tokens.cache_write);
    Some(tokens)
}

impl Banner {
    /// The models are announced again whenever they change.
    fn read(&mut self, message: &str, has_started: bool) {
        let (label, rest) = message.split_once(": ").unwrap_or_default();
        let model = || json::ident(rest.split([' ', ',']).next().unwrap_or_default());
        match label {
            "Model" | "Models" | "Main model" => {
                self.model = model();
                self.is_architect = rest.contains("with architect edit format");
            }
            "Editor model" => self.editor_model = model(),
            _ if has_started => {}
            _ if message.starts_with("Aider v") => self.version = message.get(7..).map(json::ident),
            _ if message.starts_with("Restored previous conversation") => self.is_restored = true,
            _ => self.is_unattended |= message.split(' ').any(|word| word.starts_with("--yes")),
        }
    }
}

fn responded(session: &mut Session, tokens: Tokens, line: i64, sink: &mut Sink) {
    let record = session.step(line, sink);
    if tokens.total() > 0 {
        session.turn.awaits_tokens = false;
        let model = session.model();
        let usage = Usage { model, tokens, accuracy: Accuracy::Estimated, ..Usage::default() };
        record.emit("", Fact::UsageReported(usage), Content::default(), sink);
    }
    record.end_turn(TurnOutcome::Completed, "", sink);
    session.turn.awaits_reply = false;
}

/// Acts on a question such as `Create new file? (Y)es/(N)o [Yes]: y`, which is about `subject`.
fn answered(session: &mut Session, message: &str, subject: &str, line: i64, sink: &mut Sink) {
    let Some((question, answer)) = message.rsplit_once("]: ") else { return };
    let is_yes = answer.starts_with(['y', 'a']);
    let action = if question.starts_with(RUN_QUESTION) {
        session.turn.may_run_commands = is_yes;
        Action::RunCommand
    } else if EDIT_QUESTIONS.iter().any(|start| question.starts_with(start)) {
        if is_yes {
            session.turn.proposals.approve(subject, question.starts_with(EDIT_QUESTIONS[0]));
        }
        Action::Edit
    } else {
        return;
    };
    if !is_yes {
        let record = called(session, action, subject, Some(false), line, sink);
        finished(&record, Outcome::Refused, sink);
    }
}

/// The path stays relative, so that a copy of the repository elsewhere gives the same events.
fn applied(session: &mut Session, path: &str, line: i64, sink: &mut Sink) {
    let edit = session.turn.proposals.take(path);
    let record = called(session, Action::Edit, path, edit.is_approved.then_some(true), line, sink);
    finished(&record, Outcome::Ok, sink);
    let (change, text) = edit.diff();
    let fact = Fact::FileChanged { call: record.id.clone(), change };
    record.emit("", fact, Content { text, ..Content::subject(path) }, sink);
    if let Some(whole) = edit.whole.filter(|_| edit.hunks.is_empty()) {
        record.file_seen(&record.id, Moment::After, path, &whole, sink);
    }
}

fn called(
    session: &mut Session,
    action: Action,
    subject: &str,
    allowed: Option<bool>,
    line: i64,
    sink: &mut Sink,
) -> Record {
    let record = session.step(line, sink);
    let fact = Fact::ToolCalled {
        call: record.id.clone(),
        name: if action == Action::Edit { "edit" } else { "run" }.into(),
        action,
        within: Some(session.turn.response.clone()),
        response: None,
    };
    record.emit("", fact, Content::subject(subject), sink);
    if let Some(allowed) = allowed {
        let by = if session.banner.is_unattended { Decider::Rule } else { Decider::Person };
        let fact = Fact::PermissionDecided { call: record.id.clone(), allowed, by };
        record.emit("", fact, Content::default(), sink);
    }
    record
}

/// Aider acts once the model has finished, so any action may be the turn's last.
fn finished(record: &Record, outcome: Outcome, sink: &mut Sink) {
    let fact = Fact::ToolFinished { call: record.id.clone(), outcome, exit_code: None };
    record.emit("", fact, Content::default(), sink);
    record.end_turn(TurnOutcome::Completed, "", sink);
}
