//! What follows from the user's answer to a permission request.

use annals_domain::Content;

use super::recorder::Recorder;
use crate::{gate::PermissionRule, run_config::RunConfig, runtime::Host};

/// Stores the rule that `answer` asks for, if any, and returns the reason for the user's decision.
pub(crate) fn apply_answer(
    host: &Host,
    config: &RunConfig,
    allowed: bool,
    answer: &Content,
    recorder: &mut Recorder,
) -> String {
    if let Ok(rule) = answer.subject.parse::<PermissionRule>() {
        match config.gate(host).permission_files().allow(&rule) {
            Ok(()) => return format!("always allow {rule}"),
            Err(error) => recorder.note(format!("The rule was not stored: {error}")),
        }
    }
    if allowed { String::new() } else { refusal(&answer.text) }
}

/// The reason for a call that the user refused, with these `words` or none.
pub(crate) fn refusal(words: &str) -> String {
    if words.is_empty() { "the user said no".into() } else { format!("the user said: {words}") }
}
