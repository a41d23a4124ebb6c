//! Starting at login. `systemctl` and `launchctl` are stand-ins, which note their arguments and
//! start the service. `.ci/stages/setup` gives the files to real validators.

use std::fs;

use serde_json::json;

use super::{Service, machine, script, snapshot};
use crate::support::{Home, assert_has};

fn with_manager(tool: &str, starts_on: &str) -> Home {
    let home = machine(&[]);
    let annals = env!("CARGO_BIN_EXE_annals");
    let start = format!("'{annals}' service run >/dev/null 2>&1 &");
    let body = format!(
        "echo \"$*\" >> \"$HOME/.annals/calls\"\ncase \"$*\" in *{starts_on}*) {start} ;; esac"
    );
    script(&home, &format!("bin/{tool}"), &body);
    home.write(".annals/service/port", "0");
    home
}

/// The calls since the last look.
fn calls(home: &Home) -> String {
    let calls = fs::read_to_string(home.path(".annals/calls")).unwrap_or_default();
    home.write(".annals/calls", "");
    calls
}

#[test]
fn systemd_is_given_a_unit_and_starts_the_service() {
    let home = with_manager("systemctl", "start");
    let (before, service) = (snapshot(&home), Service { home: &home, port: 0 });
    home.ok("setup --service").prints("ExecStart=");
    assert_eq!((calls(&home), snapshot(&home)), (String::new(), before.clone()));

    let started = "--user daemon-reload\n--user start annals.service\n";
    home.ok("setup --service --yes").prints("is running at");
    assert_eq!(calls(&home), started);
    assert_has(&service.status(), json!({"running": true, "starts_at_login": true}));
    let unit = fs::read_to_string(home.path(".config/systemd/user/annals.service")).unwrap();
    assert!(unit.contains(&format!("Environment=\"PATH={}\"", home.path("bin"))), "{unit}");
    home.ok("setup --service --yes").prints("already set up");
    home.ok("service stop").prints("next login");
    home.ok("service start");
    assert_eq!(calls(&home), started);

    fs::remove_file(home.path(".config/systemd/user/default.target.wants/annals.service")).unwrap();
    home.ok("doctor").prints("it has been disabled");
    home.ok("setup --service --yes");
    assert_eq!(service.status()["starts_at_login"], true);

    home.ok("setup --undo --yes");
    assert_eq!((calls(&home), snapshot(&home)), ("--user daemon-reload\n".into(), before));
    assert_has(&service.status(), json!({"running": false, "starts_at_login": false}));
}

#[test]
fn launchd_is_given_an_agent_and_starts_the_service() {
    let home = with_manager("launchctl", "bootstrap");
    let (before, service) = (snapshot(&home), Service { home: &home, port: 0 });
    let domain = format!("gui/{}", rustix::process::getuid().as_raw());
    let unloaded = format!("bootout {domain}/local.annals\n");
    home.ok("setup --service --yes");
    let file = home.path("Library/LaunchAgents/local.annals.plist");
    assert_eq!(calls(&home), format!("{unloaded}bootstrap {domain} {file}\n"));
    assert_has(&service.status(), json!({"running": true, "starts_at_login": true}));

    home.ok("setup --undo --service --yes");
    assert_eq!((calls(&home), snapshot(&home)), (unloaded, before));
    assert_has(&service.status(), json!({"running": false, "starts_at_login": false}));
}

#[test]
fn a_manager_that_refuses_is_done_without_and_the_persons_own_unit_is_kept() {
    let home = with_manager("systemctl", "start");
    script(&home, "bin/systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    let service = Service { home: &home, port: 0 };
    home.ok("setup --service --yes").prints("Failed to connect to bus");
    assert_has(&service.status(), json!({"running": true, "starts_at_login": true}));

    home.write(".config/systemd/user/annals.service", "[Service]\nExecStart=/mine\n");
    let before = snapshot(&home);
    home.run("setup --service --yes").exits(1).says("was not written by");
    home.ok("setup --undo --yes");
    assert_eq!(snapshot(&home), before);
}
