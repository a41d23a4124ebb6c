//! `annals search` with several words.

use serde_json::json;

use crate::support::{
    Home, assert_has, column, count,
    history::{Claude, FEW},
};

const NOTHING: [&str; 0] = [];

/// The vendor's ids of the sessions that are found, best first.
#[track_caller]
fn ranked(home: &Home, words: &str, options: &str) -> Vec<String> {
    let mut found = home.found(words, &format!("--words {options}"));
    found.iter_mut().for_each(|place| place.truncate(place.find(':').unwrap()));
    found.dedup();
    found
}

fn session(id: &str, day: u8) -> Claude {
    Claude::new(id).at(&format!("2026-03-{day:02}T10:00:00Z")).prompt("Begin")
}

#[test]
fn words_are_found_in_any_order_form_and_step_and_titles_and_prompts_weigh_most() {
    let home = Home::with(&vec![
        session("title", 1).title("Debug Rust Cargo.toml dependency mismatch in buildroot"),
        session("prompt", 2).prompt("Buildroot mismatches").prompt("Is it cargo?"),
        session("old", 3).bash("make", "cargo: mismatch, buildroot", FEW),
        session("new", 4).bash("make", "cargo: mismatch, buildroot", FEW),
        session("other", 5).reply("cargo café parseInvoiceTotal 购物车的总价", FEW),
    ]);
    for (words, options, expected) in [
        ("cargo mismatch buildroot", "", &["title", "prompt", "new", "old"][..]),
        ("biuldroot mismatched", "--limit 2", &["title", "prompt"]),
        ("dependancy mismatch", "", &["title"]),
        ("cargo mismatch make", "", &["title", "new", "old"]),
        ("Cargo.toml mismatch", "", &["title"]),
        ("cargo mismatch", "--in output", &["new", "old"]),
        ("cargo mismatch", "--since 2026-03-04", &["new"]),
        ("cargo \"mismatch, buildroot\"", "", &["new", "old"]),
        ("cargo \"buildroot, mismatch\"", "", &[]),
        ("cargo -mismatch", "", &["other"]),
        ("mismatch -\"cargo: mismatch\"", "", &["title", "prompt"]),
        ("cafe invoices 总价 购物车", "", &["other"]),
        ("parse_invoice_total", "", &["other"]),
    ] {
        assert_eq!(ranked(&home, words, options), expected, "{words} {options}");
    }
    let hits = home.json("search cargo -debug mismatch --limit 1");
    assert_eq!(column(&hits, "source_id"), ["prompt", "prompt"]);
    assert!(hits[0]["score"].as_f64().unwrap() > 0.0);
    assert_has(&home.json("search invoice narwhal")[0], json!({"missing": ["narwhal"]}));
    home.ok("search invoice narwhal").prints("without narwhal").says("No session has all");
    home.ok("search cargo -rf make").says("`-rf` leaves out");
    home.run("search --words -cargo").exits(2).says("excluded");
    home.run("search cargo mismatch --regex").exits(2);

    home.ok(["rename", "old", "Walrus feeding"]);
    assert_has(&home.json("search feed walruses")[0], json!({"source_id": "old", "in": "title"}));
    assert_eq!(home.found("dependancy mismatch", ""), NOTHING);
    assert!(home.on_terminal(["search", "dependancy mismatch"]).contains("nearest sessions"));

    let server = home.serve();
    assert_eq!(server.json("/search?q=buildroot+cargo")["items"], json!([]));
    let first = server.json("/search?q=buildroot+cargo&words=true&limit=3");
    let cursor = first["next"].as_str().unwrap();
    let rest = server.json(&format!("/search?q=buildroot+cargo&words=true&cursor={cursor}"));
    assert_eq!(column(&rest["items"], "source_id"), ["old"]);
}

#[test]
fn forks_and_annals_own_searches_do_not_crowd_out_the_original() {
    let original = session("original", 1).bash("make", "walrus overflow", FEW);
    let by_mcp = session("mcp", 3)
        .call("mcp__annals__search", json!({"query": "walrus overflow"}), FEW)
        .result("walrus overflow", json!({}));
    let home = Home::with(&vec![
        original.forked_as("fork").prompt("Go on"),
        original,
        by_mcp,
        session("shell", 4).bash("annals search walrus overflow", "walrus overflow", FEW),
    ]);
    assert_eq!(ranked(&home, "overflow walrus", ""), ["original"]);
    assert_eq!(ranked(&home, "overflow walrus", "--session fork"), ["fork"]);
}

#[test]
fn secrets_change_no_score_and_erasure_reaches_the_words() {
    let home = Home::with(&vec![
        session("leak", 1).bash("env", "DB_PASSWORD=WinterPenguin77 okapi", FEW),
        session("plain", 2).reply("penguin", FEW).reply("narwhal", FEW),
    ]);
    let scores = |word| column(&home.json(["search", "--words", word]), "score");
    assert_eq!(scores("penguin"), scores("narwhal"));
    for guess in ["winter", "WinterPen", "wintr"] {
        assert_eq!(ranked(&home, guess, ""), NOTHING, "{guess}");
        assert_eq!(ranked(&home, guess, "--reveal"), ["leak"], "{guess}");
    }
    home.ok("search okapi env").prints("okapi").never_mentions("WinterPenguin77");

    let bytes =
        || count(&mut home.sql(), "select coalesce(sum(length(entries)), 0) from search_words");
    let before = bytes();
    home.ok("redact WinterPenguin77 --yes");
    assert!(bytes() < before);
    assert_eq!(ranked(&home, "winter", "--reveal"), NOTHING);
    home.ok("forget leak --yes");
    home.ok("forget plain --yes");
    assert_eq!(bytes(), 6, "one entry, for the name of the tool, which is a permanent fact");
}
