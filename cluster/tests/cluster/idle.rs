use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::thread;
use std::time::Duration;

use crate::child;
use crate::home::*;

/// With no idle time the watcher stops the server at its first chance, a few milliseconds away.
const MANY_CHANCES: Duration = Duration::from_millis(500);
const NEVER: Duration = Duration::from_secs(3600);

fn watched(idle: Duration) -> Home {
    Home::new().with(|cluster| cluster.idle_watcher(child::watcher(), idle))
}

pub fn watcher_of(home: &Home) -> i32 {
    let variable = [b"ANNALS_HOME=", home.path.as_os_str().as_bytes()].concat();
    let is_watcher = |pid: &i32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == variable)
    };
    let mut watcher = None;
    // Once it has opened all that it watches, it queues for the postmaster's lock.
    eventually("the watcher is watching", || {
        watcher = all_pids().find(is_watcher);
        watcher.is_some_and(|pid| {
            fs::read_to_string("/proc/locks")
                .unwrap()
                .lines()
                .any(|lock| lock.contains("-> POSIX") && lock.contains(&format!(" {pid} ")))
        })
    });
    watcher.unwrap()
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
    await_exit(&[watcher]);
    drop((lease, home.cluster.start().unwrap()));
    await_exit(&[postmaster]);
}
