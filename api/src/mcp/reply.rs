//! Keeping replies small: they go into a model's context.

use annals_domain::text;
use serde_json::Value;

/// What the items of one reply may take, as JSON. Some 6,000 tokens.
pub(super) const MAX_BYTES: usize = 20_000;
const LABEL_BYTES: usize = 200;

/// How many items to fetch. Asking for too many is no error, since a reply says how to go on.
pub(super) fn limit(asked: Option<u32>, default: u32) -> u32 {
    asked.filter(|&asked| asked > 0).unwrap_or(default).min(200)
}

/// As many of `items` as fit in a reply, and at least one. They lose the fields that say nothing.
pub(super) fn fitting(items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut bytes = 0;
    let fits = |(index, item): &(usize, Value)| {
        bytes += item.to_string().len() + 1;
        bytes <= MAX_BYTES || *index == 0
    };
    items.into_iter().map(lean).enumerate().take_while(fits).map(|(_, item)| item).collect()
}

pub(super) fn lean(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| {
            !field.is_null() && field != false && field != "" && *field != Value::Array(Vec::new())
        });
    }
    value
}

/// The start of `text`, with `…` if there was more.
pub(super) fn shortened(text: &str, max_bytes: usize) -> String {
    let start = text::clip(text, max_bytes);
    format!("{start}{}", if start.len() < text.len() { "…" } else { "" })
}

pub(super) fn label(text: &str) -> String {
    shortened(text, LABEL_BYTES)
}

/// A reply of `items`, which says under `more` how to get those that follow.
pub(super) fn page(name: &str, items: Vec<Value>, more: Option<String>) -> Value {
    let more = more.map(|more| ("more", Value::from(more)));
    [(name, Value::from(items))].into_iter().chain(more).collect()
}
