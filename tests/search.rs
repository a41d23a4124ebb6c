//! `annals search`.

use fastrand::Rng;
use serde_json::json;

use crate::support::{
    Home, assert_has,
    history::{Claude, Codex, FEW},
};

const NOTHING: [&str; 0] = [];

/// Sessions `c` and `x`, with a prompt, reasoning, a call, its output and a reply as steps 1 to 5.
fn two_sessions() -> (Claude, Codex) {
    let claude = Claude::new("c")
        .prompt("Why does parseHeaderValue reject the walrus? 请修复购物车的总价")
        .think("The walrus suggests an overflow in Ünïcode", FEW)
        .bash(
            "rm -rf build/walrus && cat src/cart.py",
            "one\ntwo\n3 walruses (f.x)\nfour\nfive",
            FEW,
        )
        .reply("It's the walrus: std::mem::take(\"a\\b\") at 100%", FEW);
    let codex = Codex::new("x")
        .prompt("Count each penguin")
        .think("Penguins huddle")
        .exec("grep penguin zoo.txt", "12 penguins and a walrus", FEW)
        .reply("A dozen penguins in srcXcartXpy", FEW);
    (claude, codex)
}

#[test]
fn words_parts_of_words_paths_flags_and_chinese_are_found_in_every_kind_of_step() {
    let home = Home::with(&two_sessions());
    for text in ["penguin", "peng", "PENGUIN"] {
        assert_eq!(home.found(text, ""), ["x:5", "x:4", "x:3", "x:2", "x:1"], "{text}");
    }
    assert_eq!(home.found("walr", ""), ["x:4", "c:5", "c:4", "c:3", "c:2", "c:1"]);
    for (text, place) in [
        ("HeaderVal", "c:1"),
        ("总价", "c:1"),
        ("购物", "c:1"),
        ("车", "c:1"),
        ("üNÏCODE", "c:2"),
        ("src/cart.py", "c:3"),
        ("rm -rf", "c:3"),
        ("-rf", "c:3"),
        ("(f.x)", "c:4"),
        ("It's", "c:5"),
        ("mem::take(\"a\\b\")", "c:5"),
        ("%", "c:5"),
    ] {
        assert_eq!(home.found(text, ""), [place], "{text}");
    }
    for absent in ["narwhal", "物购", "rm  -rf", "tool_use"] {
        assert_eq!(home.found(absent, ""), NOTHING, "{absent}");
    }
    assert_eq!(home.ok("search narwhal").says("No matches").stdout, "");
    home.ok("search -rf").prints("rm -rf build/walrus");

    let hit = json!({
        "session": home.session("c")["id"],
        "source_id": "c",
        "step": 4,
        "in": "output",
        "snippet": "3 walruses (f.x)",
    });
    assert_has(&home.json("search walruses")[0], hit);
}

#[test]
fn options_narrow_a_search_and_a_cut_result_says_so() {
    let home = Home::with(&two_sessions());
    for (options, expected) in [
        ("--in prompts", &["c:1"][..]),
        ("--in reasoning", &["c:2"]),
        ("--in input", &["c:3"]),
        ("--in output,replies", &["x:4", "c:5", "c:4"]),
        ("--agent codex", &["x:4"]),
        ("--project api", &["x:4"]),
        ("--branch trunk", &["x:4"]),
        ("--model gpt", &["x:4"]),
        ("--session x", &["x:4"]),
        ("--since 2026-03-03", &["x:4"]),
        ("--until 2026-03-02 --in output", &["c:4"]),
        ("--limit 2", &["x:4", "c:5"]),
    ] {
        assert_eq!(home.found("walrus", options), expected, "{options}");
    }
    home.ok("search walrus --limit 5").says("there are more").says("--limit 0");
    home.ok("search walrus --limit 6").never_mentions("there are more");
    assert_eq!(home.found("Penguin", "--case-sensitive"), ["x:2"]);

    assert_eq!(home.found(r"^\d+ (walrus|penguin)", "--regex"), ["x:4", "c:4"]);
    assert_eq!(home.found("src.cart.py", "--regex"), ["x:5", "c:3"]);
    assert_eq!(home.found("narwhal|huddle$", "--regex"), ["x:2"]);
    home.run("search --regex (unclosed").exits(2).says("unclosed group").says("literally");
    home.run(["search", ""]).exits(2).says("empty");

    let context = json!({"before": ["two"], "after": ["four"]});
    assert_has(&home.json("search walruses -C 1")[0], context);
    let rows = home.ok("search walruses -C 1").prints("--step 4").rows();
    assert_eq!(rows[1..4], ["two", "4 output 3 walruses (f.x)", "four"]);
}

#[test]
fn a_page_is_complete_when_the_newest_ranges_only_seem_to_match() {
    let home = Home::new();
    for number in 0..200 {
        let (session, hour) = (Claude::new(&format!("s{number}")), 10 + number / 150);
        let session = session.at(&format!("2026-03-02T{hour}:00:00Z"));
        let prompt = if number % 50 == 0 { "A Walrus" } else { "A walrus" };
        home.add(&session.prompt(prompt));
    }
    home.import();
    let mut found = home.found("Walrus", "--case-sensitive");
    found.sort();
    assert_eq!(found, ["s0:1", "s100:1", "s150:1", "s50:1"]);
    assert_eq!(home.found("walrus", "--limit 160"), home.found("walrus", "--limit 0")[..160]);
}

#[test]
fn the_last_words_of_5_mb_of_distinct_words_are_found() {
    let words = String::from_iter((0..560_000).map(|number| format!("w{number:07} ")));
    assert!(words.len() > 5_000_000);
    let session = Claude::new("s").prompt("Dump it");
    let home = Home::with(&session.bash("cat dump", &(words + "closing phrase"), FEW));
    for text in ["closing phrase", "w0559999 closing", "w0280000 w0280001"] {
        assert_eq!(home.found(text, ""), ["s:3"], "{text}");
    }
    assert_eq!(home.found("w0560000", ""), NOTHING);
}

#[test]
fn any_substring_is_found_in_exactly_the_steps_that_hold_it() {
    let mut random = Rng::with_seed(7);
    let alphabet = Vec::from_iter("abcdeABCDE019  \n/.-_:'\"\\%()[]*éÉжЖ购物车한😀".chars());
    let mut written =
        |length| String::from_iter((0..length).map(|_| alphabet[random.usize(..alphabet.len())]));
    // Some are long enough to be kept as blobs, and to be indexed in several parts.
    let lengths = [30, 200, 5, 40_000, 900, 70, 3000, 12, 100_000, 400];
    let texts = lengths.map(|length| format!("a{}a", written(length)));
    let turn = |session: Claude, texts: &[String]| session.prompt(&texts[0]).reply(&texts[1], FEW);
    let home = Home::with(&texts.chunks(2).fold(Claude::new("s"), turn));

    let lower_case = texts.each_ref().map(|text| text.to_lowercase());
    let check = |needle: &str| {
        let steps = (1..=texts.len()).rev();
        let holding = steps.filter(|step| lower_case[step - 1].contains(&needle.to_lowercase()));
        let expected = Vec::from_iter(holding.map(|step| format!("s:{step}")));
        assert_eq!(home.found(needle, ""), expected, "{needle:?}");
    };
    for _ in 0..60 {
        let text = Vec::from_iter(texts[random.usize(..texts.len())].chars());
        let longest = if random.bool() { 5 } else { 60 };
        let (start, length) = (random.usize(..text.len()), random.usize(1..=longest));
        let needle = String::from_iter(text[start..].iter().take(length));
        check(&if random.bool() { needle.to_uppercase() } else { needle });
    }
    // Where an index would cut a long text.
    for offset in (12..=17).map(|power| 1 << power) {
        let text = &texts[8];
        check(&text[text.floor_char_boundary(offset - 6)..text.ceil_char_boundary(offset + 6)]);
    }
}

#[test]
fn outputs_too_long_to_be_folded_together_are_all_indexed_and_masked() {
    let output = |end| format!("{}{end}", format!("{}\n", "y".repeat(999)).repeat(4300));
    let home = Home::with(
        &Claude::new("c")
            .prompt("Go")
            .bash("a", &output("narwhal DB_PASSWORD=walrus77"), FEW)
            .bash("b", &output("narwhal"), FEW)
            .bash("c", "narwhal walrus77", FEW),
    );
    // From the import's own events, from the log, and after an erasure.
    for command in ["import", "rebuild", "redact walrus77 --yes"] {
        home.ok(command);
        assert_eq!(home.found("narwhal", ""), ["c:7", "c:5", "c:3"], "{command}");
        assert!(!home.ok("search narwhal").stdout.contains("walrus77"), "{command}");
    }
}
