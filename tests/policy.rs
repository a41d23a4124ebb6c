//! `annals policy`. Commands are only ever classified here, never run.

use std::{fs, path::Path};

use serde_json::json;

use crate::support::{Home, Running};

const FILE: &str = ".annals/policy.jsonc";

#[track_caller]
fn verdict(home: &Home, command: &str) -> String {
    home.json(["policy", "check", command])["verdict"].as_str().unwrap().into()
}

#[test]
fn check_gives_any_verdict_with_status_0_and_runs_nothing() {
    let home = Home::new();
    assert_eq!(
        home.json(["policy", "check", "cd a && env git -C b push -f"]),
        json!({"verdict": "ask", "reasons": ["git push --force overwrites a remote's history"]})
    );
    let denied = home.ok(["policy", "check", "ls | sudo tee a"]);
    assert_eq!(denied.rows(), ["deny", "sudo runs a command as root"]);
    assert_eq!(
        home.json(["policy", "check", "echo $(touch made)"]),
        json!({"verdict": "allow", "reasons": []})
    );
    assert!(!Path::new(&home.path("made")).exists());

    home.write("script", b"\xef\xbb\xbfecho \xff\r\ngit push\r\n");
    let script = fs::File::open(home.path("script")).unwrap();
    let fed = Running::redirected(home.command("policy check -"), |command| {
        command.stdin(script);
    });
    assert_eq!(fed.finish().exits(0).rows(), ["ask", "git push publishes commits"]);
}

#[test]
fn lists_are_edited_and_reset() {
    let home = Home::new();
    let built_in = home.json("policy list");
    home.ok(["policy", "add", "deny", "make deploy"]).prints("is now on the deny list");
    home.ok(["policy", "add", "deny", "make  deploy"]).prints("already");
    assert_eq!(verdict(&home, "nohup make -j4 deploy"), "deny");
    home.ok(["policy", "add", "ask", "make deploy"]);
    assert_eq!(verdict(&home, "make deploy"), "ask");

    home.ok(["policy", "add", "allow", "sudo ls"]).prints("Its verdict is still deny");
    home.ok("policy add ask sudo");
    assert_eq!(verdict(&home, "sudo id"), "ask");
    home.ok("policy remove sudo").prints("still deny");

    home.ok(["policy", "remove", "git push"]);
    assert_eq!([verdict(&home, "git push"), verdict(&home, "git push -f")], ["allow", "ask"]);
    home.run(["policy", "remove", "git push"]).exits(1).says("is on no list");
    assert_eq!(home.json("policy list")["removed"][0]["rule"], "git push");
    let rows = home.ok("policy list").rows();
    assert!(rows.contains(&"make deploy is on your ask list".into()), "{rows:?}");
    assert_eq!(home.json(["policy", "add", "ask", "git push"])["removed"], json!([]));

    home.run(["policy", "add", "ask", "a | b"]).exits(2).says("one plain command");
    assert_eq!(home.json("policy reset"), built_in);
    home.ok("policy reset").prints("already in force");
}

#[test]
fn an_edit_keeps_what_a_person_wrote() {
    let home = Home::new();
    home.write(FILE, "\u{feff}{\r\n  // Agreed in March\r\n  \"deny\": \"make deploy\",\r\n}\r\n");
    home.ok(["policy", "add", "deny", "make \"drop db\""]);
    assert!(fs::read_to_string(home.path(FILE)).unwrap().contains("// Agreed in March"));
    assert_eq!([verdict(&home, "make deploy"), verdict(&home, "make 'drop db'")], ["deny"; 2]);
}

#[test]
fn edits_at_the_same_time_all_count() {
    let home = Home::new();
    let adding = [0, 1, 2, 3, 4, 5].map(|n| home.start(format!("policy add deny tool{n}")));
    adding.into_iter().for_each(|running| drop(running.finish().exits(0)));
    let all = home.json(["policy", "check", "tool0; tool1; tool2; tool3; tool4; tool5"]);
    assert_eq!(all["reasons"].as_array().unwrap().len(), 6);
}

#[test]
fn a_faulty_file_is_an_error_and_is_never_overwritten() {
    let home = Home::new();
    for (number, (text, problem)) in (1..).zip([
        ("{\n\"deny\": [\"a\" \"b\"]}", "policy.jsonc:2:"),
        (r#"{"block": []}"#, "unknown list"),
        (r#"{"deny": [3]}"#, "each command in quotes"),
        (r#"{"deny": ["a; b"]}"#, "one plain command"),
        (r#"{"removed": ["git psuh"]}"#, "is not a built-in rule"),
    ]) {
        home.write(FILE, text);
        for command in ["check ls", "list", "add deny a", "remove sudo"] {
            home.run(format!("policy {command}")).exits(1).says(problem);
        }
        let backup = home.path(&format!("{FILE}.{number}.bak"));
        home.ok("policy reset").prints(&backup);
        assert_eq!(fs::read_to_string(backup).unwrap(), text);
    }
}

#[test]
fn the_api_answers_as_the_command_does_and_follows_edits() {
    let home = Home::new();
    let server = home.serve();
    let check = |body| server.api("POST", "/policy/check").body(body).send();
    assert_eq!(check(json!({"command": "make deploy"})).json()["verdict"], "allow");
    home.ok(["policy", "add", "deny", "make deploy"]);
    assert_eq!(
        check(json!({"command": "make deploy"})).json(),
        home.json(["policy", "check", "make deploy"])
    );
    assert_eq!(server.json("/policy"), home.json("policy list"));
    check(json!({"cmd": "ls"})).fails(400, "missing field `command`");
    home.write(FILE, "{");
    check(json!({"command": "ls"})).fails(500, "policy.jsonc:1:");
}
