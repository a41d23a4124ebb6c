//! The server, as programs and browsers meet it over HTTP.

mod access;
mod accuracy;
mod append;
mod bad_requests;
mod content;
mod live;
mod masking;
mod reports;
pub mod routes;
mod survival;

use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{
    Home, count,
    history::{Claude, FEW},
};

/// The first bytes of a PNG, and the same in Base64.
const PNG: (&[u8], &str) = (b"\x89PNG\r\n\x1a\n", "iVBORw0KGgo=");

/// Session `s`, whose first step has an image.
fn illustrated() -> Claude {
    Claude::new("s").prompt_showing("A walrus", &[("image/png", PNG.1)]).reply("So it is", FEW)
}

/// A new batch for session `run`, with one prompt.
fn batch(text: &str) -> Value {
    batch_of(json!([{"at": "2026-03-01T10:00:00Z", "kind": "prompt_submitted", "text": text}]))
}

fn batch_of(events: Value) -> Value {
    json!({"id": Uuid::new_v4(), "agent": "my-bot", "source_id": "run", "events": events})
}

fn with(mut object: Value, field: &str, value: impl Into<Value>) -> Value {
    object[field] = value.into();
    object
}

fn events_stored(home: &Home) -> i64 {
    count(&mut home.sql(), "select count(*) from events")
}

/// The lasting link of each row of a replay.
fn step_links(html: &str) -> Vec<String> {
    let links = html.split("href=\"/steps/").skip(1);
    links.map(|rest| format!("/steps/{}", rest.split('"').next().unwrap())).collect()
}
