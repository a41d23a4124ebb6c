//! Starting, stopping, crashes and upgrades, without a service manager.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{Service, kill, run_as};
use crate::support::{
    Home, assert_has, eventually,
    history::Claude,
    model::{Model, Wire, call, say},
};

#[test]
fn one_service_records_and_every_other_start_points_at_it() {
    let home = Home::new();
    let stopped = json!({"running": false, "url": null, "starts_at_login": false});
    assert_has(&home.json("service status"), stopped.clone());
    home.ok("service stop").prints("was not running");

    let racing = [(); 3].map(|()| home.start("service start --json")).map(|it| it.finish());
    let services = racing.map(|start| Service::started(&home, start.exits(0)));
    let [service, ..] = &services;
    assert!(services.iter().all(|it| it.port == service.port));
    let (status, token) = (service.status(), service.token());
    let paths = annals_config::Paths::at(home.path(".annals"));
    assert_eq!(json!(annals_app::service::address(&paths)), status["url"]);
    assert_eq!(home.ok("service start --json").says("already running").json(), status);
    home.ok("serve --no-open --port 1").says("apply only to a new server");

    home.add(&Claude::new("s").prompt("A walrus"));
    service.await_word("walrus");
    assert!(!service.log().contains(&token) && !status.to_string().contains(&token));

    assert_has(&home.json("service stop"), stopped);
    assert_eq!(annals_app::service::address(&paths), None);
    assert!(std::net::TcpStream::connect(("127.0.0.1", service.port)).is_err());
}

#[test]
fn it_recovers_from_the_death_of_each_of_its_processes_at_the_same_address() {
    let home = Home::new();
    let service = Service::start(&home);
    let mut session = Claude::new("s");
    let mut still_records = |word: &str| {
        session = session.clone().prompt(word);
        home.add(&session);
        service.await_word(word);
    };
    for (field, word) in [("pid", "walrus"), ("supervisor_pid", "narwhal"), ("pid", "beluga")] {
        let old = service.status()[field].take();
        kill(&old);
        service.await_successor(field, &old);
        still_records(word);
    }
    kill(&home.json("db status")["pid"]);
    still_records("manatee");
    assert_eq!(home.texts("s"), ["walrus", "narwhal", "beluga", "manatee"]);
    assert!(service.log().contains("SIGKILL"), "{}", service.log());

    // As after a power cut: what they left behind is not taken for a service.
    let status = service.status();
    kill(&status["supervisor_pid"]);
    kill(&status["pid"]);
    eventually("it is seen to be gone", || service.status()["running"] == false);
    assert_eq!(home.json("service start")["url"], status["url"]);
}

#[test]
fn it_takes_over_from_a_terminal_and_keeps_its_log_short() {
    let home = Home::new();
    let terminal = home.serve();
    let service = Service::start(&home);
    let status = service.status();
    assert_eq!((service.port, &status["in_foreground"]), (terminal.port, &json!(true)));
    drop(terminal);
    assert_eq!(service.await_successor("pid", &status["pid"])["in_foreground"], false);

    let log = status["log"].as_str().unwrap();
    fs::write(log, "A warning\n".repeat(300_000) + "The last\n").unwrap();
    eventually("the log is cut", || fs::metadata(log).unwrap().len() < 10_000);
    let older = fs::read_to_string(format!("{log}.old")).unwrap();
    assert!(older.len() <= 1 << 20 && older.contains("The last"));

    home.add(&Claude::new("s").prompt("A walrus"));
    home.import();
    home.ok("forget last --yes");
    assert_eq!(fs::read_to_string(format!("{log}.old")).unwrap(), "");
}

#[test]
fn a_service_that_cannot_start_says_why_and_leaves_nothing_running() {
    let home = Home::new();
    home.write(".annals/prices.jsonc", "{ broken");
    home.run("service start --port 0").exits(1).says("did not start").says("prices.jsonc:1");
    assert_has(&home.json("service status"), json!({"pid": null, "supervisor_pid": null}));

    home.write(".annals/settings.jsonc", "{ broken");
    home.run("service start").exits(1).says("settings.jsonc:1");
    home.ok("service status").prints("stopped");
    home.ok("service stop");
}

#[test]
fn an_upgrade_waits_for_a_program_that_works_and_for_runs_to_end() {
    let mut home = Home::new();
    let model = Model::playing([call("ask_user", json!({"question": "Which?"})), say("Done")]);
    model.serve(&mut home);
    home.write("shop/notes.txt", "");
    let (link, draft) = (home.path("bin/annals"), home.path("bin/draft"));
    let point_at = |target: &str| {
        symlink(target, &draft).and_then(|()| fs::rename(&draft, &link)).unwrap();
    };
    let script = |name: &str, body: &str| {
        super::script(&home, name, &format!("echo \"$*\" >> \"$HOME/{name}.calls\"\n{body}"))
    };
    let calls = |name| fs::read_to_string(home.path(&format!("{name}.calls"))).unwrap_or_default();
    let real = env!("CARGO_BIN_EXE_annals");
    point_at(real);
    let service =
        Service::started(&home, run_as(&home, &link, "service start --port 0 --json").exits(0));
    let before = service.status();

    point_at(&script("broken", "exit 1"));
    eventually("it is tried twice", || calls("broken").lines().count() >= 2);
    let token = service.token();
    let run = json!({"text": "Go", "folder": home.path("shop"), "model": Wire::Anthropic.model()});
    let session = service.api(&token, "POST", "/runs").body(run).send().is(200).json();
    let session = format!("/sessions/{}", session["session"].as_str().unwrap());
    let question = || service.api(&token, "GET", &format!("{session}/run")).send().json();
    eventually("it asks", || question()["question"].is_object());

    point_at(&script("new", &format!("exec '{real}' \"$@\"")));
    eventually("it notices", || service.log().contains("once its runs have ended"));
    assert_eq!(service.status(), before);
    let answer =
        json!({"question": question()["question"]["id"], "answer": "reply", "text": "Tea"});
    service.api(&token, "POST", &format!("{session}/answers")).body(answer).send().is(204);

    let after = service.await_successor("pid", &before["pid"]);
    assert_eq!(
        (&after["url"], &after["supervisor_pid"]),
        (&before["url"], &before["supervisor_pid"])
    );
    assert!(calls("new").contains("service run"), "{}", calls("new"));
    assert_eq!(home.json("list")[0]["status"], "completed");
}
