//! A session, from one start of Aider to the next. Aider gives it no id, and its steps no times.

use std::path::Path;

use annals_domain::{Content, Fact, NoticeKind, Relation, SessionId, Usage, text};
use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

use super::{AGENT, edits::ProposedEdits};
use crate::{digest::sha256, record::Record, session_tracker::SessionTracker, sink::Sink};

/// Commands whose argument is a prompt, which Aider then writes down again.
const PROMPTING: [&str; 5] = ["/ask", "/code", "/architect", "/context", "/help"];
const MAX_ECHO_BYTES: usize = 4096;
const MAX_NOTICE_BYTES: usize = 1 << 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Session {
    /// The local time of the launch as Aider wrote it, which no time zone changes.
    started: String,
    /// Set when something is first typed, so that an empty launch is not a session.
    #[serde(rename = "session")]
    id: Option<SessionId>,
    /// The file's last session before this one.
    previous: Option<SessionId>,
    steps: u64,
    pub banner: Banner,
    pub turn: Turn,
    /// The start of the text that Aider may write next as if the user had typed it.
    echo: String,
    /// Consecutive messages from Aider are gathered into one step.
    notice: Option<Notice>,
}

/// The version, models and options that Aider prints at launch.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Banner {
    pub version: Option<String>,
    pub model: String,
    pub editor_model: String,
    pub is_architect: bool,
    pub is_restored: bool,
    /// Whether questions are answered by `--yes-always`.
    pub is_unattended: bool,
}

/// What has happened since the user last typed something.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turn {
    pub is_command: bool,
    pub awaits_reply: bool,
    /// Whether an architect has handed over to the editor model.
    pub is_editors: bool,
    is_architects: bool,
    pub response: String,
    pub proposals: ProposedEdits,
    /// Aider's last message, which a following question refers to.
    pub subject: String,
    pub may_run_commands: bool,
    /// Whether the model has replied, and no line of tokens has followed yet.
    pub awaits_tokens: bool,
    /// Where the last reply began.
    #[serde(default)]
    reply_line: i64,
}

#[derive(Serialize, Deserialize)]
struct Notice {
    kind: NoticeKind,
    line: i64,
    text: String,
}

impl Session {
    pub fn next(&self, started: NaiveDateTime, sink: &mut Sink) -> Self {
        sink.date(sink.local(started));
        let started = started.format("%Y%m%d-%H%M%S").to_string();
        let previous = self.id.or(self.previous);
        // Launches within one second share an id, and must not share keys.
        let steps = if started == self.started { self.steps } else { 0 };
        Self { started, previous, steps, ..Self::default() }
    }

    pub fn awaits_reply(&self) -> bool {
        self.turn.awaits_reply
    }

    pub fn has_started(&self) -> bool {
        self.id.is_some()
    }

    /// Whether `text` is the start of what Aider may be repeating.
    pub fn may_be_echo(&self, text: &str) -> bool {
        self.echo.starts_with(&outline(text))
    }

    pub fn typed(&mut self, text: &str, line: i64, sink: &mut Sink) {
        if text == "<blank>" || text.is_empty() {
            return;
        }
        self.end_response(sink);
        if std::mem::take(&mut self.echo) == outline(text) {
            self.turn.is_editors = !self.turn.response.is_empty();
            self.turn.awaits_reply = true;
            return;
        }
        let (command, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let is_prompting = PROMPTING.contains(&command) && !argument.trim().is_empty();
        let is_command = text.starts_with(['/', '!']) && !is_prompting;
        let record = self.step(line, sink);
        if is_command {
            record.emit("", Fact::CommandTyped, Content::subject(text), sink);
        } else {
            record.emit("", Fact::PromptSubmitted, Content::text(text), sink);
        }
        if is_prompting {
            self.echo = outline(argument);
        }
        if is_command && (PROMPTING.contains(&command) || command == "/chat-mode") {
            self.banner.is_architect = text.ends_with("architect");
        }
        let is_architects = command == "/architect" || self.banner.is_architect && !is_prompting;
        self.turn =
            Turn { is_command, is_architects, awaits_reply: !is_command, ..Turn::default() };
    }

    pub fn replied(&mut self, text: &str, line: i64, sink: &mut Sink) {
        let (thought, said) = split_reasoning(text);
        let record = self.step(line, sink);
        record.say("", Fact::ReasoningNoted, thought, sink);
        record.say("", Fact::AssistantSpoke, said, sink);
        // An architect's reply becomes the prompt for the editor model.
        let hands_over = self.turn.is_architects && !self.turn.is_editors;
        self.echo = if hands_over { outline(said) } else { String::new() };
        self.turn.reply_line = line;
        self.turn.proposals = ProposedEdits::of(said);
        self.turn.awaits_tokens |= self.turn.awaits_reply;
        (self.turn.response, self.turn.awaits_reply, self.turn.is_command) =
            (record.id, false, false);
    }

    /// The model that is answering.
    pub fn model(&self) -> String {
        let Banner { model, editor_model, .. } = &self.banner;
        let is_editors = self.turn.is_editors && !editor_model.is_empty();
        if is_editors { editor_model } else { model }.clone()
    }

    /// Says so if the last reply got no line of tokens, as when it was interrupted.
    pub fn end_response(&mut self, sink: &mut Sink) {
        if let Some(session) = self.id.filter(|_| std::mem::take(&mut self.turn.awaits_tokens)) {
            let fact = Fact::UsageReported(Usage::unrecorded(self.model()));
            Record::new(session, &self.turn.response, sink).emit(
                "",
                fact,
                Content::default(),
                sink,
            );
        }
    }

    /// Says so if the file stops between a reply and its line of tokens.
    pub fn pause(&self, sink: &mut Sink) {
        if let Some(session) = self.id.filter(|_| self.turn.awaits_tokens) {
            let reply = Record::new(session, &self.turn.response, sink);
            sink.place.line = self.turn.reply_line;
            reply.emit("", Fact::UsageAwaited, Content::default(), sink);
        }
    }

    pub fn note(&mut self, kind: NoticeKind, message: &str, line: i64, sink: &mut Sink) {
        let is_apart =
            |notice: &Notice| kind == NoticeKind::ApiError || notice.text.len() > MAX_NOTICE_BYTES;
        if self.notice.as_ref().is_some_and(is_apart) {
            self.finish(sink);
        }
        let notice = self.notice.get_or_insert(Notice { kind, line, text: String::new() });
        notice.text.extend([message, "\n"]);
    }

    /// Emits the notice that is being gathered.
    pub fn finish(&mut self, sink: &mut Sink) {
        if let Some(Notice { kind, line, text }) = self.notice.take() {
            self.step(line, sink).notice(kind, text.trim(), sink);
        }
    }

    /// The session's next record, which began at `line`.
    pub fn step(&mut self, line: i64, sink: &mut Sink) -> Record {
        self.finish(sink);
        sink.place.line = line;
        let session = self.id.unwrap_or_else(|| self.start(sink));
        (self.id, self.steps) = (Some(session), self.steps + 1);
        Record::new(session, &format!("step-{}", self.steps), sink)
    }

    /// The id is the time and a digest of the repository's name. That keeps repositories apart,
    /// yet is the same in a copy of the file on another machine. Under another name, the importer
    /// recognises the launch by its content.
    fn start(&self, sink: &mut Sink) -> SessionId {
        let folder = sink.context("folder");
        let place = if folder.is_empty() { sink.origin.source_name } else { folder };
        let digest = sha256(Path::new(place).file_name().unwrap_or_default().as_encoded_bytes());
        let started = if self.started.is_empty() { "undated" } else { &self.started };
        let own = format!("{started}-{digest:.6}");
        let source_id = sink.known_as(&own);

        let mut tracker = SessionTracker::new(SessionId::derive(AGENT, source_id, None));
        tracker.start(AGENT, source_id, self.banner.version.as_deref(), sink);
        tracker.model(&self.banner.model, sink);
        if !folder.is_empty() {
            sink.describe(tracker.id, "", Fact::FolderEntered, Content::subject(folder));
        }
        if let Some(previous) = self.previous.filter(|_| self.banner.is_restored) {
            tracker.link(previous, Relation::Continuation, sink);
        }
        tracker.id
    }
}

/// The start of `text` without its spacing, which Aider changes when it repeats it.
fn outline(text: &str) -> String {
    let words = String::from_iter(text.split_whitespace());
    text::clip(&words, MAX_ECHO_BYTES).into()
}

/// Reasoning comes first, in a tag whose name ends in a random number.
fn split_reasoning(reply: &str) -> (&str, &str) {
    let tagged = || {
        let (tag, rest) = reply.strip_prefix('<')?.split_once('>')?;
        let is_reasoning = tag.starts_with("thinking-content-") || tag == "think";
        is_reasoning.then(|| rest.split_once(&format!("</{tag}>")).unwrap_or((rest, "")))
    };
    tagged().map_or(("", reply), |(thought, said)| (thought.trim(), said.trim()))
}
