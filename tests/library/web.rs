//! The API's routes for definitions and skills.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{named, names, read, skill_text};
use crate::support::{Home, assert_has};

#[test]
fn a_definition_changes_wholly_or_not_at_all() {
    let home = Home::new();
    let server = home.serve();
    server
        .api("POST", "/definitions")
        .body(json!({"id": "scout", "from": "explore"}))
        .send()
        .is(200);
    let patch = |body| server.api("PATCH", "/definitions/scout").body(body).send();
    patch(json!({"maxTokens": 5, "temperature": 9})).fails(409, "from 0 to 2");
    patch(json!({"a.".repeat(100_000): 1})).fails(409, "not a field");
    let changed = patch(json!({"agentPolicy.workspaceOnly": true})).is(200).json();
    assert_eq!(changed["maxTokens"], json!(null));
    assert_has(&changed["agentPolicy"], json!({"autonomy": "readonly", "workspaceOnly": true}));
    assert_eq!(
        named(&server.json("/definitions")["items"], "scout"),
        home.json("agents show scout")
    );
    server.api("DELETE", "/definitions/builtin:sde").send().fails(409, "cannot be removed");
    server.api("GET", "/definitions/nobody").send().fails(404, "nobody");
    server.api("GET", "/definitions?project=/nowhere").send().fails(400, "not a folder");
}

#[test]
fn an_edit_stays_within_the_skill_and_overwrites_nobodys_work() {
    let home = Home::new();
    home.write(".claude/skills/theirs/SKILL.md", skill_text("Another tool's"));
    home.write("private/key.txt", "Private");
    home.ok("skills new notes");
    symlink(home.path("private"), home.path(".annals/skills/notes/out")).unwrap();
    let server = home.serve();
    let patch = |name, body| server.api("PATCH", &format!("/skills/{name}")).body(body).send();

    let revision = &server.json("/skills/notes")["revision"];
    patch("notes", json!({"text": "---\nbins: [\n---\n"})).fails(400, "SKILL.md:2");
    patch("notes", json!({"text": "First", "revision": revision})).is(200);
    patch("notes", json!({"text": "Second", "revision": revision})).fails(409, "has changed since");
    assert_eq!(read(&home, ".annals/skills/notes/SKILL.md"), "First");
    patch("theirs", json!({"text": "Mine"})).fails(409, "only reads");
    patch("notes", json!({"scope": "built_in"})).fails(400, "Choose");
    assert_eq!(patch("theirs", json!({"enabled": false})).is(200).json()["status"], "disabled");

    let key = home.path("private/key.txt");
    for path in ["../../../private/key.txt", &key, "out/key.txt", "out/new.txt", "skill.md", "."] {
        let query = format!("?path={path}");
        for (method, query) in [("GET", &*query), ("PUT", ""), ("DELETE", &query)] {
            let address = format!("/skills/notes/bundled{query}");
            let request = server.api(method, &address).body(json!({"path": path, "text": "Lost"}));
            request.send().fails(400, "not a valid path for a bundled file");
        }
    }
    assert_eq!((names(&home, "private").len(), &*read(&home, "private/key.txt")), (1, "Private"));
    server.api("DELETE", "/skills/..%2F..%2Fprivate").send().fails(404, "No skill is called");
    server.api("DELETE", "/skills/notes").send().is(200);
    assert_eq!(read(&home, "private/key.txt"), "Private");
}
