//! `annals statusline`, and the two files through which it meets the record.

use std::{fs, os::unix::fs::MetadataExt};

use chrono::{TimeDelta, Timelike, Utc};
use serde_json::{Value, json};

use crate::support::{
    Home, Running, column, count, eventually,
    history::{Claude, Codex, History},
};

const FIGURES: &str = ".annals/figures.json";
const LIMITS: &str = ".annals/limits.json";

fn start(home: &Home, args: &[&str], input: impl AsRef<[u8]>) -> Running {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    let command = home.command([&["statusline"], args].concat());
    Running::redirected(command, |it| _ = it.stdin(file.reopen().unwrap()))
}

#[track_caller]
fn line(home: &Home, input: &Value) -> String {
    let run = start(home, &[], input.to_string()).finish().exits(0);
    assert_eq!(run.stderr, "");
    run.stdout.strip_suffix('\n').unwrap().into()
}

fn status(session: &str) -> Value {
    json!({"session_id": session, "model": {"id": "claude-opus-4-5", "display_name": "Opus"}, "cost": {"total_cost_usd": 9.0}})
}

fn with_limit(session: &str, used: u32, resets_at: i64) -> Value {
    json!({"session_id": session, "rate_limits": {"seven_day": {"used_percentage": used, "resets_at": resets_at}}})
}

/// A home in which it is about noon, so that no test meets midnight.
fn home_at_noon() -> Home {
    let home = Home::new();
    home.configure(&format!(r#""report.timezone": "{:+03}:00""#, 12 - Utc::now().hour() as i32));
    home
}

fn minutes_ago(minutes: i64) -> String {
    (Utc::now() - TimeDelta::minutes(minutes)).to_rfc3339()
}

fn edit_figures(home: &Home, edit: impl FnOnce(&mut Value)) {
    let mut figures = serde_json::from_slice(&fs::read(home.path(FIGURES)).unwrap()).unwrap();
    edit(&mut figures);
    home.write(FIGURES, figures.to_string());
}

#[test]
fn it_prints_what_it_can_without_a_database_or_valid_settings() {
    let home = Home::new();
    home.write(".annals/settings.jsonc", "{ broken");
    home.write(FIGURES, "{ broken");
    home.write(LIMITS, "[1, 2");
    let (mut input, now) = (status("s"), Utc::now().timestamp());
    input["context_window"] = json!({"used_percentage": 33.6});
    input["rate_limits"] = json!({
        "seven_day": {"used_percentage": "18.2", "resets_at": now + 400_000},
        "five_hour": {"used_percentage": 42, "resets_at": now + 86_400 + 1800},
        "seven_day_opus": {"used_percentage": 99, "resets_at": now - 1},
    });
    let whole = "Opus · session $9.00 · context 34% · 5h 42% (resets in 1d) · 7d 18%";
    assert_eq!(line(&home, &input), whole);
    let pretty = format!("\u{feff}{input:#}").replace('\n', "\r\n");
    start(&home, &["--no-pager"], pretty).finish().exits(0).prints(whole);

    let odd = json!({"model": {"id": "a\u{1b}]0;b\u{7}\nc"}, "cost": {"total_cost_usd": -1}, "context_window": {"used_percentage": null}, "rate_limits": {"five_hour": {"used_percentage": "x"}}});
    assert_eq!(line(&home, &odd), "a␛]0;b␇ c");
    for input in [&b""[..], b"{\"model\":", b"[]", b"\xff\x00"] {
        assert_eq!(start(&home, &[], input).finish().exits(0).stdout, "Annals: no figures yet\n");
    }
    assert!(!fs::exists(home.path(".annals/postgres")).unwrap());
}

#[test]
fn a_wrapped_command_gets_the_same_input_and_comes_first() {
    let home = Home::new();
    let ours = "Opus · session $9.00\n";
    let mut input = status("s");
    // More than a pipe holds.
    input["padding"] = "x".repeat(200_000).into();
    for (command, theirs) in [
        ("/bin/cat", format!("{input}\n")),
        (r"printf '\033[1mmine\033[0m\n\n'; exit 3", "\x1b[1mmine\x1b[0m\n".into()),
        ("no-such-program", String::new()),
    ] {
        let run = start(&home, &["--wrap", command], input.to_string()).finish().exits(0);
        assert!(run.stdout == theirs + ours, "{run}");
    }
}

#[test]
fn costs_come_from_the_record_for_as_long_as_they_are_current() {
    let home = home_at_noon();
    let (tokens, helper) = ([100_000, 0, 0, 0], [200_000, 0, 0, 0]);
    let cart = Claude::new("cart").at(&minutes_ago(2000)).prompt("Walrus").reply("Done", tokens);
    let cart = cart.at(&minutes_ago(10));
    let cart = cart.delegate(("a", "Help"), tokens, |it| it.reply("Done", helper), helper);
    home.add(&cart);
    home.add(&Codex::new("api").at(&minutes_ago(5)).prompt("Go").reply("Done", helper));
    home.import();
    assert_eq!(line(&home, &status("cart")), "Opus · session $1.20 · today $1.15");
    assert_eq!(line(&home, &status("unseen")), "Opus · session $9.00 · today $1.15");
    let written = fs::read_to_string(home.path(FIGURES)).unwrap();
    assert!(["Walrus", "cart", "shop"].iter().all(|text| !written.contains(text)), "{written}");

    // The session has gone on since.
    let mut input = status("cart");
    input["transcript_path"] = home.path(&cart.file().path).into();
    edit_figures(&home, |figures| figures["as_of"] = minutes_ago(1).into());
    assert_eq!(line(&home, &input), "Opus · session $9.00 · today $1.15");

    edit_figures(&home, |figures| figures["as_of"] = minutes_ago(1450).into());
    assert_eq!(line(&home, &status("cart")), "Opus · session $9.00 · today $1.15 (1d ago)");
    edit_figures(&home, |figures| figures["day"]["end"] = minutes_ago(1).into());
    assert_eq!(line(&home, &json!({"session_id": "cart"})), "session $1.20 (1d ago)");

    let server = home.serve();
    home.add(&cart.reply("More", tokens).model("homebrew-7b").reply("Unpriced", tokens));
    eventually("the line is current", || {
        line(&home, &status("cart")) == "Opus · session $1.50+ · today $1.45+"
    });
    drop(server);
}

#[test]
fn limits_that_pass_through_are_recorded_once_and_an_idle_session_changes_nothing() {
    let home = Home::new();
    let resets_at = Utc::now().timestamp() + 100_000;
    let input = |used| with_limit(&format!("s{used}"), used, resets_at);
    for running in Vec::from_iter((33..=40).map(|used| start(&home, &[], input(used).to_string())))
    {
        running.finish().exits(0);
    }
    // A busy machine may have made one give up its turn.
    (33..=40).rev().for_each(|used| assert_eq!(line(&home, &input(used)), "7d 40%"));
    let inode = || fs::metadata(home.path(LIMITS)).unwrap().ino();
    let before = inode();
    assert_eq!((line(&home, &input(33)), inode()), ("7d 40%".into(), before));

    home.import();
    home.import();
    let recorded = || count(&mut home.sql(), "select count(*) from events");
    assert_eq!(recorded(), 1);
    let limits = home.json("limits");
    assert_eq!(column(&limits, "agent"), ["claude-code"]);
    assert_eq!(column(&limits, "used_percent"), [40.0]);

    line(&home, &with_limit("s33", 41, resets_at));
    assert_eq!(column(&home.json("limits"), "used_percent"), [41.0]);
    let server = home.serve();
    line(&home, &with_limit("s33", 42, resets_at));
    eventually("the server records it", || recorded() == 3);
    eventually("it is shown", || server.json("/limits")[0]["used_percent"] == 42.0);
    assert_eq!(home.json("list"), json!([]));
    home.assert_verifies();
}
