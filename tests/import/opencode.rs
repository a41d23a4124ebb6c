//! OpenCode's forks, which do not say what they are, and its move into a database.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Home, assert_has, figures};

const DATA: &str = ".local/share/opencode";
const START: i64 = 1_772_359_200_000;
/// Each session's id and beginning, and the times of its messages. The twin is no fork.
const SESSIONS: [(&str, i64, &[i64]); 3] =
    [("parent", 0, &[1, 2]), ("twin", 0, &[1, 2]), ("fork", 10, &[1, 2, 11, 12])];

/// Every message as its session, id, data and only part. Odd times are prompts.
fn messages() -> impl Iterator<Item = (&'static str, String, Value, Value)> {
    SESSIONS.into_iter().flat_map(|(session, _, times)| {
        times.iter().map(move |at| {
            let role = if at % 2 == 1 { "user" } else { "assistant" };
            let message =
                json!({"role": role, "time": {"created": START + at}, "tokens": {"input": at}});
            let part = json!({"type": "text", "text": format!("Said at {at}")});
            (session, format!("{session}{at:02}"), message, part)
        })
    })
}

fn write_tree(home: &Home) {
    let write = |path: String, value: Value| {
        home.write(&format!("{DATA}/storage/{path}.json"), value.to_string());
    };
    for (id, began, _) in SESSIONS {
        write(
            format!("session/p/{id}"),
            json!({"directory": "/shop", "time": {"created": START + began}}),
        );
    }
    for (session, id, message, part) in messages() {
        write(format!("message/{session}/{id}"), message);
        write(format!("part/{id}/1"), part);
    }
}

fn write_database(home: &Home) {
    fs::create_dir_all(home.path(DATA)).unwrap();
    let mut sql = String::from(
        "create table session (id, parent_id, directory, title, version, time_created, time_updated);
        create table message (id, session_id, time_created, time_updated, data);
        create table part (id, message_id, session_id, time_updated, data);",
    );
    for (id, began, _) in SESSIONS {
        sql += &format!(
            "insert into session values ('{id}', null, '/shop', '', '1', {}, 0);",
            START + began
        );
    }
    for (session, id, message, part) in messages() {
        let at = &message["time"]["created"];
        sql += &format!("insert into message values ('{id}', '{session}', {at}, 0, '{message}');");
        sql += &format!("insert into part values ('{id}', '{id}', '{session}', 0, '{part}');");
    }
    Connection::open(home.path(&format!("{DATA}/opencode.db")))
        .unwrap()
        .execute_batch(&sql)
        .unwrap();
}

#[test]
fn a_forks_copies_count_once_in_the_tree_and_again_once_it_has_moved_into_the_database() {
    let home = Home::new();
    for write in [write_tree, write_database] {
        write(&home);
        home.import();
        let fork = home.session("fork");
        assert_has(&fork, json!({"parent": home.session("parent")["id"], "relation": "fork"}));
        assert_eq!(figures(&fork), (1, 0, [12, 0, 0, 0]));
        assert_eq!(home.texts("fork").len(), 4);
        assert_eq!(home.totals(), (3, 0, [16, 0, 0, 0]));
    }
}
