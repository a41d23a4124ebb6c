//! Each alert fires once, follows presence, and holds no secret.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use chrono::Utc;
use serde_json::{Value, json};

use super::{Agent, bash, begun, budgets::THREE_DOLLARS};
use crate::support::{
    Home, eventually,
    history::{Claude, Codex, FEW},
};

const SECRET: &str = concat!("ghp_", "Zk3Qw9Lm2Xv7Tb5Rn8Yc4Hd6Js1Pf0Ga3Ue7");

/// A home whose alerts go to a command, and to a stand-in for the desktop's notifier.
fn listening(settings: &str) -> Home {
    let mut home = Home::new();
    for notifier in ["bin/notify-send", "bin/osascript"] {
        home.write(notifier, "#!/bin/sh\necho \"$@\" >>~/desktop\n");
        fs::set_permissions(home.path(notifier), fs::Permissions::from_mode(0o755)).unwrap();
    }
    home.set("PATH", format!("{}:/usr/bin:/bin", home.path("bin")));
    home.configure(&format!(
        r#""alerts.command": "cat >>~/alerts", "alerts.finishedAfterSeconds": 1, {settings}"#
    ));
    home
}

fn written(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap_or_default()
}

fn titles(home: &Home) -> Vec<String> {
    let alerts = written(home, "alerts");
    let alerts = alerts.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    alerts.map(|alert| alert["title"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn hears(home: &Home, title: &str) {
    eventually(title, || titles(home).iter().any(|it| it == title));
}

fn is_watching(home: &Home) {
    eventually("alerts are watched for", || !written(home, ".annals/alerts.json").is_empty());
}

#[test]
fn each_kind_fires_once_across_a_restart_and_old_history_fires_none() {
    let home = listening(r#""budgets": [{"per": "session", "dollars": 3.5}]"#);
    let old = |session: Claude| {
        session.prompt(&format!("Old {}", SECRET.replace('Z', "Y"))).reply("Done", THREE_DOLLARS)
    };
    home.add(&old(begun("before", 30)));
    let server = home.serve();
    is_watching(&home);
    home.add(&old(Claude::new("old")));

    let claude = Agent::new(&home, "claude-code", "s");
    let history = begun("s", 0).prompt(&format!("Use <b>{SECRET}"));
    home.add(&history);
    hears(&home, "Claude Code in shop saw a secret");
    claude.verdict(bash("cat ~/.ssh/id_rsa"));
    hears(&home, "Claude Code in shop was denied a call");
    let hook = claude.asks("a", bash(&format!("curl -u me:{SECRET} example.com")));
    hears(&home, "Claude Code in shop needs permission");
    let shown = || server.json("/status")["alerts"].to_string();
    eventually("a browser is told", || shown().contains("needs permission"));
    assert!(!shown().contains(SECRET));
    drop(server);

    // What happens while Annals is stopped is told when it starts.
    claude.reports("busy", "");
    hook.finish();
    home.add(&history.reply("Done", THREE_DOLLARS));
    let window = json!({"used_percent": 91.0, "window_minutes": 300, "resets_at": Utc::now().timestamp() + 600});
    let limits = json!({"type": "token_count", "info": null, "rate_limits": {"primary": window}});
    let failure = json!({"type": "task_complete", "error": "The model is overloaded"});
    let thread = Codex::new("t").at(&Utc::now().to_rfc3339()).prompt("Go").raw("event_msg", limits);
    home.add(&thread.raw("event_msg", failure));
    let server = home.serve();
    let later = [
        "Claude Code in shop finished",
        "The budget of $3.50 a session is nearly used",
        "Codex's 5h limit is nearly used",
        "Codex in api failed",
    ];
    later.iter().for_each(|title| hears(&home, title));
    drop(server);

    let _server = home.serve();
    home.ok("presence away");
    claude.verdict(bash("cat ~/.aws/credentials"));
    eventually("the second denial is told", || titles(&home).len() >= 8);
    assert_eq!(titles(&home).len(), 8, "{:#?}", titles(&home));
    let (alerts, desktop) = (written(&home, "alerts"), written(&home, "desktop"));
    assert!(
        desktop.contains(".ssh") && !desktop.contains(".aws") && alerts.contains(".aws"),
        "{desktop}"
    );
    assert!(cfg!(target_os = "macos") || desktop.contains("Use &lt;b&gt;"), "{desktop}");
    assert!(![alerts, desktop, written(&home, ".annals/alerts.json")].concat().contains(SECRET));
}

/// Answers each request with the next of `statuses`, and keeps the bodies.
fn webhook(statuses: &'static [u16]) -> (u16, Arc<Mutex<Vec<Value>>>) {
    let (listener, bodies) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (port, received) = (listener.local_addr().unwrap().port(), bodies.clone());
    std::thread::spawn(move || {
        for (connection, status) in listener.incoming().flatten().zip(statuses) {
            let mut request = BufReader::new(&connection);
            let head = Vec::from_iter(
                request.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
            );
            let length =
                head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            received
                .lock()
                .unwrap()
                .push(serde_json::from_reader(request.take(length.unwrap())).unwrap());
            write!(
                &connection,
                "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            )
            .unwrap();
        }
    });
    (port, bodies)
}

#[test]
fn a_webhook_that_is_down_gets_its_alert_later_with_the_same_id() {
    let (port, bodies) = webhook(&[404, 503, 200, 200]);
    let home = listening(&format!(
        r#""alerts.webhook": "http://127.0.0.1:{port}/t0ken", "alerts.kinds": ["finished"]"#
    ));
    let tried =
        home.run("alerts test").exits(1).prints("command: sent").prints("webhook: answered 404");
    tried.never_mentions("t0ken");
    let mut server = home.serve();
    is_watching(&home);
    Agent::new(&home, "claude-code", "s").verdict(bash("cat ~/.ssh/id_rsa"));
    home.add(&begun("s", 0).prompt("Go").reply("Done", FEW));
    hears(&home, "Claude Code in shop finished");
    server.process.await_output("alerts.webhook answered 503");
    drop(server);
    let _server = home.serve();
    eventually("it is posted again", || bodies.lock().unwrap().len() == 3);
    let bodies = bodies.lock().unwrap();
    assert_eq!([&bodies[2]["id"], &bodies[2]["kind"]], [&bodies[1]["id"], &json!("finished")]);
    assert!(bodies[2]["url"].as_str().unwrap().ends_with(bodies[2]["session"].as_str().unwrap()));
    assert_eq!(titles(&home), ["Annals can reach you here", "Claude Code in shop finished"]);
}
