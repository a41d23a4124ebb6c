//! Workarounds for Kimi Code over ACP.
//!
//! It asks for permission before it sends a call's `rawInput`. Until then the arguments are only in
//! the text that it streams, and a sub-agent's call has only a short description.

use crate::{
    json::{Fields, Json, text_of},
    recent_map::RecentMap,
};

/// The name that it reports.
pub(super) const NAME: &str = "Kimi Code CLI";
/// It reports a provider's error as an ordinary end of the turn, without the error's text.
pub(super) const NO_REPLY: &str = "It ended without a reply, as it does when its provider fails. Its session's wire.jsonl in ~/.kimi-code has the cause.";

/// The arguments of the calls that have not started, as far as they have been streamed.
#[derive(Default)]
pub(super) struct StreamedArguments(RecentMap<String, 256>);

impl StreamedArguments {
    pub fn note(&mut self, id: &str, update: &Json) {
        self.0.insert(id, text(update));
    }

    pub fn forget(&mut self, id: &str) {
        self.0.remove(id);
    }

    /// The arguments, as JSON, of the call that `request` asks about, and whether they are whole.
    pub fn of_request(&mut self, id: &str, request: &Json) -> (String, bool) {
        let (streamed, description) = (self.0.remove(id), text(request));
        let description = description.trim_start_matches("Requesting approval to ");
        let shown = ["Running: ", "Starting background: "];
        let Some(command) = shown.iter().find_map(|start| description.strip_prefix(start)) else {
            let described = || (serde_json::json!({"description": description}).to_string(), false);
            return streamed.map_or_else(described, |streamed| (streamed, true));
        };
        // A sub-agent's call can have the same id as another.
        let is_same = |streamed: &String| {
            let given = serde_json::from_str::<serde_json::Value>(streamed).unwrap_or_default();
            given["command"].as_str().is_some_and(|whole| {
                whole == command
                    || command.strip_suffix('…').is_some_and(|it| whole.starts_with(it))
            })
        };
        match streamed.filter(is_same) {
            Some(streamed) => (streamed, true),
            None => (serde_json::json!({"command": command}).to_string(), !command.ends_with('…')),
        }
    }
}

/// The exit status at the end of a failed command's output.
pub(super) fn exit_code(output: &str) -> Option<i64> {
    let (_, code) = output.trim_end().rsplit_once("Command failed with exit code: ")?;
    code.strip_suffix('.')?.parse().ok()
}

fn text(update: &Json) -> String {
    let parts = update.get("content").items().iter().map(|part| text_of(part.get("content")));
    Vec::from_iter(parts).concat()
}
