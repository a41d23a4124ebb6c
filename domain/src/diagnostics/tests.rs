use serde_json::{Value, json};

use super::{allowlist::*, *};
use crate::pricing::{ContextBand, Price, PriceTable, Rate, Rates};

fn public() -> PriceTable {
    let rates = Rates {
        input: Rate::FREE,
        output: Rate::FREE,
        cache_read: Rate::FREE,
        cache_write: Rate::FREE,
        cache_write_1h: Rate::FREE,
        web_search: Rate::FREE,
    };
    let mut table = PriceTable::default();
    let price = Price { from: None, band: ContextBand(0), fast: false, hours: None, rates };
    table.set_prices("gpt-5", vec![price]).unwrap();
    table
}

fn sound() -> Value {
    let calls = |name: &str| {
        let one = json!({"total": 5, "success": 4, "failure": 1, "p95Bucket": "100ms_1s"});
        json!({"total": 5, "success": 4, "failure": 1, "byOperation": {name: one}})
    };
    json!({
        "id": "00000000-0000-4000-8000-000000000001",
        "installId": "00000000-0000-4000-8000-00000000000a",
        "snapshot": {
            "schemaVersion": 1, "diagnosticsLevel": "default", "capturedAt": "2026-03-02T10:00:00Z",
            "appVersion": "0.1.0", "appLaunchCount": 3, "appUsageDurationBucket": "1h_2h",
            "sessions": {"total": 7, "completed": 5, "failed": 1, "byDispatchCategory": {"cli_agent": 7}},
            "workspaces": {"distinctUsedInPeriod": 1, "totalKnown": 2},
            "externalTools": [{"sourceId": "codex", "sessionCount": 7, "durationBucket": "6h_plus"}],
            "systemProfile": {"osFamily": "linux", "osVersionBucket": "24.04", "arch": "x86_64",
                "cpuCoreBucket": "5_8", "totalRamBucket": "16_32gb"},
            "appResourceUsage": {"appAvgRamBucket": "lt_1gb", "appPeakRamBucket": "1_2gb",
                "appAvgCpuBucket": "lt_5pct", "uptimeBucket": "unknown"},
            "rpc": calls("import"), "http": calls("api.search"),
            "modelUsage": [{"model": "gpt-5", "modelType": "openai", "keySource": "local",
                "sessionCount": 7, "runCount": 20, "successCount": 18, "failureCount": 2}],
            "topModelsByRunCount": [{"model": "other", "runCount": 20}],
            "rustAgentTopSessionsByDuration": [{"durationBucket": "lt_1m", "status": "failed"}],
            "topLanguages": [{"language": "rust", "changeCount": 9}],
        },
    })
}

fn accept(json: &Value) -> Result<Envelope, InvalidSnapshot> {
    Envelope::accept(json.to_string().as_bytes(), &public())
}

/// The pointer of every value in `json`.
fn pointers(json: &Value, at: &str) -> Vec<String> {
    let within: Vec<(String, &Value)> = match json {
        Value::Object(fields) => fields.iter().map(|(name, it)| (name.clone(), it)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(n, it)| (n.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let within = within.into_iter().flat_map(|(name, it)| pointers(it, &format!("{at}/{name}")));
    within.chain([at.to_owned()]).collect()
}

#[test]
fn free_text_is_refused_in_every_place_and_under_any_new_name() {
    assert_eq!(json!(accept(&sound()).unwrap()), sound());
    for pointer in pointers(&sound(), "") {
        let original = sound().pointer(&pointer).unwrap().clone();
        let mut spoilt = vec![json!("payroll"), json!(-1), json!(0.5)];
        match original {
            Value::String(text) => spoilt.push(json!(format!("{text} payroll"))),
            Value::Array(items) => spoilt.push(json!(vec![&items[0]; MAX_LIST + 1])),
            Value::Object(mut fields) => {
                fields.insert("payroll".into(), fields.values().next().unwrap().clone());
                spoilt.push(fields.into());
            }
            _ => spoilt.push(json!(u64::MAX)),
        }
        for value in spoilt {
            let mut json = sound();
            *json.pointer_mut(&pointer).unwrap() = value.clone();
            assert!(accept(&json).is_err(), "{value} is accepted at {pointer}");
        }
    }
}

#[test]
fn a_refusal_names_its_cause() {
    for (field, value, said) in [
        ("/schemaVersion", json!(2), "its schemaVersion is 2"),
        ("/diagnosticsLevel", json!("off"), "not those of the level `off`"),
        ("/rpc", json!(null), "not those of the level `default`"),
        ("/modelUsage/0/model", json!("openai/gpt-5"), "`model` is not a publicly known model"),
        ("/systemProfile/osVersionBucket", json!("10.0.0"), "`osVersionBucket` is not"),
        ("/appUsageDurationBucket", json!("73m"), "unknown variant `73m`, expected one of `lt_1m`"),
        ("/appVersion", json!("1".repeat(MAX_ENVELOPE_BYTES)), "it is over 64 kB"),
    ] {
        let mut json = sound();
        *json["snapshot"].pointer_mut(field).unwrap() = value;
        let refusal = accept(&json).unwrap_err().to_string();
        assert!(refusal.contains(said), "{refusal}");
    }
}

#[test]
fn lowering_the_level_cuts_a_snapshot_down_and_raising_it_adds_nothing() {
    let full = accept(&sound()).unwrap();
    for had in Level::ALL {
        for chosen in Level::ALL {
            let allowed = full.snapshot.clone().at_level(had).allowed_by(chosen);
            let expected = match (had, chosen) {
                (Level::Default, level) | (level, Level::Default) => Some(level),
                _ => (had == chosen).then_some(had),
            };
            assert_eq!(allowed.as_ref().map(|it| it.diagnostics_level), expected);
            if let Some(snapshot) = allowed {
                accept(&json!(Envelope { snapshot, ..full.clone() })).unwrap();
            }
        }
    }
}

#[test]
fn a_bucket_includes_its_lower_bound() {
    let seconds = [0.0, 59.9, 60.0, 3600.0, 21_600.0, -1.0, f64::NAN, f64::INFINITY];
    assert_eq!(
        seconds.map(|seconds| DurationBucket::of(seconds).name()),
        ["lt_1m", "lt_1m", "1m_10m", "1h_2h", "6h_plus", "unknown", "unknown", "unknown"]
    );
    let cores = [4.0, 5.0, 16.0, 17.0].map(|cores| CoreBucket::of(cores).name());
    assert_eq!(cores, ["1_4", "5_8", "9_16", "17_plus"]);
    assert_eq!(
        [AppRamBucket::of(64.0).name(), CpuBucket::of(None).name()],
        ["64gb_plus", "unknown"]
    );
}

#[test]
fn names_are_reduced_to_what_is_public() {
    let versions = ["24.04.1 LTS", "6.1-payroll", "11 (22631)", "payroll 3", "20240131.1"];
    assert_eq!(
        versions.map(|version| Version::of(version, 2).0),
        ["24.04", "6.1", "11", "unknown", "unknown"]
    );
    let models = ["azure/GPT-5-2025-08-07", "gpt-5-payroll", "payroll/gpt-5", ""];
    assert_eq!(
        models.map(|it| ModelName::of(it, &public()).0),
        ["gpt-5", "other", "other", "other"]
    );
    let routes = ["/api/v1/sessions/{session}", "/ui/sidebar", "/", "/api/v1/payroll", "payroll"];
    assert_eq!(
        routes.map(|route| OperationName::of_route(route).name()),
        ["api.sessions", "page.sidebar", "page.home", "api.other", "page.other"]
    );
    let paths = ["src/main.RS", "a.go", "notes.payroll", "Makefile"];
    assert_eq!(paths.map(|it| Language::of_path(it).name()), ["rust", "go", "other", "other"]);
}

#[test]
fn a_fleet_counts_each_installs_latest_sessions_and_all_its_operations_once() {
    let envelope = |install, id, hours, sessions, level| {
        let mut snapshot = accept(&sound()).unwrap().snapshot;
        snapshot.captured_at += chrono::TimeDelta::hours(hours);
        snapshot.sessions.as_mut().unwrap().total = sessions;
        let [id, install_id] = [id, install].map(uuid::Uuid::from_u128);
        Envelope { id, install_id, snapshot: snapshot.at_level(level) }
    };
    let fleet = Fleet::of(&[
        envelope(1, 2, 24, 10, Level::Default),
        envelope(1, 1, 0, 7, Level::Default),
        envelope(1, 1, 0, 7, Level::Default),
        envelope(2, 1, 1, 100, Level::Off),
        envelope(3, 1, 1, 1000, Level::PerformanceOnly),
    ]);
    assert_eq!((fleet.installs, fleet.snapshots, fleet.sessions), (3, 4, 110));
    let fleet = json!(fleet);
    assert_eq!(fleet["installs_by_day"], json!({"2026-03-02": 3, "2026-03-03": 1}));
    assert_eq!(
        fleet["operations"]["import"],
        json!({"total": 15, "failed": 3, "slowest": "100ms_1s"})
    );
    assert_eq!(fleet["models"], json!({"gpt-5": {"sessions": 7, "turns": 20, "failed": 2}}));
    assert_eq!(fleet["systems"], json!({"linux x86_64": 2}));
}

#[test]
fn a_snapshot_that_measured_nothing_does_not_hide_an_installs_memory() {
    let mut idle = sound();
    idle["id"] = json!("00000000-0000-4000-8000-000000000002");
    idle["snapshot"]["appResourceUsage"]["appPeakRamBucket"] = json!("unknown");
    let fleet = Fleet::of(&[accept(&sound()).unwrap(), accept(&idle).unwrap()]);
    assert_eq!(json!(fleet)["peak_memory"], json!({"1_2gb": 1}));
}
