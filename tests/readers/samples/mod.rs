//! The same conversation in every format. Each turn is a prompt, a shell command where the format
//! has any, and a reply.

mod cursor;
mod editors;
mod kiro;
mod opencode;
mod terminals;

use std::{thread, time::Duration};

use chrono::{DateTime, SecondsFormat};

use super::files::{Body, File};
use crate::support::{
    Home,
    history::{Tokens, VendorFile},
};

pub const FOLDER: &str = "/home/dev/café shop";
/// Stands wherever a vendor keeps credentials.
pub const CREDENTIAL: &str = "not-for-annals-to-see";

pub struct Sample {
    /// Starts with the agent, and is in everything that the sample says.
    pub name: &'static str,
    write: fn(&Talk) -> Vec<File>,
    /// What a turn uses, or zeros if the format does not say.
    pub tokens: Tokens,
    pub has_commands: bool,
    pub has_folder: bool,
}

const USED: Tokens = [40, 5, 60, 0];

const fn sample(name: &'static str, write: fn(&Talk) -> Vec<File>) -> Sample {
    Sample { name, write, tokens: [0; 4], has_commands: true, has_folder: true }
}

pub static SAMPLES: &[Sample] = &[
    Sample { tokens: USED, ..sample("claude-code transcript", terminals::claude_code) },
    Sample { tokens: USED, ..sample("codex rollout", terminals::codex) },
    Sample { tokens: USED, ..sample("gemini log", terminals::gemini_log) },
    Sample { tokens: USED, ..sample("gemini document", terminals::gemini_document) },
    Sample { tokens: USED, ..sample("copilot events", terminals::copilot) },
    Sample { tokens: USED, ..sample("workbuddy transcript", terminals::workbuddy) },
    Sample {
        tokens: [100, 5, 0, 0],
        has_commands: false,
        has_folder: false,
        ..sample("aider history", terminals::aider)
    },
    sample("copilot chat", editors::copilot_chat),
    sample("copilot changes", editors::copilot_changes),
    sample("windsurf transcript", editors::windsurf_transcript),
    Sample { has_commands: false, ..sample("windsurf chats", editors::windsurf_chats) },
    sample("kiro log", kiro::log),
    sample("kiro folder", kiro::folder),
    sample("kiro database", kiro::database),
    sample("kiro executions", kiro::executions),
    Sample { has_commands: false, ..sample("kiro chats", kiro::chats) },
    Sample { tokens: [100, 5, 0, 0], ..sample("cursor database", cursor::database) },
    sample("cursor transcript", cursor::transcript),
    sample("cursor text", cursor::text),
    Sample { tokens: USED, ..sample("opencode database", opencode::database) },
    Sample { tokens: USED, ..sample("opencode tree", opencode::tree) },
    sample("cursor cli", cursor::cli),
    Sample { has_commands: false, ..sample("cursor tabs", cursor::tabs) },
    Sample { has_commands: false, ..sample("cursor composers", cursor::composers) },
];

/// What is there but cannot be read.
pub fn encrypted() -> File {
    Body::Verbatim("\u{1}\u{2}".into()).at(".codeium/windsurf/cascade/1.pb")
}

/// Writes every sample below `folder`.
pub fn write_all(home: &Home, folder: &str, turns: u32) {
    all_files(turns).for_each(|file| file.write(home, folder));
    let_files_age();
}

/// Annals does not trust the time of a file that is younger than a tick of the file system's clock.
pub fn let_files_age() {
    thread::sleep(Duration::from_millis(30));
}

pub fn all_files(turns: u32) -> impl Iterator<Item = File> {
    SAMPLES.iter().flat_map(move |sample| sample.files(turns))
}

impl Sample {
    pub fn agent(&self) -> &'static str {
        self.name.split(' ').next().unwrap()
    }

    pub fn talk(&self, turns: u32) -> Talk {
        let number = SAMPLES.iter().position(|sample| sample.name == self.name).unwrap();
        let uuid = |turn: u32| format!("{number:08x}-{turn:04x}-4000-8000-000000000000");
        let turn = |n: u32| Turn {
            number: n,
            id: uuid(n),
            prompt: format!("Is the “café” open in 東京? ({}, turn {n})", self.name),
            command: format!("make menu-{n}"),
            output: format!("crème {n} is ready"),
            reply: format!("Oui, à midi. ({}, turn {n})", self.name),
            millis: START + i64::from(n) * 60_000,
        };
        Talk { id: uuid(0), turns: (1..=turns).map(turn).collect() }
    }

    pub fn files(&self, turns: u32) -> Vec<File> {
        (self.write)(&self.talk(turns))
    }
}

const START: i64 = 1_772_359_200_000;
const STARTED: &str = "2026-03-01T10:00:00.000Z";
const FOLDER_URI: &str = "file:///home/dev/caf%C3%A9%20shop";

pub struct Talk {
    pub id: String,
    pub turns: Vec<Turn>,
}

pub struct Turn {
    number: u32,
    id: String,
    pub prompt: String,
    pub command: String,
    pub output: String,
    pub reply: String,
    millis: i64,
}

impl Talk {
    /// The records that `of` makes of each turn, in order.
    fn each<T, const N: usize>(&self, of: impl Fn(&Turn) -> [T; N]) -> Vec<T> {
        self.turns.iter().flat_map(of).collect()
    }

    fn updated(&self) -> i64 {
        self.turns.last().map_or(START, |turn| turn.millis + 9_000)
    }
}

impl Turn {
    /// The id of one of its records.
    fn id(&self, record: u32) -> String {
        format!("{}{record}", &self.id[..35])
    }

    fn millis(&self, second: i64) -> i64 {
        self.millis + second * 1000
    }

    fn time(&self, second: i64) -> String {
        let time = DateTime::from_timestamp_millis(self.millis(second)).unwrap();
        time.to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl From<VendorFile> for File {
    fn from(file: VendorFile) -> Self {
        let record = |line: &[u8]| serde_json::from_slice(line).unwrap();
        let body = match file.path.rsplit('.').next() {
            Some("jsonl") => Body::Lines(file.lines().into_iter().map(record).collect()),
            _ => Body::Verbatim(String::from_utf8(file.bytes).unwrap()),
        };
        body.at(file.path)
    }
}
