use serde_json::json;

use super::{assert_nowhere, assert_on_disk, tables_holding, token};
use crate::support::{
    Home, assert_has, column, figures,
    history::{Claude, Codex, FEW, Family, History},
};

const MARKER: &str = "zebra7marker";

#[test]
fn a_forgotten_session_leaves_its_figures_and_no_words_and_the_log_still_verifies() {
    let secret = Claude::new("secret")
        .project(&format!("/home/dev/{MARKER}"))
        .branch(MARKER)
        .prompt(&format!("The word is {MARKER}, or {}", token("1")))
        .title(MARKER)
        .think(MARKER, FEW)
        .bash(&format!("echo {MARKER}"), &format!("{}{MARKER}", "long\n".repeat(20_000)), FEW)
        .bash_spilling("env", &format!("HOME=/\nKEY={MARKER}"), FEW)
        .delegate(("scout", MARKER), FEW, |scout| scout.reply(MARKER, FEW), FEW)
        .reply(MARKER, FEW)
        // Left open, so that the reader has to remember it.
        .call("Read", json!({"file_path": MARKER}), FEW);
    let other = Claude::new("other").prompt("Keep this").reply("Kept", FEW);
    let home = Home::with(&(secret.clone(), other));
    home.ok(["rename", "secret", &format!("My {MARKER}")]);
    let before = tables_holding(&mut home.sql(), MARKER);
    let tables = "events blobs originals cursors ledger_notes sessions usage_rollups audit_commands audit_files audit_prompts";
    for table in tables.split(' ') {
        assert!(before.contains(table), "the marker is only in {before:?}");
    }
    assert_on_disk(&home, MARKER);
    let (steps, spent) = (home.session("secret")["steps"].clone(), home.totals());

    home.run("forget secret").exits(2).says("and its 1 sub-agent").says("add --yes");
    assert_eq!(tables_holding(&mut home.sql(), MARKER), before);
    home.ok("forget secret --yes").prints(&home.path(&secret.file().path));

    let assert_forgotten = |when: &str| {
        assert_nowhere(&home, MARKER, when);
        assert!(column(&home.json("show secret"), "erased").iter().all(|it| it == true), "{when}");
        assert_has(&home.session("secret"), json!({"steps": steps, "forgotten": true}));
        assert_eq!(home.totals(), spent, "{when}");
        assert_eq!(home.found("Keep this", ""), ["other:1"], "{when}");
        assert_eq!(home.json("audit secrets"), json!([]), "{when}");
    };
    assert_forgotten("at once");
    home.ok("rebuild");
    assert_forgotten("after a rebuild");
    let grown = secret.bash_spilling("env", &format!("later\n{MARKER}"), FEW).prompt(MARKER);
    home.add(&grown.delegate(("late", MARKER), FEW, |late| late.reply(MARKER, FEW), FEW));
    assert_eq!(home.import(), 0);
    assert_forgotten("after its files grew");
    home.ok("forget secret --yes").prints("already forgotten");
    home.run("restore secret").exits(1).says("it was forgotten");
}

#[test]
fn forks_lose_what_they_inherited_whenever_they_come_and_keep_their_own() {
    let origin = Claude::new("origin").prompt(MARKER).title(MARKER).bash(MARKER, MARKER, FEW);
    let fork =
        |id: &str| origin.forked_as(id).at("2026-03-02T11:00:00Z").prompt(&format!("Own {id}"));
    let home = Home::with(&(origin.clone(), fork("early")));
    let erased = home.json("forget origin --yes");
    assert_eq!(erased["forks"], json!([home.session("early")["id"]]));
    assert_nowhere(&home, MARKER, "with a fork");

    home.add(&(fork("early").reply("Goes on", FEW), fork("late")));
    home.import();
    assert_nowhere(&home, MARKER, "after a fork grew and another came");
    assert_eq!(home.texts("early"), ["Own early", "Goes on"]);
    assert_eq!(column(&home.json("show late"), "erased"), [true, true, true, false]);
    assert_has(&home.session("early"), json!({"rewrites": 0, "forgotten": false, "prompts": 1}));
}

#[test]
fn forgetting_a_fork_leaves_its_parent_whole_and_equals_a_rebuild() {
    let home = Home::with(&Family);
    let origin = home.json("show origin");
    home.ok("forget fork --yes");
    assert_eq!(home.json("show origin"), origin);
    assert_eq!(home.found("decimals", ""), [""; 0]);
    assert!(home.texts("fork-of-fork").contains(&"Fix the cart total".into()));
    assert_eq!(figures(&home.session("fork")), (1, 0, [1000, 2000, 0, 0]));

    let answers = home.answers();
    home.ok("rebuild");
    home.assert_answers(&answers, "after a rebuild");
    home.assert_verifies();
}

#[test]
fn forgetting_a_codex_thread_reaches_its_name_in_the_index_that_all_threads_share() {
    let thread = Codex::new("secret").prompt(MARKER).exec(MARKER, MARKER, FEW).reply(MARKER, FEW);
    let (other, mut index) = (Codex::new("other").prompt("Hello"), thread.index(MARKER));
    let home = Home::with(&vec![index.clone(), thread.file(), other.file()]);
    assert_has(&home.session("secret"), json!({"title": MARKER}));
    home.ok("forget secret --yes");
    index.bytes.extend(other.index("Greeting").bytes);
    home.add(&index);
    home.import();
    assert_nowhere(&home, MARKER, "after the index grew");
    assert_has(&home.session("other"), json!({"title": "Greeting"}));
}

#[test]
fn the_api_forgets_and_takes_nothing_more_for_the_session() {
    let home = Home::new();
    let server = home.serve();
    let append = |id: u8| {
        let events =
            json!([{"at": "2026-03-01T10:00:00Z", "kind": "prompt_submitted", "text": MARKER}]);
        let id = uuid::Uuid::from_u128(id.into());
        let batch = json!({"id": id, "agent": "my-bot", "source_id": "run", "events": events});
        server.api("POST", "/events").body(batch).send().is(200);
    };
    append(1);
    server.await_word(MARKER);
    let erased = server.api("POST", "/sessions/run/forget").send().is(200).json();
    assert_has(&erased, json!({"reclaimed": true, "warning": null}));
    append(2);
    assert_nowhere(&home, MARKER, "after another append");
    assert!(server.get("/audit/proof").text().contains("A session was forgotten"));
}
