//! The SQL views say what the commands say, and the documentation is true of them.

use postgres::{Client, NoTls, error::SqlState};
use serde_json::{Value, json};

use super::token;
use crate::support::{
    Home, column, count,
    history::{Claude, FEW, Family},
};

const DOCUMENTATION: &str = include_str!("../../docs/sql.md");
/// A later date, a long context and hours that pass midnight.
const PRICES: &str = r#"{"models": {
    "walrus-1": [
        {"input": 1, "output": 2, "cache_read": 3},
        {"hours": "22:00-11:00", "input": 4, "output": 5, "cache_read": 6},
        {"from": "2026-03-03", "input": 7, "output": 8, "cache_read": 9}],
    "claude-sonnet-4-5": [
        {"input": 1.1, "output": 2, "cache_read": 3, "cache_write_1h": 9, "web_search": 0.5},
        {"hours": "11:00-12:00", "input": 70, "output": 80, "cache_read": 90},
        {"above": 200000, "input": 6, "output": 7, "cache_read": 8, "cache_write_1h": 11, "web_search": 0.25}]}}"#;

#[test]
fn the_views_agree_with_the_reports_and_with_their_documentation() {
    let awkward = Claude::new("awkward").prompt(&format!("a\0b \\u0000 {} walrus77", token("1")));
    let home = Home::with(&(Family, awkward.bash("cat /etc/passwd\0", "", FEW)));
    home.ok("redact walrus77 --yes");
    let mut db = home.sql();
    let mut rows = |query: &str| -> Value {
        let row = db.query_one(&format!("select json_agg(q)::text from ({query}) q"), &[]).unwrap();
        serde_json::from_str(row.get::<_, Option<&str>>(0).unwrap_or("[]")).unwrap()
    };

    let sums = ["input", "output", "cache_read", "cache_write"].map(|it| format!("sum({it}) {it}"));
    let tokens = rows(&format!("select {} from v1_usage", sums.join(", ")));
    assert_eq!(tokens[0], home.json("usage")["totals"]["tokens"]);
    for session in ["origin", "fork"] {
        let query = format!(
            "select * from v1_steps join v1_sessions using (session) where source_id = '{session}' order by step"
        );
        let (viewed, shown) = (rows(&query), home.json(format!("show {session} --full")));
        for field in ["step", "kind", "subject", "text", "input", "inherited", "erased"] {
            assert_eq!(column(&viewed, field), column(&shown, field), "{field}");
        }
    }
    let prompt = rows("select text from v1_steps where text like 'a_b%'");
    assert_eq!(prompt, json!([{"text": format!("a\u{fffd}b \\u0000 {} [redacted]", token("1"))}]));
    for (view, fields) in [
        ("commands", ["step", "outcome", "prompt"]),
        ("files", ["path", "access", "outside_workspace"]),
    ] {
        let viewed =
            rows(&format!("select * from v1_{view} order by at desc, session desc, step desc"));
        let listed = home.json(format!("audit {view}"));
        fields.iter().for_each(|field| assert_eq!(column(&viewed, field), column(&listed, field)));
    }
    assert_eq!(
        column(&rows("select id from v1_secrets"), "id"),
        column(&home.json("audit secrets"), "id")
    );

    let columns = "select table_name v, string_agg('`' || column_name || '`', ', ' order by ordinal_position) c
        from information_schema.columns where table_name like 'v1\\_%' group by 1";
    for view in rows(columns).as_array().unwrap() {
        let (name, columns) = (view["v"].as_str().unwrap(), view["c"].as_str().unwrap());
        let row = DOCUMENTATION.lines().find(|line| line.starts_with(&format!("| `{name}` |")));
        assert!(
            row.is_some_and(|row| row.ends_with(&format!("| {columns} |"))),
            "{name}: {columns}"
        );
    }
    let examples =
        DOCUMENTATION.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap());
    assert_eq!(examples.map(|example| db.batch_execute(example).unwrap()).count(), 4);
    assert_eq!(count(&mut db, "select count(*) from v1_sessions"), 10);
}

/// Each session's status and costs, by the view and by `list`.
#[track_caller]
fn assert_sessions_agree(home: &Home, db: &mut Client) {
    let listed = home.json("list");
    for session in listed.as_array().unwrap() {
        let query = "select status, waiting_for, cost_usd::float8, total_cost_usd::float8,
            (select sum(cost_usd)::float8 from v1_usage u where u.session = s.session)
            from v1_sessions s where session::text = $1";
        let row = db.query_one(query, &[&session["id"].as_str()]).unwrap();
        assert_eq!(row.get::<_, &str>(0), session["status"], "{session}");
        assert_eq!(row.get::<_, Option<&str>>(1), session["waiting_for"].as_str(), "{session}");
        let costs = [2, 3, 4].map(|column| row.get::<_, Option<f64>>(column));
        let [own, total] = ["cost_usd", "total_cost_usd"].map(|it| session[it].as_f64());
        assert_eq!(costs, [own, total, own.filter(|usd| *usd > 0.0)], "{session}");
    }
}

#[test]
fn cost_and_status_are_those_of_the_reports_also_after_prices_change() {
    let now = chrono::Utc::now().to_rfc3339();
    let question = json!({"questions": [{"question": "Which?", "options": []}]});
    let long = Claude::new("long").prompt("Go").reply("Done", [300_000, 10, 20, 30]);
    let home = Home::with(&(
        Family,
        vec![
            Claude::new("asks").at(&now).prompt("Go").call("AskUserQuestion", question, FEW),
            Claude::new("works").at(&now).prompt("Go").call("Bash", json!({"command": "ls"}), FEW),
            Claude::new("stopped").prompt("Go").call("Bash", json!({"command": "ls"}), FEW),
            long.billed(json!({"cache_creation": {"ephemeral_1h_input_tokens": 7}, "server_tool_use": {"web_search_requests": 2}})),
            Claude::new("unpriced").model("walrus-1").prompt("Go").reply("Done", FEW),
        ],
    ));
    let mut db = home.sql();
    assert_eq!(
        count(&mut db, "select count(distinct status) from v1_sessions where status <> 'empty'"),
        4
    );
    assert_eq!(count(&mut db, "select count(*) from v1_sessions where status = 'waiting'"), 1);
    assert_sessions_agree(&home, &mut db);

    let unpriced =
        "select count(*) from v1_sessions where source_id = 'unpriced' and cost_usd is null";
    assert_eq!(count(&mut db, unpriced), 1);
    home.write(".annals/prices.jsonc", PRICES);
    home.add(&Claude::new("new").model("claude-haiku-4-5").prompt("Go").reply("Done", FEW));
    home.import();
    assert_eq!(count(&mut db, unpriced), 0);
    assert_sessions_agree(&home, &mut db);
    let total = db.query_one("select sum(cost_usd)::float8 from v1_usage", &[]).unwrap();
    assert_eq!(total.get::<_, f64>(0), home.json("usage")["totals"]["cost_usd"]);

    home.write(".annals/prices.jsonc", "{ broken");
    home.run("usage").exits(1);
    assert_eq!(count(&mut db, "select count(cost_usd) from v1_usage"), 0);
}

#[test]
fn the_read_only_role_reads_only_the_views_and_does_not_hold_up_an_erasure() {
    let home = Home::with(&(Family, Claude::new("doomed").prompt("A walrus77").reply("Done", FEW)));
    let url = home.json("db url --read-only")["url"].as_str().unwrap().to_owned();
    assert_eq!(home.ok("db url --read-only").stdout.trim(), url);
    let mut db = Client::connect(&url, NoTls).unwrap();
    for view in ["sessions", "steps", "commands", "files", "secrets", "usage"] {
        let query = format!("select count(v::text) from v1_{view} v");
        assert_eq!(count(&mut db, &query), count(&mut home.sql(), &query), "{view}");
    }
    assert_sessions_agree(&home, &mut db);
    db.batch_execute("set default_transaction_read_only = off").unwrap();
    for statement in [
        "select from events",
        "select from sessions",
        "select from ledger",
        "select from secret_values",
        "select from priced_usage",
        "delete from model_prices",
        "create table mine ()",
        "create temporary table mine ()",
        "select lo_create(0)",
        "select pg_advisory_lock(1)",
        "select revoke_device(gen_random_uuid())",
        "lock v1_steps",
    ] {
        let refusal = db.transaction().unwrap().batch_execute(statement).unwrap_err();
        assert_eq!(refusal.code(), Some(&SqlState::INSUFFICIENT_PRIVILEGE), "{statement}");
    }

    db.batch_execute("begin isolation level repeatable read; select from v1_steps").unwrap();
    home.ok("forget doomed --yes").never_mentions("reclaim");
    assert!(db.batch_execute("select from v1_steps").is_err());
    let mut db = Client::connect(&url, NoTls).unwrap();
    assert_eq!(count(&mut db, "select count(*) from v1_steps where text like '%walrus77%'"), 0);
}

#[test]
fn an_outside_database_gets_a_read_only_role_with_a_password() {
    let host = Home::new();
    let mut admin = host.sql();
    admin.batch_execute("create role ada login createrole").unwrap();
    admin.batch_execute("create database history owner ada").unwrap();
    let mut home = Home::new();
    let url = host.database_url().replace("annals@", "ada@");
    home.set(
        "ANNALS_DATABASE_URL",
        format!("{}/history", url.trim().strip_suffix("/postgres").unwrap()),
    );
    home.add(&Claude::new("doomed").prompt("Go").reply("Done", FEW));
    home.import();
    let url = home.ok("db url --read-only").stdout;
    assert!(url.starts_with("postgresql://annals_reader_history:"), "{url}");
    let mut db = Client::connect(url.trim(), NoTls).unwrap();
    assert_sessions_agree(&home, &mut db);
    assert!(db.batch_execute("select from events").is_err());
    db.batch_execute("begin isolation level repeatable read; select from v1_steps").unwrap();
    home.ok("forget doomed --yes");
    assert!(db.batch_execute("select from v1_steps").is_err());
}
