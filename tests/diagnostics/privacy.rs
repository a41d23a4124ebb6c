//! Whatever a person or a vendor wrote stays out of snapshots.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{collector::Collector, hours_ago};
use crate::support::{
    Home, column,
    history::{Claude, Codex, FEW, History, VendorFile},
};

const MARKER: &str = "zqwalrus";
const SESSIONS: usize = 24;
/// Fields that a reader goes by. They get the marker too, but seldom, so that most rows are read.
const STRUCTURE: [&str; 5] = ["type", "role", "timestamp", "subtype", "stop_reason"];

/// `text` with the marker in it, in one of the ways that might pass for decoration.
fn marked(text: &str, rng: &mut Rng) -> String {
    let joint = ["", "-", "/", ".", ":", " ", "@", "__"][rng.usize(..8)];
    match rng.u8(..4) {
        0 => format!("{MARKER}{joint}{text}"),
        1 => format!("{text}{joint}{MARKER}"),
        2 => format!("{text}{joint}{}", MARKER.to_uppercase()),
        _ => format!("{text}{joint}{MARKER}{joint}{text}"),
    }
}

fn plant(value: &mut Value, seed: u64, rng: &mut Rng) {
    match value {
        // The same text changes in the same way, so that ids still pair up.
        Value::String(text) => *text = marked(text, &mut Rng::with_seed(seed + text.len() as u64)),
        Value::Array(items) => items.iter_mut().for_each(|item| plant(item, seed, rng)),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if !STRUCTURE.contains(&name.as_str()) || rng.u8(..30) == 0 {
                    plant(field, seed, rng);
                }
            }
            fields.insert(MARKER.into(), MARKER.into());
        }
        _ => {}
    }
}

fn planted(file: &VendorFile, rng: &mut Rng) -> VendorFile {
    let seed = rng.u32(..).into();
    let rows = file.lines().into_iter().map(|line| {
        let mut row = serde_json::from_slice(line).unwrap();
        plant(&mut row, seed, rng);
        format!("{row}\n")
    });
    VendorFile { path: file.path.clone(), bytes: String::from_iter(rows).into() }
}

/// A session of some other program, which chooses its own name too.
fn batch(rng: &mut Rng) -> Value {
    let agent = [format!("codex-{MARKER}"), format!("{MARKER}.cursor"), MARKER.into()]
        [rng.usize(..3)]
    .clone();
    let id = uuid::Uuid::from_u128(rng.u128(..));
    let mut text = |text: &str| marked(text, rng);
    let mut events = json!([
        {"kind": "session_titled", "text": text("Title")},
        {"kind": "folder_entered", "subject": text("/home/dev")},
        {"kind": "branch_entered", "subject": text("main")},
        {"kind": "prompt_submitted", "text": text("Go")},
        {"kind": "tool_called", "call": MARKER, "name": text("Bash"), "action": "run_command", "subject": text("ls")},
        {"kind": "file_changed", "call": MARKER, "change": "modified", "subject": text("main.rs"), "text": text("+")},
        {"kind": "tool_finished", "call": MARKER, "outcome": "failed", "text": text("No")},
        {"kind": "usage_reported", "model": text("gpt-5"), "tokens": {"input": 1}},
        {"kind": "turn_ended", "outcome": "failed", "text": text("Error")},
    ]);
    events.as_array_mut().unwrap().iter_mut().for_each(|event| event["at"] = hours_ago(1).into());
    json!({"id": id, "agent": agent, "source_id": format!("{MARKER}{id}"), "events": events})
}

#[test]
fn a_marker_in_every_string_reaches_no_snapshot_at_any_level() {
    let (mut home, rng) = (Home::new(), &mut Rng::with_seed(8));
    for variable in ["USER", "LOGNAME", "HOSTNAME", "LANG"] {
        home.set(variable, MARKER);
    }
    let prices = json!({"models": {format!("gpt-5-{MARKER}"): {"input": 1, "output": 1, "cache_read": 1}}, "aliases": {MARKER: "gpt-5"}});
    home.write(".annals/prices.jsonc", prices.to_string());
    home.ok(format!("settings set import.excludedProjects /{MARKER}-client"));
    for number in 0..SESSIONS {
        let claude = Claude::new(&format!("{MARKER}-{number}"))
            .at(&hours_ago(2))
            .prompt("Fix")
            .think("Hm", FEW);
        let claude =
            claude.bash("ls", "cart.py", FEW).call("mcp__crm__find", json!({"name": "Ada"}), FEW);
        let claude = claude.result("Found", json!({})).reply("Fixed", FEW).title("Cart");
        let codex = Codex::new(&format!("thread-{number}"))
            .at(&hours_ago(2))
            .prompt("List")
            .exec("ls", "a", FEW);
        home.add(&vec![
            planted(&claude.file(), rng),
            planted(&codex.reply("Done", FEW).file(), rng),
        ]);
    }

    let server = home.serve();
    for _ in 0..SESSIONS {
        server.api("POST", "/events").body(batch(rng)).send().is(200);
    }
    for path in
        ["/", "/sessions/", "/api/v1/", "/api/v1/sessions/", "/api/v1/search?q=", "/assets/"]
    {
        server.get(&format!("{path}{MARKER}"));
    }
    server.request(&MARKER.to_uppercase(), "/usage").send();
    home.ok(format!("rename last {MARKER}"));
    let report = server.json("/diagnostics");
    for group in ["tools", "models", "agents"] {
        assert!(json!(column(&report[group], "name")).to_string().contains(MARKER), "{group}");
    }
    // This also has the server save its counts of those requests.
    server.json("/diagnostics/snapshots");
    drop(server);

    let collector = Collector::of(&home);
    let private = [MARKER, &home.path(""), "annals-e2e"];
    for level in ["default", "performance-only", "off"] {
        home.ok(["settings", "set", "privacy.diagnosticsLevel", level]);
        let shown = home.ok("diagnostics show").stdout;
        home.ok("diagnostics send");
        let upload = collector.uploads().pop().unwrap();
        let everything = [shown, upload.head, upload.body].concat().to_lowercase();
        assert!(
            private.iter().all(|text| !everything.contains(&text.to_lowercase())),
            "{everything}"
        );
    }

    let full = &collector.taken()[0]["snapshot"];
    assert!(full["sessions"]["total"].as_u64() > Some(2 * SESSIONS as u64), "{full}");
    assert_eq!(column(&full["modelUsage"], "model"), ["other"]);
    assert!(column(&full["externalTools"], "sourceId").contains(&"other".into()), "{full}");
    assert!(full["http"]["byOperation"]["page.other"]["failure"].as_u64() > Some(0), "{full}");
}
