//! Whether a session waits for its person, and whether it went on without an answer.

use annals_domain::{Decider, Fact, Timestamp, TurnOutcome, WaitingFor};
use chrono::TimeDelta;

use crate::ledger::Entry;

/// The machine that saw the question says when it is over, unless that machine is gone.
const REPORTED_QUESTION_LASTS: TimeDelta = TimeDelta::days(7);
/// A history file does not say whether its agent is still there.
const QUESTION_IN_HISTORY_LASTS: TimeDelta = TimeDelta::hours(1);
const MAX_OPEN: usize = 64;

/// What a session waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// The kind of answer.
    pub kind: WaitingFor,
    /// When it asked.
    pub since: Timestamp,
    /// When it is taken to have given up. Annals records the end of a run that it supervises.
    pub(super) until: Option<Timestamp>,
}

/// A fold over a session's own entries.
#[derive(Clone, Default)]
pub(super) struct Questions {
    /// Each with its call, the oldest first.
    open: Vec<(String, Waiting)>,
    /// What the last turn asked for and did not get.
    pub unanswered: Option<WaitingFor>,
}

impl Questions {
    pub fn waiting(&self) -> Option<Waiting> {
        self.open
            .iter()
            .map(|(_, waiting)| *waiting)
            .reduce(|first, later| Waiting { until: first.until.max(later.until), ..first })
    }

    pub fn apply(&mut self, Entry { fact, label, at, .. }: &Entry, is_supervised: bool) {
        let waiting = |kind, lasts| Waiting {
            kind,
            since: *at,
            until: (!is_supervised).then(|| *at + lasts),
        };
        match fact {
            Fact::PermissionAsked { call } | Fact::QuestionAsked { call } => {
                let kind = WaitingFor::named(label).unwrap_or(WaitingFor::Question);
                self.open(call, waiting(kind, REPORTED_QUESTION_LASTS));
            }
            Fact::ToolCalled { call, name, .. } if !is_supervised && self.open.is_empty() => {
                let asked = WaitingFor::of_tool(name);
                asked
                    .into_iter()
                    .for_each(|it| self.open(call, waiting(it, QUESTION_IN_HISTORY_LASTS)));
            }
            // The agent's process has ended.
            Fact::QuestionSettled { by: Decider::Rule, .. } if !is_supervised => self.give_up(),
            Fact::PermissionDecided { call, by, .. } if is_supervised => self.close(call, *by),
            Fact::QuestionSettled { call, by } => self.close(call, *by),
            Fact::ToolFinished { call, .. } if !is_supervised => self.close(call, Decider::Person),
            // An unattended agent approves its own plan, which is then not left unanswered.
            Fact::ModeChanged { .. } => _ = self.unanswered.take_if(|it| *it == WaitingFor::Plan),
            Fact::RunEnded { .. } => self.give_up(),
            Fact::RunStarted { .. } => *self = Self::default(),
            // The person dismissed the question, of which Codex's hooks are not told.
            Fact::TurnEnded { outcome: TurnOutcome::Interrupted } if !is_supervised => {
                self.open.clear()
            }
            // A sub-agent in the background outlasts the turn, but its questions name their calls.
            Fact::PromptSubmitted | Fact::TurnEnded { .. } if !is_supervised => {
                self.open.retain(|(call, it)| !call.is_empty() && it.is_reported());
                self.unanswered.take_if(|_| *fact == Fact::PromptSubmitted);
            }
            _ => {}
        }
    }

    fn open(&mut self, call: &str, waiting: Waiting) {
        self.open.retain(|(open, known)| open != call && known.is_reported());
        if self.open.len() < MAX_OPEN {
            self.open.push((call.into(), waiting));
        }
    }

    fn close(&mut self, call: &str, by: Decider) {
        let closed = self.open.extract_if(.., |(open, _)| open == call).last();
        if let (Some((_, lapsed)), Decider::Rule) = (closed, by) {
            self.unanswered = Some(lapsed.kind);
        }
    }

    fn give_up(&mut self) {
        self.unanswered = self.waiting().map(|it| it.kind).or(self.unanswered);
        self.open.clear();
    }
}

impl Waiting {
    /// Whether a run or a hook reported it, and so will report its end.
    fn is_reported(&self) -> bool {
        self.until != Some(self.since + QUESTION_IN_HISTORY_LASTS)
    }
}

#[cfg(test)]
mod tests {
    use annals_domain::{Action, Outcome};

    use super::*;

    fn after(is_supervised: bool, facts: &[&Fact]) -> (Option<WaitingFor>, Option<WaitingFor>) {
        let mut questions = Questions::default();
        for &fact in facts {
            questions.apply(&Entry::example(0, fact.clone(), "permission"), is_supervised);
        }
        (questions.waiting().map(|it| it.kind), questions.unanswered)
    }

    const PERMISSION: Option<WaitingFor> = Some(WaitingFor::Permission);

    #[test]
    fn a_run_that_went_on_without_an_answer_says_so_until_the_next_run() {
        let asked = Fact::PermissionAsked { call: "a".into() };
        let decided =
            |call: &str, by| Fact::PermissionDecided { call: call.into(), allowed: false, by };
        let [lapsed, refused] = [Decider::Rule, Decider::Person].map(|by| decided("a", by));
        let next = Fact::RunStarted {
            agent: "x".into(),
            mode: Default::default(),
            heard: Default::default(),
        };
        assert_eq!(after(true, &[&asked, &decided("b", Decider::Rule)]), (PERMISSION, None));
        assert_eq!(after(true, &[&asked, &refused]), (None, None));
        assert_eq!(after(true, &[&asked, &lapsed]), (None, PERMISSION));
        assert_eq!(after(true, &[&asked, &lapsed, &next]), (None, None));
    }

    #[test]
    fn a_question_in_a_history_file_is_open_until_its_result_or_the_end_of_the_turn() {
        let (call, name) = (String::from("a"), "ExitPlanMode".into());
        let asked = Fact::ToolCalled {
            call: call.clone(),
            name,
            action: Action::Other,
            within: None,
            response: None,
        };
        let answered = Fact::ToolFinished { call, outcome: Outcome::Ok, exit_code: None };
        let ended = Fact::TurnEnded { outcome: TurnOutcome::Interrupted };
        assert_eq!(after(false, &[&asked]), (Some(WaitingFor::Plan), None));
        assert_eq!(
            [&answered, &ended].map(|last| after(false, &[&asked, last])),
            [(None, None); 2]
        );
        let reported = Fact::PermissionAsked { call: "b".into() };
        let completed = Fact::TurnEnded { outcome: TurnOutcome::Completed };
        assert_eq!(after(false, &[&reported, &completed]), (PERMISSION, None));
        assert_eq!(after(false, &[&reported, &ended]), (None, None));
    }
}
