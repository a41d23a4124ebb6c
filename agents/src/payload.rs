//! Engine state that is stored in the `input` of an event.

use annals_domain::{Content, RecordKey};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A typed `input`. Its field names are stored, and must never change.
pub trait Payload: Serialize + DeserializeOwned {
    /// What it is, for error messages.
    const NAME: &'static str;

    /// `content`, with this as its input.
    fn attach_to(&self, content: Content) -> Content {
        // Only a path that is not UTF-8 fails to serialise, and those are refused earlier.
        Content { input: serde_json::to_value(self).unwrap_or(Value::Null), ..content }
    }

    /// The payload of `content`, or `None` if it has no input, as after an erasure.
    fn decode(content: &Content) -> Result<Option<Self>, UnreadablePayload> {
        // The cause is left out because it can quote recorded text.
        Option::deserialize(&content.input).map_err(|_| UnreadablePayload(Self::NAME))
    }

    /// Like [`Self::decode`], for readers that must go on. An unreadable payload is logged.
    fn decode_or_skip(content: &Content) -> Option<Self> {
        Self::decode(content).inspect_err(|error| tracing::warn!(%error, "skipped")).ok()?
    }
}

/// An event's input does not have the form that this release expects.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the recorded {0} cannot be read. If a newer Annals wrote it, upgrade this one")]
pub struct UnreadablePayload(&'static str);

/// The messages from other agents that a prompt, a received message or a tool result delivers.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeliveredMessages {
    /// Their ids.
    #[serde(rename = "letters")]
    pub ids: Vec<RecordKey>,
}

impl Payload for DeliveredMessages {
    const NAME: &'static str = "list of delivered messages";
}

impl DeliveredMessages {
    /// Whether `content` delivers any.
    pub fn are_in(content: &Content) -> bool {
        Self::deserialize(&content.input).is_ok_and(|delivered| !delivered.ids.is_empty())
    }

    /// `content`, marked as delivering `ids` if there are any.
    pub(crate) fn mark(content: Content, ids: Vec<RecordKey>) -> Content {
        if ids.is_empty() { content } else { Self { ids }.attach_to(content) }
    }
}

/// The input of a `ContextCompacted` event.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Compacted {
    /// How many of the latest conversation items stay word for word.
    pub kept: usize,
}

impl Payload for Compacted {
    const NAME: &'static str = "compaction";
}

/// The input of a `PermissionAnswered` event.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AnswerDetails {
    /// Whether the answer's text explains a rejection, rather than asking for changes.
    pub is_final: bool,
}

impl Payload for AnswerDetails {
    const NAME: &'static str = "answer";
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{conversation::ProviderState, journal::RunStartedPayload, teamwork::AgentMessage};

    fn round_trip<T: Payload>(input: Value) {
        let content = Content { input, ..Content::default() };
        let payload = T::decode(&content).unwrap().unwrap();
        assert_eq!(payload.attach_to(Content::default()).input, content.input);
    }

    #[test]
    fn payloads_keep_the_names_under_which_they_were_first_stored() {
        let id = "6f1c0d9e-8a52-4b0c-9d57-3e0a7c1b2f44";
        let choices = json!({
            "agent": "builtin:os", "folder": "/shop", "mode": "plan", "model": null, "account": null,
            "base_url": null, "extra_folders": [], "worktree": true, "timeout_seconds": 5,
            "effort": "high", "max_cost_cents": null, "team": "web", "org": null,
        });
        let post = json!({
            "name": "Ada", "role": "", "agent": "sde", "manager": null, "model": null,
            "account": null, "worktree": false,
        });
        let seat = json!({
            "root": id, "parent": id, "name": "Ada", "depth": 1, "is_post": true,
            "ceiling": {
                "read_only": true, "workspace_only": true, "forbidden": ["a"], "blocked": ["b"],
                "always_ask": ["c"], "denied": ["d"], "excluded": ["e"], "only": [["f"]],
            },
            "defined_in": "/shop", "org": [id, "acme"], "began": "2026-01-01T00:00:00Z",
            "roster": {"id": "web", "name": "Web", "description": "", "hierarchy": "soft", "posts": [post]},
        });
        round_trip::<RunStartedPayload>(
            json!({"choices": choices, "worktree": "a", "seat": seat, "is_built_in": true}),
        );
        round_trip::<AgentMessage>(json!({
            "id": id, "from": "a", "to": "b", "resets": true, "is_report": true, "settles": [id],
            "hire": {"choices": choices, "seat": seat, "is_cli": true, "call": "c"},
        }));
        round_trip::<DeliveredMessages>(json!({"letters": [id]}));
        round_trip::<Vec<ProviderState>>(json!([{"hidden": true, "state": {"data": "x"}}]));
        round_trip::<Compacted>(json!({"kept": 2}));
        round_trip::<AnswerDetails>(json!({"is_final": true}));
    }

    #[test]
    fn a_malformed_payload_is_not_taken_for_a_missing_one() {
        let decode = |input| Compacted::decode(&Content { input, ..Content::default() });
        assert!(matches!(decode(Value::Null), Ok(None)));
        assert!(decode(json!({"kept": "all"})).is_err());
    }
}
