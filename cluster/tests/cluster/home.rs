//! A scratch home, and ways to look at what runs in it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use annals_cluster::{Cluster, Lease};
use postgres::{Client, NoTls, SimpleQueryMessage};
use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tempfile::TempDir;

pub use crate::programs::postgres;

/// A home inside a 0700 directory. Its server is stopped when it is dropped, even by a panic.
pub struct Home {
    pub cluster: Cluster,
    pub path: PathBuf,
    pub outer: TempDir,
}

impl Home {
    pub fn new() -> Self {
        Self::named("home")
    }

    pub fn named(name: &str) -> Self {
        let outer = scratch_dir(0o700);
        let path = outer.path().join(name);
        Self { cluster: Cluster::new(&path).offline(true).binaries(postgres()), path, outer }
    }

    /// A home that looks for programs itself.
    pub fn searching() -> Self {
        let mut home = Self::new();
        home.cluster = Cluster::new(&home.path).offline(true);
        home
    }

    pub fn with(mut self, configure: impl FnOnce(Cluster) -> Cluster) -> Self {
        self.cluster = configure(self.cluster.clone());
        self
    }

    pub fn data(&self) -> PathBuf {
        self.path.join("postgres/data")
    }

    pub fn connect(&self) -> Client {
        connect(&self.cluster.start().unwrap())
    }

    /// Runs statements and returns the first value that they yield, if any.
    pub fn sql(&self, statements: &str) -> String {
        value(&mut self.connect(), statements)
    }

    pub fn postmaster(&self) -> i32 {
        self.cluster.status().unwrap().pid.unwrap()
    }

    pub fn is_running(&self) -> bool {
        self.cluster.status().unwrap().running
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        let _ = self.cluster.stop();
    }
}

pub fn scratch_dir(mode: u32) -> TempDir {
    // Not TMPDIR: root's unprivileged server must be able to reach the directories that allow it.
    let dir = tempfile::tempdir_in(fs::canonicalize("/tmp").unwrap()).unwrap();
    set_mode(dir.path(), mode);
    dir
}

pub fn connect(lease: &Lease) -> Client {
    let endpoint = lease.endpoint();
    postgres::Config::from(endpoint.config).connect(endpoint.tls).unwrap()
}

pub fn connect_to(url: &str) -> Client {
    Client::connect(url, NoTls).unwrap()
}

pub fn value(client: &mut Client, statements: &str) -> String {
    let first = client.simple_query(statements).unwrap().into_iter().find_map(|message| {
        let SimpleQueryMessage::Row(row) = message else { return None };
        row.get(0).map(str::to_owned)
    });
    first.unwrap_or_default()
}

pub fn psql(url: &str, query: &str) -> String {
    let mut psql = Command::new(postgres().join("psql"));
    stdout(psql.env_clear().env("PGPORT", "1").args(["-XAt", "-c", query, url]))
}

pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

pub fn names_in(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Processes, each with its state, its parent and any further `details`.
pub fn processes(which: ProcessesToUpdate, details: ProcessRefreshKind) -> System {
    let mut system = System::new();
    system.refresh_processes_specifics(which, true, details.without_tasks());
    system
}

pub fn state(pid: i32) -> Option<ProcessStatus> {
    let pid = sysinfo::Pid::from_u32(pid.cast_unsigned());
    let found = processes(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing());
    found.process(pid).map(Process::status)
}

pub fn is_alive(pid: i32) -> bool {
    state(pid).is_some_and(|it| !matches!(it, ProcessStatus::Zombie | ProcessStatus::Dead))
}

/// A process and its children.
pub fn family(parent: i32) -> Vec<i32> {
    let all = processes(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    let raw = |pid: sysinfo::Pid| pid.as_u32().cast_signed();
    let children = all.processes().values().filter(|it| it.parent().map(raw) == Some(parent));
    [parent].into_iter().chain(children.map(|it| raw(it.pid()))).collect()
}

/// Kills processes that a test started, and waits until they are dead.
pub fn kill(pids: &[i32]) {
    for &pid in pids {
        let _ = kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL);
    }
    await_exit(pids);
}

pub fn await_exit(pids: &[i32]) {
    eventually("the processes end", || !pids.iter().any(|&pid| is_alive(pid)));
}

/// Waits for a condition. The limit only keeps a failing test from hanging.
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_mentions(error: &impl ToString, phrases: &[&str]) {
    let message = error.to_string();
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?} in: {message}");
    }
}
