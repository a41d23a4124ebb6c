//! Nobody reaches what is not theirs, by SQL as the serving role or by any route.

mod http;
mod sql;

use postgres::Client;
use serde_json::json;

use super::rig::{Team, secret_of};
use crate::support::{
    Home,
    history::{Claude, FEW},
};

/// Each is in one of Ada's sessions, in its output only. Searches use what they start with.
const PRIVATE: &str = "zebraprivate";
const FIRST: &str = "zebrafirst";
const SECOND: &str = "zebrasecond";
/// The title of the two sessions that she shares with Acme.
const CARD: &str = "zebracard";
const WORDS: [&str; 4] = [PRIVATE, FIRST, SECOND, CARD];

struct Onlooker {
    who: &'static str,
    token: String,
    sees: &'static [&'static str],
    is_signed_in: bool,
}

struct Scene {
    ada: Home,
    /// Ada herself is the last.
    onlookers: Vec<Onlooker>,
    team: Team,
}

fn scene() -> Scene {
    let team = Team::new();
    let owner = team.enrol(&team.first_link, "owner@acme.test");
    let acme = team.get(&owner, "/team/v1/me")["organisations"][0]["organisation"].clone();
    let invite = |role| {
        let made = team.act(
            &owner,
            json!({"action": "invite", "organisation": acme, "role": role, "uses": 20, "hours": 1}),
        );
        made.is(200).json()["link"].as_str().unwrap().to_owned()
    };
    let (for_members, for_admins) = (invite("member"), invite("admin"));
    let ada = team.joined(&for_members, "ada@acme.test");
    ada.write("shop/a.txt", "");
    let session = |name: &str, folder: &str, title: &str, word: &str| {
        let session = Claude::new(name)
            .project(&ada.path(folder))
            .prompt_showing(title, &[("image/png", "aGVsbG8=")]);
        let session = session.call("Write", json!({"file_path": "/a.txt", "content": word}), FEW);
        let session = session.result("Written", json!({"type": "create", "content": word}));
        session.bash(
            &format!("git commit -m {word}"),
            &format!("{word} DB_PASSWORD=tr0ub4dor-x9"),
            FEW,
        )
    };
    ada.record(&vec![
        session("private", "home", PRIVATE, PRIVATE),
        session("first", "shop", CARD, FIRST),
        session("second", "shop", CARD, SECOND),
    ]);
    // Holding a session back puts its id in her choices, and in the list of her changes.
    for command in
        ["sync on", "share allow shop", "share access full_replay", "share session private off"]
    {
        ada.ok(command);
    }

    let member = |name: &str| team.enrol(&for_members, &format!("{name}@acme.test"));
    let reader = |name: &str, session: &str| {
        (member(name), ada.json(format!("share offer {session} {name} --yes"))["id"].clone())
    };
    let [(granted, _), (other, _), (expired, _), (revoked, grant), (removed, _)] = [
        ("granted", "first"),
        ("other", "second"),
        ("expired", "first"),
        ("revoked", "first"),
        ("removed", "first"),
    ]
    .map(|(name, session)| reader(name, session));
    team.act(&ada.token(), json!({"action": "end", "grant": grant})).is(200);
    let person = team.get(&removed, "/team/v1/me")["person"].clone();
    team.act(&owner, json!({"action": "remove_member", "organisation": acme, "person": person}))
        .is(200);
    // The upkeep would soon remove the copy. It must be unreadable even before, so that is held off.
    let expire = "create function hold() returns trigger language plpgsql as 'begin raise ''held''; end';
        revoke all on function hold from public;
        update grants set expires_at = now() where reader = (select person from people where name = 'expired');
        create trigger held before update on grants for each row when (old.expires_at <= now()) execute function hold()";
    let mut db = team.sql();
    db.batch_execute(expire).unwrap();

    let asker = member("asker");
    let request = json!({"action": "request", "organisation": acme, "owner": ada.account("person"), "session": ada.session("first")["id"]});
    team.act(&asker, request).is(200);
    let globex = || team.host.ok("server organisation Globex").stdout;
    let (outsider, in_both) = (team.enrol(&globex(), "carol@globex.test"), member("both"));
    team.act(&in_both, json!({"action": "join", "invite": secret_of(&globex())})).is(200);
    let its_hash: String = db.query_one("select hash::text from devices join people using (person) where email = 'ada@acme.test'", &[]).unwrap().get(0);

    let stranger = |who, token| Onlooker { who, token, sees: &[], is_signed_in: false };
    let signed_in = |who, token, sees| Onlooker { who, token, sees, is_signed_in: true };
    let onlookers = vec![
        stranger("no token", String::new()),
        stranger("a forged id", ada.account("person")),
        stranger("her token's hash", its_hash),
        stranger("a removed member", removed),
        signed_in("another organisation", outsider, &[]),
        signed_in("a member who has asked", asker, &[CARD]),
        signed_in("an admin", team.enrol(&for_admins, "admin@acme.test"), &[CARD]),
        signed_in("the owner", owner, &[CARD]),
        signed_in("someone in both", in_both, &[CARD]),
        signed_in("an expired grant", expired, &[CARD]),
        signed_in("a revoked grant", revoked, &[CARD]),
        signed_in("a grant for the second", other, &[SECOND, CARD]),
        signed_in("a grant for the first", granted, &[FIRST, CARD]),
        signed_in("Ada", ada.token(), &WORDS),
    ];
    Scene { ada, onlookers, team }
}

/// Which of Ada's words `text` holds, as they are or as PostgreSQL prints bytes.
fn words_in(text: &str) -> Vec<&'static str> {
    let hex = |word: &str| String::from_iter(word.bytes().map(|byte| format!("{byte:02x}")));
    WORDS.into_iter().filter(|word| text.contains(word) || text.contains(&hex(word))).collect()
}

/// A query whose answer changes if Ada's history does, or what she shares, or who may have it.
fn fingerprint(db: &mut Client) -> String {
    let tables = "select table_name::text from information_schema.columns join information_schema.tables using (table_schema, table_name)
        where table_schema = current_schema() and table_type = 'BASE TABLE' and column_name = 'tenant'";
    let ada = "(select person from people where email = 'ada@acme.test')";
    let mut parts = Vec::from_iter(db.query(tables, &[]).unwrap().iter().map(|row| {
        format!("select t::text from {} t where tenant = {ada}", row.get::<_, &str>(0))
    }));
    parts.extend([
        format!("select t::text from seals t where person = {ada}"),
        format!("select hash::text from devices where person = {ada}"),
        format!(
            "select id::text from grants where owner = {ada} and state in ('approved', 'granted')"
        ),
        "select t::text from sign_ins t where email = 'ada@acme.test'".into(),
    ]);
    for table in ["choices", "sharing_changes", "shared_sessions", "card_workspaces"] {
        parts.push(format!("select t::text from {table} t where person = {ada}"));
    }
    format!(
        "select md5(string_agg(t, '' order by t)) from ({}) rows (t)",
        parts.join(" union all ")
    )
}

#[test]
fn everyone_sees_exactly_what_they_should() {
    let scene = scene();
    sql::check(&scene);
    http::check(&scene);
}
