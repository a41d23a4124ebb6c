//! The older `storage/`: `session/PROJECT/ID.json`, `message/SESSION/ID.json` and
//! `part/MESSAGE/ID.json`. The session's file stands for the rest.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::extract::{self, ListedMessage, OriginalMessage};
use crate::{DatabaseError, Files, QueryResult, Rows, json::embedded, path::file_name};

pub(super) fn session_id(path: &Path) -> Option<String> {
    let is_in_place = path.parent()?.parent()?.ends_with("storage/session");
    Some(file_name(path)?.strip_suffix(".json").filter(|_| is_in_place)?.into())
}

struct Storage<'f> {
    root: &'f Path,
    files: &'f dyn Files,
}

impl<'f> Storage<'f> {
    fn around(session: &'f Path, files: &'f dyn Files) -> Self {
        Self { root: session.ancestors().nth(3).unwrap_or(session), files }
    }

    fn ids(&self, folder: &Path) -> Vec<String> {
        let names = self.files.list(folder);
        names.iter().filter_map(|name| name.strip_suffix(".json")).map(Into::into).collect()
    }

    fn read(&self, folder: &Path, id: &str) -> Option<Value> {
        self.files.read(&folder.join(format!("{id}.json"))).map(|text| embedded(&text))
    }

    fn folder(&self, kind: &str, id: &str) -> PathBuf {
        self.root.join(kind).join(id)
    }

    fn messages(&self, session: &str) -> impl Iterator<Item = ListedMessage> {
        let folder = self.folder("message", session);
        self.ids(&folder).into_iter().map(move |id| {
            let message = self.read(&folder, &id).unwrap_or_default();
            let is_settled = message["role"] == "user" || message["time"]["completed"].is_number();
            let parts = self.ids(&self.folder("part", &id)).len();
            let stamp = is_settled.then(|| format!("{parts} {message}"));
            ListedMessage { id, created: created(&message), stamp }
        })
    }

    fn originals(&self, project: &Path, at: i64) -> Vec<OriginalMessage> {
        let mut originals = Vec::new();
        for session in self.ids(project) {
            if self.messages(&session).next().is_some_and(|first| first.created == at) {
                let began = self.read(project, &session).map_or(0, |session| created(&session));
                let own = self.messages(&session).filter(|message| message.created >= began);
                originals.extend(own.map(|ListedMessage { id, created, .. }| OriginalMessage {
                    id,
                    session: session.clone(),
                    created,
                }));
            }
        }
        originals
    }
}

fn created(record: &Value) -> i64 {
    record["time"]["created"].as_i64().unwrap_or_default()
}

pub(super) fn companions(path: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let storage = Storage::around(path, files);
    let messages = storage.folder("message", &session_id(path).unwrap_or_default());
    let last = storage.ids(&messages).pop();
    let last = last.map(|id| [messages.join(format!("{id}.json")), storage.folder("part", &id)]);
    last.into_iter().flatten().chain([messages]).collect()
}

pub(super) fn read(path: &Path, files: &dyn Files, rows: &mut Rows) -> QueryResult {
    let (storage, id) = (Storage::around(path, files), session_id(path).unwrap_or_default());
    let unreadable = || DatabaseError::Refused("the session's file cannot be read".into());
    let mut session = embedded(&files.read(path).ok_or_else(unreadable)?);
    let damaged = || DatabaseError::Damaged("the session's file is not a JSON object".into());
    // Nothing else is kept: a shared session's file holds the secret of its link.
    let wanted = ["parentID", "directory", "title", "version", "time"];
    session.as_object_mut().ok_or_else(damaged)?.retain(|name, _| wanted.contains(&name.as_str()));

    let mut messages = Vec::from_iter(storage.messages(&id));
    messages.sort_by_key(|message| message.created);
    let message = |message: &str| {
        let folder = storage.folder("part", message);
        let ids = storage.ids(&folder);
        let parts = Value::from_iter(ids.iter().filter_map(|id| storage.read(&folder, id)));
        let message = storage.read(&storage.folder("message", &id), message);
        Ok(message.map(|message| json!({"message": message, "parts": parts})))
    };
    let originals = |at| Ok(storage.originals(path.parent().unwrap_or(path), at));
    extract::offer(session, &messages, originals, message, rows)
}
