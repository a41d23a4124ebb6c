//! What holds for every command: exit statuses, pipes, colour and paging.

use super::three_sessions;
use crate::support::{
    Home, Running,
    history::{Claude, FEW, History},
};

const REPORTS: [&str; 6] = ["list", "show night", "search cart", "usage", "verify", "doctor"];
const ESCAPE: char = '\x1b';

#[test]
fn wrong_usage_exits_2_and_a_failure_exits_1_with_nothing_on_stdout() {
    let home = Home::with(&three_sessions());
    for (command, code, message) in [
        ("lst", 2, "list"),
        ("show", 2, "<SESSION>"),
        ("list --limit many", 2, "--limit"),
        ("list --since someday", 2, "yesterday"),
        ("list --since 2026-03-02 --until 2026-03-01", 2, "`since` is not before `until`"),
        ("list --timezone Mars/Olympus", 2, "not a time zone"),
        ("show night --step 0", 2, "steps count from 1"),
        ("search cart --in nowhere", 2, "prompts"),
        ("usage --by colour", 2, "project"),
        ("usage --csv --json", 2, "--csv"),
        ("rebuild nothing", 2, "timeline"),
        ("show nobody --json", 1, "no session matches"),
        ("star nobody", 1, "no session matches"),
        ("search cart --session nobody", 1, "no session matches"),
    ] {
        assert_eq!(home.run(command).exits(code).says(message).stdout, "", "{command}");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_but_hides_no_fault() {
    let home = Home::with(&three_sessions());
    let into_closed_pipe = |command: &str| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Running::redirected(home.command(command), |command| _ = command.stdout(writer)).finish()
    };
    let others = ["list --json", "usage --csv", "import", "completions bash", "db status"];
    for command in REPORTS.into_iter().chain(others) {
        assert_eq!(into_closed_pipe(command).exits(0).stderr, "", "{command}");
    }

    let tamper = "set session_replication_role = replica; delete from events where position = 2";
    home.sql().batch_execute(tamper).unwrap();
    into_closed_pipe("verify").exits(1);
}

#[test]
fn colour_and_paging_are_for_terminals_unless_asked_otherwise() {
    let mut home = Home::with(&three_sessions());
    for report in REPORTS {
        assert!(!home.ok(report).stdout.contains(ESCAPE), "{report}");
        assert!(home.ok(format!("{report} --color always")).stdout.contains(ESCAPE), "{report}");
        assert!(!home.ok(format!("{report} --color always --json")).stdout.contains(ESCAPE));
    }

    home.set("ANNALS_PAGER", "sed s/^/paged:/");
    assert!(home.on_terminal("show night").starts_with("paged:\x1b["));
    assert!(home.on_terminal("show night --no-pager").starts_with("\x1b["));
    home.ok("show night").never_mentions("paged:");
    assert!(!home.on_terminal("show night --color never").contains(ESCAPE));

    home.set("NO_COLOR", "1").set("ANNALS_PAGER", "no-such-pager");
    for report in REPORTS {
        let shown = home.on_terminal(report);
        assert!(!shown.is_empty() && !shown.contains(ESCAPE), "{report}: {shown:?}");
    }
    assert!(home.on_terminal("list --color always").contains(ESCAPE));
}

#[test]
fn a_large_import_shows_its_rate_and_time_left_on_a_terminal_only() {
    let mut file = Claude::new("s").prompt("Go").reply("Done", FEW).file();
    // Large enough to earn a bar, and quick to read.
    file.bytes.extend(format!("{}\n", " ".repeat(1 << 20)).repeat(5).bytes());
    let home = Home::new();
    home.add(&file);
    assert_eq!(home.ok("import").prints("Imported").stderr, "");

    let watched = home.neighbour();
    watched.add(&file);
    let shown = watched.on_terminal("import");
    assert!(["Importing", "B/s", "left"].iter().all(|part| shown.contains(part)), "{shown:?}");
}

#[test]
fn help_and_completions_need_no_database_and_no_valid_settings() {
    let home = Home::new();
    home.write(".annals/settings.jsonc", "{ broken");
    for shell in ["bash", "zsh", "fish"] {
        let script = home.ok(["completions", shell]).never_mentions("guard");
        script.prints("annals").prints("unarchive").prints("timezone");
    }
    home.ok("man").prints(".TH annals 1").prints("unarchive");
    home.ok("man pages");
    let page =
        |name: &str| std::fs::read_to_string(home.path(&format!("pages/annals-{name}.1"))).ok();
    assert!(
        page("db-backup").unwrap().contains("Write everything") && page("agents-guard").is_none()
    );
    home.run("completions cmd").exits(2);
    for help in ["--help", "-h", "help"] {
        home.ok(help).prints("Everyday:\n  serve ").prints("--timezone");
    }
    home.ok("db --help").prints("backup").never_mentions("Everyday");
    home.ok("--version").prints(env!("CARGO_PKG_VERSION"));
    assert!(!std::fs::exists(home.path(".annals/postgres")).unwrap());
}
