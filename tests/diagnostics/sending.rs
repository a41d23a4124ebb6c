//! What reaches a collector, and when.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::{
    collector::{Collector, HANG_UP},
    hours_ago,
};
use crate::support::{
    Home, assert_has, column, eventually,
    history::{Claude, FEW},
};

const QUEUE: &str = ".annals/diagnostics/queue.jsonl";
const STATE: &str = ".annals/diagnostics/state.json";

const ALWAYS: &str =
    "schemaVersion diagnosticsLevel capturedAt appVersion appLaunchCount appUsageDurationBucket";
const ACTIVITY: &str = "sessions workspaces externalTools";
const PERFORMANCE: &str = "systemProfile appResourceUsage rpc http";
const DETAIL: &str = "modelUsage topModelsByRunCount rustAgentTopSessionsByDuration topLanguages";

fn home() -> Home {
    let recent =
        Claude::new("recent").model("claude-sonnet-4-5-20250929").at(&hours_ago(3)).prompt("Write");
    let recent =
        recent.call("Write", json!({"file_path": "/home/dev/shop/a.rs", "content": "x"}), FEW);
    let recent =
        recent.result("Written", json!({"type": "create", "content": "x"})).reply("Done", FEW);
    let old = Claude::new("old")
        .project("/home/dev/blog")
        .at(&hours_ago(31 * 24))
        .prompt("Hi")
        .reply("Yes", FEW);
    Home::with(&vec![recent, old])
}

fn read(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap()
}

fn fields(object: &Value) -> BTreeSet<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

/// The hour may turn between two commands.
fn timeless(body: &str) -> String {
    let start = body.find("capturedAt").unwrap();
    format!("{}{}", &body[..start], &body[start + body[start..].find(',').unwrap()..]).trim().into()
}

#[test]
fn each_level_sends_only_its_fields_and_exactly_what_show_printed() {
    let home = home();
    let collector = Collector::of(&home);
    for (level, parts) in [
        ("default", vec![ALWAYS, ACTIVITY, PERFORMANCE, DETAIL]),
        ("performance-only", vec![ALWAYS, PERFORMANCE]),
        ("off", vec![ALWAYS, ACTIVITY]),
    ] {
        home.ok(["settings", "set", "privacy.diagnosticsLevel", level]);
        let shown = home.ok("diagnostics show --json").says(&collector.url).stdout;
        home.ok("diagnostics send").prints("Sent 1 snapshot.");
        let upload = collector.uploads().pop().unwrap();
        assert_eq!(timeless(&upload.body), timeless(&shown));
        assert!(
            upload.head.starts_with("POST /sync/v1/diagnostics ")
                && !upload.head.contains("authorization")
        );
        let sent = collector.taken().pop().unwrap();
        assert_eq!(fields(&sent), ["id", "installId", "snapshot"].into());
        assert_eq!(
            fields(&sent["snapshot"]),
            parts.iter().flat_map(|part| part.split(' ')).collect()
        );
        annals_diagnostics::accept(upload.body.as_bytes()).unwrap();
    }
    assert_eq!(collector.connections(), 3);

    let taken = collector.taken();
    let model = json!({"model": "claude-sonnet-4-5", "modelType": "anthropic", "keySource": "external",
        "sessionCount": 1, "runCount": 1, "successCount": 1, "failureCount": 0});
    let expected = json!({
        "sessions": {"total": 1, "completed": 1, "failed": 0, "byDispatchCategory": {"external_history": 1}},
        "workspaces": {"distinctUsedInPeriod": 1, "totalKnown": 2},
        "externalTools": [{"sourceId": "claude-code", "sessionCount": 1, "durationBucket": "lt_1m"}],
        "modelUsage": [model],
        "topLanguages": [{"language": "rust", "changeCount": 1}],
    });
    assert_has(&taken[0]["snapshot"], expected);
    // Each operation is reported once: the import in the first, and the first upload in the second.
    let operations = |index: usize| fields(&taken[index]["snapshot"]["rpc"]["byOperation"]);
    assert_eq!([operations(0), operations(1)], [["import"].into(), ["upload"].into()]);
    assert!(taken.iter().all(|sent| sent["installId"] == taken[0]["installId"]));
    assert_ne!(taken[0]["installId"], read(&home, ".annals/device-id").trim());
}

#[test]
fn by_default_and_offline_no_connection_is_opened_and_what_waited_goes_once_online() {
    let (mut home, collector) = (home(), Collector::start());
    // A request to anywhere but this machine would come here too.
    home.set("ALL_PROXY", &collector.url);
    home.ok("settings unset privacy.offlineMode");
    let server = home.serve();
    let send = || server.api("POST", "/diagnostics/send").send().is(200).json();
    assert_has(&send(), json!({"sent": 0, "waiting": 0}));
    home.ok("diagnostics show").says("Nothing is being sent: no collector");
    home.run("diagnostics send").exits(1).says("no collector is named");

    home.ok("settings set privacy.offlineMode true");
    home.ok(["settings", "set", "diagnostics.collector", &collector.url]);
    let status = || server.json("/diagnostics/health")["snapshots"].take();
    eventually("a snapshot is queued", || status()["waiting"] == 1);
    assert_has(
        &send(),
        json!({"sent": 0, "problem": "nothing was sent: privacy.offlineMode is on"}),
    );
    home.run("diagnostics send").exits(1).says("privacy.offlineMode is on");
    assert_eq!(collector.connections(), 0);

    // What waited is cut down to a level chosen since.
    home.ok("settings set privacy.diagnosticsLevel off");
    home.ok("settings set diagnostics.intervalHours 3");
    home.ok("settings unset privacy.offlineMode");
    eventually("it is sent unasked", || status()["sent"] == 1);
    let [sent] = &collector.taken()[..] else { panic!("not one snapshot") };
    assert_has(&sent["snapshot"], json!({"diagnosticsLevel": "off", "appLaunchCount": 1}));
    let time = |of: &Value| of.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let state: Value = serde_json::from_str(&read(&home, STATE)).unwrap();
    assert_eq!((time(&status()["next_at"]) - time(&state["captured_at"])).num_minutes(), 180);
}

#[test]
fn an_outage_loses_and_doubles_nothing() {
    let home = home();
    let collector = Collector::of(&home);
    collector.answers(&[503, HANG_UP, 307, 204, 429]);
    for said in ["503 Service Unavailable", "cannot send to", "307", "429"] {
        home.run("diagnostics send").exits(1).says(said).says("kept, and will be tried again");
    }
    let status = home.json("diagnostics health")["snapshots"].take();
    assert_has(&status, json!({"sent": 1, "waiting": 3}));
    let id = |body: &str| serde_json::from_str::<Value>(body).unwrap()["id"].take();
    let waiting = Vec::from_iter(read(&home, QUEUE).lines().map(id));
    let shown = Vec::from_iter(home.ok("diagnostics show --json").stdout.lines().map(id));
    assert_eq!(shown[..3], waiting);

    // Once the pause is over, a server takes up the queue. Commands that race double nothing.
    let mut state: Value = serde_json::from_str(&read(&home, STATE)).unwrap();
    state["failure"]["at"] = hours_ago(1).into();
    home.write(STATE, state.to_string());
    let server = home.serve();
    eventually("the queue is empty", || read(&home, QUEUE).is_empty());
    drop(server);
    let racing = [(); 3].map(|()| home.start("diagnostics send --json"));
    let sent: u64 = racing.map(|send| send.finish().json()["sent"].as_u64().unwrap()).iter().sum();

    let attempts = Vec::from_iter(collector.uploads().iter().map(|upload| id(&upload.body)));
    assert!(attempts[..4].iter().all(|attempt| *attempt == attempts[0]), "a retry has the same id");
    let taken = column(&json!(collector.taken()), "id");
    assert_eq!(taken[1..5], shown);
    assert_eq!(BTreeSet::from_iter(taken.iter().map(Value::to_string)).len(), taken.len());
    assert_eq!(taken.len() as u64, 4 + sent);
}

#[test]
fn a_corrected_address_does_not_wait_out_the_pause_of_the_wrong_one() {
    let home = home();
    Collector::of(&home).answers(&[404]);
    home.run("diagnostics send").exits(1).says("404");
    let mut state: Value = serde_json::from_str(&read(&home, STATE)).unwrap();
    state["failure"]["count"] = 10.into();
    home.write(STATE, state.to_string());
    let failure = || home.json("diagnostics health")["snapshots"]["failure"].take();
    assert!(failure().is_string());

    let right = Collector::of(&home);
    assert!(failure().is_null());
    let _server = home.serve();
    eventually("what waited is sent", || right.taken().len() == 1);
}

#[test]
fn damage_and_bad_settings_are_named_and_harm_nothing_else() {
    let home = home();
    let collector = Collector::of(&home);
    collector.answers(&[500, 500]);
    (0..2).for_each(|_| drop(home.run("diagnostics send").exits(1)));
    let queue = read(&home, QUEUE);
    let (first, second) = queue.split_once('\n').unwrap();
    let smuggled = first.replace("claude-sonnet-4-5", "payroll");
    let damaged = [
        first.as_bytes(),
        &second.as_bytes()[..90],
        b"\xff\0",
        smuggled.as_bytes(),
        second.as_bytes(),
    ];
    home.write(QUEUE, damaged.join(&b'\n'));
    home.ok("diagnostics show").says("queue.jsonl:2: this is not a snapshot").says("queue.jsonl:4");

    // The collector refuses the first for good, which does not hold up the others.
    collector.answers(&[422]);
    home.run("diagnostics send")
        .exits(1)
        .prints("Sent 2")
        .says("queue.jsonl:3")
        .says("refused a snapshot");
    assert!(collector.uploads().iter().all(|upload| !upload.body.contains("payroll")));
    let set_aside = fs::read(home.path(".annals/diagnostics/set-aside.jsonl")).unwrap();
    assert_eq!(String::from_utf8_lossy(&set_aside).lines().count(), 4);

    home.write(STATE, "{");
    home.ok("import");
    home.ok("diagnostics send").says("state.json was damaged").prints("Sent 1");
    assert_eq!(home.ok("diagnostics send").stderr, "");

    let connections = collector.connections();
    for (key, value, said) in [
        (
            "privacy.diagnosticsLevel",
            json!("none"),
            r#"write "default", "performance-only" or "off""#,
        ),
        ("diagnostics.intervalHours", json!(48), "write a whole number from 1 to 24"),
        ("privacy.offlinemode", json!(true), "this is not a setting. Did you mean"),
        ("diagnostics.level", json!("off"), "this is not a setting. Did you mean"),
        ("diagnostics.collector", json!("collector"), "write an address"),
    ] {
        let mut settings = json!({"diagnostics.collector": collector.url});
        settings[key] = value;
        home.write(".annals/settings.jsonc", settings.to_string());
        for command in ["diagnostics send", "diagnostics show"] {
            home.run(command).exits(1).says(&format!("settings.jsonc:1: {key:?}: {said}"));
        }
        home.ok("diagnostics").prints("claude-code");
    }
    home.serve().process.await_output("write an address");
    assert_eq!(collector.connections(), connections);
}
