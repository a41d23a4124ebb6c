//! A seal catches someone who owns the database and covers their tracks.

use postgres::Client;
use serde_json::json;

use crate::support::{
    Home, column,
    history::{Claude, FEW},
};

/// A home with `bystander` and then `victim` in its log, and a seal of both in `seal.json`.
fn sealed() -> (Home, Client) {
    let home = Home::with(&Claude::new("bystander").prompt("Hello"));
    home.add(
        &Claude::new("victim").prompt("Clean up").bash("rm -rf /srv", "", FEW).reply("Done", FEW),
    );
    home.import();
    home.write("seal.json", home.ok("seal").stdout);
    let mut db = home.sql();
    db.batch_execute("set session_replication_role = replica").unwrap();
    (home, db)
}

#[track_caller]
fn assert_only_the_seal_tells(home: &Home, victim: &serde_json::Value, reason: &str) {
    home.assert_verifies();
    let verdict = home.run("verify --seal seal.json --json").exits(1).json();
    assert_eq!(column(&verdict["faults"], "session"), std::slice::from_ref(victim), "{verdict}");
    home.run("verify --seal seal.json").exits(1).prints(reason);
}

/// Computes every digest and link again, as docs/proof.md describes them.
fn rehash(db: &mut Client) {
    let hash = |parts: &[&[u8]]| blake3::hash(&parts.concat()).as_bytes().to_vec();
    let events = "select position, version, uuid_send(stream), salt, content, convert_to(facts::text, 'UTF8'),
            uuid_send(session) || uuid_send(key) || int8send(version)
            || int8send((extract(epoch from at) * 1000000)::bigint) || int8send((extract(epoch from clock) * 1000000)::bigint)
            || int8send(line) || int8send(schema)
        from events order by stream, version";
    let mut link = Vec::new();
    for row in db.query(events, &[]).unwrap() {
        if row.get::<_, i64>(1) == 1 {
            link = hash(&[&[0], row.get(2)]);
        }
        let digest = hash(&[&[2], row.get(3), row.get(4)]);
        link = hash(&[&[1], &link, row.get(6), &digest, row.get(5)]);
        let update = "update events set digest = $2, link = $3 where position = $1";
        db.execute(update, &[&row.get::<_, i64>(0), &digest, &link]).unwrap();
    }
    let heads = "update streams s set (version, link) = (
        select version, link from events where stream = s.stream order by version desc limit 1)";
    db.batch_execute(heads).unwrap();
}

#[test]
fn a_log_rewritten_with_every_hash_fails_against_an_earlier_seal() {
    let (home, mut db) = sealed();
    let victim = home.session("victim")["id"].clone();
    rehash(&mut db);
    home.ok("verify --seal seal.json").prints("It holds the");

    let rewrite =
        r#"update events set content = '{"subject":"ls"}' where position('rm -rf' in content) > 0"#;
    assert_eq!(db.execute(rewrite, &[]).unwrap(), 1);
    home.run("seal").exits(1).says("was not sealed");
    rehash(&mut db);
    assert_only_the_seal_tells(&home, &victim, "rewritten after it was sealed");
}

#[test]
fn a_log_that_lost_its_end_or_a_whole_session_fails_against_an_earlier_seal() {
    let (home, mut db) = sealed();
    let victim = home.session("victim")["id"].clone();
    let rewind = "update tenants set head = (select max(position) from events)";
    db.batch_execute(&format!(
        "delete from events where position = (select head from tenants); {rewind}"
    ))
    .unwrap();
    rehash(&mut db);
    assert_only_the_seal_tells(&home, &victim, "when sealed, and has");

    let id = victim.as_str().unwrap();
    let remove = format!(
        "delete from streams where stream in (select stream from events where session = '{id}');
        delete from events where session = '{id}'; delete from cursors where session = '{id}'; {rewind}"
    );
    db.batch_execute(&remove).unwrap();
    assert_only_the_seal_tells(&home, &victim, "sealed events of this stream are gone");
}

#[test]
fn a_seal_outlasts_growth_erasure_and_being_saved_again_but_not_an_edit() {
    let (home, _) = sealed();
    home.add(&Claude::new("bystander").prompt("Hello").reply("A password1", FEW));
    home.import();
    home.ok("forget victim --yes");
    home.ok("redact password1 --yes");
    let mut seal: serde_json::Value =
        serde_json::from_slice(&std::fs::read(home.path("seal.json")).unwrap()).unwrap();
    let resaved = format!("\u{feff}{seal:#}").replace('\n', "\r\n");
    home.write("utf16.json", Vec::from_iter(resaved.encode_utf16().flat_map(u16::to_le_bytes)));
    home.ok("verify --seal seal.json --seal utf16.json").never_mentions("note:");
    home.second_device()
        .ok(["verify", "--seal", &home.path("seal.json")])
        .says("not signed on this device");
    let verdict = home.serve().api("POST", "/verify").body(resaved).send().is(200).json();
    assert_eq!(verdict["ok"], true);

    seal["streams"].as_array_mut().unwrap().pop();
    home.write("edited.json", seal.to_string());
    home.run("verify --seal edited.json").exits(1).prints("does not match its signature");
    home.write("other.json", json!({"a": 1}).to_string());
    home.run("verify --seal other.json").exits(1).says("this is not a seal");
    home.run("verify --seal missing.json").exits(1).says("cannot read missing.json");
}
