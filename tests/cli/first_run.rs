//! Bare `annals`, and the demo.

use serde_json::json;

use super::three_sessions;
use crate::support::{Home, column};

#[test]
fn with_no_history_annals_says_where_it_looked() {
    let home = Home::new();
    let mut server = home.serve();
    server.process.await_output("annals demo");
    server.process.await_output("annals setup");
    assert!(server.get("/").is(200).text().contains(".claude/projects"));
    for run in [server.process.kill(), home.ok("import")] {
        run.says("No agent history found")
            .says(&home.path(".claude/projects"))
            .says(&home.path(".codex/sessions"))
            .says("annals demo");
    }
    assert_eq!(home.json("list"), json!([]));
    assert_eq!(home.totals(), (0, 0, [0; 4]));
    home.run("show last").exits(1);
    home.assert_verifies();
}

#[test]
fn bare_annals_imports_serves_and_opens_an_address_that_works_once() {
    let home = Home::new();
    home.add(&three_sessions());
    let mut server = home.serve_with("");
    server.process.await_output("from 3 files");
    server.await_word("route");
    assert_eq!(column(&server.json("/sessions")["items"], "source_id"), ["api", "blog", "night"]);

    let opened = home.opened();
    assert!(!opened.contains(&server.token), "other users can read a program's arguments");
    let target = opened.strip_prefix(&format!("http://127.0.0.1:{}", server.port)).unwrap();
    let visit = |target: &str| server.request("GET", target).without("authorization");
    visit(&format!("/api/v1/sessions{}", &target[1..])).send().is(401);
    let open = |target: &str| visit(target).with("accept", "text/html").send();
    let (cookie, key) = open(target).is(200).credentials();
    let sidebar =
        visit("/ui/sidebar").with("cookie", cookie).with("annals-key", key).send().is(200);
    assert!(sidebar.text().contains("Fix the cart"), "{sidebar}");
    open(target).is(401);
    for _ in 0..2 {
        open(&format!("/?token={}", server.token)).is(200);
    }
}

#[test]
fn bare_demo_opens_the_samples_and_suggests_commands_that_work() {
    let home = Home::new();
    let server = home.serve_with("demo");
    assert!(home.opened().starts_with(&format!("http://127.0.0.1:{}/", server.port)));
    let first_look = server.process.kill().says("made-up sample sessions");
    let suggested = first_look.stderr.split('`').filter_map(|part| part.strip_prefix("annals "));
    let outputs = Vec::from_iter(suggested.map(|command| home.ok(command).says("made-up").stdout));
    assert!(!outputs.is_empty() && !outputs.contains(&String::new()), "{outputs:?}");
}

#[test]
fn the_demo_is_labelled_and_kept_apart_from_real_history() {
    let mut home = Home::with(&three_sessions());
    let real = home.answers();
    home.unset("ANNALS_AUTO_IMPORT");
    let server = home.serve_with("demo serve --port 0 --no-open");
    let served = server.json("/sessions")["items"].clone();
    server.process.kill().says("made-up sample sessions");

    let samples = home.json("demo list");
    let titles = column(&samples, "title");
    assert!(titles.len() >= 3, "{titles:?}");
    for title in &titles {
        assert!(title.as_str().unwrap().to_lowercase().contains("sample"), "{title}");
    }
    assert_eq!(column(&served, "title"), titles);
    assert_eq!(home.json("demo list"), samples, "the samples are added once");

    home.ok("demo star last");
    home.ok("demo verify");
    home.assert_answers(&real, "after the demo");
}
