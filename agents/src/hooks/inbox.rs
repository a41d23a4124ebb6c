//! Events that hooks have left for the log.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use annals_config::Paths;
use annals_domain::{Content, Event, Fact, RecordKey, SessionId, Timestamp};
use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::folder;

const FOLDER: &str = "inbox";

/// An event in the inbox. Its key makes it count once, even if it is collected twice.
#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    session: SessionId,
    pub key: RecordKey,
    pub at: Timestamp,
    fact: Fact,
    subject: String,
    text: String,
    input: Value,
}

impl Message {
    pub fn new(session: SessionId, fact: Fact, content: Content) -> Self {
        let Content { subject, text, input, .. } = content;
        Self { session, key: RecordKey(Uuid::new_v4()), at: Utc::now(), fact, subject, text, input }
    }

    pub fn post(&self, paths: &Paths) -> io::Result<()> {
        let name = format!("{:020}-{}.json", self.at.timestamp_micros(), self.key);
        folder::write(&folder::named(paths, FOLDER).join(name), self)
    }

    pub fn into_event(self) -> Event {
        let Self { session, key, at, fact, subject, text, input } = self;
        Event::new(session, key, at, fact).with(Content {
            text,
            input,
            ..Content::subject(subject)
        })
    }
}

/// The files of the messages, the oldest first.
pub(super) fn files(paths: &Paths) -> Vec<PathBuf> {
    folder::list(&folder::named(paths, FOLDER))
}

pub(super) fn remove(file: &Path) {
    // Another collector may have been quicker.
    let _ = fs::remove_file(file);
}
