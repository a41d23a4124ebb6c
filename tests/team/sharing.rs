//! Sharing with an organisation, from the first card to forgetting.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};

use super::rig::{Fault, Team};
use crate::support::{
    Home, assert_has, column, eventually,
    history::{Claude, FEW},
    tables_holding,
};

const MARKER: &str = "zebracorn";
const PASSWORD: &str = "tr0ub4dor-x9";

fn token() -> String {
    format!("ghp{}{:q>36}", '_', "7Zx9")
}

pub fn clone_of(home: &Home, folder: &str, remote: &str) -> String {
    fs::create_dir_all(home.path(folder)).unwrap();
    for arguments in [&["init", "-q"][..], &["remote", "add", "origin", remote]] {
        let mut git = Command::new("git");
        git.args(arguments).current_dir(home.path(folder)).env("HOME", home.path(""));
        assert!(git.status().unwrap().success());
    }
    home.path(folder)
}

pub fn id(of: &Value) -> String {
    of["id"].as_str().unwrap().into()
}

#[test]
fn from_the_first_card_to_forgetting() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let bob = team.joined(&ada.invite(""), "bob@acme.test");
    let shop = clone_of(&ada, "shop", "https://ada:hunter22@git.example/acme/shop.git");
    let output = format!("{}{MARKER} DB_PASSWORD={PASSWORD}\n{}", "filler\n".repeat(9000), token());
    let cart = Claude::new("cart")
        .project(&shop)
        .branch(&token())
        .prompt(&format!("Fix the {MARKER} with {}", token()));
    let cart = cart
        .bash("env", &output, FEW)
        .bash("git push --force", "", FEW)
        .reply(&format!("It is {PASSWORD}, says narwhal7"), FEW);
    ada.record(&cart);
    let (session, has_left) = (id(&ada.session("cart")), |text| {
        let (on_wire, stored) =
            (team.relay.has_carried(text), !tables_holding(&mut team.sql(), text).is_empty());
        assert_eq!(on_wire, stored, "{text}");
        on_wire
    });

    ada.ok("share allow shop");
    ada.ok("sync");
    assert!(!has_left(MARKER) && !has_left(&session));
    ada.ok("share titles withhold");
    ada.ok("share access metadata_only");
    let (card, shown) =
        (ada.json("sync preview")["cards"]["Acme"][0].clone(), bob.json("shared")[0].clone());
    assert_has(
        &shown,
        json!({"session": session, "title": null, "project": "git.example/acme/shop", "owner_name": "ada"}),
    );
    assert!(team.relay.has_carried(&card.to_string()), "the preview is what left");
    assert_has(
        &shown["figures"],
        json!({"risky_commands": 1, "prompts": 1, "output": ada.session("cart")["tokens"]["output"]}),
    );
    bob.run(["requests", "ask", &session]).exits(1).says("only that session's figures");

    // Ada is away when she is asked.
    ada.ok("share access full_replay");
    let ask = || id(&bob.json(["requests", "ask", &session[..8], "--note", "How did it go?"]));
    let request = ask();
    assert_eq!(ask(), request);
    bob.run(["requests", "approve", &request, "--yes"]).exits(1).says("no request to you");
    ada.ok("sync").prints("1 request");
    ada.ok("requests").prints("How did it go?");
    ada.ok(["requests", "deny", &request]);
    assert_eq!(bob.json("requests")[0]["state"], "denied");
    let request = ask();
    let prompt = ada
        .run(["requests", "approve", &request])
        .exits(2)
        .prints(MARKER)
        .prints("[redacted: GitHub token]");
    assert_eq!(prompt.stdout, ada.ok("sync preview --replay cart").stdout);
    assert!(!has_left(MARKER));

    // An upload that breaks off is finished by the next sync.
    team.relay.meddle(|head| head.contains("/events").then_some(Fault::LoseResponse));
    ada.run(["requests", "approve", &request, "--yes"]).exits(1);
    bob.run(["shared", "show", &session]).exits(1).says("no replay");
    team.relay.meddle(|_| None);
    ada.record(&cart.prompt("Said after the approval"));
    ada.ok("sync");
    assert!(has_left(MARKER));
    bob.ok(["shared", "show", &session]).prints(MARKER).prints("It is [redacted");
    for absent in [&token(), "7Zx9", PASSWORD, "hunter22", "after the approval"] {
        assert!(!has_left(absent), "{absent}");
    }
    assert_has(
        &bob.json(["shared", "verify", &session]),
        json!({"secrets_redacted": 2, "public_key": ada.json("devices")[0]["public_key"]}),
    );
    for (project, hits) in [("shop", 2), ("elsewhere", 0)] {
        let found = bob.json(["shared", "search", MARKER, "--project", project]);
        assert_eq!(found["hits"].as_array().unwrap().len(), hits, "{project}");
    }
    assert_eq!(
        column(&ada.json("requests log"), "kind"),
        [
            "replay_viewed",
            "replay_approved",
            "replay_requested",
            "replay_denied",
            "replay_requested"
        ]
    );
    assert_eq!(
        team.get(&bob.token(), "/api/v1/sessions")["items"],
        json!([]),
        "a copy is not the reader's own"
    );

    ada.ok("redact narwhal7 --yes");
    bob.ok(["shared", "show", &session])
        .prints("says [redacted]")
        .never_mentions("after the approval");
    assert_eq!(tables_holding(&mut team.sql(), "narwhal7"), [].into());
    let tamper = "set session_replication_role = replica; update events set line = line + 1 where position = 2";
    team.sql().batch_execute(tamper).unwrap();
    bob.run(["shared", "verify", &session]).exits(1).says("does not match its owner's signature");

    let is_stored = || !tables_holding(&mut team.sql(), MARKER).is_empty();
    let ends = |state: &str, end: &dyn Fn(&str)| {
        let offer = ada.json("share offer cart bob --yes");
        let page = || {
            team.ask(
                &bob.token(),
                "GET",
                &format!("/sessions/{}", offer["replay"].as_str().unwrap()),
            )
            .send()
        };
        let shown = page().is(200).text();
        assert!(shown.contains("Shared by ada") && is_stored());
        assert!(!shown.contains(">You<"), "the reader did not give these prompts");
        end(&id(&offer));
        page().is(404);
        assert_eq!(bob.json("requests")[0]["state"], state);
        eventually("the copy is removed", || !is_stored());
    };
    ends("expired", &|_| {
        _ = team.sql().execute("update grants set expires_at = now()", &[]).unwrap()
    });
    ends("revoked", &|grant| drop(ada.ok(["requests", "revoke", grant])));
    ends("withdrawn", &|_| drop(ada.ok("share session cart metadata_only")));
    ada.run("share offer cart bob --yes").exits(1).says("share session");
    ada.ok("share session cart default");
    ends("withdrawn", &|_| drop(ada.ok("share disallow shop")));
    assert_eq!(bob.json("shared"), json!([]));
    ada.ok("share allow shop");
    ada.ok("share titles show");
    assert_eq!(bob.json("shared")[0]["title"], format!("Fix the {MARKER} with [redacted]"));
    ends("withdrawn", &|_| drop(ada.ok("forget cart --yes")));
    assert_eq!(
        (bob.json("shared"), bob.json("shared usage")["totals"]["sessions"].clone()),
        (json!([]), json!(0))
    );
    assert!(column(&ada.json("requests log"), "kind").contains(&json!("replay_expired")));
    team.host.ok("server verify");
}

#[test]
fn approving_a_request_that_was_cancelled_meanwhile_sends_nothing() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let bob = team.joined(&ada.invite(""), "bob@acme.test");
    ada.record(&Claude::new("cart").project(&ada.path("")).prompt("Fix it").reply(MARKER, FEW));
    ada.ok("share allow .");
    ada.ok("share access full_replay");
    let ask = || id(&bob.json(["requests", "ask", &id(&ada.session("cart"))]));
    let request = ask();

    let (approval, mut console) = ada.at_keyboard(["requests", "approve", &request]);
    console.await_text("Send this to bob@acme.test?");
    bob.ok(["requests", "cancel", &request]);
    // Nor does it answer a later request, which Ada has not seen.
    let later = ask();
    console.type_line("y");
    approval.finish().exits(1);
    console.await_text("no longer waiting");
    ada.ok("sync");
    assert!(!team.relay.has_carried(MARKER) && !team.relay.has_carried("begin_copy"));
    assert_eq!(column(&bob.json("requests"), "state"), ["requested", "withdrawn"]);

    ada.ok(["requests", "approve", &later, "--yes"]);
    assert!(team.relay.has_carried(MARKER));
}

#[test]
fn a_sub_agent_in_a_worktree_of_an_allowed_workspace_counts_and_one_elsewhere_does_not() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let mut lead = Claude::new("lead").project(&ada.path("shop")).prompt("Go");
    for (repository, calls) in [("shop", 1), ("bank", 10)] {
        let (root, tree) = (clone_of(&ada, repository, "x"), format!("trees/{repository}"));
        ada.write(&format!("{tree}/.git"), format!("gitdir: {root}/.git/worktrees/fix"));
        let work = |it: Claude| (0..calls).fold(it, |it, _| it.bash("ls", "", FEW));
        lead = lead.project(&ada.path(&tree)).delegate((repository, "Help"), FEW, work, FEW);
    }
    ada.record(&lead);
    ada.ok("share allow shop");
    ada.ok("share access metadata_only");
    ada.ok("sync");
    // The two calls that delegate, and the one in the shop's worktree.
    assert_has(&ada.json("shared")[0]["figures"], json!({"tool_calls": 3}));
}

#[test]
fn workspaces_projects_and_totals_across_machines() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let (desktop, bob) =
        (team.another_machine(&ada, "desktop"), team.joined(&ada.invite(""), "bob@acme.test"));
    let shop = clone_of(&ada, "shop", "git@git.example:acme/shop.git");
    fs::create_dir_all(ada.path("shop-private")).unwrap();
    symlink(ada.path("shop-private"), ada.path("shop/escape")).unwrap();
    symlink(&shop, ada.path("alias")).unwrap();
    let work = |name: &str, folder: &str, at: &str| {
        Claude::new(name).project(folder).at(at).prompt(name).reply("Done", FEW)
    };
    let in_folder =
        |name: &str, folder: &str| work(name, &ada.path(folder), "2026-01-31T10:00:00Z");
    let private = in_folder("private", "shop-private");
    ada.record(&vec![
        in_folder("by a link", "alias"),
        work("since deleted", &ada.path("shop/gone"), "2026-02-15T10:00:00Z")
            .model("mystery")
            .reply("More", FEW),
        private,
        in_folder("escaped", "shop/escape"),
        in_folder("dotted", "shop/../shop-private"),
    ]);
    bob.record(&work(
        "of bob",
        &clone_of(&bob, "code/store", "https://git.example/Acme/shop"),
        "2026-06-01T10:00:00Z",
    ));
    for (machine, folder) in [(&ada, "alias"), (&bob, "~/code")] {
        machine.ok(["share", "allow", folder]);
        machine.ok("share access metadata-only");
    }
    ada.run("share allow nowhere").exits(1).says("no folder");
    assert_eq!(column(&bob.json("shared"), "title"), ["of bob", "since deleted", "by a link"]);

    // The same sessions on a second machine count once.
    ada.ok("sync on");
    desktop.ok("sync on");
    desktop.ok(["share", "allow", &shop]);
    desktop.ok("share access metadata_only");
    let usage = bob.json("shared usage");
    assert_eq!(column(&usage["projects"], "key"), ["git.example/acme/shop"]);
    assert_eq!(column(&usage["people"], "sessions"), [2, 1]);
    assert_eq!(column(&usage["periods"], "key"), ["2026-01", "2026-02", "2026-06"]);
    let one = bob.session("of bob")["tokens"]["output"].as_i64().unwrap();
    assert_has(
        &usage["totals"],
        json!({"sessions": 3, "prompts": 3, "output": 4 * one, "is_partial": true}),
    );
    for (filters, sessions) in [
        ("--since 2026-01-31 --until 2026-06-01", 3),
        ("--since 2026-02-01 --until 2026-05-31", 1),
        ("--since 2026-02-15 --until 2026-02-15", 1),
        ("--since 2026-02-16", 1),
        ("--person Ada --project shop", 2),
        ("--project hop", 0),
    ] {
        assert_eq!(
            bob.json(format!("shared usage {filters}"))["totals"]["sessions"],
            sessions,
            "{filters}"
        );
        assert_eq!(
            bob.json(format!("shared {filters}")).as_array().unwrap().len(),
            sessions,
            "{filters}"
        );
    }
    bob.run("shared --since soon").exits(1).says("Give a span");

    // Forgetting and lowering on one machine take back what the other sent, and it stays back.
    desktop.ok(["forget", "by a link", "--yes"]);
    assert_eq!(column(&bob.json("shared"), "title"), ["of bob", "since deleted"]);
    desktop.ok("share access off");
    ada.ok("sync");
    ada.ok("share").prints("lowered on another machine");
    assert_eq!(column(&bob.json("shared"), "title"), ["of bob"]);
    ada.ok("members remove bob --yes");
    assert_eq!(ada.json("shared usage")["people"], json!([]));
}
