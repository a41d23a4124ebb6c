//! Folds what came of a tool call into the call's own row of the replay, and the sections of a
//! system prompt into one row.

use std::collections::HashMap;

use annals_domain::{Fact, NoticeKind};

/// A result further from its call than this gets a row of its own. That keeps the rule local, so
/// that any page of a replay can be rendered by itself.
pub(crate) const REACH: i64 = 32;

/// For each step, given in order with its number, the step in whose row it is shown.
pub(crate) fn rows<'a>(steps: impl IntoIterator<Item = (i64, &'a Fact)>) -> Vec<i64> {
    let (mut calls, mut sections) = (HashMap::new(), None);
    let row = |(step, fact): (i64, &'a Fact)| {
        if is_instructions(fact) {
            return *sections.get_or_insert(step);
        }
        sections = None;
        let call = match fact {
            Fact::ToolCalled { call, .. } => {
                calls.insert(call, step);
                return step;
            }
            Fact::ToolFinished { call, .. }
            | Fact::FileChanged { call, .. }
            | Fact::PermissionDecided { call, .. }
            | Fact::SubAgentStarted { call: Some(call), .. } => call,
            _ => return step,
        };
        calls.get(call).copied().filter(|called| step - called <= REACH).unwrap_or(step)
    };
    steps.into_iter().map(row).collect()
}

pub(crate) fn is_instructions(fact: &Fact) -> bool {
    *fact == Fact::NoticeGiven { notice: NoticeKind::Instructions }
}

#[cfg(test)]
mod tests {
    use annals_domain::{Action, Outcome};

    use super::*;

    #[test]
    fn a_result_joins_its_call_unless_it_is_far_off() {
        let called = |call: &str| Fact::ToolCalled {
            call: call.into(),
            name: "t".into(),
            action: Action::Other,
            within: None,
            response: None,
        };
        let finished = |call: &str| Fact::ToolFinished {
            call: call.into(),
            outcome: Outcome::Ok,
            exit_code: None,
        };
        let facts = [
            called("a"),
            called("b"),
            finished("b"),
            Fact::AssistantSpoke,
            finished("c"),
            finished("a"),
        ];
        assert_eq!(rows([1, 2, 3, 4, 5, 34].into_iter().zip(&facts)), [1, 2, 2, 4, 5, 34]);
    }
}
