//! The supervisor's side of a guard.

use std::{
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{UnixListener, unix::OwnedWriteHalf},
    process::{self, Command},
    sync::{mpsc, watch},
    task::JoinSet,
};

use super::{ProcessEvent, ProcessExit, ProcessSpec, hook, streams};
use crate::util::{os, quoted};

const GUARD_START_TIMEOUT: Duration = Duration::from_secs(60);

/// A message from a guard to its supervisor, sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub(super) enum GuardReport {
    Started(i32),
    Ended(ProcessExit),
}

/// A run's socket, in a folder that only its owner can enter.
pub(crate) struct RunSocket {
    listener: UnixListener,
    path: PathBuf,
    folder: TempDir,
}

impl RunSocket {
    pub fn open() -> io::Result<Self> {
        let folder = os::private_folder("annals-run-")?;
        let path = folder.path().join("socket");
        Ok(Self { listener: UnixListener::bind(&path)?, path, folder })
    }

    /// The shell command that puts a call to the gate. CLIs block a call only on exit status 2, so
    /// every failure exits with that.
    pub fn hook_command(&self, annals: &Path) -> String {
        format!("{} agents hook {} || exit 2", quoted(annals), quoted(&self.path))
    }
}

impl ProcessSpec<'_> {
    pub(super) fn spawn_guard(
        self,
        annals: &Path,
        socket: &RunSocket,
    ) -> io::Result<process::Child> {
        let mut command = Command::new(annals);
        command.args(["agents", "guard", "--"]).arg(&socket.path).arg(self.folder);
        command.arg(self.program).args(self.arguments).env_clear().envs(self.variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    }
}

/// A running CLI or shell command. Dropping this ends it.
pub(crate) struct GuardedProcess {
    stdin: Option<mpsc::UnboundedSender<String>>,
    pub(super) guard: OwnedWriteHalf,
    _tasks: JoinSet<()>,
    _folder: TempDir,
}

impl GuardedProcess {
    /// Starts the process. Its output and hook calls arrive on `events`, with
    /// [`ProcessEvent::Exited`] last.
    pub async fn start(
        annals: &Path,
        socket: RunSocket,
        launch: ProcessSpec<'_>,
        events: &mpsc::Sender<ProcessEvent>,
    ) -> io::Result<Self> {
        Self::attach(launch.spawn_guard(annals, &socket)?, socket, events).await
    }

    pub(super) async fn attach(
        mut guard: process::Child,
        socket: RunSocket,
        events: &mpsc::Sender<ProcessEvent>,
    ) -> io::Result<Self> {
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (guard.stdin.take(), guard.stdout.take(), guard.stderr.take())
        else {
            return Err(io::Error::other("it has no pipes"));
        };
        // The guard connects before it starts the CLI, so the first connection cannot be a hook's.
        let (connection, _) = tokio::select! {
            biased;
            called = tokio::time::timeout(GUARD_START_TIMEOUT, socket.listener.accept()) => called??,
            _ = guard.wait() => return Err(io::Error::other("Annals' guard process failed")),
        };
        let (reports, commands) = connection.into_split();
        let (mut tasks, (lines, unsent)) = (JoinSet::new(), mpsc::unbounded_channel());
        tasks.spawn(streams::stdin(stdin, unsent));
        tasks.spawn(hook::serve(socket.listener, events.clone()));
        let events = events.clone();
        tasks.spawn(async move {
            let (is_gone, gone) = watch::channel(false);
            let exit = async {
                let exit = follow(BufReader::new(reports)).await;
                let _ = guard.wait().await;
                is_gone.send_replace(true);
                exit
            };
            let (exit, (), stderr) = tokio::join!(
                exit,
                streams::stdout(stdout, gone.clone(), &events),
                streams::stderr(stderr, gone, &events)
            );
            let _ = events.send(ProcessEvent::Exited { exit, stderr }).await;
        });
        Ok(Self { stdin: Some(lines), guard: commands, _tasks: tasks, _folder: socket.folder })
    }

    pub fn write(&self, text: String) {
        // If the CLI has stopped reading, its output or its silence will show that.
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(text));
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Tells the guard to interrupt the CLI, and shortly afterwards to kill whatever is left.
    pub async fn stop(&mut self) {
        // If the guard is gone, so is the CLI.
        let _ = self.guard.write_all(b"\n").await;
    }
}

async fn follow(reports: impl AsyncBufReadExt + Unpin) -> ProcessExit {
    let (mut lines, mut group) = (reports.lines(), None);
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str(&line) {
            Ok(GuardReport::Started(pid)) => group = Pid::from_raw(pid),
            Ok(GuardReport::Ended(exit)) => return exit,
            Err(_) => break,
        }
    }
    if let Some(group) = group {
        let _ = kill_process_group(group, Signal::KILL);
    }
    ProcessExit::Unknown
}
