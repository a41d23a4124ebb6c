//! Runs one shell command in its sandbox, and finds the files that it changed.

use std::{io, path::Path, sync::Arc, time::Duration};

use annals_domain::{Outcome, SessionId, gate::Mode};
use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{
    call::{PermissionRequest, PreparedCall},
    context::ToolContext,
    environment,
    jobs::{AwaitArgs, OutputBuffer},
    output::{ToolOutput, ToolResult},
    policy_snapshot::PolicySnapshot,
};
use crate::{
    gate::Tool,
    process::{GuardedProcess, ProcessEvent, ProcessExit, ProcessSpec, StandbyGuard},
    run_config::RunConfig,
    runtime::Runtime,
    sandbox::{BLOCKED, Grants},
    util::{UnpoisonedMutex, off_thread, quoted},
};

/// Linux limits one argument to 128 kB.
const MAX_COMMAND_BYTES: usize = 120_000;
const MAX_SECONDS: u64 = 24 * 3600;
const COMMIT_TIMEOUT: Duration = Duration::from_secs(120);
/// Git commands that put existing content into the working tree, for which the agent gets no
/// credit.
const GIT_RESTORING_COMMANDS: [&str; 10] = [
    "checkout",
    "cherry-pick",
    "merge",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
    "stash",
    "switch",
];
const BLOCKED_PHRASES: [&str; 4] =
    ["ermission denied", "peration not permitted", "EACCES", "cross-device link"];
const SIGNED_OUT_PHRASES: [&str; 7] = [
    "401",
    "Unauthorized",
    "ENEEDAUTH",
    "could not read Username",
    "uthentication failed",
    "auth login",
    "no token found",
];

#[derive(Deserialize)]
pub(super) struct ShellArgs {
    command: String,
    timeout_seconds: Option<u64>,
    #[serde(default)]
    background: bool,
    #[serde(default)]
    network: bool,
    #[serde(default)]
    outside_sandbox: bool,
}

#[derive(Clone)]
struct ShellCommand {
    context: Arc<ToolContext>,
    line: String,
    /// The id of the call that started it.
    call: String,
    timeout: Duration,
    /// None if it runs outside the sandbox.
    grants: Option<Arc<Grants>>,
    may_write: bool,
}

pub(super) fn run(
    context: Arc<ToolContext>,
    ShellArgs { command, timeout_seconds, background, network, outside_sandbox }: ShellArgs,
    call: String,
    mode: Mode,
) -> ToolResult<PreparedCall> {
    if command.trim().is_empty() || command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err("A command must be text of at most 120 kB. Put a longer one in a file."
            .to_owned()
            .into());
    }
    let (has_sandbox, may_write) = (context.config.is_sandboxed(), mode.changes_files());
    if outside_sandbox && !may_write {
        return Err(ToolOutput::refused(format!(
            "commands cannot leave the sandbox in {mode} mode"
        ))
        .into());
    }
    let usual = context
        .config
        .built_in
        .as_ref()
        .map(|it| it.definition.exec_timeout)
        .filter(|_| !background);
    let seconds = timeout_seconds.or(usual).filter(|seconds| *seconds > 0).unwrap_or(MAX_SECONDS);
    let timeout = Duration::from_secs(seconds.min(MAX_SECONDS));
    let grants = (has_sandbox && !outside_sandbox).then(|| {
        let ToolContext { runtime, config, .. } = &*context;
        // If the gate finds any cause, the command runs only once the user or their rule allows it.
        let decision = config
            .gate(&runtime.host)
            .decide(mode, &PermissionRequest::new(Tool::RunShell, &command).call);
        Arc::new(Grants::new(&command, &decision.causes, network, |it| {
            config.gate(&runtime.host).locate(it).into()
        }))
    });
    let question = match &grants {
        Some(grants) => network.then(|| grants.question()),
        None => has_sandbox.then(|| "it would run outside the sandbox".into()),
    };
    let own = ShellCommand {
        context: context.clone(),
        line: command.clone(),
        call,
        timeout,
        grants,
        may_write,
    };
    let mut prepared = PreparedCall::new(Tool::RunShell, &command, async move {
        if background {
            context.jobs.start(context.stop.child_token(), |buffer, stop| {
                Box::pin(async move { own.run(&buffer, &stop).await })
            })
        } else {
            Ok(own.run(&UnpoisonedMutex::default(), &context.stop).await)
        }
    });
    if let Some(question) = question {
        prepared.request.always_ask(question);
    }
    Ok(prepared)
}

/// Commits what a worker left in its worktree. This runs in the worker's sandbox, since the worker
/// could have changed the repository's hooks.
pub(crate) fn commit_worktree<'a>(
    runtime: &'a Arc<Runtime>,
    config: &'a Arc<RunConfig>,
    message: &'a str,
) -> BoxFuture<'a, Result<(), String>> {
    Box::pin(async move {
        let line = format!(
        "git add -A && if ! git diff --cached --quiet; then
            git config user.email >/dev/null || export GIT_AUTHOR_NAME=Annals GIT_COMMITTER_NAME=Annals EMAIL=annals@localhost
            git -c commit.gpgSign=false -c core.hooksPath=/dev/null commit -q -m {}; fi",
        quoted(Path::new(message))
    );
        let context = ToolContext::new(
            runtime.clone(),
            config.clone(),
            SessionId(uuid::Uuid::nil()),
            CancellationToken::new(),
        );
        let command = ShellCommand {
            context,
            line,
            call: String::new(),
            timeout: COMMIT_TIMEOUT,
            grants: config.is_sandboxed().then(Arc::default),
            may_write: true,
        };
        let output = command
            .execute(&UnpoisonedMutex::default(), &command.context.stop)
            .await
            .map_err(|fault| fault.to_string())?;
        if output.outcome == Outcome::Ok { Ok(()) } else { Err(output.text) }
    })
}

pub(super) fn await_output(context: Arc<ToolContext>, args: AwaitArgs) -> PreparedCall {
    PreparedCall::new(Tool::AwaitOutput, &args.job.to_string(), async move {
        context.jobs.wait(args).await
    })
}

impl ShellCommand {
    async fn run(
        self,
        buffer: &UnpoisonedMutex<OutputBuffer>,
        stop: &CancellationToken,
    ) -> ToolOutput {
        let context = self.context.clone();
        let before = off_thread(move || {
            let tracker = context.tracker();
            if let Some(tracker) = &tracker {
                tracker.lock().begin();
            }
            (tracker, PolicySnapshot::of(context.runtime.clone(), context.config.clone()))
        });
        let Ok((tracker, policy)) = before.await else {
            return ToolOutput::failed("The workspace could not be read.");
        };
        let executed = self.execute(buffer, stop).await;
        let mut output = executed.unwrap_or_else(|fault| {
            ToolOutput::failed(format!("It could not be started: {fault}."))
        });
        let words = Vec::from_iter(self.line.split(|c: char| !c.is_ascii_alphabetic() && c != '-'));
        let brings_files = words.contains(&"git")
            && !words.contains(&"commit")
            && GIT_RESTORING_COMMANDS.iter().any(|it| words.contains(it));
        let after = off_thread(move || {
            let warnings = policy.restore();
            let changes = tracker.map(|tracker| {
                let mut tracker = tracker.lock();
                tracker.end();
                tracker.changes(brings_files)
            });
            (warnings, changes.unwrap_or_default())
        });
        let (warnings, (changes, is_whole)) = after.await.unwrap_or_default();
        output.text.extend(warnings.iter().map(|warning| format!("\n[{warning}]")));
        ToolOutput { changes, warnings, watched: is_whole.then_some(self.call), ..output }
    }

    async fn execute(
        &self,
        buffer: &UnpoisonedMutex<OutputBuffer>,
        stop: &CancellationToken,
    ) -> io::Result<ToolOutput> {
        let (sender, mut events) = mpsc::channel(16);
        let mut child = self.start(&sender).await?;
        drop(sender);
        let (mut cut_short, mut timeout) = (None, std::pin::pin!(tokio::time::sleep(self.timeout)));
        let (exit, stderr) = loop {
            let why = tokio::select! {
                input = events.recv() => match input {
                    Some(ProcessEvent::Exited { exit, stderr }) => break (exit, stderr),
                    Some(ProcessEvent::Misbehaved(fault)) => (Outcome::Failed, format!("It {fault}, and was ended.")),
                    Some(ProcessEvent::Lines(lines)) => {
                        buffer.lock().extend(lines, |line, most| self.context.clip(line, most));
                        continue;
                    }
                    Some(_) => continue,
                    None => break (ProcessExit::Unknown, String::new()),
                },
                () = stop.cancelled(), if cut_short.is_none() => (Outcome::Interrupted, "It was stopped.".into()),
                () = &mut timeout, if cut_short.is_none() => (Outcome::Failed, format!(
                    "It was ended after {} s. Give it more timeout_seconds, or run it in the background.", self.timeout.as_secs())),
            };
            cut_short.get_or_insert(why);
            child.stop().await;
        };
        let mut text = buffer.lock().take();
        if !stderr.is_empty() && !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text += &stderr;
        Ok(self.output(text, exit, cut_short))
    }

    async fn start(&self, events: &mpsc::Sender<ProcessEvent>) -> io::Result<GuardedProcess> {
        let (ToolContext { runtime, config, standby, .. }, command) =
            (&*self.context, self.clone());
        let variables = off_thread(move || {
            environment::for_command(
                &command.context,
                &command.line,
                command.grants.as_deref(),
                command.may_write,
            )
        })
        .await
        .map_err(io::Error::other)??;
        let spawn = || {
            let shell =
                ["/bin/bash", "/usr/bin/bash"].into_iter().map(Path::new).find(|it| it.is_file());
            let launch = ProcessSpec {
                program: shell.unwrap_or(Path::new("/bin/sh")),
                arguments: &["-c".into()],
                variables: variables.clone(),
                folder: &config.workspace.folder,
            };
            StandbyGuard::spawn(&runtime.host.program, launch)
        };
        let waiting = standby.lock().take_if(|it| it.suits(&variables));
        let guard = waiting.map_or_else(spawn, Ok)?;
        let mut child = guard.start(&format!("exec 2>&1; {}", self.line), events).await?;
        child.close_input();
        // Workers keep no guard ready, since there can be many and each guard takes some megabytes.
        if config.placement.root.is_none() {
            *standby.lock() = spawn().ok();
        }
        Ok(child)
    }

    fn output(
        &self,
        mut text: String,
        exit: ProcessExit,
        cut_short: Option<(Outcome, String)>,
    ) -> ToolOutput {
        let exit_code = if let ProcessExit::Status(code) = exit { Some(code.into()) } else { None };
        let (outcome, ending) = cut_short.unwrap_or_else(|| match exit {
            ProcessExit::Status(0) => (Outcome::Ok, String::new()),
            ProcessExit::Status(code) => (Outcome::Failed, format!("Exit status {code}.")),
            ProcessExit::Signal(signal) => {
                (Outcome::Failed, format!("It was ended by signal {signal}."))
            }
            ProcessExit::Missing => {
                (Outcome::Failed, "There is no shell, or the working folder is gone.".into())
            }
            ProcessExit::Unstartable(why) => {
                (Outcome::Failed, format!("It could not be started: {why}."))
            }
            ProcessExit::Unknown => {
                (Outcome::Unknown, "Annals lost track of it, so its result is not known.".into())
            }
        });
        if outcome != Outcome::Ok {
            text += &format!("\n[{ending}{}]", self.hint(&text));
        }
        ToolOutput { exit_code, ..ToolOutput::new(outcome, text) }
    }

    /// Advice for a failure that the sandbox may have caused without noticing.
    fn hint(&self, text: &str) -> &'static str {
        let says = |signs: &[&str]| signs.iter().any(|it| text.contains(it));
        if self.grants.is_none() || text.contains(BLOCKED) {
            ""
        } else if self.may_write && says(&BLOCKED_PHRASES) {
            " The sandbox hides credentials, and keeps writes and sockets to the workspace. If that blocked it, outside_sandbox asks the user for permission."
        } else if says(&SIGNED_OUT_PHRASES) {
            " The sandbox hides credentials. If it needs to sign in, network: true asks the user for permission."
        } else {
            ""
        }
    }
}
