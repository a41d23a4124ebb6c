//! Tells one response from another. Anthropic's ids do that, but a gateway may give one id to many.

use annals_domain::Usage;
use serde::{Deserialize, Serialize};

use super::row::Row;
use crate::{
    json::{self, Fields},
    recent_map::RecentMap,
};

/// An id that is shorter than this may be a constant or a counter.
pub(super) const MIN_UNIQUE_ID_BYTES: usize = 20;

/// The latest responses that have a doubtful id, by their session and that id.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Responses(RecentMap<OpenResponse, 32>);

#[derive(Serialize, Deserialize)]
struct OpenResponse {
    name: String,
    /// The tokens that were sent for it.
    context: u64,
    /// Whether a result has come since its last row. A tool can finish while the response streams.
    has_result: bool,
    /// Whether a message has come since.
    #[serde(default)]
    has_ended: bool,
    /// The name of the first response that had this id.
    #[serde(default)]
    first_name: String,
}

impl Responses {
    /// A name for the response that `row` is part of, which is the same in every copy of the row.
    pub fn name(&mut self, row: &Row, id: &str, usage: Option<&Usage>) -> String {
        // Only Anthropic's own API names the request so.
        if has_anthropics_form(id) && row.json.str("requestId").starts_with("req_") {
            return id.into();
        }
        let key = format!("{} {}", row.session, json::ident(id));
        let context = usage.map_or(0, |usage| usage.tokens.context());
        let last = self.0.remove(&key);
        let open =
            last.as_ref().filter(|it| !it.has_ended && (!it.has_result || it.context == context));
        let first_row = row.json.get("forkedFrom").non_empty("messageUuid").unwrap_or(&row.id);
        let name = open.map_or_else(|| json::ident(first_row), |open| open.name.clone());
        let first_name = last.map_or_else(|| name.clone(), |last| last.first_name);
        // A copy may only lack the request's id, so the first response keeps the key that it has there.
        let keeps_id = has_anthropics_form(id) && name == first_name;
        let open = OpenResponse {
            name: name.clone(),
            context,
            has_result: false,
            has_ended: false,
            first_name,
        };
        self.0.insert(key, open);
        if keeps_id { id.into() } else { name }
    }

    /// Notes a `user` row. A message ends its session's responses, and a tool's result may.
    pub fn answered(&mut self, row: &Row) {
        let blocks = row.json.get("message").get("content").items();
        let is_result = row.json.flag("isMeta") && !blocks.is_empty()
            || blocks.iter().any(|block| block.str("type") == "tool_result");
        let session = row.session.to_string();
        for (_, open) in self.0.iter_mut().filter(|(key, _)| key.starts_with(&session)) {
            open.has_result = true;
            open.has_ended |= !is_result;
        }
    }
}

fn has_anthropics_form(id: &str) -> bool {
    id.starts_with("msg_")
        && id.len() >= MIN_UNIQUE_ID_BYTES
        && id.contains(|c: char| c.is_ascii_digit())
}
