//! An import may be killed at any moment, or run twice at once, and the totals stay exact.

use std::{thread, time::Duration};

use annals_eventstore::import;
use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{
    Home, Running, column, count, eventually,
    history::{Claude, Codex, Family, History, VendorFile},
};

const SESSIONS: u64 = 8;
const TURNS: u64 = 100;
const KILLS: usize = 6;

/// Enough for several batches, in files that each take more than one.
fn large_history() -> Vec<VendorFile> {
    let output = "a line of a long build log\n".repeat(480);
    let turns = || (0..TURNS).map(|turn| format!("turn {turn}."));
    let session = |number: u64| {
        let id = format!("s{number}");
        if number.is_multiple_of(2) {
            let turn = |session: Claude, text: String| {
                session
                    .prompt(&text)
                    .bash("make", &output, [1, 2, 3, 4])
                    .reply("Built", [10, 0, 0, 0])
            };
            turns().fold(Claude::new(&id), turn).file()
        } else {
            let turn = |thread: Codex, text: String| {
                thread
                    .prompt(&text)
                    .exec("make", &output, [1, 2, 3, 4])
                    .reply("Built", [10, 0, 0, 0])
            };
            turns().fold(Codex::new(&id), turn).file()
        }
    };
    (0..SESSIONS).map(session).collect()
}

/// Asserts that the log holds the large history once, and each read model all of it.
fn assert_exact(home: &Home) {
    let turns = SESSIONS * TURNS;
    assert_eq!(home.totals(), (turns, turns, [11 * turns, 2 * turns, 3 * turns, 4 * turns]));
    // The totals alone would hide events that were recorded twice, since those count once.
    let prompts = "select count(*) from events where facts ->> 'kind' = 'prompt_submitted'";
    assert_eq!(count(&mut home.sql(), prompts), turns as i64);
    assert_eq!(column(&home.json("list"), "steps"), [4 * TURNS; SESSIONS as usize]);
    assert_eq!(home.found("turn ", "--limit 0 --in prompts").len() as u64, turns);
    home.assert_verifies();
    assert_eq!(home.import(), 0);
}

/// Starts an import again and again, and has `kill` stop each a little further on. `kill` says
/// whether the import was still at work.
fn interrupt_imports(seed: u64, kill: impl Fn(Running, i32) -> bool) {
    let (home, history, mut random) = (Home::new(), large_history(), Rng::with_seed(seed));
    home.add(&history);
    let bytes: i64 = history.iter().map(|file| file.bytes.len() as i64).sum();
    // The last falls after the last batch, while the read models catch up.
    let mut marks = Vec::from_iter((2..KILLS).map(|_| random.i64(0..bytes)));
    marks.extend([0, bytes]);
    marks.sort();

    let mut interrupted = 0;
    for mark in marks {
        let mut import = home.start("import");
        let (mut db, server) = (home.sql(), home.json("db status")["pid"].as_i64().unwrap());
        let read = "select coalesce(sum(consumed), 0)::bigint from cursors";
        eventually("the import gets there", || import.has_ended() || count(&mut db, read) >= mark);
        thread::sleep(Duration::from_millis(random.u64(..60)));
        interrupted += usize::from(kill(import, server as i32));
    }
    assert_ne!(interrupted, 0, "every import had ended before it could be killed");
    home.import();
    assert_exact(&home);
}

#[test]
fn killing_annals_during_an_import_loses_and_repeats_nothing() {
    interrupt_imports(1, |import, _| {
        let run = import.kill();
        assert!(matches!(run.code, None | Some(0)), "{run}");
        run.code.is_none()
    });
}

#[test]
fn killing_postgresql_during_an_import_loses_and_repeats_nothing() {
    interrupt_imports(2, |import, server| {
        kill_process(Pid::from_raw(server).unwrap(), Signal::KILL).unwrap();
        let run = import.finish();
        let failed = run.code != Some(0);
        if failed {
            run.exits(1).says("run the command again");
        }
        failed
    });
}

#[test]
fn killing_annals_during_its_first_start_leaves_a_home_that_works() {
    let (home, mut random) = (Home::new(), Rng::with_seed(3));
    home.add(&Family);
    for _ in 0..4 {
        let import = home.start("import");
        thread::sleep(Duration::from_millis(random.u64(..700)));
        import.kill();
    }
    home.import();
    assert_eq!(home.totals(), Family::TOTALS);
    home.assert_verifies();
}

#[test]
fn imports_that_race_from_the_first_start_record_everything_once() {
    let home = Home::new();
    home.add(&large_history());
    let imports = [(); 3].map(|()| home.start("import --json"));
    let added = imports.map(|import| import.finish().exits(0).json()["events"].as_i64().unwrap());
    assert_eq!(added.iter().sum::<i64>(), count(&mut home.sql(), "select count(*) from events"));
    assert_exact(&home);
}

#[test]
fn an_import_that_waited_for_another_takes_what_was_written_meanwhile() {
    let home = Home::with(&Claude::new("early").prompt("Before"));
    let device = std::fs::read_to_string(home.path(".annals/device-id")).unwrap();
    let import = home.with_store(async |store| {
        let _other = import::lock(&store, device.trim().parse().unwrap()).await.unwrap();
        let mut import = home.start("import");
        import.await_output("Waiting for another import");
        // Longer than any search here takes.
        thread::sleep(Duration::from_millis(200));
        home.add(&Claude::new("late").prompt("Meanwhile"));
        import
    });
    import.finish().exits(0);
    assert_eq!(home.listed("").len(), 2);
}
