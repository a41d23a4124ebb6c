use std::fs;

use serde_json::json;

use super::{tables_holding, token};
use crate::support::{
    Home, assert_has, count, figures,
    history::{Claude, FEW, Family},
};

#[test]
fn another_annals_shows_a_bundle_as_its_sender_does() {
    let sender = Home::with(&Family);
    sender.ok(["rename", "origin", "Rounding, at last"]);
    sender.ok("export origin -o origin.annals").says("signed by the key");
    sender.run("export origin -o origin.annals").exits(1).says("add --force");
    let (file, receiver) = (sender.path("origin.annals"), sender.neighbour());
    receiver.ok(["import", &file]).prints("The signature holds");

    assert_eq!(receiver.listed(""), ["origin", "scout"]);
    for session in ["origin", "scout"] {
        let show = format!("show {session} --full");
        assert_eq!(receiver.json(show.clone()), sender.json(show));
        assert_eq!(receiver.session(session), sender.session(session));
    }
    receiver.assert_verifies();
    for home in [&receiver, &sender] {
        assert_has(&home.json(["import", &file]), json!({"files": 1, "events": 0}));
    }
}

#[test]
fn a_later_bundle_adds_what_is_new_and_nothing_that_was_erased_or_masked() {
    let first = Claude::new("s").prompt_showing(&token("1"), &[("image/png", "iVBORw0KGgo=")]);
    let sender = Home::with(&first);
    let receiver = sender.neighbour();
    let send = || {
        receiver
            .write("s.annals", sender.ok("export s --format bundle").stdout.replace('\n', "\r\n"));
        receiver.json("import s.annals")
    };
    assert_eq!(send()["bundles"][0]["masked"], true);
    receiver.ok("redact walrus77 --yes");
    sender.add(&first.reply("A walrus77", FEW));
    sender.import();
    send();
    assert_eq!(receiver.texts("s"), ["ghp_••••••••qqq1", "A [redacted]"]);
    assert_eq!(figures(&receiver.session("s")), (1, 0, FEW));
    assert_eq!(receiver.json("show s")[0]["images"][0]["bytes"], 8);
    assert!(tables_holding(&mut receiver.sql(), &token("1")).is_empty());
}

#[test]
fn a_bundle_that_was_changed_or_cut_stores_nothing() {
    let sender = Home::with(&Claude::new("s").prompt("Go").bash("rm -rf /srv", "", FEW));
    let (bundle, receiver) = (sender.ok("export s -f bundle").stdout, sender.neighbour());
    let lines: Vec<_> = bundle.split_inclusive('\n').collect();
    for (changed, reason) in [
        (bundle.replace("rm -rf", "ls -l"), "changed after it was signed"),
        ([&lines[..2], &lines[3..]].concat().concat(), "changed after it was signed"),
        (bundle.clone() + lines[1], "changed after it was signed"),
        (lines[..3].concat(), "is cut short"),
        (bundle[..bundle.len() - 20].into(), "is damaged on line"),
        (
            bundle.replace("prompt_submitted\"", "content_erased\",\"spans\":[]"),
            "is damaged on line",
        ),
        (bundle.replace("_bundle\":1", "_bundle\":2"), "Upgrade Annals"),
    ] {
        fs::write(receiver.path("b.annals"), changed).unwrap();
        receiver.run("import b.annals").exits(1).says(reason);
    }
    assert_eq!(count(&mut receiver.sql(), "select count(*) from events"), 0);

    let tamper = "set session_replication_role = replica; update events set content = '{}'";
    sender.sql().batch_execute(tamper).unwrap();
    sender.run("export s -o s.annals").exits(1).says("annals verify");
    assert!(!fs::exists(sender.path("s.annals")).unwrap());
}

#[test]
fn a_bundle_brings_back_nothing_of_a_forgotten_session() {
    let first = Claude::new("s").prompt("walrus7").title("walrus7");
    let sender = Home::with(&first);
    let receiver = sender.neighbour();
    let send = |session: &str| {
        receiver.write("s.annals", sender.ok(["export", session, "-f", "bundle"]).stdout);
        receiver.ok("import s.annals");
    };
    send("s");
    receiver.ok("forget s --yes");
    let fork = first.forked_as("fork").at("2026-03-02T11:00:00Z").prompt("Its own");
    sender.add(&(
        fork,
        first.delegate(("scout", "walrus7"), FEW, |it| it.reply("walrus7", FEW), FEW),
    ));
    sender.import();
    send("s");
    send("fork");
    assert_eq!(
        (tables_holding(&mut receiver.sql(), "walrus7").len(), receiver.texts("fork")),
        (0, vec!["Its own".to_owned()])
    );
}
