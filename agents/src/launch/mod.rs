//! One run of a vendor's CLI: starts it, and records it until none of its processes is left.

mod acp;
mod bypass;
mod cursor_settings;
mod file_request;
mod gatekeeper;
mod history;
mod installed;
mod invocation;
mod outcome;
mod probe;
mod start;

use std::time::Duration;

use annals_domain::{Content, Fact, TurnOutcome, text};
use annals_eventstore::RecordedEvent;
use annals_sources::live::{Dialect, LineKind, LiveReader};
use futures_util::future::BoxFuture;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep_until},
};

pub(crate) use self::history::import_history;
use self::{
    acp::{AcpSession, PermissionReply},
    file_request::FileRequest,
    gatekeeper::{Gatekeeper, ReplyChannel},
    history::CostLimit,
    invocation::Invocation,
    outcome::{CliOutcome, ExitEvidence, StopReason},
    start::{live_reader, record_start, record_warnings},
};
pub use self::{
    installed::{Installation, find_installations},
    start::BRIEF_SUBJECT,
};
use crate::{
    clis::Gating,
    error::Result,
    process::{GuardedProcess, HookCall, ProcessEvent, ProcessExit, ProcessSpec, RunSocket},
    run_config::RunConfig,
    supervisor::{Recorder, RunContext, opening},
};

/// The queue is bounded, so a CLI that prints faster than the log can take is slowed down.
const MAX_WAITING_INPUTS: usize = 32;
/// How long an ACP agent gets to end its turn when asked, and to exit once its input is closed.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(120);
const UNREADABLE_LINES_KEPT: usize = 10;
const UNREADABLE_BYTES_KEPT: usize = 2000;
const MAX_UNREADABLE_LINES: usize = 10_000;

/// Something that happened, for the run to handle in order.
enum CliInput {
    Process(ProcessEvent),
    /// A line of ACP to write to the agent.
    Send(String),
    Permission(Box<PermissionReply>),
    File(Box<FileRequest>),
    /// The ACP session is over, with its error if it failed.
    Concluded(Option<String>),
    /// An answer, a follow-up or a cancellation from the user.
    Request(Box<RecordedEvent>),
    /// The cost limit stops the run, for this reason.
    OverLimit(String),
}

struct CliRun<'a> {
    config: &'a RunConfig,
    context: &'a RunContext,
    recorder: &'a mut Recorder,
    gatekeeper: Gatekeeper<'a>,
    live: LiveReader,
    dialect: Dialect,
    inputs: mpsc::Sender<CliInput>,
    tasks: JoinSet<()>,
    /// Sends lines to the ACP session, while there is one.
    acp_session: Option<mpsc::UnboundedSender<String>>,
    vendor_id: Option<String>,
    started: Instant,
    last_output_at: Option<Instant>,
    unreadable: usize,
    garbled: Option<String>,
    /// Until the session is known, and it can be watched.
    cost_limit: Option<CostLimit>,
    stop: Option<StopReason>,
    /// When the guard is to end the CLI, if that is pending.
    stop_at: Option<Instant>,
    /// The CLI's temporary settings, which are deleted when the run is dropped.
    _settings: Option<tempfile::TempDir>,
}

/// Runs the CLI. If `recorder` has opened a session, its lock is still held on return.
pub(crate) fn run<'a>(
    config: &'a RunConfig,
    context: &'a RunContext,
    recorder: &'a mut Recorder,
) -> BoxFuture<'a, Result<TurnOutcome>> {
    Box::pin(async move {
        let host = &context.runtime.host;
        record_start(config, context.handled_requests, recorder);
        let (inputs, arrivals) = mpsc::channel(MAX_WAITING_INPUTS);
        // A worker's cost counts towards the limit of its group.
        let cost_limit = match config.cost_limit().filter(|_| !context.is_worker) {
            Some(cents) => {
                let agent = config.agent.recorded_as();
                Some(CostLimit::new(host, agent, cents, config.previous.session).await?)
            }
            None => None,
        };
        let mut run = CliRun {
            config,
            context,
            recorder,
            gatekeeper: Gatekeeper::new(host, config, context.attendance),
            live: live_reader(config),
            dialect: config.agent.dialect,
            inputs,
            tasks: JoinSet::new(),
            acp_session: None,
            vendor_id: config.previous.vendor_id.clone(),
            started: Instant::now(),
            last_output_at: None,
            unreadable: 0,
            garbled: None,
            cost_limit,
            stop: None,
            stop_at: None,
            _settings: None,
        };
        // Kimi names its session only at the end, and has no history file whose id must match.
        if config.previous.session.is_some() || config.agent.dialect == Dialect::Kimi {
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
    })
}

impl CliRun<'_> {
    async fn start(&mut self) -> std::io::Result<GuardedProcess> {
        let (config, host, socket) = (self.config, &self.context.runtime.host, RunSocket::open()?);
        let invocation = Invocation::of(config, &socket.hook_command(&host.program), host).await?;
        record_warnings(config, &invocation, self.recorder);
        self.gatekeeper.bypasses = (config.agent.gating != Gating::PreApproved).then(<_>::default);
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
            folder: &config.workspace.folder,
        };
        let events = self.forward(CliInput::Process);
        let mut child = GuardedProcess::start(&host.program, socket, launch, &events).await?;
        let Invocation { input: message, model, asking_mode, delegates_files, .. } = invocation;
        self._settings = invocation.settings;
        if self.dialect == Dialect::Acp {
            let (folder, resume) =
                (config.workspace.folder.clone(), config.previous.vendor_id.clone());
            let (lines, incoming_lines) = mpsc::unbounded_channel();
            let acp_session =
                AcpSession { folder, resume, model, asking_mode, delegates_files, message };
            self.tasks.spawn(acp_session.run(incoming_lines, self.inputs.clone()));
            self.acp_session = Some(lines);
        } else {
            child.write(message);
            child.close_input();
        }
        Ok(child)
    }

    /// A channel whose items join the run's inputs, in their order.
    fn forward<T: Send + 'static>(&mut self, wrap: fn(T) -> CliInput) -> mpsc::Sender<T> {
        let ((sender, mut items), inputs) = (mpsc::channel(1), self.inputs.clone());
        self.tasks.spawn(async move {
            while let Some(item) = items.recv().await
                && inputs.send(wrap(item)).await.is_ok()
            {}
        });
        sender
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
            self.enforce_deadlines(&mut child).await;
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
            CliInput::Process(ProcessEvent::Exited { exit, stderr }) => {
                return Some((exit, stderr));
            }
            CliInput::Process(ProcessEvent::Lines(lines)) => {
                lines.iter().for_each(|line| self.read(line, child))
            }
            CliInput::Process(ProcessEvent::Misbehaved(what)) => {
                self.halt(StopReason::Misbehaved(what), child)
            }
            CliInput::Process(ProcessEvent::Hook(HookCall { payload, reply })) => {
                self.last_output_at = Some(Instant::now());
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
                self.acp_session = None;
                child.close_input();
                self.stop.get_or_insert(fault.map_or(StopReason::Lingering, StopReason::Refused));
                self.stop_at = Some(Instant::now() + SHUTDOWN_TIMEOUT);
            }
            CliInput::OverLimit(reason) => self.halt(StopReason::OverLimit(reason), child),
            CliInput::Request(request) => match request.event.fact {
                Fact::CancelRequested => match request.event.content.text.as_str() {
                    "" => self.halt(StopReason::Cancelled, child),
                    reason => self.halt(StopReason::OverLimit(reason.into()), child),
                },
                Fact::PermissionAnswered { question, allowed } => {
                    self.last_output_at = Some(Instant::now());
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
        if let LineKind::Unreadable(fault) = kind {
            (self.unreadable, self.garbled) = (self.unreadable + 1, Some(fault));
            if self.unreadable <= UNREADABLE_LINES_KEPT {
                self.collect();
                let line = self.recorder.without_keys(&String::from_utf8_lossy(line));
                let kept = text::clip(line.trim_end(), UNREADABLE_BYTES_KEPT);
                self.recorder.note(format!("{} printed: {kept}", self.config.agent.title));
            } else if self.unreadable == MAX_UNREADABLE_LINES {
                self.halt(
                    StopReason::Misbehaved("printed 10,000 lines that are not JSON".into()),
                    child,
                );
            }
            return;
        }
        (self.last_output_at, self.garbled) = (Some(Instant::now()), None);
        if let Some(acp_session) = self.acp_session.as_ref().filter(|_| kind == LineKind::Call) {
            let _ = acp_session.send(String::from_utf8_lossy(line).trim_end().into());
        }
    }

    /// Passes the events that the reader has produced to the recorder.
    fn collect(&mut self) {
        if let Some(id) = self.live.vendor_id().filter(|id| self.vendor_id.as_deref() != Some(id)) {
            self.recorder.add(Fact::RunIdentified, Content::subject(id));
            self.vendor_id = Some(id.into());
        }
        for (fact, content) in self.live.take() {
            let bypass_warning = self.gatekeeper.bypass_warning(&fact, &content);
            self.recorder.add(fact, content);
            if let Some(warning) = bypass_warning {
                self.recorder.note(warning);
            }
        }
    }

    async fn open(&mut self) -> Result<()> {
        let known = (self.vendor_id.as_deref(), self.live.version());
        let journal = opening::identify(self.config, self.context, known, self.recorder).await?;
        let requests = self.forward(CliInput::Request);
        self.tasks.spawn(opening::listen(self.context, journal, requests));
        if let Some(limit) = self.cost_limit.take() {
            let inputs = self.inputs.clone();
            self.tasks.spawn(async move {
                let _ =
                    inputs.send(CliInput::OverLimit(limit.reached(journal.session).await)).await;
            });
        }
        Ok(())
    }

    fn halt(&mut self, why: StopReason, child: &mut GuardedProcess) {
        if self.stop.is_some() {
            return;
        }
        self.stop_at = Some(Instant::now());
        if let (StopReason::Cancelled, Some(_), Some(id)) =
            (&why, &self.acp_session, &self.vendor_id)
        {
            child.write(acp::cancellation(id));
            self.stop_at = Some(Instant::now() + SHUTDOWN_TIMEOUT);
        }
        self.stop = Some(why);
    }

    /// How long the CLI may stay silent, and when that time is up.
    fn silence(&self) -> (Duration, Instant) {
        let allowed = self.config.settings.max_silence;
        let allowed = if self.last_output_at.is_some() || self.dialect == Dialect::Kimi {
            allowed
        } else {
            allowed.min(FIRST_OUTPUT_TIMEOUT)
        };
        (allowed, self.last_output_at.unwrap_or(self.started) + allowed)
    }

    fn time_limit(&self) -> Option<Instant> {
        self.started.checked_add(Duration::from_secs(self.config.options.timeout_seconds?))
    }

    fn deadline(&self) -> Option<Instant> {
        let timeout = self.gatekeeper.deadline().unwrap_or(self.silence().1);
        if self.stop.is_some() {
            self.stop_at
        } else {
            Some(timeout.min(self.time_limit().unwrap_or(timeout)))
        }
    }

    async fn enforce_deadlines(&mut self, child: &mut GuardedProcess) {
        let (now, (allowed, silent_until)) = (Instant::now(), self.silence());
        if self.time_limit().is_some_and(|limit| limit <= now) {
            let seconds = self.config.options.timeout_seconds.unwrap_or_default();
            self.halt(
                StopReason::Misbehaved(format!("passed its time limit of {seconds} s")),
                child,
            );
        } else if let Some(expires_at) = self.gatekeeper.deadline() {
            if expires_at <= now {
                self.last_output_at = Some(now);
                self.gatekeeper.expire_question(&mut self.live, self.recorder);
            }
        } else if silent_until <= now && self.live.has_ended() {
            self.halt(StopReason::Lingering, child);
        } else if silent_until <= now {
            let what =
                format!("reported nothing for {} s (agents.silenceSeconds)", allowed.as_secs());
            self.halt(StopReason::Misbehaved(what), child);
        }
        if self.stop_at.take_if(|at| *at <= Instant::now()).is_some() {
            child.stop().await;
        }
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
        let CliOutcome { outcome, reason, crashed } = evidence.outcome(&self.config.agent);
        self.recorder.end(outcome, &reason, exit_code, crashed);
        self.recorder.commit().await?;
        Ok(outcome)
    }
}
