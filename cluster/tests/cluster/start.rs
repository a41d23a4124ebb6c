use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use annals_cluster::Error;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, getsid};

use crate::child;
use crate::home::*;

const NOBODY: u32 = 65534;

#[test]
fn status_and_stop_create_nothing() {
    let home = Home::new();
    let status = home.cluster.status().unwrap();
    assert_eq!((status.running, status.version, status.size_bytes), (false, None, 0));
    assert!(!home.cluster.stop().unwrap());
    assert!(!home.path.exists());
}

#[test]
fn joining_starts_no_server() {
    let home = Home::new();
    assert!(home.cluster.join().unwrap().is_none());
    assert!(!home.path.exists());

    home.sql("SELECT 1");
    let lease = home.cluster.join().unwrap().unwrap();
    assert_eq!(value(&mut connect(&lease), "SELECT 1"), "1");

    assert!(home.cluster.stop().unwrap());
    assert!(home.cluster.join().unwrap().is_none());
    assert!(!home.cluster.status().unwrap().running);
}

#[test]
fn the_server_is_private_and_durable() {
    let home = Home::new();
    assert_eq!(home.sql("SHOW fsync"), "on");
    assert_eq!(home.sql("SHOW synchronous_commit"), "on");
    let method = if cfg!(target_os = "macos") { "fsync_writethrough" } else { "fdatasync" };
    assert_eq!(home.sql("SHOW wal_sync_method"), method);
    assert_eq!(home.sql("SHOW listen_addresses"), "");
    assert_eq!(home.sql("SHOW server_encoding"), "UTF8");
    for private in [home.outer.path(), &home.path, &home.data(), &home.data().join(".s.PGSQL.5432")]
    {
        assert_eq!(mode(private), 0o700, "{}", private.display());
    }
    let postmaster = Pid::from_raw(home.postmaster());
    assert_eq!(getsid(postmaster).ok(), postmaster, "it leads its own session");
}

#[test]
fn data_outlives_a_stop_and_no_process_does() {
    let home = Home::new();
    home.sql("CREATE TABLE kept AS SELECT 7");
    let status = home.cluster.status().unwrap();
    assert!(status.running && status.size_bytes > 1 << 20 && status.version >= Some(15));

    let processes = family(home.postmaster());
    assert!(processes.len() > 1);
    assert!(home.cluster.stop().unwrap());
    await_exit(&processes);
    assert!(!home.data().join("postmaster.pid").exists(), "the shutdown was clean");
    assert!(!home.is_running());
    assert!(!home.cluster.stop().unwrap());
    assert_eq!(home.sql("TABLE kept"), "7");
}

#[test]
fn recorded_text_stays_out_of_the_log() {
    let home = Home::new();
    let mut client = home.connect();
    client.batch_execute("CREATE TABLE t (word text UNIQUE)").unwrap();
    for failing in ["SELECT 'hunter2'::int", "INSERT INTO t VALUES ('hunter2'), ('hunter2')"] {
        client.batch_execute(failing).unwrap_err();
    }
    home.cluster.stop().unwrap();
    let log = fs::read_to_string(home.cluster.status().unwrap().log).unwrap();
    assert!(log.contains("ready to accept connections") && !log.contains("hunter2"), "{log}");
}

#[test]
fn awkward_paths_work_for_us_and_for_psql() {
    for name in ["long".repeat(50).as_str(), "a b 'c' \"d\" $é%41?", "a,b"] {
        let home = Home::named(name);
        assert_eq!(home.sql("SELECT 1"), "1");
        let url = home.cluster.start().unwrap().url();
        assert_eq!(psql(&url, "SELECT current_user"), "annals");
    }
}

#[test]
fn the_short_link_returns_after_a_cleaner_and_goes_with_the_server() {
    let home = Home::named(&"long".repeat(50));
    let config = home.cluster.start().unwrap().config();
    let [tokio_postgres::config::Host::Unix(link)] = config.get_hosts() else { panic!() };
    let postmaster = home.postmaster();

    fs::remove_file(link).unwrap();
    assert_eq!(home.sql("SELECT 1"), "1");
    assert_eq!(home.postmaster(), postmaster);
    assert_eq!(mode(link.parent().unwrap()) & 0o066, 0);

    home.cluster.stop().unwrap();
    assert!(!link.is_symlink());
}

#[test]
fn racing_first_starts_share_one_server() {
    let home = Home::new();
    let racers: Vec<_> = (0..6)
        .map(|_| {
            let mut racer = child::command(&home.path, "SELECT pg_postmaster_start_time()");
            racer.stdout(Stdio::piped()).spawn().unwrap()
        })
        .collect();
    let outputs: Vec<_> = racers.into_iter().map(|r| r.wait_with_output().unwrap()).collect();
    let mut start_times = HashSet::from([home.sql("SELECT pg_postmaster_start_time()")]);
    for output in outputs {
        assert!(output.status.success());
        start_times.insert(child::answer(&String::from_utf8(output.stdout).unwrap()).to_owned());
    }
    assert_eq!(start_times.len(), 1);
}

#[test]
fn the_server_keeps_no_pipe_of_its_starter_open() {
    let home = Home::new();
    let (mut reader, writer) = std::io::pipe().unwrap();
    fcntl_setfd(&writer, FdFlags::empty()).unwrap();
    // Returns only when stdout and stderr are closed.
    stdout(&mut child::command(&home.path, "SELECT 1"));
    drop(writer);
    rustix::io::ioctl_fionbio(&reader, true).unwrap();
    eventually("the stray pipe is closed", || matches!(reader.read(&mut [0]), Ok(0)));
    assert!(home.is_running());
}

#[test]
fn an_ordinary_user_has_a_store_that_root_leaves_alone() {
    /// Stops the server as its owner.
    struct Stopper(std::process::Command);
    impl Drop for Stopper {
        fn drop(&mut self) {
            let _ = self.0.output();
        }
    }

    let home = Home::named("with space");
    let as_user = |role| {
        let mut command = child::command(&home.path, role);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    if is_root() {
        chown(home.outer.path(), Some(NOBODY), Some(NOBODY)).unwrap();
    }
    let _stopper = Stopper(as_user("stop"));
    assert_eq!(child::answer(&stdout(&mut as_user("SHOW fsync"))), "on");
    if is_root() {
        assert!(matches!(home.cluster.start(), Err(Error::NotOwned { owner: NOBODY, .. })));
    }
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let home = Home::new();
    home.sql("SELECT 1");
    home.cluster.stop().unwrap();
    fs::write(home.data().join("postgresql.auto.conf"), "no_such_setting = 1").unwrap();
    assert_mentions(&home.cluster.start().unwrap_err(), &["did not start", "no_such_setting"]);
}
