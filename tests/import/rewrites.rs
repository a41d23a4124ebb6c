//! Whatever a vendor does to its file, what was recorded stays.

use serde_json::json;

use crate::support::{
    Home, assert_has, column, eventually,
    history::{Claude, Codex, Family, History, VendorFile},
};

fn first_turn() -> Claude {
    Claude::new("s").prompt("Drop the table").reply("Dropped", [10, 1, 0, 0])
}

fn both_turns() -> Claude {
    first_turn().prompt("Hide that").reply("Hidden", [20, 2, 0, 0])
}

/// Imports `file`, which replaces an earlier state of session `s`, and checks that it is noticed.
fn import_rewritten(home: &Home, file: &VendorFile, times: u64) {
    let warning = format!("{} was shortened or edited", home.path(&file.path));
    home.add(file);
    home.ok("import").says(&warning);
    assert_has(&home.session("s"), json!({"rewrites": times}));
    home.ok("list").prints("[rewritten]");
    home.ok("show s").prints("shortened or edited");
    home.ok("doctor").prints(&warning);
    assert_eq!(home.import(), 0);
    home.assert_verifies();
}

#[test]
fn deleted_files_stay_in_every_report_even_after_a_rebuild() {
    let home = Home::with(&Family);
    let expected = home.answers();
    home.delete(&Family);
    assert_eq!(home.import(), 0);
    home.ok("rebuild");
    home.assert_answers(&expected, "without the files");
    assert_has(&home.json("doctor"), json!({"vanished_files": Family.files().len()}));
}

#[test]
fn a_truncated_file_keeps_its_lost_steps_and_gains_its_new_ones() {
    let home = Home::with(&both_turns());
    import_rewritten(&home, &first_turn().file(), 1);
    assert_eq!(home.texts("s"), ["Drop the table", "Dropped", "Hide that", "Hidden"]);
    assert_eq!(home.totals(), (2, 0, [30, 3, 0, 0]));

    // It goes on with a third turn, as if the second had never been.
    let all = both_turns().prompt("Go on").reply("Going", [40, 4, 0, 0]).file();
    let bytes = [&all.lines()[..2], &all.lines()[4..]].concat().concat();
    home.add(&VendorFile { bytes, ..all.clone() });
    home.import();
    let everything = ["Drop the table", "Dropped", "Hide that", "Hidden", "Go on", "Going"];
    assert_eq!(home.texts("s"), everything);

    import_rewritten(&home, &VendorFile { bytes: Vec::new(), ..all }, 2);
    home.ok("rebuild");
    assert_eq!(home.texts("s"), everything);
    assert_eq!(home.totals(), (3, 0, [70, 7, 0, 0]));
}

#[test]
fn an_edit_is_shown_beside_the_original_and_counts_nothing_twice() {
    let codex = Codex::new("s").prompt("Drop the table").reply("Dropped", [10, 1, 0, 0]);
    let codex = codex.prompt("Hide that").reply("Hidden", [20, 2, 0, 0]);
    let host = Home::new();
    for file in [both_turns().file(), codex.file()] {
        let home = host.neighbour();
        home.add(&file);
        home.import();
        // The same length, so that only the content gives it away.
        let edited = String::from_utf8(file.bytes).unwrap().replace("Drop the", "Read the");
        import_rewritten(&home, &VendorFile { bytes: edited.into(), path: file.path }, 1);

        let texts = ["Drop the table", "Read the table", "Dropped", "Hide that", "Hidden"];
        assert_eq!(home.texts("s"), texts);
        assert_eq!(column(&home.json("show s"), "revised"), [false, true, false, false, false]);
        assert_eq!(home.found("the table", ""), ["s:2", "s:1"]);
        assert_eq!(home.totals(), (2, 0, [30, 3, 0, 0]));
    }
}

#[test]
fn spilled_output_that_is_shortened_or_edited_stays_readable() {
    let session = Claude::new("s").prompt("Test").bash_spilling("make", "start\n3 failed", [1; 4]);
    let (home, side_file) = (Home::with(&session), session.files().pop().unwrap());
    for later in ["start\n0 failed, all is well", "start\n"] {
        home.write(&side_file.path, later);
        home.import();
        assert_eq!(home.found("3 failed", "").len(), 1, "after it became {later:?}");
    }
    assert_has(&home.session("s"), json!({"rewrites": 2}));
    home.assert_verifies();
}

#[test]
fn an_edit_of_the_same_length_deep_in_a_long_output_is_shown() {
    let output = format!("{}3 failed", "ok\n".repeat(20_000));
    let file = Claude::new("s").prompt("Test").bash("make", &output, [1; 4]).file();
    let home = Home::with(&file);
    import_rewritten(&home, &file.replacing("3 failed", "0 failed"), 1);
    assert_eq!(home.found("3 failed", ""), ["s:3"]);
    assert_eq!(home.found("0 failed", ""), ["s:4"]);
}

#[test]
fn an_edit_far_up_in_a_long_file_that_keeps_growing_is_noticed_while_serving() {
    let (home, tokens) = (Home::new(), [1, 1, 0, 0]);
    let session =
        |first: &str| Claude::new("s").prompt(first).bash("yes", &"y\n".repeat(400_000), tokens);
    // In place, as an agent's own file grows.
    let write = |session: Claude| {
        let VendorFile { path, bytes } = session.file();
        let file = std::fs::File::options().write(true).open(home.path(&path)).unwrap();
        std::os::unix::fs::FileExt::write_all_at(&file, &bytes, 0).unwrap();
    };
    home.add(&session("Drop it"));
    let server = home.serve();
    server.await_word("Drop");
    write(session("Drop it").prompt("walrus"));
    server.await_word("walrus");
    write(session("Keep it").prompt("walrus").prompt("narwhal"));
    server.await_word("narwhal");
    eventually("it is flagged", || server.json("/sessions")["items"][0]["rewrites"] == 1);
    server.await_word("Keep");
    assert_eq!(home.totals(), (3, 1, tokens));
}
