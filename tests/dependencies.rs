//! Which crates may use which. docs/architecture.md gives the reasons.

use std::{collections::BTreeMap, process::Command};

use serde_json::Value;

/// Each crate, with those of ours that it may use.
const ALLOWED: [(&str, &str); 16] = [
    ("domain", ""),
    ("migrations", ""),
    ("workspace", "domain"),
    ("config", "domain"),
    ("sources", "domain"),
    ("cluster", ""),
    ("eventstore", "cluster domain migrations"),
    ("ingest", "domain eventstore sources workspace"),
    ("projections", "domain eventstore workspace"),
    ("diagnostics", "config domain eventstore projections"),
    ("sync", "cluster config domain eventstore migrations projections workspace"),
    ("agents", "config domain eventstore ingest projections sources workspace"),
    ("app", "agents cluster config diagnostics domain eventstore ingest projections sources sync"),
    // Only the team protocol's types come from `eventstore`.
    ("api", "agents app cluster config diagnostics domain eventstore sync"),
    ("web", "agents api app config diagnostics domain sources sync"),
    ("cli", "agents api app cluster config diagnostics domain sources sync"),
];

/// Libraries that only these crates may use.
const CONFINED: [(&str, &str); 5] = [
    ("axum", "api web"),
    ("maud", "web"),
    ("indicatif", "cli"),
    ("tokio-postgres", "cluster eventstore projections sync"),
    ("tokio", "agents api app cli cluster diagnostics eventstore ingest projections sync"),
];

#[test]
fn no_crate_uses_what_it_must_not_know() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let (mut allowed, mut faults) = (BTreeMap::from(ALLOWED), Vec::new());
    let has = |list: &str, name: &str| list.split(' ').any(|it| it == name);
    for package in metadata["packages"].as_array().unwrap() {
        let Some(name) = package["name"].as_str().unwrap().strip_prefix("annals-") else {
            continue;
        };
        let ours = allowed.remove(name).unwrap_or_else(|| panic!("add `{name}` to ALLOWED"));
        for dependency in
            package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"].is_null())
        {
            let used = dependency["name"].as_str().unwrap();
            let is_allowed = match used.strip_prefix("annals-") {
                Some(other) => has(ours, other),
                None => {
                    CONFINED.iter().all(|(library, users)| *library != used || has(users, name))
                }
            };
            faults.extend((!is_allowed).then(|| format!("{name} uses {used}")));
        }
    }
    assert_eq!((faults, allowed), (Vec::new(), BTreeMap::new()));
}
