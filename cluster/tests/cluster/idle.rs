use std::ffi::{OsStr, OsString};
use std::fs;
use std::thread;
use std::time::Duration;

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, UpdateKind};

use crate::child;
use crate::home::*;

/// With no idle time the watcher stops the server at its first chance, a few milliseconds away.
const MANY_CHANCES: Duration = Duration::from_millis(500);
const NEVER: Duration = Duration::from_secs(3600);

fn watched(idle: Duration) -> Home {
    Home::new().with(|cluster| cluster.idle_watcher(child::watcher(), idle))
}

pub fn watcher_of(home: &Home) -> i32 {
    // It listens once it has opened all that it watches.
    eventually("the watcher is watching", || crate::pooler::socket(home).is_ok());
    let variable = OsString::from_iter([OsStr::new("ANNALS_HOME="), home.path.as_os_str()]);
    let words = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    let all = processes(ProcessesToUpdate::All, words);
    let watchers = all.processes().values().filter(|it| it.cmd().starts_with(&child::watcher()));
    let watchers = Vec::from_iter(watchers.map(Process::pid));
    let variables = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let watchers = processes(ProcessesToUpdate::Some(&watchers), variables);
    let mut watchers = watchers.processes().values();
    watchers.find(|it| it.environ().contains(&variable)).unwrap().pid().as_u32().cast_signed()
}

#[test]
fn a_lease_and_then_a_connection_keep_the_server_up() {
    let home = watched(Duration::ZERO);
    let lease = home.cluster.start().unwrap();
    let processes = [home.postmaster(), watcher_of(&home)];
    thread::sleep(MANY_CHANCES);

    let mut psql = connect_to(&lease.url());
    drop(lease);
    thread::sleep(MANY_CHANCES);
    assert_eq!(value(&mut psql, "SELECT 1"), "1");

    drop(psql);
    await_exit(&processes);
    assert!(!home.data().join("postmaster.pid").exists(), "the shutdown was clean");
}

#[test]
fn a_client_never_gets_a_server_that_is_being_stopped() {
    let home = watched(Duration::ZERO);
    for pause in 0..15 {
        let lease = home.cluster.start().unwrap();
        assert_eq!(value(&mut connect(&lease), "SELECT 1"), "1");
        drop(lease);
        thread::sleep(Duration::from_millis(2 * pause));
    }
}

#[test]
fn the_watcher_waits_for_the_idle_time_and_ends_with_the_server() {
    let home = watched(NEVER);
    home.sql("SELECT 1");
    let watcher = watcher_of(&home);
    thread::sleep(3 * MANY_CHANCES);
    assert!(home.cluster.stop().unwrap());
    await_exit(&[watcher]);
}

#[test]
fn deleting_the_home_ends_the_server_and_the_watcher() {
    let home = watched(NEVER);
    home.sql("SELECT 1");
    let mut processes = family(home.postmaster());
    processes.push(watcher_of(&home));
    eventually("the home is gone", || fs::remove_dir_all(&home.path).is_ok());
    await_exit(&processes);
    assert!(!home.path.exists());
}

#[test]
fn the_watcher_empties_an_overlong_log() {
    let home = watched(NEVER);
    home.sql("DO $$ BEGIN RAISE LOG '%', repeat('x', 2000000); END $$");
    let log = home.cluster.status().unwrap().log;
    eventually("the log is short", || fs::metadata(&log).unwrap().len() < 1 << 20);
}

#[test]
fn a_killed_watcher_is_replaced_by_the_next_client() {
    let home = watched(Duration::ZERO);
    let lease = home.cluster.start().unwrap();
    let (postmaster, watcher) = (home.postmaster(), watcher_of(&home));
    kill(&[watcher]);
    // Its other threads, and so its files, can outlast the one whose end is seen.
    let lock = fs::File::open(home.data().with_file_name("watcher.lock")).unwrap();
    eventually("its lock is free", || lock.try_lock().is_ok());
    lock.unlock().unwrap();
    drop((lease, home.cluster.start().unwrap()));
    await_exit(&[postmaster]);
}
