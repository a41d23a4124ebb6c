//! No input makes a reader panic, say far more than it was given, or remember ever more.

use std::panic::{AssertUnwindSafe, catch_unwind};

use annals_domain::DeviceId;
use annals_eventstore::{Stream, replica::Batch};
use annals_sources::{Layout, Source};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    files::{Body, File, PLAIN},
    memory::Memory,
    samples::{SAMPLES, Sample},
};

const SEEDS: u64 = 200;
/// Text that means something to one reader or another, and characters of every width.
const PIECES: &[&str] = &[
    "",
    "\n",
    "\0",
    "é",
    "東",
    "😀",
    "\u{feff}",
    "\\ud83d",
    "\"",
    "{",
    "}",
    "[",
    "<",
    "</",
    ":",
    "/",
    "..",
    "#### ",
    "> ",
    "```",
    "@@ -",
    "<<<<<<< SEARCH\n",
    "=======\n",
    ">>>>>>> REPLACE\n",
    "user:\n",
    "[Tool call] ",
    "<user_query>",
    "<system-reminder>",
    "file:///C:",
    "%",
    "Exit code ",
    "*** Begin Patch\n*** Update File: ",
    "-99999999999999999999",
];
/// Tools that edit, so that a mutated command reaches the code that makes diffs.
const EDITORS: &[&str] = &[
    "Edit",
    "Write",
    "MultiEdit",
    "apply_patch",
    "edit",
    "write",
    "create",
    "replace",
    "write_file",
    "fs_write",
    "edit_file_v2",
    "Task",
    "task",
];

fn junk(rng: &mut Rng) -> Value {
    match rng.u8(..12) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => rng.choice([-1, 0, 1, 2, 3, i64::MAX, i64::MIN, 1 << 32]).into(),
        3 => u64::MAX.into(),
        4 => rng.choice([1e308, -0.5, 253_402_300_799_999.0]).into(),
        5 => json!([]),
        6 => json!({}),
        7 => json!([junk(rng), junk(rng)]),
        8 => rng.choice(EDITORS).copied().into(),
        9 => "é".repeat(rng.usize(..5000)).into(),
        _ => String::from_iter((0..3).filter_map(|_| rng.choice(PIECES).copied())).into(),
    }
}

/// Something in `value`, usually deep in it.
fn somewhere<'v>(value: &'v mut Value, rng: &mut Rng) -> &'v mut Value {
    let size = value.as_array().map(Vec::len).or(value.as_object().map(|fields| fields.len()));
    if size.is_none_or(|size| size == 0) || rng.u8(..6) == 0 {
        return value;
    }
    let index = rng.usize(..size.unwrap());
    let inner = match value {
        Value::Array(items) => &mut items[index],
        other => other.as_object_mut().unwrap().values_mut().nth(index).unwrap(),
    };
    somewhere(inner, rng)
}

fn mutate_values(values: &mut Vec<Value>, rng: &mut Rng) {
    if values.is_empty() {
        return;
    }
    let [one, other] = [(); 2].map(|()| rng.usize(..values.len()));
    match rng.u8(..8) {
        0 => values.swap(one, other),
        1 => values.insert(one, values[other].clone()),
        2 => _ = values.remove(one),
        3 => {
            let graft = somewhere(&mut values[other], rng).clone();
            *somewhere(&mut values[one], rng) = graft;
        }
        _ => *somewhere(&mut values[one], rng) = junk(rng),
    }
}

fn mutate_file(file: &mut File, rng: &mut Rng) {
    match &mut file.body {
        Body::Lines(records) => mutate_values(records, rng),
        Body::Document(document) => *somewhere(document, rng) = junk(rng),
        Body::Database(tables) => {
            let table = rng.usize(..tables.len());
            mutate_values(&mut tables[table].rows, rng);
        }
        Body::Text(text) | Body::Verbatim(text) => {
            let mut lines = Vec::from_iter(text.split_inclusive('\n'));
            let piece = *rng.choice(PIECES.iter().chain(&lines).collect::<Vec<_>>()).unwrap();
            lines.insert(rng.usize(..=lines.len()), piece);
            *text = lines.concat();
        }
    }
}

fn mutate_bytes(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let start = rng.usize(..=bytes.len());
    let end = bytes.len().min(start + rng.usize(..40));
    match rng.u8(..4) {
        0 => bytes.truncate(start),
        1 => _ = bytes.splice(start..end, [rng.u8(..)]),
        2 => bytes.extend_from_within(start..),
        _ => _ = bytes.splice(start..start, rng.choice(PIECES).unwrap().bytes()),
    }
}

fn read_mutated(sample: &Sample, mut files: Vec<File>, rng: &mut Rng) {
    for _ in 0..rng.usize(1..8) * files.len() {
        let file = rng.usize(..files.len());
        mutate_file(&mut files[file], rng);
    }
    let size = |file: &File| match &file.body {
        Body::Database(tables) => {
            tables.iter().flat_map(|it| &it.rows).map(|row| PLAIN(row).len()).sum()
        }
        body => body.text(PLAIN).map_or(0, |text| text.len()),
    };
    let given: usize = files.iter().map(size).sum();
    let mut memory = Memory::new(&files, PLAIN);
    for (path, bytes) in &mut memory.files {
        if rng.u8(..3) == 0 {
            mutate_bytes(bytes, rng);
            annals_sources::detect::by_content(path, bytes);
        }
    }
    // A database may be refused whole.
    for read in memory.read_all(sample.agent()).unwrap_or_default() {
        let said = read.reading.events.iter().flat_map(|event| event.content.strings());
        let kept = said.map(str::len).sum::<usize>() + read.reading.events.len() + read.state_bytes;
        assert!(kept <= 20 * given + 10_000, "{kept} bytes came of {given}");
    }
}

#[test]
fn mutated_input_is_read_or_refused_without_a_panic() {
    for sample in SAMPLES {
        let files = sample.files(2);
        for seed in 0..SEEDS {
            let read = || read_mutated(sample, files.clone(), &mut Rng::with_seed(seed));
            assert!(catch_unwind(AssertUnwindSafe(read)).is_ok(), "{}, seed {seed}", sample.name);
        }
    }
}

/// The largest state that a log of `turns` leaves, without its lines that have `missing` in them.
/// A document or a database is not continued from its end, and keeps a digest of each record.
fn state_bytes(sample: &Sample, files: &[File], missing: &str) -> usize {
    let mut memory = Memory::new(files, PLAIN);
    for bytes in memory.files.values_mut() {
        let lines = str::from_utf8(bytes).unwrap().split_inclusive('\n');
        *bytes = String::from_iter(lines.filter(|line| !line.contains(missing))).into();
    }
    let is_log =
        |source: &Source| matches!(source.format.layout, Layout::Lines | Layout::TextLines);
    let all = memory.read_all(sample.agent()).unwrap();
    all.iter().filter(|read| is_log(&read.source)).map(|read| read.state_bytes).max().unwrap_or(0)
}

#[test]
fn a_logs_reader_remembers_no_more_for_twice_the_turns_even_if_calls_never_end() {
    for sample in SAMPLES {
        let is_log = |file: &File| matches!(file.body, Body::Lines(_) | Body::Text(_));
        let logs = |turns| Vec::from_iter(sample.files(turns).into_iter().filter(is_log));
        let (short, long) = (logs(150), logs(300));
        for missing in ["nothing at all", "is ready", "à midi"] {
            let [short, long] = [&short, &long].map(|files| state_bytes(sample, files, missing));
            assert!(
                long <= short * 11 / 10,
                "{} without {missing:?}: {short}, {long}",
                sample.name
            );
        }
    }
}

#[test]
#[ignore = "fuzz/run calls it"]
fn write_seeds_for_fuzzing() {
    let write = |target: &str, index: usize, seed: &[&[u8]]| {
        let folder = format!("{}/fuzz/corpus/{target}", env!("CARGO_MANIFEST_DIR"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(format!("{folder}/{index}"), seed.concat()).unwrap();
    };
    let stream = Stream::of_device(DeviceId(uuid::Uuid::nil()));
    let all = SAMPLES
        .iter()
        .flat_map(|it| Memory::new(&it.files(1), PLAIN).read_all(it.agent()).unwrap());
    for (index, read) in all.enumerate() {
        write("history", index, &[read.source.format.name.as_bytes(), b"\n", &read.input]);

        // The target compresses what follows a batch's first line.
        let events = Vec::from_iter(read.reading.events.into_iter().map(|event| (stream, event)));
        let packed = Batch::chain(&events).unwrap().0[0].pack().unwrap();
        let (name, body) = packed.split_at(memchr::memchr(b'\n', &packed).unwrap() + 1);
        write("transfers", index, &[name, &zstd::decode_all(body).unwrap()]);
    }
}
