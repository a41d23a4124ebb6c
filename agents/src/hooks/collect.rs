//! The side of the hooks that has the store: recording what they left, and answering them.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    path::PathBuf,
    time::{Duration, Instant},
};

use annals_config::Paths;
use annals_domain::{
    Content, Decider, DeviceId, Event, RecordKey, SessionId, StreamVersion, Timestamp,
};
use annals_eventstore::{Stream, StreamReader};
use annals_sources::hooks::{SessionStatus, status_folders};
use chrono::{TimeDelta, Utc};

use super::{
    agent_process::AgentProcess,
    folder,
    inbox::{self, Message},
    open_question::{Asker, GivenAnswer, OpenQuestion},
    rules::{Place, Rules},
};
use crate::{
    error::{Error, Result},
    journal::{self, Answer, Question, QuestionDetails},
    runtime::Host,
};

/// A hook, if there is one, reports a dialog within this time, and says more about it.
const HOOK_REPORTS_WITHIN: TimeDelta = TimeDelta::milliseconds(400);
/// Looking through all processes is too slow to do at every round.
const LOOK_FOR_COMMANDS_EVERY: Duration = Duration::from_secs(3);
/// Open questions are among this many of the last events that a session's hooks left.
const RECENT_EVENTS: i64 = 256;
const MESSAGES_AT_ONCE: usize = 500;

fn stream(device: DeviceId, session: SessionId) -> Stream {
    journal::named_stream(device, "hooks", &session.to_string())
}

fn cannot_write(paths: &Paths, cause: io::Error) -> Error {
    let folder = folder::named(paths, "");
    Error::Refused(format!("cannot write in {}: {cause}", folder.display()))
}

/// Keeps the log up with the hooks, and with what Claude Code says of itself.
pub struct Collector {
    host: Host,
    status_folders: Vec<PathBuf>,
    looked_for_commands: Option<Instant>,
    /// When the last wait began that a question was open for, by status file.
    known_waits: HashMap<PathBuf, Timestamp>,
}

impl Collector {
    /// Unless it `reads_vendors_files`, it collects only what hooks have left.
    pub fn new(host: Host, reads_vendors_files: bool) -> Self {
        let mut status_folders = status_folders(&host.environment);
        status_folders.retain(|_| reads_vendors_files);
        Self { host, status_folders, looked_for_commands: None, known_waits: HashMap::new() }
    }

    /// Records what has happened since the last time. If nothing has, the store is not used.
    pub async fn collect(&mut self) -> Result<()> {
        let open = OpenQuestion::all(&self.host.paths);
        record_inbox(&self.host).await?;
        self.settle_finished(&open).await?;
        self.ask_for_unhooked(&open).map_err(|cause| cannot_write(&self.host.paths, cause))?;
        record_inbox(&self.host).await
    }

    /// No hook is run when the person answers in the terminal, or when the agent is killed.
    async fn settle_finished(&mut self, open: &[OpenQuestion]) -> Result<()> {
        let is_due =
            self.looked_for_commands.is_none_or(|at| at.elapsed() > LOOK_FOR_COMMANDS_EVERY);
        if is_due {
            self.looked_for_commands = Some(Instant::now());
        }
        let paths = &self.host.paths;
        for question in open.iter().filter(|it| !it.can_be_answered(paths)) {
            let OpenQuestion { asker, asked_at, .. } = question;
            let is_command_running = async || {
                let asked = recorded(&self.host, asker.session, question.id).await?;
                let command = asked.map(|event| event.content.subject).unwrap_or_default();
                Ok::<_, Error>(asker.process.is_running(&command, *asked_at))
            };
            let by = if question.was_answered_in_terminal() {
                Decider::Person
            } else if !asker.process.has_lived_since(*asked_at) {
                Decider::Rule
            } else if is_due && asker.status().is_none() && is_command_running().await? {
                Decider::Person
            } else {
                continue;
            };
            question.settle(paths, by).map_err(|cause| cannot_write(paths, cause))?;
        }
        Ok(())
    }

    /// Without hooks, all that is known is that Claude Code waits, and for what kind of answer.
    fn ask_for_unhooked(&mut self, open: &[OpenQuestion]) -> io::Result<()> {
        let Host { paths, environment, .. } = &self.host;
        let known = std::mem::take(&mut self.known_waits);
        for file in self.status_folders.iter().flat_map(|it| folder::list(it)) {
            let status = fs::read(&file).ok().and_then(|bytes| SessionStatus::read(&bytes));
            let Some(SessionStatus {
                pid, session, folder, waiting_for: Some(wants), since, ..
            }) = status
            else {
                continue;
            };
            let process = AgentProcess { pid };
            // The file goes on saying that it waits for a moment after an answer from here.
            if known.get(&file) == Some(&since) || open.iter().any(|it| it.asker.session == session)
            {
                self.known_waits.insert(file, since);
            } else if Utc::now() - since > HOOK_REPORTS_WITHIN
                && process.has_lived_since(since)
                && Rules::load(paths, environment).records(&Place::of(&folder))
            {
                let (call, status_file) = (String::new(), Some(file));
                let asker = Asker { session, caller: session, call, process, status_file };
                OpenQuestion::ask(
                    paths,
                    asker,
                    wants,
                    QuestionDetails::default(),
                    Content::default(),
                )?;
            }
        }
        Ok(())
    }
}

async fn record_inbox(host: &Host) -> Result<()> {
    for files in inbox::files(&host.paths).chunks(MESSAGES_AT_ONCE) {
        let mut by_session = BTreeMap::<_, Vec<Event>>::new();
        // One that cannot be read was cut off by a power cut.
        for event in files.iter().filter_map(|file| folder::read(file)).map(Message::into_event) {
            by_session.entry(event.session).or_default().push(event);
        }
        for (session, events) in by_session {
            host.store.append_to_end(stream(host.device, session), events).await?;
        }
        files.iter().for_each(|file| inbox::remove(file));
    }
    Ok(())
}

async fn recorded(host: &Host, session: SessionId, key: RecordKey) -> Result<Option<Event>> {
    let stream = stream(host.device, session);
    let start = (host.store.version(stream).await? - RECENT_EVENTS).max(StreamVersion::ZERO);
    let recent = StreamReader::new(&host.store, stream).after(start).await?;
    Ok(recent.into_iter().find(|it| it.event.key == key && !it.erased).map(|it| it.event))
}

/// Whether hooks on this machine have reported anything of `session`.
pub async fn has_reported(host: &Host, session: SessionId) -> Result<bool> {
    Ok(host.store.version(stream(host.device, session)).await? > StreamVersion::ZERO)
}

/// What `session` is asking, the oldest question first.
pub async fn open_questions(host: &Host, session: SessionId) -> Result<Vec<Question>> {
    let mut questions = Vec::new();
    for open in OpenQuestion::all(&host.paths).iter().filter(|it| it.asker.session == session) {
        let asked = recorded(host, session, open.id).await?;
        questions.extend(asked.as_ref().and_then(Question::of).map(|mut question| {
            question.details.is_terminal_only = !open.can_be_answered(&host.paths);
            question
        }));
    }
    Ok(questions)
}

/// Answers the question `id` of `session`, and returns once its hook has taken the answer.
pub async fn answer(host: &Host, session: SessionId, id: RecordKey, answer: Answer) -> Result<()> {
    let paths = &host.paths;
    let open = OpenQuestion::all(paths).into_iter().find(|it| it.id == id);
    let asked = open_questions(host, session).await?.into_iter().find(|it| it.id == id);
    let (open, asked) = open.zip(asked).ok_or(Error::NoSuchQuestion)?;
    if asked.details.is_terminal_only {
        return Err(Error::Refused("this can be answered only in the agent's own terminal".into()));
    }
    if matches!(answer, Answer::ApproveWith(_)) {
        let advice = "this agent takes no comment with an approval. Approve it without one, or ask for changes";
        return Err(Error::Invalid(advice.into()));
    }
    let (allowed, content) = answer.for_question(&asked.details)?;
    let given = GivenAnswer { allowed, words: content.text };
    open.offer(paths, &given).await.map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists => Error::NoSuchQuestion,
        _ => cannot_write(paths, cause),
    })?;
    record_inbox(host).await?;
    // The hook records a decision only if this answer came before one in the terminal.
    let decision = recorded(host, open.asker.caller, open.decision_key()).await?;
    decision.map(drop).ok_or(Error::NoSuchQuestion)
}
