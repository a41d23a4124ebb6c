//! Which crates may hold SQL, and which tables it may name.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Only `eventstore` names these. Other SQL reads them through the `log_*` views.
const LOG_TABLES: [&str; 14] = [
    "appends",
    "blobs",
    "cursors",
    "events",
    "files",
    "originals",
    "owed_erasures",
    "restored_devices",
    "screenings",
    "streams",
    "tenants",
    "tombstones",
    "unfinished_erasures",
    "withheld_keys",
];
/// `sources` queries vendors' databases, whose tables may have the same names.
const MAY_NAME_LOG_TABLES: [&str; 3] = ["eventstore", "migrations", "sources"];
const HOLD_NO_SQL: [&str; 5] = ["agents", "api", "app", "cli", "web"];

#[test]
fn only_the_event_store_names_the_tables_of_the_log() {
    let (mut faults, mut statements) = (Vec::new(), 0);
    for (_, path, text) in sources().filter(|(name, ..)| !MAY_NAME_LOG_TABLES.contains(&&**name)) {
        let is_sql_file = path.extension().is_some_and(|it| it == "sql");
        for sql in if is_sql_file { vec![&*text] } else { sql_in(&text) } {
            statements += 1;
            faults.extend(log_tables_in(sql).map(|table| format!("{}: {table}", path.display())));
        }
        let squeezed = text.replace(char::is_whitespace, "");
        let copied = LOG_TABLES.iter().filter(|it| squeezed.contains(&format!("db,\"{it}\"")));
        faults.extend(copied.map(|table| format!("{}: {table}", path.display())));
    }
    assert_eq!(faults, [""; 0]);
    assert!(statements > 100, "only {statements} statements were recognised");
}

#[test]
fn agents_use_cases_and_front_ends_hold_no_sql() {
    let mut faults = Vec::new();
    for (_, path, text) in sources().filter(|(name, ..)| HOLD_NO_SQL.contains(&&**name)) {
        let drivers = ["sql::", "tokio_postgres", "deadpool_postgres", "row_struct!"];
        let found =
            sql_in(&text).into_iter().chain(drivers.into_iter().filter(|it| text.contains(it)));
        faults.extend(found.map(|sql| format!("{}: {sql}", path.display())));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn sql_is_told_from_prose_and_each_way_of_naming_a_table_is_seen() {
    for (code, expected) in [
        (r#"q("select 1 from events where tenant = $1")"#, &["events"][..]),
        (
            r##"r#"with a as (select "x" from sessions s, streams join blobs) table a"#"##,
            &["streams", "blobs"],
        ),
        (
            r#"('"', "insert into tenants values ($1)", "update cursors set a = 1")"#,
            &["tenants", "cursors"],
        ),
        (r#""select oid from pg_class where oid = 'events'::regclass""#, &["events"]),
        (r#""select count(*) events from log_events""#, &[]),
        (r#"// "select 1 from events""#, &[]),
        (r#""Select a session from files""#, &[]),
    ] {
        let found = Vec::from_iter(sql_in(code).into_iter().flat_map(log_tables_in));
        assert_eq!(found, expected, "{code}");
    }
}

/// The crate, path and text of every Rust and SQL file in a crate's `src`.
fn sources() -> impl Iterator<Item = (String, PathBuf, String)> {
    let crates = fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap().map(Result::unwrap);
    crates.flat_map(|entry| {
        let name = entry.file_name().into_string().unwrap();
        files_under(&entry.path().join("src")).into_iter().map(move |path| {
            let text = fs::read_to_string(&path).unwrap();
            (name.clone(), path, text)
        })
    })
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs" || it == "sql") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// The string literals of some Rust code that are SQL.
fn sql_in(mut code: &str) -> Vec<&str> {
    let mut literals = Vec::new();
    while let Some(start) = code.find(['"', '/', '\'']) {
        let (before, rest) = (&code[..start], &code[start + 1..]);
        code = match code.as_bytes()[start] {
            b'/' if rest.starts_with('/') => rest.split_once('\n').map_or("", |(_, after)| after),
            b'\'' => rest.trim_start_matches('\\').strip_prefix("\"'").unwrap_or(rest),
            b'"' => {
                let (literal, after) = split_literal(before, rest);
                literals.push(literal);
                after
            }
            _ => rest,
        };
    }
    literals.retain(|literal| is_sql(literal));
    literals
}

/// Splits `rest` at the end of the string literal that it begins with.
fn split_literal<'a>(before: &str, rest: &'a str) -> (&'a str, &'a str) {
    let prefix = before.trim_end_matches('#');
    if prefix.ends_with('r') {
        return rest.split_once(&format!("\"{}", &before[prefix.len()..])).unwrap_or((rest, ""));
    }
    let mut is_escaped = false;
    let is_end = |c| {
        let ends = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    };
    rest.split_once(is_end).unwrap_or((rest, ""))
}

fn is_sql(text: &str) -> bool {
    let words = words(text);
    let is_statement = matches!(
        words[..],
        ["select", _, ..]
            | ["with", _, "as", ..]
            | ["with", "recursive", ..]
            | ["insert", "into", ..]
            | ["delete", "from", ..]
            | ["update", _, "set", ..]
    );
    is_statement || words.contains(&"$1") && words.iter().any(|it| ["select", "from"].contains(it))
}

fn log_tables_in(sql: &str) -> impl Iterator<Item = &'static str> {
    let words = words(sql);
    LOG_TABLES.into_iter().rev().filter(move |table| {
        let is_named = |pair: &[&str]| {
            pair[1].trim_end_matches(',') == *table
                && (["from", "join", "into", "update", "table"].contains(&pair[0])
                    || pair[0].ends_with(','))
        };
        words.windows(2).any(is_named) || words.contains(&&*format!("'{table}'::regclass"))
    })
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| c.is_whitespace() || "();".contains(c));
    words.flat_map(|word| word.split_inclusive(',')).filter(|word| !word.is_empty()).collect()
}
