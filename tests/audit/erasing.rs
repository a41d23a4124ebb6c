//! An erasure takes the right session, and finishes whatever else is going on.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use annals_eventstore::import;
use postgres::Client;
use rustix::process::Signal;
use serde_json::json;

use super::{assert_nowhere, assert_on_disk, files_holding, token};
use crate::support::{
    Home, assert_has, column, count, eventually,
    history::{Claude, FEW, History},
    model::{Model, call, say},
};

const MARKER: &str = "zebra7marker";
const SECRET: &str = "okapi9secret";

fn doomed(id: &str) -> Claude {
    Claude::new(id).prompt(&format!("{MARKER} in {id}")).reply(MARKER, FEW)
}

fn leaky() -> Claude {
    Claude::new("leaky").prompt(&format!("Use {SECRET} here"))
}

fn on_disk(home: &Home, text: &str) -> Vec<String> {
    files_holding(home.path(".annals").as_ref(), text)
}

fn unfinished(db: &mut Client) -> i64 {
    count(db, "select count(*) from unfinished_erasures")
}

/// Runs `test` while `serve` records a session that is being written.
fn while_recording(home: &Home, test: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (server, is_over) = (home.serve(), AtomicBool::new(false));
    thread::scope(|scope| {
        let _stop = Stop(&is_over);
        scope.spawn(|| {
            let mut busy = Claude::new("busy");
            while !is_over.load(Ordering::Relaxed) {
                busy = busy.prompt("Onwards");
                home.add(&busy);
                thread::sleep(Duration::from_millis(50));
            }
        });
        server.await_word("Onwards");
        test();
    });
}

#[test]
fn erasures_that_queue_behind_each_other_and_serve_all_leave_the_disk() {
    let home = Home::with(&vec![doomed("one"), doomed("two"), leaky()]);
    assert_on_disk(&home, MARKER);
    let device = fs::read_to_string(home.path(".annals/device-id")).unwrap();
    while_recording(&home, || {
        let erasures = home.with_store(async |store| {
            let _import = import::lock(&store, device.trim().parse().unwrap()).await.unwrap();
            let commands = ["forget one".into(), "forget two".into(), format!("redact {SECRET}")];
            let mut erasures = commands.map(|command| home.start(format!("{command} --yes")));
            erasures.iter_mut().for_each(|it| it.await_output("Waiting for annals process"));
            erasures
        });
        erasures.into_iter().for_each(|it| _ = it.finish().exits(0).never_mentions("warning"));
        assert_eq!([MARKER, SECRET].map(|text| on_disk(&home, text)), [[""; 0]; 2]);
    });
    assert_nowhere(&home, MARKER, "afterwards");
}

#[test]
fn an_erasure_that_is_interrupted_is_finished_by_the_next_command_or_by_serve() {
    let home = Home::with(&vec![doomed("doomed"), leaky()]);
    assert_on_disk(&home, MARKER);
    let (mut db, mut obstacle) = (home.sql(), home.sql());

    // Ctrl-C once the log has lost the text, while a snapshot keeps it in the files.
    obstacle.batch_execute("begin isolation level repeatable read; select").unwrap();
    let forget = home.start("forget doomed --yes");
    let forgotten = "select count(*) from sessions where forgotten";
    eventually("the log has lost it", || count(&mut db, forgotten) == 1);
    forget.signal(Signal::INT);
    forget.finish().exits(1).says("The next annals command finishes the erasure");
    obstacle.batch_execute("rollback").unwrap();
    let doctor = home.run("doctor --json").exits(1).prints("an erasure was begun").json();
    assert_eq!(doctor["unfinished_erasures"], 1);
    assert_ne!(on_disk(&home, MARKER), [""; 0]);
    home.ok("list").says("Finished an erasure");
    assert_eq!(on_disk(&home, MARKER), [""; 0]);
    home.ok("doctor");

    // `kill -9` before the log has lost anything.
    while_recording(&home, || {
        obstacle.batch_execute("begin; lock table tombstones in share mode").unwrap();
        let redact = home.start(format!("redact {SECRET} --yes"));
        eventually("it has begun", || unfinished(&mut db) == 1);
        redact.kill();
        obstacle.batch_execute("rollback").unwrap();
        eventually("serve has finished it", || unfinished(&mut db) == 0);
        assert_eq!(on_disk(&home, SECRET), [""; 0]);
    });
    assert_eq!(home.texts("leaky"), ["Use [redacted] here"]);
    home.assert_verifies();
}

#[test]
fn an_erasure_reaches_replaced_databases_plans_and_research_notes() {
    let mut home = Home::new();
    let backup = home.path("empty.backup");
    home.ok(["db", "backup", &backup]);
    let (notes, others) = (".annals/research/scout/notes.md", ".annals/research/scout/other.md");
    let written = json!({"type": "create", "filePath": home.path(notes), "content": MARKER});
    let researcher = doomed("doomed")
        .call("Write", json!({"file_path": home.path(notes), "content": MARKER}), FEW)
        .result("Written", written);
    let only_there = Claude::new("only-there").prompt("Keep this");
    home.add(&vec![researcher, leaky(), only_there.clone()]);
    home.import();
    home.delete(&only_there);
    let restored = home.json(["db", "restore", &backup, "--replace"]);
    let replaced = restored["moved_aside"].as_str().unwrap();
    home.write(notes, MARKER);
    home.write(others, format!("It is {SECRET}."));
    home.write(".annals/postgres/restoring/data/base/1/2", MARKER);

    let plan = call("create_plan", json!({"title": "Tax", "plan": format!("1. {MARKER}")}));
    let model = Model::playing([plan, say("Done")]);
    model.serve(&mut home);
    home.write(
        ".annals/agents/planner.md",
        "---\nname: planner\ndescription: Plans\nreadonly: true\n---\nPlan.",
    );
    home.write("shop/README", "");
    home.ok("run --agent planner --mode plan --folder shop Plan");
    let planner = home.json("list")[0]["id"].as_str().unwrap().to_owned();
    let before = on_disk(&home, MARKER).join(" ");
    assert!(before.contains("/plans/") && before.contains(replaced), "only in {before}");

    while_recording(&home, || {
        for command in
            ["forget doomed".into(), format!("forget {planner}"), format!("redact {SECRET}")]
        {
            home.ok(format!("{command} --yes"));
        }
        assert_eq!([MARKER, SECRET].map(|text| on_disk(&home, text)), [[""; 0]; 2]);
    });
    assert_eq!(fs::read_to_string(home.path(others)).unwrap(), "It is [redacted].");
    let mut earlier = Home::new();
    earlier.set("ANNALS_HOME", replaced);
    assert_eq!(earlier.json("db status")["running"], false);
    assert_eq!(earlier.texts("only-there"), ["Keep this"]);
    earlier.assert_verifies();
    drop(earlier);

    // One that no longer starts is not destroyed, and not passed over either.
    fs::write(format!("{replaced}/postgres/data/PG_VERSION"), "damaged").unwrap();
    home.run("forget leaky --yes").exits(1).says(replaced).says("delete that folder");
    home.run("doctor").exits(1);
    fs::remove_dir_all(replaced).unwrap();
    home.ok("list").says("Finished an erasure");
}

#[test]
fn what_changes_erases_or_audits_the_record_sees_the_newest_session() {
    let mut home = Home::new();
    home.unset("ANNALS_AUTO_IMPORT");
    let mut minute = 0;
    let mut write = |id: &str, prompt: &str| {
        minute += 1;
        home.add(&Claude::new(id).at(&format!("2026-03-02T10:{minute:02}:00Z")).prompt(prompt));
    };
    let ahead = Claude::new("ahead").at("2099-01-01T00:00:00Z").prompt("From a wrong clock");
    home.add(&ahead);
    let file = fs::File::options().write(true).open(home.path(&ahead.file().path)).unwrap();
    file.set_modified(
        "2026-03-01T10:00:00Z".parse::<chrono::DateTime<chrono::Utc>>().unwrap().into(),
    )
    .unwrap();
    write("older", "Keep this");
    assert_eq!(home.listed(""), ["ahead", "older"]);

    write("forgotten", MARKER);
    home.ok("forget last --yes");
    write("starred", "Star this");
    assert_has(&home.json("star last"), json!({"source_id": "starred"}));
    write("shown", "Show this");
    assert_eq!(home.texts("last"), ["Show this"]);
    write("audited", &token("1"));
    home.ok("audit secrets --json").prints("ghp_");

    // Polling, so that the watcher is behind.
    let server = home.serve_with("serve --port 0 --no-open --poll");
    write("posted", MARKER);
    server.api("POST", "/sessions/last/forget").send().is(200);
    write("patched", "Star this");
    server.api("PATCH", "/sessions/patched").body(json!({"starred": true})).send().is(200);
    home.add(&Claude::new("ran").bash("make newest", "", FEW));
    assert!(server.get("/api/v1/audit/commands").text().contains("make newest"));
    home.add(&Claude::new("ran-too").bash("make latest", "", FEW));
    assert!(server.get("/audit").text().contains("make latest"));

    let list = home.json("list");
    let flags = column(&list, "forgotten").into_iter().zip(column(&list, "source_id"));
    let forgotten = Vec::from_iter(flags.filter(|(flag, _)| *flag == true).map(|(_, id)| id));
    assert_eq!(forgotten, ["posted", "forgotten"]);
}
