//! The team server as a collector of diagnostics.

use serde_json::json;

use super::rig::Team;
use crate::support::count;

#[test]
fn snapshots_are_checked_filed_once_and_shown_to_admins() {
    let team = Team::new();
    let ada = team.joined(&team.first_link, "ada@acme.test");
    let member = team.enrol(&ada.invite(""), "bob@acme.test");
    let outsider =
        team.enrol(&team.host.ok("server organisation Globex").stdout, "carol@globex.test");
    ada.ok([
        "settings",
        "set",
        "diagnostics.collector",
        &format!("{}/sync/v1/diagnostics", team.relay.url()),
    ]);
    ada.ok("diagnostics send");
    let stored = "select envelope::text from fleet_snapshots";
    let mut envelope: serde_json::Value =
        serde_json::from_str(team.sql().query_one(stored, &[]).unwrap().get(0)).unwrap();

    let send = |token: &str, envelope: &serde_json::Value| {
        team.ask(token, "POST", "/sync/v1/diagnostics").body(envelope).send()
    };
    send(&ada.token(), &envelope).is(200);
    send("nobody", &envelope).is(401);
    envelope["snapshot"]["hostName"] = json!("adas-laptop");
    send(&ada.token(), &envelope).is(422);
    assert_eq!(count(&mut team.sql(), "select count(*) from fleet_snapshots"), 1);

    let page = |token: &str| team.ask(token, "GET", "/team/fleet").send();
    assert!(!page(&ada.token()).is(200).text().contains("No snapshots yet"));
    assert!(page(&outsider).is(200).text().contains("No snapshots yet"));
    page(&member).is(403);
}
