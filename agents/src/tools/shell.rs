//! One command, from its sandbox to the record of what it changed.

use std::{
    collections::HashMap,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use annals_domain::{Outcome, SessionId, agent::Tool, gate::Mode};
use annals_workspace::Repository;
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Attempt, Bench, Output, Prepared, jobs::Printed, off_thread, own_policy::OwnPolicy};
use crate::{
    PROVIDERS,
    invocation::quoted,
    plan::Plan,
    process::{Child, Exit, Launch, Socket},
    run::Input,
    runs::Shared,
    sandbox::{self, Sandbox},
    sync::Guarded,
};

/// Linux allows an argument 128 kB.
const MAX_COMMAND_BYTES: usize = 120_000;
const MAX_SECONDS: u64 = 24 * 3600;
const COMMIT_WITHIN: Duration = Duration::from_secs(120);
const UNATTENDED: [(&str, &str); 6] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
];
/// Of providers that Annals does not call itself.
const OTHER_KEYS: [&str; 11] = [
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_OPENAI_API_KEY",
    "COHERE_API_KEY",
    "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY",
    "GROQ_API_KEY",
    "MISTRAL_API_KEY",
    "TOGETHER_API_KEY",
    "XAI_API_KEY",
];
/// By these, git puts in the working tree what someone wrote earlier.
const BRINGS_FILES: [&str; 10] = [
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
const SAYS_BLOCKED: [&str; 4] =
    ["ermission denied", "peration not permitted", "EACCES", "cross-device link"];

#[derive(Deserialize)]
pub(super) struct Run {
    command: String,
    timeout_seconds: Option<u64>,
    #[serde(default)]
    background: bool,
    #[serde(default)]
    outside_sandbox: bool,
}

pub(super) struct Command {
    bench: Arc<Bench>,
    line: String,
    /// The id of the call that started it.
    call: String,
    timeout: Duration,
    is_confined: bool,
    may_write: bool,
}

pub(super) fn run(
    bench: Arc<Bench>,
    Run { command, timeout_seconds, background, outside_sandbox }: Run,
    call: String,
    mode: Mode,
) -> Attempt<Prepared> {
    if command.trim().is_empty() || command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Err("A command is text of at most 120 kB. Put a longer one in a file."
            .to_owned()
            .into());
    }
    let (has_sandbox, may_write) = (bench.plan.is_sandboxed(), mode.changes_files());
    if outside_sandbox && !may_write {
        return Err(Output::refused(format!("{mode} mode stays in the sandbox")).into());
    }
    let usual =
        bench.plan.defined.as_ref().map(|it| it.definition.exec_timeout).filter(|_| !background);
    let seconds = timeout_seconds.or(usual).filter(|seconds| *seconds > 0).unwrap_or(MAX_SECONDS);
    let timeout = Duration::from_secs(seconds.min(MAX_SECONDS));
    let own = Command {
        bench: bench.clone(),
        line: command.clone(),
        call,
        timeout,
        is_confined: has_sandbox && !outside_sandbox,
        may_write,
    };
    let mut prepared = Prepared::new(Tool::RunShell, &command, async move {
        if background {
            bench.jobs.start(own, bench.stop.child_token())
        } else {
            Ok(own.run(&Guarded::default(), &bench.stop).await)
        }
    });
    if has_sandbox && outside_sandbox {
        prepared.bid.always_ask("it would run outside the sandbox");
    }
    Ok(prepared)
}

/// Commits what a worker left in its worktree. The repository's hooks are the worker's to change,
/// so this is confined as it was.
pub(crate) async fn commit_leftovers(
    shared: &Arc<Shared>,
    plan: &Arc<Plan>,
    message: &str,
) -> Result<(), String> {
    let line = format!(
        "git add -A && if ! git diff --cached --quiet; then
            git config user.email >/dev/null || export GIT_AUTHOR_NAME=Annals GIT_COMMITTER_NAME=Annals EMAIL=annals@localhost
            git -c commit.gpgSign=false -c core.hooksPath=/dev/null commit -q -m {}; fi",
        quoted(Path::new(message))
    );
    let bench = Bench::new(
        shared.clone(),
        plan.clone(),
        SessionId(uuid::Uuid::nil()),
        CancellationToken::new(),
    );
    let command = Command {
        bench,
        line,
        call: String::new(),
        timeout: COMMIT_WITHIN,
        is_confined: plan.is_sandboxed(),
        may_write: true,
    };
    let output = command
        .execute(&Guarded::default(), &command.bench.stop)
        .await
        .map_err(|fault| fault.to_string())?;
    if output.outcome == Outcome::Ok { Ok(()) } else { Err(output.text) }
}

/// The environment of this process, less every provider's key and Annals' own settings.
pub(super) fn keyless_environment(shared: &Shared, plan: &Plan) -> HashMap<String, OsString> {
    let mut variables = shared.host.environment.variables.clone();
    variables.retain(|name, value| {
        let is_for_key =
            PROVIDERS.iter().any(|provider| provider.variables.contains(&name.as_str()));
        let holds_key = plan.keys.iter().any(|key| value.to_string_lossy().contains(key));
        !is_for_key
            && !OTHER_KEYS.contains(&name.as_str())
            && !holds_key
            && !name.starts_with("ANNALS_")
    });
    variables
}

impl Command {
    pub async fn run(self, printed: &Guarded<Printed>, stop: &CancellationToken) -> Output {
        let (shared, plan) = (self.bench.shared.clone(), self.bench.plan.clone());
        let before = off_thread(move || {
            let tracker =
                Repository::around(&plan.workspace).map(|_| shared.tracker(&plan.workspace));
            tracker.iter().for_each(|tracker| tracker.lock().begin());
            (tracker, OwnPolicy::of(shared, plan))
        });
        let Ok((tracker, policy)) = before.await else {
            return Output::failed("The workspace could not be read.");
        };
        let executed = self.execute(printed, stop).await;
        let mut output = executed
            .unwrap_or_else(|fault| Output::failed(format!("It could not be started: {fault}.")));
        let words = Vec::from_iter(self.line.split(|c: char| !c.is_ascii_alphabetic() && c != '-'));
        let brings_files = words.contains(&"git")
            && !words.contains(&"commit")
            && BRINGS_FILES.iter().any(|it| words.contains(it));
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
        Output { changes, warnings, watched: is_whole.then_some(self.call), ..output }
    }

    async fn execute(
        &self,
        printed: &Guarded<Printed>,
        stop: &CancellationToken,
    ) -> io::Result<Output> {
        let (sender, mut inputs) = mpsc::channel(16);
        let shell =
            ["/bin/bash", "/usr/bin/bash"].into_iter().map(Path::new).find(|it| it.is_file());
        let launch = Launch {
            program: shell.unwrap_or(Path::new("/bin/sh")),
            arguments: &["-c".into(), format!("exec 2>&1; {}", self.line)],
            variables: self.environment()?,
            folder: &self.bench.plan.folder,
        };
        let mut child =
            Child::start(&self.bench.shared.host.program, Socket::open()?, launch, &sender).await?;
        child.close_input();
        drop(sender);
        let (mut cut_short, mut timeout) = (None, std::pin::pin!(tokio::time::sleep(self.timeout)));
        let (exit, stderr) = loop {
            let why = tokio::select! {
                input = inputs.recv() => match input {
                    Some(Input::Exited { exit, stderr }) => break (exit, stderr),
                    Some(Input::Wild(fault)) => (Outcome::Failed, format!("It {fault}, and was ended.")),
                    Some(Input::Lines(lines)) => {
                        printed.lock().extend(&self.bench, lines);
                        continue;
                    }
                    Some(_) => continue,
                    None => break (Exit::Unknown, String::new()),
                },
                () = stop.cancelled(), if cut_short.is_none() => (Outcome::Interrupted, "It was stopped.".into()),
                () = &mut timeout, if cut_short.is_none() => (Outcome::Failed, format!(
                    "It was ended after {} s. Give it more timeout_seconds, or run it in the background.", self.timeout.as_secs())),
            };
            cut_short.get_or_insert(why);
            child.stop().await;
        };
        let text = printed.lock().take() + &stderr;
        Ok(self.output(text, exit, cut_short))
    }

    fn output(&self, mut text: String, exit: Exit, cut_short: Option<(Outcome, String)>) -> Output {
        let exit_code = if let Exit::Status(code) = exit { Some(code.into()) } else { None };
        let (outcome, ending) = cut_short.unwrap_or_else(|| match exit {
            Exit::Status(0) => (Outcome::Ok, String::new()),
            Exit::Status(code) => (Outcome::Failed, format!("Exit status {code}.")),
            Exit::Signal(signal) => (Outcome::Failed, format!("It was ended by signal {signal}.")),
            Exit::Missing => {
                (Outcome::Failed, "There is no shell, or the working folder is gone.".into())
            }
            Exit::Unstartable(why) => (Outcome::Failed, format!("It could not be started: {why}.")),
            Exit::Unknown => (Outcome::Unknown, "It was lost, so what it did is not known.".into()),
        });
        let may_be_blocked =
            self.is_confined && self.may_write && SAYS_BLOCKED.iter().any(|it| text.contains(it));
        if outcome != Outcome::Ok {
            let hint = if may_be_blocked {
                " If the sandbox blocked it, outside_sandbox asks the user for leave."
            } else {
                ""
            };
            text += &format!("\n[{ending}{hint}]");
        }
        Output { exit_code, ..Output::new(outcome, text) }
    }

    fn environment(&self) -> io::Result<HashMap<String, OsString>> {
        let Bench { shared, plan, scratch, .. } = &*self.bench;
        let mut variables = keyless_environment(shared, plan);
        variables.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
        if !self.is_confined {
            return Ok(variables);
        }
        if scratch.get().is_none() {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let _ = scratch.set(
                tempfile::Builder::new().prefix("annals-tmp-").permissions(private).tempdir()?,
            );
        }
        let mut own = Vec::from_iter(scratch.get().map(|it| it.path().to_owned()));
        variables.extend(own.iter().map(|folder| ("TMPDIR".into(), folder.into())));
        let locate =
            |path: &PathBuf| PathBuf::from(plan.locate(&shared.host, &path.to_string_lossy()));
        own.extend(plan.settings.engine.sandbox_writable.iter().map(locate));
        if self.may_write {
            own.extend(
                plan.limits.workspace.iter().map(PathBuf::from).chain(plan.git_folder.clone()),
            );
        }
        let sandbox = Sandbox::new(&plan.limits, own, &self.line, &shared.host.environment);
        variables.insert(sandbox::VARIABLE.into(), serde_json::to_string(&sandbox)?.into());
        Ok(variables)
    }
}
