//! A call that a CLI's hook puts to the gate, and the way back.

use serde_json::json;
use tokio::sync::oneshot;

pub(crate) struct HookCall {
    pub payload: Vec<u8>,
    pub reply: HookReply,
}

/// Dropped unanswered, it blocks the call.
pub(crate) struct HookReply(pub(super) oneshot::Sender<String>);

impl HookReply {
    /// Says that nothing stands in the call's way.
    pub fn pass(self) {
        let _ = self.0.send("{}".into());
    }

    /// Allows the call in the person's stead, or denies it for `denial`.
    pub fn decide(self, denial: Option<&str>) {
        let output = json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": if denial.is_some() { "deny" } else { "allow" },
            "permissionDecisionReason": denial.unwrap_or("Allowed by Annals"),
        }});
        let _ = self.0.send(output.to_string());
    }
}
