//! The process that keeps a server running. A service manager runs this too, so the service
//! behaves the same with one and without.

use std::{
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use annals_config::Paths;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::{process::Child, time::timeout};

use super::{
    cannot,
    claim::{self, Claim, Record},
    instance::ServerRecord,
    log, program,
};
use crate::Result;

/// The arguments that make `annals` the supervisor.
pub(super) const ARGUMENTS: [&str; 2] = ["service", "run"];
const SERVER_ARGUMENTS: [&str; 2] = ["service", "serve"];

const CHECK_EVERY: Duration = Duration::from_secs(4);
const STANDBY_CHECK_EVERY: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that ran for this long starts again at once. It is also the longest pause.
const STEADY_AFTER: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(super) struct SupervisorRecord {
    pub pid: u32,
    pub program: PathBuf,
    /// Why the last server could not start.
    pub problem: Option<String>,
}

impl Record for SupervisorRecord {
    const FILE: &str = "supervisor.json";
}

/// Starts a supervisor that outlives this process and its terminal.
pub(super) fn spawn(paths: &Paths) -> Result {
    let spawned = annals_cluster::spawn_detached(command(paths, ARGUMENTS)?);
    spawned.map_err(cannot("run", program::path()?))
}

fn command(paths: &Paths, arguments: [&str; 2]) -> Result<Command> {
    let mut command = Command::new(program::path()?);
    command.args(arguments).env("ANNALS_HOME", paths.home());
    command.stdin(Stdio::null()).stdout(log::open(paths)?).stderr(log::open(paths)?);
    Ok(command)
}

/// Keeps a server running until `stop`. Returns at once if the home has a supervisor.
pub async fn run(paths: &Paths, stop: impl Future<Output = ()>) -> Result {
    let record = SupervisorRecord {
        pid: std::process::id(),
        program: program::path()?.into(),
        problem: None,
    };
    let Some(claim) = Claim::take(paths, &record)? else { return Ok(()) };
    log::write(paths, concat!("The service starts, with Annals ", env!("CARGO_PKG_VERSION"), "."));
    let mut supervisor = Supervisor { paths, claim, record, server: None };
    tokio::select! {
        () = supervisor.keep_serving() => {}
        () = stop => log::write(paths, "The service stops."),
    }
    supervisor.end_server().await;
    Ok(())
}

struct Supervisor<'a> {
    paths: &'a Paths,
    claim: Claim<SupervisorRecord>,
    record: SupervisorRecord,
    server: Option<Child>,
}

impl Supervisor<'_> {
    /// Returns only if the home is deleted.
    async fn keep_serving(&mut self) {
        let (mut pause, mut upgrade) = (FIRST_PAUSE, program::Upgrade::default());
        loop {
            // That of `annals serve`, or of a supervisor that was killed.
            while claim::read::<ServerRecord>(self.paths).is_some() {
                log::limit(self.paths);
                tokio::time::sleep(STANDBY_CHECK_EVERY).await;
            }
            if self.claim.is_deleted() {
                return;
            }
            // The process keeps its id, so a service manager notices nothing.
            if upgrade.is_ready().await
                && let Ok(mut successor) = command(self.paths, ARGUMENTS)
            {
                let cause = successor.exec();
                log::write(self.paths, &format!("The new version could not be run: {cause}"));
            }
            let started = Instant::now();
            let served = self.serve_once().await;
            if self.claim.is_deleted() {
                return;
            }
            self.set_problem(served.err().map(|error| error.message));
            if started.elapsed() > STEADY_AFTER {
                pause = FIRST_PAUSE;
            }
            tokio::time::sleep(pause).await;
            pause = STEADY_AFTER.min(pause * 2);
        }
    }

    /// Runs a server until it ends. Fails if the server gave up, as opposed to crashing.
    async fn serve_once(&mut self) -> Result {
        let (paths, program) = (self.paths, program::path()?);
        let (mut command, logged) = (command(paths, SERVER_ARGUMENTS)?, log::size(paths));
        // The pages offer this folder for a new run.
        command.current_dir(std::env::home_dir().filter(|it| it.is_dir()).unwrap_or("/".into()));
        let spawned = tokio::process::Command::from(command).spawn();
        let server = self.server.insert(spawned.map_err(cannot("run", program))?);
        let status = loop {
            log::limit(paths);
            match timeout(CHECK_EVERY, server.wait()).await {
                Ok(ended) => break ended.map_err(cannot("wait for", program))?,
                Err(_) if self.claim.is_deleted() => return Ok(()),
                Err(_) if self.record.problem.is_some() && super::endpoint(paths).is_some() => {
                    self.record.problem = None;
                    let _ = self.claim.publish(&self.record);
                }
                Err(_) => {}
            }
        };
        if status.code() == Some(1) {
            let written = log::size(paths).saturating_sub(logged);
            return Err(crate::Error::failed(log::last_error(paths, written)));
        }
        if !status.success() && !self.claim.is_deleted() {
            log::write(paths, &format!("The server ended with {status}, and is started again."));
        }
        Ok(())
    }

    fn set_problem(&mut self, problem: Option<String>) {
        self.record.problem = problem;
        // Only `service status` misses anything if this fails.
        let _ = self.claim.publish(&self.record);
    }

    async fn end_server(self) {
        let Some(mut server) = self.server else { return };
        server.id().into_iter().for_each(|pid| super::send(pid, Signal::TERM));
        if timeout(super::PROCESS_PATIENCE / 2, server.wait()).await.is_err() {
            let _ = server.kill().await;
        }
    }
}
