//! The rows of a replay. The results of a tool call are folded into the row of the call, and the
//! sections of a system prompt into one row.

use std::{collections::HashMap, ops::RangeInclusive, time::Duration};

use annals_domain::{Fact, NoticeKind, StepNumber, secrets::Masker};
use serde_json::Value;
use similar::TextDiff;

use crate::steps::Step;

/// A result further from its call than this gets a row of its own. That keeps the rule local, so
/// that any page of a replay can be rendered by itself.
pub(super) const REACH: i64 = 32;

/// A step with those that are folded into it, with their secrets masked.
pub struct Row {
    /// The first step.
    pub lead: Step,
    /// The results of a call, or further sections of a system prompt.
    pub folded: Vec<Step>,
    /// Whether a secret in any of them was masked.
    pub masked: bool,
}

impl Row {
    /// All of its steps, in order.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        [&self.lead].into_iter().chain(&self.folded)
    }

    /// Whether it holds the step with this number.
    pub fn has(&self, step: StepNumber) -> bool {
        self.steps().any(|one| one.place.step == step)
    }

    /// Whether the content of all its steps was erased.
    pub fn is_erased(&self) -> bool {
        self.steps().all(|step| step.erased || step.content.withheld)
    }

    /// Whether it holds the diff of a change that was made.
    pub fn has_diff(&self) -> bool {
        self.folded.iter().any(|step| {
            matches!(step.fact, Fact::FileChanged { .. }) && !step.content.text.is_empty()
        })
    }
}

/// The rows of `steps` that begin within `range`.
pub(super) fn fold(
    steps: Vec<Step>,
    range: &RangeInclusive<StepNumber>,
    masker: &Masker,
) -> Vec<Row> {
    let leads = leads(steps.iter().map(|step| (step.place.step, &step.fact)));
    let mut rows = Vec::<Row>::new();
    for (mut step, lead) in steps.into_iter().zip(leads).filter(|(_, lead)| range.contains(lead)) {
        let masked = masker.content(&mut step.content);
        match rows.iter_mut().rev().find(|row| row.lead.place.step == lead) {
            Some(row) => {
                row.folded.push(step);
                row.masked |= masked;
            }
            None => rows.push(Row { lead: step, folded: Vec::new(), masked }),
        }
    }
    rows
}

/// For each step, given in order with its number, the step in whose row it is shown.
pub(super) fn leads<'a>(
    steps: impl IntoIterator<Item = (StepNumber, &'a Fact)>,
) -> Vec<StepNumber> {
    let (mut calls, mut sections) = (HashMap::new(), None);
    let row = |(step, fact): (StepNumber, &'a Fact)| {
        if matches!(fact, Fact::NoticeGiven { notice: NoticeKind::Instructions }) {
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
        calls.get(call).copied().filter(|called| step - *called <= REACH).unwrap_or(step)
    };
    steps.into_iter().map(row).collect()
}

/// The diff that a tool's input asks for, where it has texts called `old…` and `new…`. Its place
/// in the file is not known, so it has no line numbers.
pub fn proposed_diff(input: &Value) -> String {
    let text = |prefix| {
        input
            .as_object()?
            .iter()
            .find_map(|(name, value)| value.as_str().filter(|_| name.starts_with(prefix)))
    };
    let Some((old, new)) = text("old").zip(text("new")) else {
        let lists = input
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values())
            .filter_map(Value::as_array);
        return lists.flatten().map(proposed_diff).collect();
    };
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let diff = TextDiff::configure().timeout(Duration::from_millis(50)).diff_lines(&old, &new);
    diff.iter_all_changes().fold("@@ as requested @@\n".into(), |lines, change| {
        lines + &change.tag().to_string() + change.value()
    })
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
        assert_eq!(
            leads([1, 2, 3, 4, 5, 34].map(StepNumber).into_iter().zip(&facts)),
            [1, 2, 2, 4, 5, 34]
        );
    }

    #[test]
    fn an_input_of_several_edits_gives_a_hunk_for_each() {
        let edit = |old, new| serde_json::json!({"old_text": old, "new_text": new});
        let input = serde_json::json!({"edits": [edit("a\nb", "a\nc"), edit("x", "y")]});
        assert_eq!(
            proposed_diff(&input),
            "@@ as requested @@\n a\n-b\n+c\n@@ as requested @@\n-x\n+y\n"
        );
    }
}
