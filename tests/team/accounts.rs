//! Invites, signing in, syncing, and the ends of all three.

use serde_json::json;

use super::rig::{CHALLENGE, Team, VERIFIER, secret_of};
use crate::support::{
    assert_has, column, eventually, figures,
    history::{Claude, Codex, FEW},
    tables_holding,
};

/// Two organisations, three people, four machines.
#[test]
fn from_invite_to_removal() {
    let team = Team::with_mail();
    let (url, smtp) = (team.relay.url(), team.smtp.as_ref().unwrap());
    let laptop = team.joined(&team.first_link, "ada@acme.test");
    team.machine()
        .run(["login", &team.first_link, "--email", "eve@acme.test"])
        .exits(1)
        .says("used up");
    let desktop = team.machine();
    team.sign_in(&desktop, &[&url, "--email", " Ada@Acme.test", "--device-name", "desktop"]);
    laptop.ok("members invite bob@acme.test").says("mailed");
    let bob = team.joined(&smtp.link_for("bob@acme.test", "#invite="), "bob@acme.test");
    let carol =
        team.joined(&team.host.ok("server organisation Globex").stdout, "carol@globex.test");
    assert_eq!(column(&bob.json("members"), "role"), ["owner", "member"]);
    assert_eq!(column(&carol.json("members"), "email"), ["carol@globex.test"]);

    let both =
        Claude::new("both").prompt("On both machines").bash("yes", &"y\n".repeat(30_000), FEW);
    let private = Claude::new("private").prompt("A walrus\u{0} plan").reply("Noted", FEW);
    laptop.record(&vec![both.clone(), private]);
    desktop.record(&both);
    desktop.record(&Codex::new("desk").prompt("At the desk").reply("Yes", FEW));
    bob.record(&Claude::new("bobs").prompt("Of Bob").reply("Yes", FEW));
    carol.record(&Claude::new("both").prompt("Of Carol, under an id of Ada's").reply("Yes", FEW));
    laptop.ok("sync").prints("not synced");
    assert!(!team.relay.has_carried("walrus"), "history leaves only when asked to");

    let alone = desktop.session("both")["tokens"].clone();
    for machine in [&laptop, &desktop, &bob, &carol] {
        machine.ok("sync on");
    }
    team.kill_a_process();
    desktop.ok("rename private Renamed");
    desktop.ok("sync");
    laptop.ok("sync");
    assert!(team.relay.has_carried("walrus"));
    assert_eq!(laptop.json("list"), desktop.json("list"));
    assert_eq!((laptop.session("both")["tokens"].clone(), laptop.listed("").len()), (alone, 3));
    assert_eq!(laptop.session("private")["title"], "Renamed");
    assert_has(&laptop.json("sync"), json!({"sent": 0, "received": 0}));
    let on_server = |token: &str| column(&team.get(token, "/api/v1/sessions")["items"], "title");
    assert_eq!(on_server(&laptop.token()), column(&laptop.json("list"), "title"));
    assert_eq!(figures(&team.get(&laptop.token(), "/api/v1/usage")["totals"]), laptop.totals());
    assert_eq!(on_server(&bob.token()), ["Of Bob"]);
    assert_eq!(on_server(&carol.token()), ["Of Carol, under an id of Ada's"]);

    // A star given on the server's pages, and new history, arrive by themselves while Annals runs.
    let serving = desktop.serve();
    team.ask(&laptop.token(), "PATCH", "/api/v1/sessions/both")
        .body(json!({"starred": true}))
        .send()
        .is(200);
    desktop.add(&Claude::new("later").prompt("While serving"));
    eventually("the server has it", || {
        on_server(&laptop.token()).contains(&json!("While serving"))
    });
    eventually("the star arrives", || serving.json("/sessions/both")["starred"] == true);
    drop(serving);

    // The desktop is off when the laptop forgets.
    assert!(tables_holding(&mut team.sql(), "walrus").contains("events"));
    laptop.ok("forget private --yes").says("has reached");
    assert_eq!(tables_holding(&mut team.sql(), "walrus"), [].into());
    assert_eq!(desktop.found("walrus", ""), ["private:1"]);
    desktop.ok("sync");
    assert_eq!(tables_holding(&mut desktop.sql(), "walrus"), [].into());
    laptop.assert_verifies();
    desktop.assert_verifies();
    team.host.ok("server verify").prints("5 logs checked, 0 faults");

    laptop.run("devices revoke tablet").exits(1).says("`annals devices` lists them");
    laptop.ok("devices revoke desktop");
    desktop.run("sync").exits(1).says("not signed in").says("annals login");
    bob.run("members remove ada@acme.test --yes").exits(1).says("takes an owner");
    laptop.run("members remove ada --yes").exits(1).says("needs an owner");
    laptop.ok("members remove bob --yes");
    bob.run("sync").exits(1).says("not signed in");
    assert_eq!(bob.listed("").len(), 1);
    let kinds = ["member_removed", "member_joined", "invite_created", "member_joined"];
    assert_eq!(column(&laptop.json("members log"), "kind")[..4], kinds);
    carol.ok("sync");

    for secret in [laptop.token(), secret_of(&team.first_link).into()] {
        assert_eq!(tables_holding(&mut team.sql(), &secret), [].into());
        assert!(!team.log().contains(&secret));
    }
    assert!(
        !team.log().contains("walrus") && !team.log().contains(r#""level":"ERROR""#),
        "{}",
        team.log()
    );
}

#[test]
fn a_link_works_once_for_whoever_asked_and_leads_only_to_known_places() {
    let team = Team::with_mail();
    let (_ada, smtp) =
        (team.joined(&team.first_link, "ada@acme.test"), team.smtp.as_ref().unwrap());
    let post =
        |path: &str, body| team.request("POST", &format!("/auth/v1/{path}")).body(body).send();
    let start = |email: &str, callback| {
        post("start", json!({"email": email, "challenge": CHALLENGE, "callback": callback}))
    };
    let confirm = |link: &str| {
        post(
            "confirm",
            json!({"link": secret_of(link), "challenge": "x".repeat(43), "callback": "shown"}),
        )
    };

    assert_eq!(start("ada@acme.test", json!("https://elsewhere.test")).status, 422);
    start("ada", json!("web")).fails(400, "not an email address");
    let to_a_stranger = start("nobody@acme.test", json!("web")).is(200).text();
    assert_eq!(start("ada@acme.test", json!({"loopback": 4711})).is(200).text(), to_a_stranger);
    let link = smtp.link_for("ada@acme.test", "#link=");
    assert!(!smtp.has_mail_for("nobody@acme.test"));

    // Whoever opens it cannot change where the code goes, or whose verifier it needs.
    let location = confirm(&link).is(200).json()["location"].as_str().unwrap().to_owned();
    assert!(location.starts_with("http://127.0.0.1:4711/callback#code="), "{location}");
    confirm(&link).fails(410, "already used");
    let exchange = |verifier: &str| {
        post(
            "token",
            json!({"code": secret_of(&location), "verifier": verifier, "name": "A browser"}),
        )
    };
    exchange("another").fails(403, "asked for elsewhere");
    let signed_in = exchange(VERIFIER).is(200);
    exchange(VERIFIER).fails(410, "already used");

    let cookie = signed_in.header("set-cookie").unwrap();
    assert!(cookie.contains("HttpOnly") && signed_in.json()["token"].is_null());
    let (cookie, key) = signed_in.credentials();
    let act = team.request("POST", "/team/v1/actions").body(json!({"action": "link_device"}));
    let as_token = format!("Bearer {}", cookie.split_once('=').unwrap().1);
    act.clone().with("authorization", as_token).send().fails(401, "a browser's cookie");
    let act = act.with("cookie", cookie);
    act.clone().with("origin", team.relay.url()).send().fails(401, "not signed in");
    let act = act.with("annals-key", key);
    act.clone().send().fails(403, "Origin");
    act.clone().with("origin", "https://elsewhere.test").send().fails(403, "other web pages");
    let handed = act.with("origin", team.relay.url()).send().is(200).json();
    team.sql().execute("update sign_ins set expires_at = now()", &[]).unwrap();
    confirm(handed["link"].as_str().unwrap()).fails(410, "expired");
}

#[test]
fn invites_expire_count_and_can_be_revoked_and_open_no_ones_account() {
    let team = Team::new();
    let (ada, spare) = (team.joined(&team.first_link, "ada@acme.test"), team.machine());
    let refused = |invite: &str, email: &str, why: &str| {
        spare.run(["login", invite, "--email", email]).exits(1).says(why)
    };

    let for_two = ada.invite("--uses 2");
    refused(&for_two, "ada@acme.test", "has an account here");
    let [bob, cy] = ["bob@acme.test", "cy@acme.test"].map(|email| team.enrol(&for_two, email));
    refused(&for_two, "dee@acme.test", "used up");
    let for_dee = ada.invite("dee@acme.test --role admin");
    refused(&for_dee, "eve@acme.test", "another address");
    ada.ok("members uninvite dee@acme.test");
    refused(&for_dee, "dee@acme.test", "revoked");
    let brief = ada.invite("--expires 1h");
    team.sql()
        .execute(
            "update invites set expires_at = now() where expires_at < now() + interval '2 hours'",
            &[],
        )
        .unwrap();
    refused(&brief, "dee@acme.test", "expired");
    // A second server process has printed a first owner's link too, which lapsed unused.
    let spare_link: &[&str] = if team.is_pooled() { &["revoked"] } else { &[] };
    assert_eq!(
        column(&ada.json("members invites"), "state"),
        [&["expired", "revoked", "used"], spare_link, &["used"]].concat()
    );
    refused(&team.relay.url(), "ada@acme.test", "sends no mail");

    let organisation = team.get(&bob, "/team/v1/me")["organisations"][0]["organisation"].clone();
    let invite = |role| json!({"action": "invite", "organisation": organisation, "role": role, "uses": 5, "hours": 1});
    team.act(&bob, invite("member")).fails(403, "takes an admin");
    ada.ok("members role bob admin");
    team.act(&bob, invite("admin")).fails(403, "takes an owner");
    let of_bob = team.act(&bob, invite("member")).is(200).json();
    let promote = json!({"action": "set_role", "organisation": organisation, "person": team.get(&bob, "/team/v1/me")["person"], "role": "owner"});
    team.act(&bob, promote).fails(403, "takes an owner");
    ada.ok("members remove bob --yes");
    refused(of_bob["link"].as_str().unwrap(), "bob2@acme.test", "revoked");
    team.ask(&bob, "GET", "/team/v1/me").send().fails(401, "not signed in");

    // Someone who is signed in joins a second organisation, and outlasts being removed from the first.
    let globex = team.host.ok("server organisation Globex").stdout;
    team.act(&cy, json!({"action": "join", "invite": secret_of(&globex)})).is(200);
    ada.ok("members remove cy --yes");
    assert_eq!(column(&team.get(&cy, "/team/v1/me")["organisations"], "name"), ["Globex"]);

    team.host.run("server link bob@acme.test").exits(1).says("--organisation");
    spare
        .ok(["login", team.host.ok("server link bob@acme.test --organisation acme").stdout.trim()])
        .prints("member of Acme");
    let token = spare.token();
    spare.ok("logout");
    team.ask(&token, "GET", "/team/v1/me").send().is(401);
    spare.run("sync").exits(1).says("annals login");
}
