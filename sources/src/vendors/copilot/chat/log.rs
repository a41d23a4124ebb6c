//! A chat stored as a log of changes: `kind` is the operation, `k` its path, and `v` the value.
//!
//! Only the last request ever changes, so only that one is kept in memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Chat;
use crate::{
    json::{self, Fields, Json},
    parser::Parser,
    sink::Sink,
};

const INITIAL: u64 = 0;
const SET: u64 = 1;
/// Adds to a list, after cutting it back to `i` items.
const PUSH: u64 = 2;
const DELETE: u64 = 3;

/// The fields of a request that produce events, apart from its response.
const FIELDS: &[&str] = &[
    "completionTokens",
    "confirmation",
    "isCanceled",
    "isSystemInitiated",
    "message",
    "modelId",
    "modelState",
    "modelTotals",
    "promptTokens",
    "requestId",
    "result",
    "timestamp",
    "variableData",
];
const MAX_HELD_BYTES: usize = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(in crate::vendors::copilot) struct Log {
    chat: Chat,
    requests: usize,
    /// How many requests there have been, those since cut off included.
    made: usize,
    last: Option<HeldRequest>,
    /// Whether the last request was dropped for its size, and that has not been reported yet.
    overflowed: bool,
}

/// A request, in pieces of JSON.
#[derive(Default, Serialize, Deserialize)]
struct HeldRequest {
    index: usize,
    fields: BTreeMap<String, String>,
    response: Vec<String>,
    response_bytes: usize,
}

impl Parser for Log {
    fn record(&mut self, entry: &Json, sink: &mut Sink) {
        let (path, value) = (entry.get("k").items(), entry.get("v"));
        let keep = position(entry.get("i"));
        let field = path.first().and_then(Json::as_str).unwrap_or_default();
        match (entry.get("kind").as_u64(), field, path) {
            (Some(INITIAL), ..) => {
                self.chat.introduce(value, sink);
                self.push(Some(0), value.get("requests").items(), sink);
            }
            (Some(SET), "customTitle", _) => self.chat.title(super::markdown(value), sink),
            (Some(SET), "workingDirectory", _) => self.chat.enter(super::markdown(value), sink),
            (Some(SET), "requests", [_]) => self.push(Some(0), value.items(), sink),
            (Some(SET), "requests", [_, index]) => {
                self.push(position(index), std::slice::from_ref(value), sink);
            }
            (Some(PUSH), "requests", [_]) => self.push(keep, value.items(), sink),
            (Some(kind @ SET..=DELETE), "requests", [_, index, inside @ ..]) => {
                match self.last.as_mut().filter(|last| Some(last.index) == position(index)) {
                    Some(last) => last.change(kind == PUSH, inside, keep, value),
                    None if std::mem::take(&mut self.overflowed) => sink.problem(format!(
                        "a response is over {} MB, so the rest of it is kept but not read",
                        MAX_HELD_BYTES >> 20
                    )),
                    None => {}
                }
            }
            (Some(SET..=DELETE), ..) => {}
            _ => sink.unknown(&format!("kind {}", entry.get("kind"))),
        }
        if self.last.as_ref().is_some_and(|last| last.bytes() > MAX_HELD_BYTES) {
            self.pause(sink);
            self.overflowed = true;
        }
    }

    fn pause(&mut self, sink: &mut Sink) {
        let Some(HeldRequest { fields, response, .. }) = self.last.take() else { return };
        let fields =
            String::from_iter(fields.iter().map(|(name, json)| format!(r#""{name}":{json},"#)));
        let request = format!(r#"{{{fields}"response":[{}]}}"#, response.join(","));
        let read = |request: &Json| self.chat.request(self.made - 1, request, sink);
        if let Err(fault) = json::for_each_record(request.as_bytes(), read) {
            sink.problem(fault.to_string());
        }
    }
}

impl Log {
    /// Requests that the log later removes were really made, so they stay in the record.
    fn push(&mut self, keep: Option<usize>, requests: &[Json], sink: &mut Sink) {
        self.requests = self.requests.min(keep.unwrap_or(usize::MAX));
        for request in requests {
            self.pause(sink);
            self.chat.started(request, sink);
            let mut held = HeldRequest { index: self.requests, ..HeldRequest::default() };
            for field in FIELDS.iter().chain(&["response"]) {
                held.change(false, &[Json::from(*field)], None, request.get(*field));
            }
            (self.last, self.overflowed) = (Some(held), false);
            self.requests += 1;
            self.made += 1;
        }
    }
}

impl HeldRequest {
    fn change(&mut self, is_push: bool, path: &[Json], keep: Option<usize>, value: &Json) {
        match (path.first().and_then(Json::as_str), path) {
            (Some("response"), [_]) => {
                let keep = if is_push { keep.unwrap_or(usize::MAX) } else { 0 };
                let cut = self.response.split_off(keep.min(self.response.len()));
                let new = Vec::from_iter(value.items().iter().map(text));
                self.response_bytes = self.response_bytes.saturating_sub(bytes(&cut)) + bytes(&new);
                self.response.extend(new);
            }
            (Some("response"), [_, index]) if !is_push => {
                if let Some(part) = position(index).and_then(|index| self.response.get_mut(index)) {
                    let old = std::mem::replace(part, text(value));
                    self.response_bytes =
                        self.response_bytes.saturating_sub(old.len()) + part.len();
                }
            }
            (Some(field), [_]) if FIELDS.contains(&field) && !is_push => {
                self.fields.insert(field.into(), text(value));
            }
            // Attachments are resolved after the request is made.
            (Some(field @ "variableData"), [_, _]) if !value.items().is_empty() => {
                self.fields.insert(field.into(), format!(r#"{{"variables":{}}}"#, text(value)));
            }
            _ => {}
        }
    }

    fn bytes(&self) -> usize {
        self.response_bytes + self.fields.values().map(String::len).sum::<usize>()
    }
}

fn position(index: &Json) -> Option<usize> {
    index.as_u64()?.try_into().ok()
}

fn text(value: &Json) -> String {
    serde_json::to_string(value).unwrap_or_else(|_| "null".into())
}

fn bytes(parts: &[String]) -> usize {
    parts.iter().map(String::len).sum()
}
