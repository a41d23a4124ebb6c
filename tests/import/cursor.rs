//! Cursor's database while Cursor has it open, and beside its transcripts.

use std::{collections::BTreeMap, fs, path::Path};

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Home, assert_has, count};

const STORAGE: &str = ".config/Cursor/User/globalStorage";

/// The editor, with its database open.
pub struct Cursor(Connection);

impl Cursor {
    pub fn start(home: &Home) -> Self {
        fs::create_dir_all(home.path(STORAGE)).unwrap();
        let db = Connection::open(home.path(&format!("{STORAGE}/state.vscdb"))).unwrap();
        let table = "cursorDiskKV (key text unique on conflict replace, value blob)";
        db.execute_batch(&format!("pragma journal_mode = wal; create table {table}")).unwrap();
        Self(db)
    }

    /// Stores a conversation in which the person and the model take turns.
    pub fn store(&self, id: &str, folder: &str, texts: &[&str]) {
        let put = |key: String, value: Value| {
            let upsert = "insert into cursorDiskKV values (?1, ?2)
                on conflict (key) do update set value = excluded.value";
            self.0.execute(upsert, (key, value.to_string().into_bytes())).unwrap();
        };
        let header = |n: usize| json!({"bubbleId": format!("b{n}"), "type": n % 2 + 1});
        for (n, text) in texts.iter().enumerate() {
            put(format!("bubbleId:{id}:b{n}"), json!({"type": n % 2 + 1, "text": text}));
        }
        let composer = json!({
            "createdAt": 1_772_359_200_000_u64, "workspaceIdentifier": {"uri": {"fsPath": folder}},
            "fullConversationHeadersOnly": Value::from_iter((0..texts.len()).map(header)),
        });
        put(format!("composerData:{id}"), composer);
    }
}

fn contents(folder: impl AsRef<Path>) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.display().to_string(), fs::read(path).unwrap())).collect()
}

#[test]
fn a_running_conversation_is_mirrored_and_only_its_changes_are_stored() {
    let home = Home::new();
    let cursor = Cursor::start(&home);
    cursor.store("other", "/shop", &["Unrelated"]);
    cursor.store("live", "/shop", &["Fix it", "Look"]);
    let server = home.serve();
    server.await_word("Look");

    // As long as it was, and under the same rowid.
    cursor.store("live", "/shop", &["Fix it", "Done"]);
    server.await_word("Done");
    cursor.store("live", "/shop", &["Fix it", "Done", "Thanks"]);
    server.await_word("Thanks");
    assert_eq!(home.texts("live"), ["Fix it", "Done", "Thanks"]);
    assert_has(&home.session("live"), json!({"project": "/shop", "rewrites": 0}));
    let copies = "select count(*) from events where position('Fix it' in content) > 0";
    assert_eq!(count(&mut home.sql(), copies), 1);
    home.assert_verifies();
}

#[test]
fn a_stray_database_is_read_with_its_log_left_as_it_was_and_read_again_from_the_originals() {
    let home = Home::new();
    let cursor = Cursor::start(&home);
    cursor.store("c", "/shop", &["Fix it", "Done"]);
    for ending in ["", "-wal"] {
        let bytes = fs::read(home.path(&format!("{STORAGE}/state.vscdb{ending}"))).unwrap();
        home.write(&format!("saved/backup{ending}"), bytes);
    }
    drop(cursor);
    fs::remove_dir_all(home.path(STORAGE)).unwrap();
    let before = contents(home.path("saved"));
    home.ok("import saved/backup");
    assert!(contents(home.path("saved")) == before);
    assert_eq!(home.texts("c"), ["Fix it", "Done"]);

    fs::remove_dir_all(home.path("saved")).unwrap();
    home.sql().batch_execute("update cursors set reader_version = 0").unwrap();
    assert_ne!(home.import(), 0);
    assert_eq!(home.texts("c"), ["Fix it", "Done"]);
    home.assert_verifies();
}

#[test]
fn a_conversation_in_the_database_and_in_transcripts_is_shown_once_whichever_came_first() {
    let host = Home::new();
    for order in [[0, 1, 2], [2, 1, 0]] {
        let home = host.neighbour();
        let folder = ".cursor/projects/no-shop/agent-transcripts";
        for store in order {
            match store {
                0 => Cursor::start(&home).store("c", "/no/shop", &["Fix it", "In the database"]),
                1 => home.write(
                    &format!("{folder}/c/c.jsonl"),
                    json!({"role": "user", "message": {"content": "Fix it!"}}).to_string(),
                ),
                _ => {
                    home.write(&format!("{folder}/c.txt"), "user:\nFix it?\nassistant:\nIn text\n")
                }
            }
            home.import();
        }
        assert_eq!(home.texts("c"), ["Fix it", "In the database"], "{order:?}");
        assert_eq!(home.totals().0, 1);
        assert!(home.found("In text", "").is_empty());
    }
}

#[test]
fn messages_are_read_though_their_list_is_lost_or_of_a_newer_form() {
    let home = Home::new();
    let cursor = Cursor::start(&home);
    let newer = json!({"_v": 99, "fullConversationHeadersOnly": [{"id": "b0"}]}).to_string();
    for (id, list) in [("lost", None), ("newer", Some(newer))] {
        cursor.store(id, "/shop", &["Fix it", "Done"]);
        let update = "update cursorDiskKV set value = ?2 where key = 'composerData:' || ?1";
        cursor.0.execute(update, (id, list)).unwrap();
    }
    home.import();
    assert_eq!([home.texts("lost"), home.texts("newer")], [["Fix it", "Done"]; 2]);
}

#[test]
fn a_database_from_before_conversations_were_kept_there_is_no_problem() {
    let home = Home::new();
    fs::create_dir_all(home.path(STORAGE)).unwrap();
    let db = Connection::open(home.path(&format!("{STORAGE}/state.vscdb"))).unwrap();
    db.execute_batch("create table ItemTable (key text, value blob)").unwrap();
    assert_has(&home.json("import"), json!({"problems": [], "events": 0}));
}

#[test]
fn a_files_own_time_is_the_last_resort_and_does_not_alone_make_a_session_running() {
    let home = Home::new();
    let write = |id: &str, prompts: &[&str]| {
        let line = |text| format!("{}\n", json!({"role": "user", "message": {"content": text}}));
        let path = format!(".cursor/projects/shop/agent-transcripts/{id}.jsonl");
        home.write(&path, String::from_iter(prompts.iter().map(line)));
    };
    let session = |id: &str| {
        home.import();
        home.json("list")
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["source_id"] == id)
            .unwrap()
            .clone()
    };
    write("copied", &["One"]);
    assert_has(&session("copied"), json!({"times_approximate": true, "status": "interrupted"}));
    home.ok("list").prints("~");
    write("copied", &["One", "Two"]);
    assert_has(&session("copied"), json!({"times_approximate": true, "status": "running"}));

    let dated = json!({"times_approximate": false, "started_at": "2026-03-01T10:00:00Z", "updated_at": "2026-03-01T10:00:00Z"});
    home.write(".cursor/chats/1f/beside/meta.json", r#"{"createdAtMs": 1772359200000}"#);
    write("beside", &["Three"]);
    assert_has(&session("beside"), dated.clone());
    let stamped =
        "<timestamp>Sunday, Mar 1, 2026, 10:00 AM (UTC)</timestamp><user_query>Five</user_query>";
    write("later", &["Four", stamped]);
    assert_has(&session("later"), dated);
}
