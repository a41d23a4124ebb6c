//! A file that another editor, system or JSON library has saved reads like the clean one.

use std::path::Path;

use annals_sources::detect;
use serde_json::Value;

use super::{
    files::{Body, PLAIN, Spelling},
    memory::Memory,
    samples::{SAMPLES, Sample},
};

type Resave = fn(&str) -> String;

const SPELLINGS: [(&str, Spelling); 3] = [
    ("indented", |value| format!("{value:#}")),
    ("keys reversed", reversed),
    ("accents escaped", |value| {
        let escaped = |unit| {
            if unit < 0x80 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") }
        };
        value.to_string().encode_utf16().map(escaped).collect::<Vec<String>>().concat()
    }),
];

/// Each with whether it is for JSON alone: in plain text, blank lines and indentation mean something.
const RESAVES: [(&str, Resave, bool); 8] = [
    ("CRLF", |text| text.replace('\n', "\r\n"), false),
    ("BOM", |text| format!("\u{feff}{text}"), false),
    ("BOM and CRLF", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")), false),
    ("no last line end", |text| text.trim_end_matches('\n').into(), false),
    ("blank lines at the end", |text| format!("{text}\n\n"), false),
    (
        "no trailing spaces",
        |text| text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect(),
        false,
    ),
    ("blank lines throughout", |text| format!("\n{}", text.replace('\n', "\n\n")), true),
    (
        "spaces around lines",
        |text| text.lines().flat_map(|line| [" \t", line, " \n"]).collect(),
        true,
    ),
];

fn reversed(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(reversed)).join(","))
        }
        Value::Object(fields) => {
            let field =
                |(key, value): (&String, _)| format!("{}:{}", Value::from(&**key), reversed(value));
            format!("{{{}}}", Vec::from_iter(fields.iter().rev().map(field)).join(","))
        }
        plain => plain.to_string(),
    }
}

/// What each file is taken for when found astray, and all that is read from it, a line each.
fn result(sample: &Sample, memory: &Memory) -> Vec<String> {
    let mut lines = Vec::from_iter(memory.files.iter().map(|(path, bytes)| {
        let format = detect::by_content(Path::new("saved"), bytes).map(|source| source.format.name);
        format!("{} is {format:?}", path.display())
    }));
    for read in memory.read_all(sample.agent()).unwrap() {
        let reading = read.reading;
        lines.push(format!("{:?} {:?}", reading.problems, reading.unknown));
        lines.extend(reading.events.iter().map(|event| {
            format!("{} {} {:?} {:?}", event.session, event.at, event.fact, event.content)
        }));
    }
    lines
}

#[test]
fn ordinary_variants_read_like_the_clean_file() {
    let mut differences = Vec::new();
    for sample in SAMPLES {
        let files = sample.files(2);
        let clean = result(sample, &Memory::new(&files, PLAIN));
        assert!(clean.iter().any(|line| line.contains("“café” open in 東京")), "{}", sample.name);

        let respelled = SPELLINGS.map(|(name, spell)| (name, Memory::new(&files, spell)));
        let resaved = RESAVES.map(|(name, resave, is_for_json)| {
            let mut memory = Memory::new(&files, PLAIN);
            for file in &files {
                let applies = match file.body {
                    Body::Lines(_) | Body::Document(_) => true,
                    Body::Text(_) => !is_for_json,
                    Body::Verbatim(_) | Body::Database(_) => false,
                };
                if let Some(text) = file.body.text(PLAIN).filter(|_| applies) {
                    memory.files.insert(file.path.clone().into(), resave(&text).into());
                }
            }
            (name, memory)
        });
        for (variant, memory) in respelled.into_iter().chain(resaved) {
            let result = result(sample, &memory);
            let same = clean.iter().zip(&result).take_while(|(one, other)| one == other).count();
            if result != clean {
                let (expected, got) = (clean.get(same), result.get(same));
                differences.push(format!("{}, {variant}:\n  {expected:?}\n  {got:?}", sample.name));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
