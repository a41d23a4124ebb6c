//! This test program run again, to play a separate Annals process.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use annals_cluster::Cluster;
use rustix::fs::Mode;

use crate::home::{connect, postgres, value};

const ARGUMENTS: [&str; 4] = ["--ignored", "--exact", "child::entry", "--nocapture"];

/// A process with a bare environment and umask 077. Its `role` is `stop`, `status` or some SQL.
pub fn command(home: &Path, role: &str) -> Command {
    // Another user may not be able to reach the program by its real path.
    let mut command = match cfg!(target_os = "linux") {
        true => Command::new("/proc/self/exe"),
        false => Command::new(env::current_exe().unwrap()),
    };
    command.args(ARGUMENTS).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
    command.env("ANNALS_HOME", home).env("ROLE", role).env("PROGRAMS", postgres());
    command
}

/// What the process answered, among the test harness's own output.
pub fn answer(stdout: &str) -> &str {
    stdout.lines().find_map(|line| line.split_once("answer=")).unwrap().1
}

pub fn watcher() -> Vec<OsString> {
    let program = env::current_exe().unwrap().into_os_string();
    [program].into_iter().chain(ARGUMENTS.map(OsString::from)).collect()
}

#[test]
#[ignore = "not a test: the entry point of the processes that tests start"]
fn entry() {
    let role = env::var("ROLE");
    let idle = env::var("ANNALS_IDLE_SECONDS");
    if role.is_err() && idle.is_err() {
        return;
    }
    let home = PathBuf::from(env::var_os("ANNALS_HOME").unwrap());
    let cluster = Cluster::new(&home).offline(true);
    if let Ok(seconds) = idle {
        return cluster.stop_when_idle(Duration::from_secs(seconds.parse().unwrap())).unwrap();
    }
    let (searching, cluster) =
        (cluster.clone(), cluster.binaries(env::var_os("PROGRAMS").unwrap()));
    rustix::process::umask(Mode::from_raw_mode(0o077));
    let answer = match role.unwrap().as_str() {
        "stop" => cluster.stop().unwrap().to_string(),
        "status" => searching.status().unwrap().binaries.unwrap().display().to_string(),
        sql => value(&mut connect(&cluster.start().unwrap()), sql),
    };
    println!("answer={answer}");
}
