//! How Annals itself is doing, and its guard on memory.

use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column, eventually,
    history::{Claude, FEW},
};

fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {rows}"))
}

#[test]
fn health_has_the_operations_of_every_process_and_the_lag() {
    let home = Home::with(&Claude::new("s").prompt("Hi").reply("Hello", FEW));
    home.ok("rebuild");
    home.sql()
        .batch_execute("update checkpoints set position = position - 2 where projection = 'usage'")
        .unwrap();
    let health = home.json("diagnostics health");
    assert_has(named(&health["operations"], "rebuild"), json!({"succeeded": 1, "failed": 0}));
    assert!(named(&health["operations"], "import")["median_ms"].as_f64() > Some(0.0));
    assert_eq!(["usage", "ledger"].map(|it| &named(&health["projections"], it)["behind"]), [2, 0]);
    assert!(health["store_bytes"].as_u64() > Some(0) && health["serving"].is_null(), "{health}");
    home.ok("diagnostics health")
        .prints("2 events behind: usage")
        .prints("`annals serve` is not running");

    let server = home.serve();
    for (session, status) in [("s", 200), ("s", 200), ("nobody", 404)] {
        server.api("GET", &format!("/sessions/{session}")).send().is(status);
    }
    let health = server.json("/diagnostics/health");
    let requests = named(&health["operations"], "GET /api/v1/sessions/{session}");
    assert_has(requests, json!({"succeeded": 2, "failed": 1}));
    assert!(health["serving"]["history"][0]["memory_bytes"].as_u64() > Some(0), "{health}");
    assert!(health["machine"]["cores"][0].is_number(), "{health}");

    // Another process sees the same server, and the database with its children.
    let processes = home.json("diagnostics health")["machine"]["processes"].take();
    assert_has(
        &processes[0],
        json!({"name": "annals", "pid": health["serving"]["pid"], "depth": 0}),
    );
    assert_eq!(named(&processes, "postgres")["depth"], 0);
    assert!(column(&processes, "depth").contains(&1.into()), "{processes}");
    drop(server);
    assert!(home.json("diagnostics health")["serving"].is_null());
}

#[test]
fn recording_pauses_for_want_of_memory_and_then_catches_up() {
    let home = Home::new();
    home.add(&Claude::new("early").prompt("A walrus"));
    home.ok("settings set memory.softLimitMb 1");
    let mut server = home.serve();
    server.process.await_output("paused, because Annals takes more memory than memory.softLimitMb");
    home.ok("diagnostics health").prints("paused, because");

    home.add(&Claude::new("late").prompt("A narwhal"));
    for (key, megabytes, pressure) in
        [("memory.hardLimitMb", 2, "hard"), ("memory.systemReserveMb", u32::MAX, "system_low")]
    {
        server.api("PATCH", "/settings").body(json!({key: megabytes})).send().is(200);
        server.process.await_output(key);
        let health = server.json("/diagnostics/health");
        assert_eq!(
            (&health["serving"]["pressure"], &health["events"]),
            (&pressure.into(), &0.into())
        );
    }

    let lifted =
        json!({"memory.softLimitMb": null, "memory.hardLimitMb": 0, "memory.systemReserveMb": 0});
    server.api("PATCH", "/settings").body(lifted).send().is(200);
    server.process.await_output("Background work has resumed");
    server.await_word("walrus");
    eventually("both are read", || server.json("/sessions")["items"].get(1).is_some());
}
