//! Stores that releases wrote, each in a folder of `releases/`. They are never edited.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column, count, eventually, figures,
    history::{Claude, Codex, FEW, Family, History},
    model::{Model, Wire, say, shell},
};

fn releases() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/store/releases")
}

/// Has a picture, an output in a blob and one in a side file.
fn illustrated() -> Claude {
    Claude::new("illustrated")
        .prompt_showing("What is this?", &[("image/png", "iVBORw0KGgo=")])
        .bash("yes", &format!("{}narwhal", "y\n".repeat(20_000)), FEW)
        .bash_spilling("make", "one\ntwo", FEW)
}

/// What no later release may tell differently.
fn told(home: &Home) -> Value {
    let sessions = home.json("list --limit 0");
    let session = |card: &Value| {
        let texts = home.texts(card["id"].as_str().unwrap());
        let fields = ["id", "source_id", "title", "starred", "steps"].map(|field| &card[field]);
        let starts = Vec::from_iter(texts.iter().map(|it| String::from_iter(it.chars().take(60))));
        json!({"card": fields, "figures": figures(card), "steps": starts})
    };
    json!({
        "sessions": Vec::from_iter(sessions.as_array().unwrap().iter().map(session)),
        "found": home.found("narwhal", ""),
        "commands": column(&home.json("audit commands"), "command"),
    })
}

#[test]
fn the_store_of_every_release_opens_whole_and_verifies() {
    let folders = Vec::from_iter(fs::read_dir(releases()).unwrap().map(|it| it.unwrap().path()));
    assert!(!folders.is_empty());
    for folder in folders {
        let (home, file) = (Home::new(), |name| folder.join(name).display().to_string());
        let expected: Value =
            serde_json::from_slice(&fs::read(file("told.json")).unwrap()).unwrap();
        home.write(".annals/device-id", fs::read(file("device-id")).unwrap());
        home.ok(["db", "restore", &file("store.backup")]);
        home.ok(["verify", "--seal", &file("seal.json")]);
        assert_eq!(told(&home), expected, "{}", folder.display());
        home.ok("rebuild");
        assert_eq!(told(&home), expected, "{}, rebuilt", folder.display());

        // Newer readers read its originals again, though the vendors' files are gone.
        assert_ne!(home.import(), 0);
        assert_eq!(told(&home), expected, "{}, read again", folder.display());
        home.ok(["verify", "--seal", &file("seal.json")]);
        let readers = "select format, reader_version from cursors where not erased";
        for row in home.sql().query(readers, &[]).unwrap() {
            let format = annals_sources::format_named(row.get(0)).unwrap();
            assert_eq!(row.get::<_, i32>(1), format.version, "{}", format.name);
        }
        assert_has(&home.session("origin"), json!({"title": "Rounding", "starred": true}));
        assert_has(&home.session("forgotten"), json!({"title": "(forgotten)"}));
        home.ok("export redacted --reveal").prints("login [redacted]").never_mentions("walrus77");

        // Its originals, its cursors and its tombstones still work.
        home.ok("restore illustrated");
        home.add(&Claude::new("forgotten").prompt("Let this go").reply("An ocelot", FEW));
        let transcript = illustrated().file().path;
        let row = json!({"type": "user", "sessionId": "illustrated", "uuid": "later",
            "timestamp": "2030-01-01T00:00:00Z", "message": {"content": "And walrus77?"}});
        home.write(
            &transcript,
            fs::read_to_string(home.path(&transcript)).unwrap() + &format!("{row}\n"),
        );
        home.import();
        home.ok("show illustrated").prints("And ").never_mentions("walrus77");
        assert_eq!(home.found("ocelot", ""), [""; 0]);
        home.ok(["verify", "--seal", &file("seal.json")]);
    }
}

/// Holds up the step with the number in `tripwire`: a change to the schema, the log or a checkpoint.
const TRIPWIRE: &str = "create sequence steps;
    create table tripwire as select 0::bigint as at;
    create function step() returns void language sql
        return (select pg_advisory_xact_lock(7) from tripwire where at = nextval('steps'));
    create function on_change() returns trigger language plpgsql as 'begin perform step(); return null; end';
    create function on_ddl() returns event_trigger language plpgsql as 'begin perform step(); end';
    create trigger trip after update on checkpoints execute function on_change();
    create trigger trip after insert on events execute function on_change();
    create event trigger trip on ddl_command_end execute function on_ddl()";

#[test]
fn an_upgrade_that_is_killed_again_and_again_loses_nothing() {
    let (home, file) = (Home::new(), |name| releases().join("0.1.0").join(name));
    home.write(".annals/device-id", fs::read(file("device-id")).unwrap());
    // Through the library, since any command would upgrade it.
    let cluster = annals_cluster::Cluster::new(home.path(".annals").as_ref())
        .binaries(crate::support::postgres());
    cluster.restore(&file("store.backup"), false).unwrap();
    let mut db =
        postgres::Client::connect(&cluster.start().unwrap().url(), postgres::NoTls).unwrap();
    db.batch_execute(TRIPWIRE).unwrap();
    let schema = "select max(version)::bigint from refinery_schema_history";
    let (released, held) =
        (count(&mut db, schema), "from pg_locks where objid = 7 and not granted");

    let mut kills = [0, 0];
    loop {
        // The migrations share a transaction, and what follows commits step by step.
        let is_migrated = count(&mut db, schema) > released;
        let at = 1 + kills[usize::from(is_migrated)] * if is_migrated { 3 } else { 11 };
        let lay = format!(
            "update tripwire set at = {at}; select setval('steps', 1, false), pg_advisory_lock(7)"
        );
        db.batch_execute(&lay).unwrap();
        let mut import = home.start("import");
        eventually("it trips or ends", || {
            import.has_ended() || count(&mut db, &format!("select count(*) {held}")) > 0
        });
        if import.has_ended() {
            import.finish().exits(0);
            break;
        }
        import.kill();
        let end =
            format!("select pg_terminate_backend(pid, 60000) {held}; select pg_advisory_unlock(7)");
        db.batch_execute(&end).unwrap();
        kills[usize::from(is_migrated)] += 1;
    }
    assert!(kills[0] >= 4 && kills[1] >= 3, "{kills:?}");
    db.batch_execute("update tripwire set at = 0").unwrap();
    let expected: Value = serde_json::from_slice(&fs::read(file("told.json")).unwrap()).unwrap();
    assert_eq!(told(&home), expected);
    home.ok(["verify", "--seal", &file("seal.json").display().to_string()]);
}

/// `misread/` was written by version 1 of Claude Code's reader, which got each session wrong. Then
/// `planned` was starred, `gateway` renamed, `forgotten` forgotten and `walrus77` redacted.
#[test]
fn what_an_earlier_reader_got_wrong_is_corrected_and_what_a_person_did_holds() {
    let file = |name| releases().with_file_name("misread").join(name).display().to_string();
    let home = Home::new();
    home.write(".annals/device-id", fs::read(file("device-id")).unwrap());
    home.ok(["db", "restore", &file("store.backup")]);
    assert_eq!(home.totals(), (5, 0, [300, 30, 0, 0]));

    assert_ne!(home.import(), 0);
    for _ in ["as imported", "rebuilt"] {
        assert_eq!(home.totals(), (5, 1, [5700, 570, 0, 0]));
        assert_has(&home.session("planned"), json!({"title": "Round the cart", "starred": true}));
        assert_eq!(home.texts("planned")[1..], ["529 Overloaded", "Rounded"]);
        assert_has(&home.session("gateway"), json!({"title": "Accounts"}));
        assert_eq!(home.texts("gateway")[0], "Log in with [redacted]");
        assert_has(&home.session("forgotten"), json!({"title": "(forgotten)"}));
        // The old reader made no step of either command, so only the originals held them.
        assert_eq!(column(&home.json("audit commands"), "command"), ["make [redacted]"]);
        assert_eq!(home.found("ocelot", ""), [""; 0]);
        home.ok(["verify", "--seal", &file("seal.json")]);
        home.ok("rebuild");
    }
    assert_eq!(home.import(), 0);
}

#[test]
#[ignore = "run once for each release that changes what is stored"]
fn write_the_store_of_this_release() {
    let folder = releases().join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(releases()).unwrap();
    fs::create_dir(&folder).expect("a version that has no store yet");
    let home = Home::with(&Family);
    home.add(&illustrated());
    home.add(&Claude::new("forgotten").prompt("Let this go"));
    home.add(&Codex::new("redacted").prompt("Log in").exec("login walrus77", "Welcome", FEW));
    home.import();
    for command in
        ["star origin", "rename origin Rounding", "forget forgotten --yes", "redact walrus77 --yes"]
    {
        home.ok(command);
    }
    home.write("work/notes.txt", "");
    let model = Model::playing([shell("echo hello > notes.txt"), say("Greeted")]);
    let mut run =
        home.command(["run", "--base-url", &model.url(), "--model", Wire::Chat.model(), "Greet"]);
    assert!(run.current_dir(home.path("work")).output().unwrap().status.success());

    fs::write(folder.join("told.json"), format!("{:#}\n", told(&home))).unwrap();
    fs::write(folder.join("seal.json"), home.ok("seal").stdout).unwrap();
    fs::copy(home.path(".annals/device-id"), folder.join("device-id")).unwrap();
    home.ok(["db", "backup", &folder.join("store.backup").display().to_string()]);
}
