//! One person sharing from several machines.

use std::fs;

use serde_json::{Value, json};

use super::{
    rig::{Fault, Team},
    sharing::{clone_of, id},
};
use crate::support::{Home, assert_has, column, history::Claude, tables_holding};

const SHOP: &str = "git.example/acme/shop";

/// Records sessions that began in `folder`, each titled by its name.
fn work(machine: &Home, folder: &str, names: &[&str]) {
    fs::create_dir_all(machine.path(folder)).unwrap();
    let session = |name: &&str| Claude::new(name).project(&machine.path(folder)).prompt(name);
    machine.record(&Vec::from_iter(names.iter().map(session)));
}

/// The titles of the cards that a teammate sees.
fn seen(team: &Team, token: &str) -> Vec<String> {
    let titles = column(&team.get(token, "/team/v1/sessions")["items"], "title");
    let mut titles = Vec::from_iter(titles.iter().map(|it| it.as_str().unwrap_or("?").to_owned()));
    titles.sort();
    titles
}

fn grant_state(team: &Team, token: &str) -> Value {
    team.get(token, "/team/v1/grants")[0]["state"].clone()
}

fn while_offline(team: &Team, work: impl FnOnce()) {
    team.relay.meddle(|_| Some(Fault::LoseRequest));
    work();
    team.relay.meddle(|_| None);
}

/// Ada's laptop and desktop, which have the shop under different paths, and the token of Bob, who
/// was granted a replay from the desktop.
fn two_machines(team: &Team) -> (Home, Home, String) {
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    let desktop = team.another_machine(&laptop, "desktop");
    let bob = team.enrol(&laptop.invite(""), "bob@acme.test");
    // An empty one makes no repository of the home.
    fs::create_dir(desktop.path(".git")).unwrap();
    clone_of(&laptop, "shop", "git@git.example:acme/shop.git");
    clone_of(&desktop, "ocelot/store", "https://git.example/acme/shop");
    work(&laptop, "shop", &["cart"]);
    work(&desktop, "ocelot/store", &["tax", "till"]);
    work(&desktop, "ocelot/bank", &["loan", "vault"]);
    for (machine, folder) in [(&laptop, "shop"), (&desktop, "ocelot")] {
        machine.ok(["share", "allow", folder]);
        machine.ok("share access full_replay");
    }
    assert!(!team.relay.has_carried("ocelot"));
    desktop.ok("share offer till bob --yes");
    (laptop, desktop, bob)
}

#[test]
fn a_workspace_withdrawn_on_one_machine_is_withdrawn_on_all_and_stays_so() {
    let team = Team::new();
    let (laptop, desktop, bob) = two_machines(&team);
    let stale = desktop.json("sync preview")["cards"]["Acme"].clone();

    let (removal, mut console) = laptop.at_keyboard("share disallow shop");
    for named in ["3 cards from", "“tax”", "the grant to bob@acme.test"] {
        console.await_text(named);
    }
    assert_eq!(seen(&team, &bob).len(), 5);
    console.answer("Go ahead?", "y");
    removal.finish().exits(0).prints("Ended").prints("bank: 2 cards from desktop");
    assert_eq!(seen(&team, &bob), ["loan", "vault"]);
    assert_eq!(grant_state(&team, &bob), "withdrawn");

    // Neither a round that was under way, nor a later session, nor allowing it elsewhere undoes that.
    let acme = &team.get(&bob, "/team/v1/me")["organisations"][0]["organisation"];
    let publish =
        json!({"action": "publish", "organisation": acme, "cards": stale, "withdrawn": []});
    team.act(&desktop.token(), publish).is(200);
    assert_eq!(seen(&team, &bob), ["loan", "vault"]);
    laptop.ok("share allow shop");
    work(&desktop, "ocelot/store", &["later"]);
    desktop.ok("sync");
    assert_eq!(seen(&team, &bob), ["cart", "loan", "vault"]);
    desktop.ok("share").prints(&format!("3 sessions of {SHOP}"));
    desktop.ok("share allow ocelot");
    assert_eq!(seen(&team, &bob).len(), 6);

    // The laptop has neither that session nor that folder, and the desktop is out.
    laptop.ok("devices revoke desktop").prints("stays until you withdraw it");
    laptop.ok("share").prints("bank: 2 cards from desktop (signed out)");
    laptop.ok(["share", "session", &id(&desktop.session("tax"))[..8], "off"]).prints("“tax”");
    laptop.run("share disallow nowhere").exits(1).says("does not name exactly one project");
    laptop.ok("share disallow bank").prints("“vault”");
    assert_eq!(seen(&team, &bob), ["cart", "later", "till"]);
    let ended = &laptop.json("share disallow ~/ocelot")[0]["ended"];
    assert_eq!(column(&ended["cards"], "project"), [SHOP, SHOP]);
    desktop.ok(["login", laptop.ok("devices link").stdout.trim()]);
    desktop.ok("sync");
    assert_eq!(seen(&team, &bob), ["cart"]);
    desktop.ok("share").prints("ocelot, on another device");

    // Only the replay that was approved has named a folder.
    assert!(!team.relay.has_carried(&laptop.path("")) && !team.relay.has_carried("ocelot/bank"));
    assert_eq!(tables_holding(&mut team.sql(), "ocelot"), [].into());
}

#[test]
fn a_new_machine_shows_the_whole_and_ends_nothing_without_saying_so() {
    let team = Team::new();
    let (laptop, desktop, bob) = two_machines(&team);
    let new = team.another_machine(&laptop, "new");
    let status = &new.json("share")[0];
    assert_has(status, json!({"access": "full_replay", "sessions": 5, "workspaces": []}));
    assert_has(&status["this_machine"], json!({"access": "off", "sessions": 0}));
    assert_eq!(column(&status["projects"], "sessions"), [2, 3]);

    let (lowering, mut console) = new.at_keyboard("share access metadata_only");
    console.await_text("the grant to bob@acme.test");
    console.answer("Go ahead?", "n");
    lowering.finish().exits(1);
    desktop.ok("sync");
    assert_eq!(grant_state(&team, &bob), "granted");

    // What is changed offline is told by the sync that ends it.
    while_offline(&team, || drop(new.ok("share access metadata_only").says("next sync")));
    new.ok("sync").prints("the grant to bob@acme.test");
    assert_eq!(grant_state(&team, &bob), "withdrawn");

    // The desktop misses all of this, and meanwhile raises what the laptop lowers.
    while_offline(&team, || drop(desktop.ok("share access full_replay")));
    laptop.ok("share titles withhold").prints("titles of 2 cards from desktop");
    laptop.ok("share access off");
    laptop.ok("share titles show");
    laptop.ok("share access metadata_only");
    desktop.ok("sync");
    assert_eq!(seen(&team, &bob), ["cart"]);
    desktop.ok("share access metadata_only").prints("withheld here");
    assert_eq!(seen(&team, &bob), ["?", "?", "?", "?", "cart"]);

    // A session that both machines hold does not come back from the one that has not forgotten it.
    work(&desktop, "ocelot/store", &["cart"]);
    laptop.ok("forget cart --yes");
    desktop.ok("sync");
    assert_eq!(seen(&team, &bob), ["?"; 4]);
    // Nor if the server learns of the erasure from a synced history.
    work(&laptop, "shop", &["tax"]);
    laptop.ok("sync on");
    laptop.ok("forget tax --yes");
    desktop.ok("sync");
    assert_eq!(seen(&team, &bob), ["?"; 3]);
    // A machine that shares nothing itself withdraws what it forgets.
    work(&new, "bank", &["loan"]);
    new.ok("forget loan --yes");
    assert_eq!(seen(&team, &bob), ["?"; 2]);
}

#[test]
fn what_was_shared_before_changes_were_listed_carries_over_and_can_be_withdrawn_on_the_server() {
    let team = Team::new();
    let (laptop, desktop, bob) = two_machines(&team);
    laptop.ok(["share", "session", &id(&desktop.session("vault")), "off"]);
    // The server's tables and the machines' files, with only what release 0.1.0 kept in them.
    let older = "delete from sharing_changes; delete from card_workspaces; update shared_sessions set digest = 'older'";
    team.sql().batch_execute(older).unwrap();
    for machine in [&laptop, &desktop] {
        let file = fs::read(machine.path(".annals/team.json")).unwrap();
        let mut account: Value = serde_json::from_slice(&file).unwrap();
        for sharing in account["organisations"].as_object_mut().unwrap().values_mut() {
            sharing["policy"].as_object_mut().unwrap().remove("exceptions");
            let released = ["name", "policy", "unsent", "approvals"];
            sharing.as_object_mut().unwrap().retain(|field, _| released.contains(&&**field));
        }
        machine.write(".annals/team.json", account.to_string());
    }

    let withdraw = |confirmed: &Value| {
        let acme = &team.get(&bob, "/team/v1/me")["organisations"][0]["organisation"];
        let body = json!({"action": "withdraw", "organisation": acme, "project": "bank", "confirmed": confirmed});
        team.ask(&laptop.token(), "POST", "/ui/team/sharing").body(body).send().is(200).json()
    };
    let question = withdraw(&json!("Another question"))["question"].clone();
    assert!(question.as_str().unwrap().contains("bank: 1 card from desktop"), "{question}");
    assert_eq!(seen(&team, &bob), ["cart", "loan", "tax", "till"]);
    assert!(withdraw(&question)["notice"].as_str().unwrap().contains("“loan”"));
    for machine in [&laptop, &desktop] {
        machine.ok("sync").never_mentions("Ended");
    }
    assert_eq!(seen(&team, &bob), ["cart", "tax", "till"]);
    assert_eq!(grant_state(&team, &bob), "granted");
    desktop.ok("share allow ocelot");
    assert_eq!(seen(&team, &bob), ["cart", "loan", "tax", "till"]);
}
