//! The one server of a home, and the background service that keeps it running.
//!
//! The service is two processes. The *supervisor* starts the *server*, which is what `annals serve`
//! runs too, and starts it again whenever it ends. Nothing here needs the database.

mod claim;
mod instance;
pub(crate) mod log;
pub(crate) mod manager;
pub(crate) mod program;
mod secret;
pub mod supervisor;
pub mod tokens;

use std::{
    fs::DirBuilder,
    io,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    time::{Duration, Instant},
};

use annals_config::Paths;
use rustix::process::{Pid, Signal, kill_process};
use serde::Serialize;

use self::{instance::ServerRecord, manager::LoginItem, supervisor::SupervisorRecord};
use crate::{Error, Result, environment};

pub use instance::{Endpoint, Instance, Role, preferred_port, remember_port};
pub use log::line as log_line;
pub use secret::{Secret, random_hex};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// The first start may download PostgreSQL, and the first after an upgrade migrates the store.
const START_PATIENCE: Duration = Duration::from_secs(600);
/// How long a supervisor may take to appear, and a process to end when it is asked to.
const PROCESS_PATIENCE: Duration = Duration::from_secs(20);

/// The base address of this home's server, such as `http://127.0.0.1:4747`, if one runs.
///
/// It holds no token. It costs one small read, so a hook can call it.
pub fn address(paths: &Paths) -> Option<String> {
    endpoint(paths).map(|endpoint| endpoint.address())
}

/// Where this home's server listens, if one runs.
pub fn endpoint(paths: &Paths) -> Option<Endpoint> {
    claim::read::<ServerRecord>(paths)?.endpoint
}

/// How the service stands.
#[derive(Serialize)]
pub struct Status {
    /// Whether a server runs, be it the service's or that of `annals serve`.
    pub running: bool,
    /// Its base address, which holds no token.
    pub url: Option<String>,
    /// Whether systemd or launchd starts the service at login.
    pub starts_at_login: bool,
    /// The server's process.
    pub pid: Option<u32>,
    /// The process that starts the server again when it ends.
    pub supervisor_pid: Option<u32>,
    /// Whether the server is that of `annals serve`.
    pub in_foreground: bool,
    /// Why the service's server last failed to start, while there is none.
    pub problem: Option<String>,
    /// From [`start`]: why the service manager was done without.
    #[serde(skip)]
    pub warning: Option<String>,
    /// The service's log.
    pub log: String,
}

/// How the service stands now.
pub fn status(paths: &Paths) -> Status {
    let server = claim::read::<ServerRecord>(paths);
    let supervisor = claim::read::<SupervisorRecord>(paths);
    let url = server.as_ref().and_then(|it| it.endpoint.as_ref()).map(Endpoint::address);
    Status {
        running: url.is_some(),
        starts_at_login: LoginItem::of(paths, &environment()).is_some_and(|it| it.is_enabled()),
        pid: server.as_ref().map(|it| it.pid),
        supervisor_pid: supervisor.as_ref().map(|it| it.pid),
        in_foreground: server.is_some_and(|it| it.role == Role::Foreground),
        problem: supervisor.and_then(|it| it.problem).filter(|_| url.is_none()),
        warning: None,
        url,
        log: log::file(paths).display().to_string(),
    }
}

/// Starts the service unless it runs, and waits until it serves. If it starts at login, its manager
/// is asked to. While `annals serve` runs, the service waits to take over from that.
pub async fn start(paths: &Paths) -> Result<Status> {
    let supervisor = || claim::read::<SupervisorRecord>(paths);
    // One whose program was moved away could never start a server again.
    // One that is failing gets this process's environment, and no pause.
    let is_failing = |it: &SupervisorRecord| it.problem.is_some() && endpoint(paths).is_none();
    if supervisor().is_some_and(|it| !it.program.exists() || is_failing(&it)) {
        end(|| supervisor().map(|it| it.pid)).await?;
    }
    let mut warning = None;
    if supervisor().is_none() {
        let item = LoginItem::of(paths, &environment()).filter(LoginItem::is_enabled);
        let asked = item.map(|item| item.start());
        let is_managed = matches!(asked, Some(Ok(())))
            && until(PROCESS_PATIENCE / 4, || supervisor().is_some()).await;
        warning = asked.filter(|_| !is_managed).map(|asked| {
            let reason = asked.err().map_or("it did not start it".into(), |error| error.message);
            format!("it was started without the service manager: {reason}")
        });
        if !is_managed {
            supervisor::spawn(paths)?;
            until(PROCESS_PATIENCE, || supervisor().is_some()).await;
        }
    }
    let has_failed = || supervisor().is_none_or(|it| it.problem.is_some());
    until(START_PATIENCE, || endpoint(paths).is_some() || has_failed()).await;
    let status = status(paths);
    if status.running {
        return Ok(Status { warning, ..status });
    }
    end(|| supervisor().map(|it| it.pid)).await?;
    let reason = status.problem.unwrap_or_else(|| log::last_error(paths, u64::MAX));
    Err(Error::failed(format!("the service did not start: {reason}\nIts log is {}", status.log)))
}

/// Stops the service and whichever server runs, and says whether there was either.
pub async fn stop(paths: &Paths) -> Result<bool> {
    let supervisor = || claim::read::<SupervisorRecord>(paths).map(|it| it.pid);
    let server = || claim::read::<ServerRecord>(paths).map(|it| it.pid);
    // The server may have been replacing a supervisor that was killed.
    Ok(end(supervisor).await? | end(server).await? | end(supervisor).await?)
}

/// Like [`stop`], but leaves an `annals serve` running.
pub(crate) async fn stop_supervised(paths: &Paths) -> Result<bool> {
    match status(paths).in_foreground {
        true => end(|| claim::read::<SupervisorRecord>(paths).map(|it| it.pid)).await,
        false => stop(paths).await,
    }
}

/// Ends the server but not the supervisor, which starts another. Says whether there was one.
pub(crate) async fn stop_server(paths: &Paths) -> Result<bool> {
    end(|| claim::read::<ServerRecord>(paths).map(|it| it.pid)).await
}

/// Ends the process that `find` gives, by force if need be, and says whether there was one.
async fn end(find: impl Fn() -> Option<u32>) -> Result<bool> {
    let Some(pid) = find() else { return Ok(false) };
    for signal in [Signal::TERM, Signal::KILL] {
        send(pid, signal);
        // A suspended process takes the signal only once it continues.
        send(pid, Signal::CONT);
        if until(PROCESS_PATIENCE, || find() != Some(pid)).await {
            return Ok(true);
        }
    }
    Err(Error::failed(format!("process {pid} could not be stopped. It may be another user's")))
}

fn send(pid: u32, signal: Signal) {
    if let Some(pid) = pid.try_into().ok().and_then(Pid::from_raw) {
        // It may have ended by itself.
        let _ = kill_process(pid, signal);
    }
}

async fn until(patience: Duration, holds: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !holds() {
        if started.elapsed() > patience {
            return false;
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
    true
}

fn file(paths: &Paths, name: &str) -> PathBuf {
    paths.home().join("service").join(name)
}

/// Like [`file`], once its folder exists. That is private even if the home is not.
fn file_to_write(paths: &Paths, name: &str) -> Result<PathBuf> {
    let folder = file(paths, "");
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
    created.map_err(cannot("create", &folder))?;
    Ok(folder.join(name))
}

pub(crate) fn cannot(action: &'static str, path: &std::path::Path) -> impl Fn(io::Error) -> Error {
    move |cause| annals_config::Error::io(action, path, cause).into()
}
