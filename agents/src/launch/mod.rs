//! One run: starts the CLI, and records it until none of its processes is left.

mod acp;
mod bypass;
mod cursor_settings;
mod file_request;
mod gatekeeper;
mod installed;
mod invocation;
mod outcome;
mod probe;
mod timeouts;

use std::time::Duration;

use annals_domain::{Content, Fact, NoticeKind, TurnOutcome, text};
use annals_eventstore::Recorded;
use annals_sources::live::{Dialect, Line, Live};
use serde_json::json;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep_until},
};

pub use self::installed::{Installation, find_installations};
use self::{
    acp::{AcpSession, PermissionReply},
    file_request::FileRequest,
    gatekeeper::{Gatekeeper, ReplyChannel},
    invocation::Invocation,
    outcome::{CliOutcome, ExitEvidence, StopReason},
};
use crate::{
    clis::Gating,
    error::Result,
    process::{GuardedProcess, HookCall, ProcessExit, ProcessSpec, RunSocket},
    run_config::RunConfig,
    supervisor::{Recorder, RunContext, opening},
};

/// What waits for the log is bounded, so a CLI that outruns it is held back.
const MAX_WAITING_INPUTS: usize = 32;
/// For an ACP agent to end its turn once asked, and to exit once its input is closed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
const UNREADABLE_LINES_KEPT: usize = 10;
const UNREADABLE_BYTES_KEPT: usize = 2000;
const MAX_UNREADABLE_LINES: usize = 10_000;

/// Something that happened, for the run to take in turn.
pub(crate) enum CliInput {
    Lines(Vec<Vec<u8>>),
    /// The CLI did what no sound one does.
    Wild(String),
    Exited {
        exit: ProcessExit,
        stderr: String,
    },
    Hook(HookCall),
    /// A line of ACP for the agent.
    Send(String),
    Permission(Box<PermissionReply>),
    File(Box<FileRequest>),
    /// The ACP conversation is over, with this fault if any.
    Concluded(Option<String>),
    Request(Box<Recorded>),
}

struct CliRun<'a> {
    plan: &'a RunConfig,
    context: &'a RunContext,
    recorder: &'a mut Recorder,
    gatekeeper: Gatekeeper<'a>,
    live: Live,
    dialect: Dialect,
    inputs: mpsc::Sender<CliInput>,
    tasks: JoinSet<()>,
    /// To the ACP conversation, while there is one.
    conversation: Option<mpsc::UnboundedSender<String>>,
    vendor_id: Option<String>,
    started: Instant,
    last_heard: Option<Instant>,
    unreadable: usize,
    garbled: Option<String>,
    stop: Option<StopReason>,
    /// When to have the guard end it, if that is yet to be done.
    stop_at: Option<Instant>,
    /// The CLI's settings for this run, which go when it is over.
    _settings: Option<tempfile::TempDir>,
}

/// Runs `plan`. The session's lock is held on return, if `recorder` has come to know the session.
pub(crate) async fn run(
    plan: &RunConfig,
    context: &RunContext,
    recorder: &mut Recorder,
) -> Result<TurnOutcome> {
    let host = &context.shared.host;
    record_start(plan, context.heard, recorder);
    let (inputs, arrivals) = mpsc::channel(MAX_WAITING_INPUTS);
    let mut run = CliRun {
        plan,
        context,
        recorder,
        gatekeeper: Gatekeeper::new(host, plan, context.attendance),
        live: live_reader(plan),
        dialect: plan.agent.dialect,
        inputs,
        tasks: JoinSet::new(),
        conversation: None,
        vendor_id: plan.resume.clone(),
        started: Instant::now(),
        last_heard: None,
        unreadable: 0,
        garbled: None,
        stop: None,
        stop_at: None,
        _settings: None,
    };
    // Kimi names its session only when it is over, and has no history file to agree with.
    if plan.session.is_some() || plan.agent.dialect == Dialect::Kimi {
        run.open().await?;
        run.recorder.commit().await?;
    }
    let mut cancelled = context.cancelled.clone();
    let started = tokio::select! {
        started = run.start() => Some(started),
        true = async { cancelled.wait_for(|it| *it).await.is_ok() } => None,
    };
    let (exit, stderr) = match started {
        Some(Ok(child)) => run.supervise(child, arrivals).await?,
        Some(Err(cause)) => (ProcessExit::Unstartable(cause.to_string()), String::new()),
        None => {
            run.stop = Some(StopReason::Cancelled);
            (ProcessExit::Unknown, String::new())
        }
    };
    run.conclude(exit, stderr).await
}

impl CliRun<'_> {
    async fn start(&mut self) -> std::io::Result<GuardedProcess> {
        let (plan, host, socket) = (self.plan, &self.context.shared.host, RunSocket::open()?);
        let invocation = Invocation::of(plan, &socket.hook_command(&host.program), host).await?;
        record_warnings(plan, &invocation, self.recorder);
        self.gatekeeper.bypasses = (plan.agent.gating != Gating::PreApproved).then(<_>::default);
        let mut variables = host.environment.variables.clone();
        for (name, value) in &invocation.variables {
            match value {
                Some(value) => variables.insert((*name).into(), value.into()),
                None => variables.remove(*name),
            };
        }
        let launch = ProcessSpec {
            program: &invocation.program,
            arguments: &invocation.arguments,
            variables,
            folder: &plan.folder,
        };
        let mut child = GuardedProcess::start(&host.program, socket, launch, &self.inputs).await?;
        let Invocation { input: message, model, asking_mode, delegates_files, .. } = invocation;
        self._settings = invocation.settings;
        if self.dialect == Dialect::Acp {
            let (folder, resume) = (plan.folder.clone(), plan.resume.clone());
            let (lines, heard) = mpsc::unbounded_channel();
            let conversation =
                AcpSession { folder, resume, model, asking_mode, delegates_files, message };
            self.tasks.spawn(conversation.hold(heard, self.inputs.clone()));
            self.conversation = Some(lines);
        } else {
            child.write(message);
            child.close_input();
        }
        Ok(child)
    }

    async fn supervise(
        &mut self,
        mut child: GuardedProcess,
        mut arrivals: mpsc::Receiver<CliInput>,
    ) -> Result<(ProcessExit, String)> {
        let (mut cancelled, mut batch) = (self.context.cancelled.clone(), Vec::new());
        loop {
            let deadline = self.deadline();
            tokio::select! {
                _ = arrivals.recv_many(&mut batch, MAX_WAITING_INPUTS) => {}
                true = async { cancelled.wait_for(|it| *it).await.is_ok() }, if self.stop.is_none() => {
                    self.halt(StopReason::Cancelled, &mut child);
                }
                () = sleep_until(deadline.unwrap_or(self.started)), if deadline.is_some() => {}
            }
            self.recorder.tick();
            let mut exited = None;
            for input in batch.drain(..) {
                exited = exited.or(self.take(input, &mut child));
                self.collect();
            }
            if let Some(exited) = exited {
                return Ok(exited);
            }
            self.keep_time(&mut child).await;
            match self.stop {
                None => self.gatekeeper.advance(&mut self.live, self.recorder),
                Some(_) => self.gatekeeper.close(&mut self.live, self.recorder),
            }
            self.collect();
            if self.recorder.journal().is_none() && self.vendor_id.is_some() {
                self.open().await?;
            }
            self.recorder.commit().await?;
            self.gatekeeper.reply();
        }
    }

    fn take(
        &mut self,
        input: CliInput,
        child: &mut GuardedProcess,
    ) -> Option<(ProcessExit, String)> {
        match input {
            CliInput::Exited { exit, stderr } => return Some((exit, stderr)),
            CliInput::Lines(lines) => lines.iter().for_each(|line| self.read(line, child)),
            CliInput::Wild(what) => self.halt(StopReason::Wild(what), child),
            CliInput::Hook(HookCall { payload, reply }) => {
                self.last_heard = Some(Instant::now());
                if let Some(call) = self.live.hooked(&payload) {
                    self.gatekeeper.submit(call, ReplyChannel::Hook(reply, self.dialect));
                }
            }
            CliInput::Permission(request) if request.is_question() => request.decide(false),
            CliInput::File(request) => self.gatekeeper.submit_file(request, &mut self.live),
            CliInput::Permission(request) => match self.live.requested(&request.call()) {
                Some(call) => self.gatekeeper.submit(call, ReplyChannel::Acp(request)),
                None => request.decide(false),
            },
            CliInput::Send(line) => {
                self.live.sent(line.as_bytes());
                child.write(line + "\n");
            }
            CliInput::Concluded(fault) => {
                self.conversation = None;
                child.close_input();
                self.stop.get_or_insert(fault.map_or(StopReason::Lingering, StopReason::Refused));
                self.stop_at = Some(Instant::now() + SHUTDOWN_TIMEOUT);
            }
            CliInput::Request(request) => match request.event.fact {
                Fact::CancelRequested => self.halt(StopReason::Cancelled, child),
                Fact::PermissionAnswered { question, allowed } => {
                    self.last_heard = Some(Instant::now());
                    self.gatekeeper.answered(
                        question,
                        allowed,
                        &request.event.content,
                        &mut self.live,
                        self.recorder,
                    );
                }
                _ => {}
            },
        }
        None
    }

    fn read(&mut self, line: &[u8], child: &mut GuardedProcess) {
        if line.trim_ascii().is_empty() {
            return;
        }
        let kind = self.live.read(line);
        if let Line::Unreadable(fault) = kind {
            (self.unreadable, self.garbled) = (self.unreadable + 1, Some(fault));
            if self.unreadable <= UNREADABLE_LINES_KEPT {
                self.collect();
                let line = self.recorder.without_keys(&String::from_utf8_lossy(line));
                let kept = text::clip(line.trim_end(), UNREADABLE_BYTES_KEPT);
                self.recorder.note(format!("{} printed: {kept}", self.plan.agent.title));
            } else if self.unreadable == MAX_UNREADABLE_LINES {
                self.halt(StopReason::Wild("printed 10,000 lines that are not JSON".into()), child);
            }
            return;
        }
        (self.last_heard, self.garbled) = (Some(Instant::now()), None);
        if let Some(conversation) = self.conversation.as_ref().filter(|_| kind == Line::Call) {
            let _ = conversation.send(String::from_utf8_lossy(line).trim_end().into());
        }
    }

    /// Hands what the reader has told to the recorder.
    fn collect(&mut self) {
        if let Some(id) = self.live.vendor_id().filter(|id| self.vendor_id.as_deref() != Some(id)) {
            self.recorder.add(Fact::RunIdentified, Content::subject(id));
            self.vendor_id = Some(id.into());
        }
        for (fact, content) in self.live.take() {
            let missed = self.gatekeeper.missed(&fact, &content);
            self.recorder.add(fact, content);
            if let Some(warning) = missed {
                self.recorder.note(warning);
            }
        }
    }

    async fn open(&mut self) -> Result<()> {
        let known = (self.vendor_id.as_deref(), self.live.version());
        let journal = opening::identify(self.plan, self.context, known, self.recorder).await?;
        self.tasks.spawn(opening::listen(self.context, journal, self.inputs.clone()));
        Ok(())
    }

    async fn conclude(mut self, exit: ProcessExit, stderr: String) -> Result<TurnOutcome> {
        self.recorder.tick();
        self.gatekeeper.close(&mut self.live, self.recorder);
        let (ending, usage) = self.live.close();
        self.collect();
        if self.recorder.journal().is_none() {
            self.open().await?;
        }
        usage.into_iter().for_each(|usage| {
            _ = self.recorder.add(Fact::UsageReported(usage), Content::default())
        });
        let exit_code = if let ProcessExit::Status(code) = exit { Some(code.into()) } else { None };
        let evidence =
            ExitEvidence { stop: self.stop, ending, exit, stderr, garbled: self.garbled };
        let CliOutcome { outcome, reason, crashed } = evidence.verdict(&self.plan.agent);
        self.recorder.end(outcome, &reason, exit_code, crashed);
        self.recorder.commit().await?;
        Ok(outcome)
    }
}

fn record_start(plan: &RunConfig, heard: i64, recorder: &mut Recorder) {
    opening::begin(plan, heard, recorder);
    let input = (!plan.letters.is_empty()).then(|| json!({"letters": plan.letters})).into();
    recorder.add(Fact::PromptSubmitted, Content { input, ..Content::text(&plan.prompt) });
    if let Some(instruction) = plan.instruction {
        let told =
            Content { text: instruction.into(), ..Content::subject(format!("{} mode", plan.mode)) };
        recorder.add(Fact::NoticeGiven { notice: NoticeKind::Supervisor }, told);
    }
}

fn record_warnings(plan: &RunConfig, invocation: &Invocation, recorder: &mut Recorder) {
    opening::note_place(plan, recorder);
    if plan.agent.gating == Gating::PreApproved && invocation.program.is_absolute() {
        recorder.note(format!(
            "{} can only run with its calls approved beforehand. They are recorded, but no policy or rule can stop one.",
            plan.agent.title
        ));
    }
}

fn live_reader(plan: &RunConfig) -> Live {
    let model = plan.choices.model.as_deref().unwrap_or_default();
    Live::new(plan.agent.dialect, &plan.folder.to_string_lossy(), model, plan.spent)
}
