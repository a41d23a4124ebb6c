use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::{
    model::{call, say, shell},
    tables_holding,
};

const SECRET: &str = "plum tart #4471";

#[test]
fn a_secret_reaches_its_file_and_nothing_else() {
    let mut home = shop();
    home.write("shop/.env", "A=1\r\nexport PAY=old\r\n");
    home.write("shop/show.sh", ". ./.env; cat .env; echo \"$PAY\" > copy.txt");
    home.write("shop/.annals/permissions.json", r#"{"allow": ["write_env_file"]}"#);
    home.write(".annals/trust.json", json!({home.path("shop"): ["write_env_file"]}).to_string());
    let model = Model::new(|asked| {
        let token = asked
            .results()
            .first()
            .and_then(|it| it.rsplit(' ').next())
            .unwrap_or_default()
            .to_owned();
        let set = |path| {
            call(
                "write_env_file",
                json!({"path": path, "variables": [{"name": "PAY", "value": token}]}),
            )
        };
        asked.next_of(&[
            call("request_secret", json!({"name": "PAY", "reason": "To take payments"})),
            set("notes.txt"),
            shell(&format!("echo '{token}'")),
            set(".env"),
            shell("sh show.sh"),
            call("read_file", json!({"path": "copy.txt"})),
            say("Set."),
        ])
    });
    model.serve(&mut home);
    let server = home.serve();
    let order = json!({"text": "Set it up", "folder": home.path("shop")});
    let id = server.api("POST", "/runs").body(order).send().json()["session"]
        .as_str()
        .unwrap()
        .to_owned();
    let state = || server.json(&format!("/sessions/{id}/run"));
    eventually("the secret is asked for", || state()["question"]["wants"] == "secret");
    home.run(["agents", "answer", &id, "--reply", "another value"]).never_mentions("another value");
    server
        .api("POST", &format!("/sessions/{id}/answers"))
        .body(json!({"question": state()["question"]["id"], "answer": "reply", "text": SECRET}))
        .send();
    eventually("the run ends", || state()["outcome"] == "completed");

    assert_eq!(read(&home, "shop/.env"), format!("A=1\r\nexport PAY='{SECRET}'\r\n"));
    assert_eq!(fs::metadata(home.path("shop/.env")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_each_has(
        &model.last().results(),
        &["{{annals:", "only files named .env", "{{annals:", "Set PAY", "A=1", "["],
    );
    assert!(model.asked().iter().all(|asked| asked.mentions("plum tart") == 0));

    // Nor does a later process, which never held it, record it.
    results(&home, "", [call("grep", json!({"pattern": "plum"})), shell("cat copy.txt")]);
    assert_eq!(tables_holding(&mut home.sql(), "plum tart"), [].into());
    home.ok(["show", &id, "--full", "--reveal"]).never_mentions("plum tart");
}
