//! The guard process itself. It passes its standard streams on to the CLI untouched.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, ErrorKind, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::Command,
    time::Duration,
};

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    signal::unix::{SignalKind, signal},
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{
    ProcessExit, RUN_VARIABLE, SupervisorDied,
    child::GuardReport,
    descendants::{self, ADOPTS_ORPHANS, MARK_VARIABLE},
    standby,
};
use crate::sandbox::{self, Broker, Sandbox};

/// A program can be missing or busy for a moment, as while it updates itself.
const RETRY_AFTER_MILLIS: [u64; 3] = [100, 200, 400];
/// How long an interrupted CLI gets to finish writing its history file.
const GRACE: Duration = Duration::from_secs(3);
const SWEEP_INTERVAL: Duration = Duration::from_millis(20);
/// A process that has become another user's cannot be killed.
const MAX_SWEEPS: u32 = 250;

/// Runs `program` in `folder` for the supervisor at `socket`. No descendant outlives this.
pub async fn run_guard(
    socket: &Path,
    folder: &Path,
    program: &Path,
    arguments: &[OsString],
) -> io::Result<SupervisorDied> {
    // Detach from the terminal, since its keyboard and Ctrl-C belong to the supervisor.
    process::setsid()?;
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    let mut terminated = signal(SignalKind::terminate())?;
    let is_standby = env::var_os(standby::VARIABLE).is_some();
    let connection = UnixStream::connect(socket).await;
    if is_standby && connection.as_ref().is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused)
    {
        remove_socket(socket);
    }
    let mut supervisor = BufReader::new(connection?);

    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).process_group(0);
    command.env(RUN_VARIABLE, "1").env("PWD", folder).env_remove("ANNALS_DATABASE_URL");
    command.env_remove(sandbox::VARIABLE).env_remove(standby::VARIABLE);
    let mark = uuid::Uuid::new_v4().to_string();
    if !ADOPTS_ORPHANS {
        command.env(MARK_VARIABLE, &mark);
    }
    if is_standby {
        let mut line = String::new();
        tokio::select! {
            _ = supervisor.read_line(&mut line) => {}
            _ = terminated.recv() => {}
        }
        // A partial line is not valid JSON, so a truncated command is never run.
        let Ok(argument) = serde_json::from_str::<String>(&line) else {
            remove_socket(socket);
            return Ok(SupervisorDied(false));
        };
        command.arg(argument);
    }
    let sandbox = env::var_os(sandbox::VARIABLE)
        .map(|it| serde_json::from_slice::<Sandbox>(it.as_encoded_bytes()))
        .transpose()?;
    let mut broker = None;
    let spawn = || match &sandbox {
        Some(sandbox) => Broker::spawn(sandbox, &mut command).map(|(child, its_broker)| {
            broker = Some(its_broker);
            child
        }),
        None => command.spawn(),
    };
    let exit = match with_retries(spawn).await.map(|child| Pid::from_child(&child)) {
        Ok(child) => {
            let _ = report(&mut supervisor, &GuardReport::Started(child.as_raw_pid())).await;
            let (tell, mut exited) = oneshot::channel();
            let mut reaper = tokio::task::spawn_blocking(move || reap(child, tell));
            let mut exit = tokio::select! {
                exit = &mut exited => exit.ok(),
                _ = supervisor.read_u8() => None,
                _ = terminated.recv() => None,
            };
            // A process that hides its mark can be found only while its parent lives.
            let mut known = if ADOPTS_ORPHANS || exit.is_some() {
                Vec::new()
            } else {
                descendants::find(&mark)
            };
            if exit.is_none() {
                let _ = process::kill_process_group(child, Signal::INT);
                exit = timeout(GRACE, &mut exited).await.ok().and_then(Result::ok);
            }
            // Usually nothing is left, and then the slow scan of all processes can be skipped.
            let mut is_clear = ADOPTS_ORPHANS && timeout(SWEEP_INTERVAL, &mut reaper).await.is_ok();
            for _ in 0..MAX_SWEEPS {
                if is_clear {
                    break;
                }
                let _ = process::kill_process_group(child, Signal::KILL);
                let left = Vec::from_iter(known.drain(..).chain(descendants::find(&mark)));
                for pid in &left {
                    let _ = process::kill_process(*pid, Signal::KILL);
                }
                is_clear = match ADOPTS_ORPHANS {
                    true => timeout(SWEEP_INTERVAL, &mut reaper).await.is_ok(),
                    false => left.is_empty() && reaper.is_finished(),
                };
                if !ADOPTS_ORPHANS && !is_clear {
                    sleep(SWEEP_INTERVAL).await;
                }
            }
            exit.or(exited.try_recv().ok()).unwrap_or(ProcessExit::Unknown)
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound && !program.is_absolute() => {
            ProcessExit::Missing
        }
        Err(cause) => ProcessExit::Unstartable(cause.to_string()),
    };
    if let Some(broker) = broker {
        // The supervisor puts this after the command's own output.
        let _ = io::stderr().write_all(broker.finish().as_bytes());
    }
    let is_abandoned = report(&mut supervisor, &GuardReport::Ended(exit)).await.is_err();
    if is_abandoned {
        remove_socket(socket);
    }
    Ok(SupervisorDied(is_abandoned))
}

/// Removes the socket and its folder, which a dead supervisor has left behind.
fn remove_socket(socket: &Path) {
    let _ = fs::remove_file(socket).map(|()| socket.parent().map(fs::remove_dir));
}

async fn with_retries<T>(mut spawn: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let mut pauses = RETRY_AFTER_MILLIS.into_iter();
    loop {
        match (spawn(), pauses.next()) {
            (Ok(child), _) => return Ok(child),
            (Err(cause), None) => return Err(cause),
            (Err(_), Some(pause)) => sleep(Duration::from_millis(pause)).await,
        }
    }
}

async fn report(supervisor: &mut BufReader<UnixStream>, report: &GuardReport) -> io::Result<()> {
    supervisor.write_all(format!("{}\n", serde_json::to_string(report)?).as_bytes()).await
}

/// Waits for every child, adopted ones too, until there is none.
fn reap(cli: Pid, exited: oneshot::Sender<ProcessExit>) {
    let mut exited = Some(exited);
    while let Ok(Some((pid, status))) =
        rustix::io::retry_on_intr(|| process::wait(WaitOptions::empty()))
    {
        if let Some(exited) = exited.take_if(|_| pid == cli) {
            let signalled =
                status.terminating_signal().map_or(ProcessExit::Unknown, ProcessExit::Signal);
            let _ = exited.send(status.exit_status().map_or(signalled, ProcessExit::Status));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_spawn_is_tried_again_three_times() {
        for (failures, expected) in [(3, Some(4)), (4, None)] {
            let mut tries = 0;
            let spawned = with_retries(|| {
                tries += 1;
                if tries > failures { Ok(tries) } else { Err(ErrorKind::ExecutableFileBusy.into()) }
            });
            assert_eq!(spawned.await.ok(), expected);
        }
    }
}
