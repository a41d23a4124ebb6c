//! No command waits for ever on an import that is suspended, or that no longer exists.

use std::env;

use postgres::{Client, NoTls};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Home, assert_has, count, eventually,
    history::{Claude, FEW},
    model::{Model, say},
    tables_holding,
};

/// Suspends an import in the middle of a commit, runs `command`, and resumes the import.
fn run_past_suspended_import(home: &Home, db: &mut Client, command: &str) {
    db.batch_execute("begin; lock table files in share mode").unwrap();
    let import = home.start("import");
    let waiting =
        "select count(*) from pg_locks where relation = 'files'::regclass and not granted";
    eventually("the import is about to commit", || count(db, waiting) > 0);
    import.signal(Signal::STOP);
    db.batch_execute("rollback").unwrap();
    home.ok(command).says("is suspended and was blocking this command");
    import.signal(Signal::CONT);
    import.finish().exits(0).says("continues from where it was");
}

fn suspend_imports(home: &mut Home, db: &mut Client) {
    let model = Model::playing([say("Hello")]);
    model.serve(home);
    home.write("shop/README", "");
    let mut doomed = Claude::new("doomed").prompt("A walrus").reply("Noted", FEW);
    home.add(&doomed);
    home.import();
    let commands = ["star doomed", "run --timeout 5m --folder shop Hi", "forget doomed --yes"];
    for (number, command) in commands.into_iter().enumerate() {
        doomed = doomed.prompt("More on the walrus");
        home.add(&vec![doomed.clone(), Claude::new(&format!("new-{number}")).prompt("Keep this")]);
        run_past_suspended_import(home, db, command);
        assert_eq!(home.found("Keep this", "").len(), number + 1);
    }
    assert_eq!(tables_holding(db, "walrus"), [].into());
    assert_has(&home.session("doomed"), json!({"starred": true, "forgotten": true}));
    home.assert_verifies();
}

#[test]
fn a_suspended_import_gives_way_and_carries_on_when_it_is_resumed() {
    let mut home = Home::new();
    let mut db = home.sql();
    suspend_imports(&mut home, &mut db);
}

/// The pooler stage puts PgBouncer between the two. Elsewhere the connection is direct, and Annals,
/// which cannot tell, does the same.
#[test]
fn an_outside_database_is_left_with_no_lock_and_no_listener() {
    let (host, mut home) = (Home::new(), Home::new());
    let urls = env::var("ANNALS_TEST_POOLED_URL").and_then(|pooled| {
        Ok([pooled, env::var("ANNALS_TEST_DIRECT_URL")?].map(|url| format!("{url}/machine")))
    });
    let [url, direct] = urls.unwrap_or_else(|_| [(); 2].map(|()| host.database_url()));
    let mut db = Client::connect(&direct, NoTls).unwrap();
    home.set("ANNALS_DATABASE_URL", url);
    home.configure(r#""import.excludedProjects": ["/home/dev/private"]"#);
    suspend_imports(&mut home, &mut db);

    let server = home.serve();
    home.add(&Claude::new("live").prompt("A narwhal").bash("make", "hunter22", FEW));
    server.await_word("narwhal");
    let listeners = "select count(*) from pg_stat_activity where query like 'listen %'";
    assert_eq!(count(&mut db, listeners), 0);
    for command in ["redact hunter22 --yes", "rebuild", "audit commands", "export live", "doctor"] {
        home.ok(command);
    }
    drop(server);
    let locks = "select count(*) from pg_locks join pg_database on database = pg_database.oid
        where locktype = 'advisory' and datname = current_database()";
    eventually("every lock has gone with its process", || count(&mut db, locks) == 0);
    home.ok("import").never_mentions("Waiting");
}
