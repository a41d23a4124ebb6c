use std::fs;

use crate::support::{
    Home, column, count,
    history::{Claude, Codex, FEW, History},
};

#[test]
fn deleted_files_come_back_byte_for_byte_and_nothing_is_overwritten() {
    let first = Claude::new("s").prompt("Go").bash_spilling("make", "one\ntwo", FEW);
    let home = Home::with(&first);
    let session = first.delegate(("scout", "Look"), FEW, |it| it.reply("Seen", FEW), FEW);
    home.add(&session);
    home.import();
    home.delete(&session);
    let files = session.files();
    home.write(&files[1].path, "mine");

    home.ok("restore s").prints("claude --resume s").prints("left as is");
    assert_eq!(fs::read(home.path(&files[1].path)).unwrap(), b"mine");
    fs::remove_file(home.path(&files[1].path)).unwrap();
    assert_eq!(
        column(&home.json("restore s"), "outcome").iter().filter(|it| *it == "written").count(),
        1
    );
    for file in &files {
        assert_eq!(fs::read(home.path(&file.path)).unwrap(), file.bytes, "{}", file.path);
    }
    assert_eq!((files.len(), home.import()), (4, 0));
}

#[test]
fn a_session_from_a_copy_of_another_home_goes_where_this_machines_agent_looks() {
    let thread = Codex::new("thread").prompt("Go").file();
    let (packed, mut home) = (thread.clone().compressed(), Home::new());
    home.write(&format!("old laptop/{}", packed.path), &packed.bytes);
    home.ok(["import", "old laptop"]);
    home.set("CODEX_HOME", home.path("elsewhere"));
    home.ok("restore thread").prints("codex resume thread");
    assert_eq!(
        fs::read(home.path(&thread.path.replace(".codex", "elsewhere"))).unwrap(),
        thread.bytes
    );
}

#[test]
fn what_the_events_hold_is_not_stored_again_and_comes_back_after_they_are_redacted() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise =
        |length| String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(length));
    let session = Claude::new("s")
        .prompt_showing("Log in with walrus77", &[("image/png", &noise(40_000))])
        .bash("cat short", &noise(20_000), FEW)
        .bash("cat long", &noise(60_000), FEW);
    let (home, file) = (Home::with(&session), session.file());
    let kept = count(&mut home.sql(), "select sum(length(bytes)) from originals");
    assert!(kept < 3000, "{kept} bytes");

    home.delete(&session);
    home.ok("restore s");
    assert_eq!(fs::read(home.path(&file.path)).unwrap(), file.bytes);
    home.delete(&session);
    home.ok("redact walrus77 --yes");
    home.ok("restore s");
    let expected = String::from_utf8(file.bytes).unwrap().replace("walrus77", "[redacted]");
    assert_eq!(fs::read_to_string(home.path(&file.path)).unwrap(), expected);
    home.assert_verifies();
}
