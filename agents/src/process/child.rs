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

/// What a guard tells its supervisor, a line each.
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

    /// The shell command that puts a call to the gate. Only the status 2 blocks a call, so every
    /// failure becomes that.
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

/// A running CLI, or a command of the built-in agent's. Dropping this ends it too.
pub(crate) struct GuardedProcess {
    stdin: Option<mpsc::UnboundedSender<String>>,
    pub(super) guard: OwnedWriteHalf,
    _tasks: JoinSet<()>,
    _folder: TempDir,
}

impl GuardedProcess {
    /// All that it does arrives on `inputs`, and [`ProcessEvent::Exited`] last.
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
        // The guard calls before it starts the CLI, so the first caller is no hook.
        let (connection, _) = tokio::select! {
            biased;
            called = tokio::time::timeout(GUARD_START_TIMEOUT, socket.listener.accept()) => called??,
            _ = guard.wait() => return Err(io::Error::other("Annals' guard process failed")),
        };
        let (reports, orders) = connection.into_split();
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
        Ok(Self { stdin: Some(lines), guard: orders, _tasks: tasks, _folder: socket.folder })
    }

    pub fn write(&self, text: String) {
        // A CLI that has stopped reading is found out by what it prints, or does not.
        let _ = self.stdin.as_ref().map(|stdin| stdin.send(text));
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// Has the guard interrupt the CLI, and a moment later kill whatever is left.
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
