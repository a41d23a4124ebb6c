//! Folds one session's own records into marks and symptoms.

use std::collections::{BTreeMap, HashMap};

use annals_domain::{
    Action, Fact, NoticeKind, Outcome, SessionId, Timestamp, Tokens, TurnOutcome,
    diagnostics::words::Language,
};

use super::{
    FindingKind,
    mark::{Mark, Quarter, What},
    symptoms::{Symptom, Symptoms},
};
use crate::{Standing, ledger::Entry};

/// Where in its session something happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Spot {
    pub step: i64,
    pub at: Timestamp,
    branch: u32,
    /// The model calls before it. As in usage, it goes to the model of the next, or else the last.
    calls: usize,
}

/// Strings, each kept once and known by its number.
#[derive(Default)]
struct Names(Vec<String>, HashMap<String, u32>);

struct Call {
    spot: Spot,
    /// None for a call made by a script, which alone is counted.
    mark: Option<usize>,
    command: Option<String>,
}

#[derive(Default)]
pub(super) struct Reading {
    step: i64,
    launched: bool,
    /// Of tools and languages.
    names: Names,
    /// Of models and branches.
    labels: Names,
    branch: Option<u32>,
    models: Vec<u32>,
    marks: Vec<(Spot, What)>,
    calls: HashMap<String, Call>,
    /// The marks of the turn that is open, and of the last.
    turn: Option<usize>,
    last_turn: Option<usize>,
    /// Older formats do not record the end of a turn, so a reply may have been it.
    has_replied: bool,
    /// The prompt or result that the model has yet to answer.
    asked: Option<Spot>,
    /// The mark of the answer that is being written, and the vendor's id for it.
    answer: Option<(usize, Option<String>)>,
    /// The mark and text of an error that nothing has followed.
    error: Option<(usize, String)>,
    /// The marks of errors that turned out to be the program's, not the model's.
    crashes: Vec<usize>,
    symptoms: Symptoms,
}

/// The marks of one model and branch.
pub(super) struct Packed {
    pub first: Quarter,
    pub last: Quarter,
    pub marks: Vec<u8>,
}

/// A session, folded. Models and branches are numbers in `labels`.
pub(super) struct Observed {
    pub session: SessionId,
    pub launched: bool,
    pub names: Vec<String>,
    pub labels: Vec<String>,
    pub rows: BTreeMap<[u32; 2], Packed>,
    pub symptoms: Vec<([u32; 2], Symptom)>,
}

impl Names {
    fn number(&mut self, name: &str) -> u32 {
        self.1.get(name).copied().unwrap_or_else(|| {
            self.0.push(name.into());
            *self.1.entry(name.into()).or_insert(self.0.len() as u32 - 1)
        })
    }
}

impl Reading {
    pub fn apply(&mut self, entry: &Entry) {
        let Entry { fact, label, at, .. } = entry;
        self.step += i64::from(fact.is_step());
        if *fact == Fact::BranchEntered {
            self.branch = Some(self.labels.number(label));
        }
        if entry.standing != Standing::Own {
            return;
        }
        let branch = *self.branch.get_or_insert_with(|| self.labels.number(""));
        let spot = Spot { step: self.step, at: *at, branch, calls: self.models.len() };
        match fact {
            Fact::PromptSubmitted | Fact::MessageReceived => self.prompted(spot),
            Fact::ReasoningNoted => self.answered(spot, None),
            Fact::AssistantSpoke => {
                self.answered(spot, None);
                self.has_replied = true;
            }
            Fact::ToolCalled { call, name, action, within, response } => {
                let mark = within.is_none().then(|| {
                    self.answered(spot, response.as_ref());
                    let name = self.names.number(name);
                    self.mark(spot, What::ToolCall { name, outcome: Outcome::Unknown, millis: 0 })
                });
                let command = entry.audited.as_ref().filter(|_| *action == Action::RunCommand);
                self.calls.insert(call.clone(), Call { spot, mark, command: command.cloned() });
            }
            Fact::ToolFinished { call, outcome, .. } => self.finished(call, spot, *outcome),
            Fact::PermissionDecided { call, allowed: false, .. } => {
                self.finished(call, spot, Outcome::Refused);
            }
            Fact::FileChanged { .. } if !label.is_empty() => {
                let name = self.names.number(Language::of_path(label).name());
                self.mark(spot, What::Edit { name });
                entry
                    .edit
                    .into_iter()
                    .for_each(|edit| self.symptoms.file_edited(label, spot, edit));
            }
            Fact::UsageReported(usage) => {
                self.models.push(self.labels.number(&usage.model));
                if let Some(What::Turn { weight, .. }) =
                    self.last_turn.map(|it| &mut self.marks[it].1)
                {
                    *weight = weight.saturating_add(weight_of(usage.tokens));
                }
            }
            Fact::RunStarted { .. } => self.launched = true,
            Fact::RunEnded { crashed: true, .. } => {
                self.crashes.extend(self.error.as_ref().map(|(mark, _)| *mark));
            }
            Fact::ContextCompacted => _ = self.mark(spot, What::Compaction),
            Fact::NoticeGiven { notice: NoticeKind::ApiError } => self.erred(spot, label),
            Fact::TurnEnded { outcome } => self.turn_ended(spot, *outcome, label),
            _ => {}
        }
    }

    fn mark(&mut self, spot: Spot, what: What) -> usize {
        self.marks.push((spot, what));
        self.marks.len() - 1
    }

    fn open_turn(&mut self, spot: Spot) {
        if self.turn.is_none() {
            let step = u32::try_from(spot.step).unwrap_or(u32::MAX);
            self.turn = Some(self.mark(spot, What::Turn { step, weight: 0, ending: None }));
            self.last_turn = self.turn;
        }
    }

    fn close_turn(&mut self, outcome: TurnOutcome) {
        if let Some(What::Turn { ending, .. }) = self.turn.take().map(|it| &mut self.marks[it].1) {
            *ending = Some(outcome);
        }
        (self.has_replied, self.asked, self.answer) = (false, None, None);
    }

    fn prompted(&mut self, spot: Spot) {
        if self.has_replied {
            self.close_turn(TurnOutcome::Completed);
        }
        self.open_turn(spot);
        (self.asked, self.error) = (Some(spot), None);
    }

    /// A response lasts from what it answers to the last of what the model wrote.
    fn answered(&mut self, spot: Spot, response: Option<&String>) {
        self.retried();
        self.has_replied = false;
        // Some agents run a response's first tools while the rest of it is still coming.
        let goes_on =
            self.answer.as_ref().is_some_and(|(_, id)| id.is_some() && id.as_ref() == response);
        if let Some(asked) = self.asked.take().filter(|_| !goes_on) {
            self.answer = Some((self.mark(asked, What::Response { millis: 0 }), None));
        }
        if let Some((mark, id)) = &mut self.answer {
            let (asked, what) = &mut self.marks[*mark];
            *what = What::Response { millis: millis(*asked, spot) };
            *id = response.cloned().or(id.take());
        }
    }

    fn finished(&mut self, id: &str, spot: Spot, ended: Outcome) {
        let Some(call) = self.calls.remove(id) else { return };
        if let Some(What::ToolCall { outcome, millis: took, .. }) =
            call.mark.map(|it| &mut self.marks[it].1)
        {
            // A refused call never ran, and one whose end is unknown was written off much later.
            let ran = !matches!(ended, Outcome::Refused | Outcome::Unknown);
            (*outcome, *took) = (ended, if ran { millis(call.spot, spot) } else { 0 });
            self.asked = Some(spot);
        }
        if let Some(command) = call.command {
            self.symptoms.command_ended(command, call.spot, ended);
        }
    }

    fn erred(&mut self, spot: Spot, text: &str) {
        self.retried();
        self.has_replied = false;
        self.error = Some((self.mark(spot, What::ApiError { retried: false }), text.into()));
    }

    /// The model was asked again without a person's doing so.
    fn retried(&mut self) {
        if let Some((mark, _)) = self.error.take().filter(|_| self.turn.is_some()) {
            self.marks[mark].1 = What::ApiError { retried: true };
        }
    }

    fn turn_ended(&mut self, spot: Spot, outcome: TurnOutcome, text: &str) {
        // Some agents give a fatal error twice: when it happens, and as the end of the turn.
        let is_noted =
            self.error.as_ref().is_some_and(|(_, noted)| text.is_empty() || noted == text);
        match outcome {
            TurnOutcome::Failed if is_noted && self.turn.is_some() => {}
            TurnOutcome::Failed => self.erred(spot, text),
            TurnOutcome::Interrupted => self.error = None,
            TurnOutcome::Completed => {}
        }
        if outcome != TurnOutcome::Completed {
            self.open_turn(spot);
        }
        self.close_turn(outcome);
    }

    pub fn finish(mut self, session: SessionId) -> Observed {
        if self.has_replied {
            self.close_turn(TurnOutcome::Completed);
        }
        let last = self.models.last().copied().unwrap_or_else(|| self.labels.number(""));
        let row_of =
            |spot: Spot| [self.models.get(spot.calls).copied().unwrap_or(last), spot.branch];

        let mut symptoms = self.symptoms.finish();
        symptoms.extend(self.error.map(|(mark, subject)| Symptom {
            kind: FindingKind::EndedOnError,
            spot: self.marks[mark].0,
            times: 1,
            subject,
        }));
        let mut rows = BTreeMap::new();
        let marks = self.marks.into_iter().enumerate();
        for (_, (spot, what)) in marks.filter(|(mark, _)| self.crashes.binary_search(mark).is_err())
        {
            let quarter = Quarter::of(spot.at);
            let empty = || Packed { first: quarter, last: quarter, marks: Vec::new() };
            let row = rows.entry(row_of(spot)).or_insert_with(empty);
            (row.first, row.last) = (row.first.min(quarter), row.last.max(quarter));
            Mark { quarter, what }.pack(&mut row.marks);
        }
        Observed {
            session,
            launched: self.launched,
            symptoms: symptoms.into_iter().map(|it| (row_of(it.spot), it)).collect(),
            names: self.names.0,
            labels: self.labels.0,
            rows,
        }
    }
}

/// 0 if the times tie or run backwards, as they do in formats that date only whole turns.
fn millis(from: Spot, to: Spot) -> u32 {
    (to.at - from.at).num_milliseconds().clamp(0, u32::MAX.into()) as u32
}

/// Tokens in the proportions in which most providers charge for them.
fn weight_of(Tokens { input, output, cache_read, cache_write }: Tokens) -> u32 {
    let parts = [input, output.saturating_mul(5), cache_read / 10, cache_write];
    u32::try_from(parts.into_iter().fold(0, u64::saturating_add)).unwrap_or(u32::MAX)
}
