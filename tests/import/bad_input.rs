//! Bad input costs only itself.

use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column,
    history::{Claude, Codex, FEW, History, VendorFile},
};

/// Two prompts, with `line` between them.
fn around(id: &str, line: &[u8]) -> VendorFile {
    let file = Claude::new(id).prompt("before").prompt("after").file();
    VendorFile { bytes: [file.lines()[0], line, b"\n", file.lines()[1]].concat(), ..file }
}

fn assert_problem(problem: &Value, path: &str, line: u64, reason: &str) {
    assert_has(problem, json!({"path": path, "line": line}));
    assert!(problem["reason"].as_str().unwrap().contains(reason), "{problem}");
}

#[test]
fn a_torn_last_line_waits_for_its_end() {
    let whole = Claude::new("s").prompt("first").prompt("购物车").file();
    let inside_a_character = memchr::memmem::find(&whole.bytes, "物".as_bytes()).unwrap() + 1;
    let home = Home::new();
    home.write(&whole.path, &whole.bytes[..inside_a_character]);
    let waiting = json!({"problems": [], "unfinished": [home.path(&whole.path)]});
    assert_has(&home.json("import"), waiting);
    assert_eq!(home.texts("s"), ["first"]);

    home.add(&whole);
    assert_has(&home.json("import"), json!({"events": 1, "unfinished": [], "rewritten": []}));
    assert_eq!(home.texts("s"), ["first", "购物车"]);
}

#[test]
fn a_broken_line_is_reported_with_its_file_and_number_and_the_rest_is_read() {
    let deep =
        format!("{{\"type\":\"user\",\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        ("array", &b"[1, 2]"[..], "not an object"),
        ("binary", b"\x89PNG\x1a\xff\xfe", "not valid JSON"),
        ("cut", br#"{"type":"user","message":{"con"#, "stops short"),
        ("deep", deep.as_bytes(), "levels deep"),
    ];
    let home = Home::new();
    cases.iter().for_each(|(id, line, _)| home.add(&around(id, line)));
    let import = home.ok("import --json");
    for report in [import.json(), home.json("doctor")] {
        assert_eq!(column(&report["problems"], "line"), [2; 4]);
        for (index, (id, _, reason)) in cases.iter().enumerate() {
            assert_problem(
                &report["problems"][index],
                &home.path(&around(id, b"").path),
                2,
                reason,
            );
        }
    }
    for (id, ..) in cases {
        assert_eq!(home.texts(id), ["before", "after"], "{id}");
    }
    import.says("/cut.jsonl:2: ").says("4 problems");

    // Lines are numbered on from the last import, and its problems are not reported again.
    let mut grown = around("array", b"[1, 2]");
    grown.bytes.extend(b"\noops\n");
    home.add(&grown);
    assert_eq!(column(&home.json("import")["problems"], "line"), [5]);
}

#[test]
fn a_damaged_compressed_file_is_reported_once_and_blocks_no_other() {
    let whole = Codex::new("damaged").prompt("Hello").file().compressed();
    let home = Home::new();
    home.write(&whole.path, &whole.bytes[..whole.bytes.len() / 2]);
    home.add(&Codex::new("sound").prompt("Hello"));
    // The first import also starts the server, by when the file is too old to be looked at again.
    assert_eq!(column(&home.json("import")["problems"], "path"), [home.path(&whole.path)]);
    assert_eq!(home.listed(""), ["sound"]);
    assert_eq!(home.import(), 0);

    home.add(&whole);
    home.import();
    assert_eq!(home.texts("damaged"), ["Hello"]);
}

#[test]
fn odd_characters_and_line_ends_are_read_and_the_original_bytes_kept() {
    let cases: [(&[u8], &str); 6] = [
        (br"a\u0000b", "a\0b"),
        (br"high \ud83d!", "high \u{fffd}!"),
        (br"low \udc00 pair \ud83d\ude00", "low \u{fffd} pair 😀"),
        (b"bad \xff byte", "bad \u{fffd} byte"),
        ("line\u{2028}separator".as_bytes(), "line\u{2028}separator"),
        (br#"key","k\u0000\ud83d":"value"#, "key"),
    ];
    let session = Claude::new("s").project("/home/\0dev").branch("a\0b").model("m\0");
    let session = cases.iter().fold(session, |session, _| session.prompt("HERE"));
    let file = session.call("Odd", json!({"k\0": "v\0"}), FEW).file();
    let file = cases.iter().fold(file, |file, (raw, _)| file.replacing("HERE", raw));
    let lines = Vec::from_iter(file.lines().into_iter().map(<[u8]>::trim_ascii_end));
    let bytes = [b"\xef\xbb\xbf", &lines.join(&b"\r\n\r\n \t\n\n"[..])[..], b"\r\n"].concat();
    let home = Home::with(&VendorFile { bytes: bytes.clone(), ..file });

    assert_eq!(home.texts("s"), cases.map(|(_, text)| text));
    assert_eq!(home.json("show s")[6]["input"], json!({"k\0": "v\0"}));
    assert_eq!(home.found("pair 😀", ""), ["s:3"]);
    assert_eq!(home.found(r"a\x00b", "--regex"), ["s:1"]);
    assert_eq!(crate::support::originals(&mut home.sql()).concat(), bytes);
    home.assert_verifies();
}

#[test]
fn a_line_of_50_mb_is_kept_whole() {
    let output = "0123456789 ".repeat(50_000_000 / 11) + "the very end";
    let session =
        Claude::new("s").prompt("Dump it").bash("cat dump", "HERE", FEW).reply("Big", FEW);
    let home = Home::with(&session.file().replacing("HERE", &output));
    assert_eq!(home.totals(), (1, 1, [2, 2, 0, 0]));
    assert!(home.ok("show s --step 3").stdout.contains(&output), "the output is not whole");
    assert!(home.ok("show s").prints("Big").stdout.len() < 10_000, "a replay shortens it");
}

#[test]
fn a_line_over_256_mb_is_refused_and_the_rest_is_read() {
    // Frames of zstd can be joined, so neither this test nor the disk has to hold the line.
    let frame = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let file = around("s", b"{\"text\":\"HERE\"}");
    let text = String::from_utf8(file.bytes).unwrap();
    let (start, end) = text.split_once("HERE").unwrap();
    let middle = frame(&vec![b'x'; 1 << 20]).repeat(257);
    let (home, path) = (Home::new(), file.path + ".zst");
    home.write(&path, [frame(start.as_bytes()), middle, frame(end.as_bytes())].concat());

    let report = home.json("import");
    assert_eq!(column(&report["problems"], "line"), [2]);
    assert_problem(&report["problems"][0], &home.path(&path), 2, "limit of 256 MB");
    assert_eq!(home.texts("s"), ["before", "after"]);
    home.assert_verifies();
}

#[test]
fn records_of_unknown_types_are_counted_by_import_and_doctor() {
    let novel = json!({"type": "hologram", "sessionId": "s"});
    let claude = Claude::new("s").prompt("before").raw(novel.clone()).raw(novel.clone());
    let codex = Codex::new("t").raw("event_msg", json!({"type": "teleport"})).prompt("after");
    let home = Home::new();
    home.add(&(claude.clone(), codex));
    let import = home.ok("import --json").says("hologram (2)");
    let unknown = json!({"hologram": 2, "event_msg/teleport": 1});
    assert_has(&import.json(), json!({"unknown": unknown, "problems": []}));
    assert_eq!(home.totals().0, 2);

    home.add(&claude.raw(novel));
    assert_has(&home.json("import"), json!({"unknown": {"hologram": 1}}));
    assert_has(&home.json("doctor"), json!({"unknown": {"hologram": 3, "event_msg/teleport": 1}}));
    home.ok("doctor").prints("hologram (3)");
}
