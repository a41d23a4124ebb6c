//! A value that was recognised once is a secret everywhere.

use serde_json::json;

use super::{assert_nowhere, token};
use crate::support::{
    Home, assert_has,
    history::{Claude, FEW},
};

const PASSWORD: &str = "Winter2024x";

/// Nothing here shows the password to be one.
fn bare(name: &str) -> Claude {
    let session = Claude::new(name).branch(&format!("try/{PASSWORD}"));
    let session = session.prompt(&format!("Open the vault with {PASSWORD} as postgres"));
    session.bash(&format!("vault -u{PASSWORD} open"), "opened", FEW)
}

fn telling() -> Claude {
    let output = format!("MYSQL_PASSWORD={PASSWORD}\nPGPASSWORD=postgres");
    Claude::new("telling").project("/home/dev/kiln").prompt("Show it").bash("env", &output, FEW)
}

#[track_caller]
fn assert_masked(home: &Home, session: &str) {
    for command in [
        "list".into(),
        "list --json".into(),
        "audit commands --json".into(),
        "usage --by branch".into(),
        "search vault --json".into(),
        format!("show {session}"),
        format!("show {session} --json"),
        format!("export {session}"),
        format!("export {session} --format html"),
        format!("export {session} --format bundle"),
    ] {
        home.ok(command).never_mentions(PASSWORD).prints("••••••••");
    }
}

#[test]
fn it_is_masked_and_counted_in_sessions_before_and_after_the_one_that_gave_it_away() {
    let home = Home::with(&bare("before"));
    home.ok("show before").prints(PASSWORD);
    home.record(&telling());
    home.record(&bare("after"));
    for rebuild in [None, Some("rebuild secrets"), Some("rebuild")] {
        rebuild.map(|command| home.ok(command));
        assert_masked(&home, "before");
        assert_masked(&home, "after");
        // The weak password is masked where it is given, and stays a word elsewhere.
        assert_eq!(home.session("before")["title"], "Open the vault with •••••••• as postgres");
        let findings = home.json("audit secrets --project kiln");
        assert_eq!(findings.as_array().unwrap().len(), 2);
        let findings = home.json("audit secrets");
        let most = findings.as_array().unwrap().iter().max_by_key(|it| it["sightings"].as_i64());
        assert_has(most.unwrap(), json!({"kind": "password", "sightings": 7, "sessions": 3}));
    }
    let server = home.serve();
    for address in ["/sessions/before?step=2", "/api/v1/sessions/before/outline", "/audit"] {
        assert!(!server.get(address).is(200).text().contains(PASSWORD), "{address}");
    }
}

#[test]
fn it_stays_masked_when_the_session_that_gave_it_away_is_forgotten() {
    let home = Home::with(&(bare("bare"), telling()));
    home.ok("forget telling --yes");
    home.ok("rebuild");
    assert_masked(&home, "bare");
    assert_has(&home.json("audit secrets")[0], json!({"sightings": 3, "sessions": 1}));
    home.ok("forget bare --yes");
    assert_nowhere(&home, PASSWORD, "after both are forgotten");
}

#[test]
fn a_repeat_is_masked_after_the_only_session_that_held_it_was_forgotten() {
    let home = Home::with(&telling());
    home.ok("forget telling --yes");
    assert_nowhere(&home, PASSWORD, "after its session is forgotten");
    home.record(&bare("later"));
    for _ in ["as imported", "rebuilt"] {
        assert_masked(&home, "later");
        assert_eq!(home.session("later")["title"], "Open the vault with •••••••• as postgres");
        home.ok("rebuild");
    }
    let finding = &home.json("audit secrets")[0];
    assert_has(finding, json!({"kind": "forgotten secret", "sightings": 3, "sessions": 1}));
    home.ok("show later --reveal").prints(PASSWORD);
    home.ok(["redact", finding["id"].as_str().unwrap(), "--yes"]);
    assert_nowhere(&home, PASSWORD, "after the redaction");
}

#[test]
fn it_is_masked_in_the_name_of_a_project() {
    let folder = format!("/home/dev/{PASSWORD}-site");
    let session = Claude::new("s").project(&folder).prompt("Look").bash("cat ./a.txt", "", FEW);
    let session = session.bash("env", &format!("MYSQL_PASSWORD={PASSWORD}"), FEW);
    let home = Home::with(&session);
    for command in [
        "list",
        "projects",
        "usage --by project",
        "usage --by session",
        "search Look",
        "audit commands",
        "audit files",
        "audit secrets",
        "show s",
        "star s",
    ] {
        home.ok(command).never_mentions(PASSWORD);
        home.ok(format!("{command} --json")).never_mentions(PASSWORD);
    }
    home.ok("export s").never_mentions(PASSWORD);
    home.run("list --project Winter2024x-sit").exits(2).says("`••••••••-site`?");
    // Pages link to a project by the name that they show.
    let shown = "/home/dev/••••••••-site";
    assert_eq!(home.session("s")["project"], shown);
    for project in [format!("={shown}"), "••••••••-site".into(), folder] {
        assert_eq!(home.listed(&format!("--project {project}")).len(), 1, "{project}");
    }
    let server = home.serve();
    for address in ["/sessions/s", "/usage", "/audit", "/search?q=Look", "/new", "/api/v1/projects"]
    {
        assert!(!server.get(address).is(200).text().contains(PASSWORD), "{address}");
    }
}

#[test]
fn redacting_its_whole_line_erases_it_elsewhere_too() {
    let home = Home::with(&(bare("bare"), telling()));
    home.ok(format!("redact MYSQL_PASSWORD={PASSWORD} --yes"));
    assert_nowhere(&home, PASSWORD, "after the redaction");
}

#[test]
fn no_search_tells_a_right_guess_from_a_wrong_one() {
    let key = token("Zx81");
    let login = Claude::new("login").prompt("Log in").bash(&format!("login {key}"), "", FEW);
    let home = Home::with(&(bare("bare"), (telling(), login)));
    for (guess, options) in [
        ("ghp_qq", ""),
        ("login ghp_q", "--regex"),
        ("login .{40}$", "--regex"),
        ("Winter", ""),
        ("=W", "--regex --case-sensitive"),
    ] {
        assert_eq!(home.found(guess, options), [""; 0], "{guess}");
        assert_ne!(home.found(guess, &format!("{options} --reveal")), [""; 0], "{guess}");
    }
    // A pattern that also matches the mask must not depend on the guess in it.
    for guess in ["login ghp_(q|•)", "login ghp_(z|•)"] {
        assert_eq!(home.found(guess, "--regex"), ["login:2"], "{guess}");
    }
    assert_eq!(home.json("audit commands Winter"), json!([]));
    home.ok(["search", PASSWORD]).says("only `--reveal` searches");
}

#[test]
fn a_dismissed_finding_leaves_the_list_and_stays_masked() {
    let home = Home::with(&Claude::new("s").prompt(&format!("Use DB_PASSWORD={PASSWORD}")));
    let finding = &home.json("audit secrets")[0];
    assert_has(finding, json!({"name": "DB_PASSWORD", "project": "/home/dev/shop"}));
    assert_eq!(finding["dismissed"], false);
    let id = finding["id"].as_str().unwrap();
    home.ok(format!("audit secrets --dismiss {id}"));
    home.ok("rebuild");
    home.ok("audit secrets").never_mentions(id).says("`--all`");
    assert_has(&home.json("audit secrets --all")[0], json!({"id": id, "dismissed": true}));
    home.ok("show s").never_mentions(PASSWORD);
    home.ok(format!("audit secrets --undismiss {id}"));
    home.ok("audit secrets").prints(id).prints("DB_PASSWORD").prints("shop");
    home.run(format!("audit secrets --dismiss {PASSWORD}")).exits(1).never_mentions(PASSWORD);
}
