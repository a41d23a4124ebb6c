use std::io::Write;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use postgres::Client;
use rustix::process::{Pid, Signal, kill_process};

use crate::child;
use crate::home::*;

fn watched(idle: Duration) -> Home {
    let home = Home::new().with(|cluster| cluster.idle_watcher(child::watcher(), idle));
    home.sql("CREATE TABLE t (n integer)");
    eventually("the watcher listens", || socket(&home).is_ok());
    home
}

pub fn socket(home: &Home) -> std::io::Result<UnixStream> {
    UnixStream::connect(home.data().join(".s.PGSQL.5433"))
}

fn borrow(home: &Home, name: &str) -> Client {
    let mut endpoint = home.cluster.start().unwrap().endpoint_for_short_use();
    endpoint.config.application_name(name);
    postgres::Config::from(endpoint.config).connect(endpoint.tls).unwrap()
}

/// Waits until the backend `pid` has been reset, or has ended.
fn await_release(home: &Home, pid: &str) {
    let in_use = format!(
        "SELECT count(*) FROM pg_stat_activity WHERE pid = {pid} AND (query, state) <> ('discard all', 'idle')"
    );
    eventually("the backend is released", || home.sql(&in_use) == "0");
}

#[test]
fn a_backend_is_lent_again_with_nothing_left_of_its_last_client() {
    let home = watched(Duration::from_secs(3600));
    let mut first = borrow(&home, "it's first");
    assert_eq!(value(&mut first, "SHOW application_name"), "it's first");
    let pid = value(&mut first, "SELECT pg_backend_pid()");
    first.batch_execute("SET lock_timeout = 7; SELECT pg_advisory_lock(1)").unwrap();
    first.batch_execute("BEGIN; INSERT INTO t VALUES (1)").unwrap();
    drop(first);
    await_release(&home, &pid);

    let mut second = borrow(&home, "second");
    let state = "SELECT concat_ws(' ', pg_backend_pid(), current_setting('application_name'),
        current_setting('lock_timeout'), (SELECT count(*) FROM t),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'))";
    assert_eq!(value(&mut second, state), format!("{pid} second 0 0 0"));
    assert_ne!(value(&mut borrow(&home, "third"), "SELECT pg_backend_pid()"), pid);
}

#[test]
fn what_a_client_left_half_sent_is_never_completed() {
    let home = watched(Duration::from_secs(3600));
    let message =
        |tag: u8, body: &[u8]| [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat();
    let insert = message(b'Q', b"INSERT INTO t VALUES (1)\0");
    let without_sync = [
        message(b'P', b"\0INSERT INTO t VALUES (2)\0\0\0"),
        message(b'B', &[0; 8]),
        message(b'E', &[0; 5]),
    ];
    let in_copy = [message(b'Q', b"COPY t FROM STDIN\0"), message(b'd', b"3\n")];
    for sent in [
        &insert[..insert.len() - 1],
        &without_sync.concat(),
        &in_copy.concat(),
        &in_copy[0],
        &insert,
    ] {
        let mut client = socket(&home).unwrap();
        client.write_all(&[b"\0\0\0\x09\0\x03\0\0\0", sent].concat()).unwrap();
        client.shutdown(std::net::Shutdown::Write).unwrap();
        std::io::copy(&mut client, &mut std::io::sink()).unwrap();
    }
    assert_eq!(home.sql("SELECT string_agg(n::text, ' ') FROM t"), "1");
}

#[test]
fn a_client_gets_a_working_connection_without_a_watcher_and_after_the_spare_one_was_ended() {
    let unwatched = Home::new();
    unwatched.sql("SELECT 1");
    assert_eq!(value(&mut borrow(&unwatched, "a"), "SELECT 1"), "1");

    let home = watched(Duration::from_secs(3600));
    let pid = value(&mut borrow(&home, "a"), "SELECT pg_backend_pid()");
    await_release(&home, &pid);
    assert_eq!(home.sql(&format!("SELECT pg_terminate_backend({pid}, 60000)")), "t");
    assert_eq!(value(&mut borrow(&home, "b"), "SELECT 1"), "1");
}

#[test]
fn a_suspended_watcher_is_passed_by() {
    let home = watched(Duration::from_secs(3600));
    let watcher = crate::idle::watcher_of(&home);
    let signal = |signal| kill_process(Pid::from_raw(watcher).unwrap(), signal).unwrap();
    signal(Signal::STOP);
    eventually("it is stopped", || state(watcher) == Some(sysinfo::ProcessStatus::Stop));
    assert_eq!(value(&mut borrow(&home, "a"), "SELECT 1"), "1");
    signal(Signal::CONT);
}

#[test]
fn spare_connections_do_not_keep_the_server_up() {
    let home = Home::new().with(|it| it.idle_watcher(child::watcher(), Duration::from_secs(1)));
    let (lease, postmaster) = (home.cluster.start().unwrap(), home.postmaster());
    eventually("the watcher listens", || socket(&home).is_ok());
    assert_eq!(value(&mut borrow(&home, "a"), "SELECT 1"), "1");
    drop(lease);
    await_exit(&[postmaster]);
}

#[test]
fn the_log_of_a_burst_of_writing_is_removed_soon_after() {
    let home = watched(Duration::from_secs(3600));
    let _lease = home.cluster.start().unwrap();
    let segments = "SELECT count(*) FROM pg_ls_waldir()";
    let mut db = home.connect();
    db.batch_execute(&"INSERT INTO t VALUES (1); SELECT pg_switch_wal();".repeat(6)).unwrap();
    assert!(value(&mut db, segments).parse::<u32>().unwrap() > 2);
    eventually("the log is short", || value(&mut db, segments).parse::<u32>().unwrap() <= 2);
}
