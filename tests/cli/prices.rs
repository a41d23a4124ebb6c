//! `annals prices update`.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{self, Receiver},
    thread,
};

use serde_json::{Value, json};

use crate::support::{Home, history::Claude};

fn published() -> String {
    let model = |id| json!({"id": id, "match": {"equals": id}, "prices": {"input_mtok": 7, "output_mtok": 9}});
    let models = [model("claude-new-9"), model("claude-haiku-4-5")];
    json!({"units": {}, "providers": [{"id": "anthropic", "models": models}]}).to_string()
}

/// The address of a publisher, and the paths that it has been asked for.
fn publisher() -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (note, asked)) =
        (format!("http://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        for mut connection in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&connection).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = match path {
                "/data.json" => ("200 OK", published()),
                "/portal" => ("200 OK", "<h1>Sign in</h1>".into()),
                "/other.json" => ("200 OK", "{}".into()),
                _ => ("404 Not Found", String::new()),
            };
            note.send(path.to_owned()).unwrap();
            write!(connection, "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
    (url, asked)
}

#[test]
fn an_update_prices_recorded_history_and_a_failed_one_changes_nothing() {
    let models = ["claude-new-9", "claude-haiku-4-5", "claude-opus-4-5"];
    let call = |model| Claude::new(model).model(model).reply("Done", [100_000, 0, 0, 0]);
    let home = Home::with(&Vec::from(models.map(call)));
    let costs = || Value::from_iter(models.map(|it| home.session(it)["cost_usd"].clone()));
    let (url, asked) = publisher();
    home.ok("settings set privacy.offlineMode false");
    assert_eq!(costs(), json!([null, 0.1, 0.5]));
    home.ok("usage").says("annals prices update");

    let updated = home.json(format!("prices update --from {url}/data.json"));
    assert_eq!(costs(), json!([0.7, 0.7, 0.5]));
    assert_eq!(home.json("usage")["prices_as_of"], updated["prices_as_of"]);

    for (path, reason) in [("gone", "404"), ("portal", "not JSON"), ("other.json", "no prices")] {
        home.run(format!("prices update --from {url}/{path}")).exits(1).says(reason);
    }
    assert_eq!(costs(), json!([0.7, 0.7, 0.5]));
    assert_eq!(Vec::from_iter(asked.try_iter()), ["/data.json", "/gone", "/portal", "/other.json"]);

    let own = r#"{"models": {"claude-new-9": {"input": 2, "output": 2, "cache_read": 2}}}"#;
    home.write(".annals/prices.jsonc", own);
    assert_eq!(costs(), json!([0.2, 0.7, 0.5]));
}

#[test]
fn offline_mode_takes_prices_only_from_a_file() {
    let (home, (url, asked)) = (Home::new(), publisher());
    home.ok("settings set privacy.offlineMode true");
    home.run(format!("prices update --from {url}/data.json")).exits(1).says("privacy.offlineMode");
    assert_eq!(asked.try_iter().count(), 0);

    home.write("data.json", published());
    home.ok(["prices", "update", "--from", &home.path("data.json")])
        .prints("Updated the prices of");
}
