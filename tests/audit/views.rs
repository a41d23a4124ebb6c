//! The SQL views say what the commands say, and the documentation is true of them.

use serde_json::{Value, json};

use super::token;
use crate::support::{
    Home, column, count,
    history::{Claude, FEW, Family},
};

const DOCUMENTATION: &str = include_str!("../../docs/sql.md");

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
    assert_eq!(examples.map(|example| db.batch_execute(example).unwrap()).count(), 3);
    assert_eq!(count(&mut db, "select count(*) from v1_sessions"), 10);
}
