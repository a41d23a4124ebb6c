use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;

use annals_cluster::Error;

use crate::child;
use crate::home::*;

fn home_with_a_commit() -> Home {
    let home = Home::new();
    home.sql("CREATE TABLE kept AS SELECT 7 AS n");
    home
}

#[test]
fn a_stale_pid_file_that_names_a_live_process_is_not_believed() {
    let home = home_with_a_commit();
    let postmaster = home.postmaster();
    kill(&family(postmaster));

    // As after a reboot: the pid now belongs to some other process of the server's user.
    let bystander = home_with_a_commit();
    let reused = bystander.postmaster();
    for name in ["postmaster.pid", ".s.PGSQL.5432.lock"] {
        let file = home.data().join(name);
        let stale = fs::read_to_string(&file).unwrap();
        fs::write(file, stale.replacen(&postmaster.to_string(), &reused.to_string(), 1)).unwrap();
    }

    assert!(!home.is_running());
    assert!(!home.cluster.stop().unwrap());
    assert_eq!(home.sql("TABLE kept"), "7");
    assert_eq!(bystander.postmaster(), reused);
}

#[test]
fn a_busy_backend_that_outlived_its_postmaster_is_cleared() {
    let home = home_with_a_commit();
    let mut client = home.connect();
    let backend: i32 = value(&mut client, "SELECT pg_backend_pid()").parse().unwrap();
    let busy = thread::spawn(move || client.batch_execute("DO $$ BEGIN LOOP END LOOP; END $$"));
    let state = format!("SELECT state FROM pg_stat_activity WHERE pid = {backend}");
    eventually("the backend is busy", || home.sql(&state) == "active");

    kill(&[home.postmaster()]);
    assert!(is_alive(backend));
    assert_eq!(home.sql("TABLE kept"), "7");
    await_exit(&[backend]);
    busy.join().unwrap().unwrap_err();
}

#[test]
fn a_killed_backend_costs_no_commit() {
    let home = home_with_a_commit();
    let postmaster = home.postmaster();
    let mut client = home.connect();
    kill(&[value(&mut client, "SELECT pg_backend_pid()").parse().unwrap()]);
    await_exit(&[postmaster]);
    assert_eq!(home.sql("TABLE kept"), "7");
}

#[test]
fn a_first_start_that_was_killed_is_redone() {
    let home = Home::new();
    let mut first = child::command(&home.path, "SELECT 1").stdout(Stdio::null()).spawn().unwrap();
    let half_made = home.path.join("postgres/data.new/global/pg_control");
    eventually("initdb is at work", || half_made.exists() || home.data().exists());
    first.kill().unwrap();
    first.wait().unwrap();

    assert_eq!(home.sql("SELECT count(*) FROM pg_database"), "3");
    assert!(!half_made.exists());
}

#[test]
fn a_copy_of_a_running_home_gets_its_own_server() {
    let original = home_with_a_commit();
    let postmaster = original.postmaster();
    let copy = Home::new();
    // The server may delete a file while it is being copied, so `cp` is allowed to complain.
    Command::new("cp").arg("-R").args([&original.path, &copy.path]).output().unwrap();
    assert!(copy.data().join("postmaster.pid").exists());

    assert!(!copy.is_running());
    assert!(!copy.cluster.stop().unwrap());
    assert_eq!(copy.sql("UPDATE kept SET n = 8 RETURNING *"), "8");
    assert_eq!(original.sql("TABLE kept"), "7");
    assert_eq!(original.postmaster(), postmaster);
}

#[test]
fn a_moved_home_takes_its_server_along() {
    let before = home_with_a_commit();
    let postmaster = before.postmaster();
    let after = Home::new();
    fs::rename(&before.path, &after.path).unwrap();

    assert_eq!(before.sql("SELECT to_regclass('kept') IS NULL"), "t");
    assert_eq!(after.sql("TABLE kept"), "7");
    assert_eq!(after.postmaster(), postmaster);

    kill(&family(postmaster));
    assert_eq!(after.sql("TABLE kept"), "7");
}

#[test]
fn deleted_lock_files_do_not_lead_to_two_servers() {
    let home = home_with_a_commit();
    let first = family(home.postmaster());
    for lock in ["postmaster.lock", "writers.lock"] {
        fs::remove_file(home.path.join("postgres").join(lock)).unwrap();
    }
    assert_eq!(home.sql("TABLE kept"), "7");
    await_exit(&first);
}

#[test]
fn a_server_started_by_hand_is_left_alone() {
    let home = home_with_a_commit();
    home.cluster.stop().unwrap();
    // The data's owner must be able to reach it by name.
    for dir in home.data().ancestors().skip(1).take(3) {
        set_mode(dir, 0o711);
    }
    let owner = fs::metadata(home.data()).unwrap();
    let pg_ctl = |action| {
        let mut pg_ctl = Command::new(postgres().join("pg_ctl"));
        pg_ctl.args([action, "-l", "/dev/null", "-D"]).arg(home.data());
        stdout(pg_ctl.uid(owner.uid()).gid(owner.gid()).current_dir("/"));
    };

    pg_ctl("start");
    let refused = home.cluster.start();
    // Needs the server to be alive and its pid file to be intact.
    pg_ctl("stop");
    assert!(matches!(refused, Err(Error::ForeignServer { .. })), "{refused:?}");
}
