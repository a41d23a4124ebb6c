//! Folds one session's own records into samples and symptoms.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use annals_domain::{
    Action, Fact, NoticeKind, Outcome, StepNumber, Timestamp, Tokens, TurnOutcome,
    diagnostics::allowlist::Language,
};

use super::{
    FindingKind,
    pages::{SamplePage, SamplePages},
    sample::{Quarter, Sample, SampleKind},
    symptoms::{Symptom, SymptomDetector},
};
use crate::{Standing, ledger::Entry, usage::NamedModels};

/// Where in its session something happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct StepLocation {
    pub step: StepNumber,
    pub at: Timestamp,
    /// Whether `at` is only the time of its file.
    is_approximate: bool,
    branch: u32,
    /// How many model calls came before it. As in usage, it counts for the next call's model, or
    /// else the last's.
    calls: usize,
}

/// Strings, each kept once and known by its number.
#[derive(Clone, Default)]
struct NameTable(Vec<String>, HashMap<String, u32>);

#[derive(Clone)]
struct Call {
    location: StepLocation,
    /// The index of its sample. `None` for a call made by a script, since only the script is
    /// counted.
    sample: Option<usize>,
    command: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct SessionAnalyzer {
    step: StepNumber,
    /// The times that steps got from their file.
    file_times: BTreeSet<Timestamp>,
    /// The names of tools and languages.
    names: NameTable,
    /// The names of models and branches.
    labels: NameTable,
    branch: Option<u32>,
    models: Vec<u32>,
    named_models: NamedModels,
    samples: SamplePages,
    calls: HashMap<String, Call>,
    /// The samples of the open turn and of the last turn.
    turn: Option<usize>,
    last_turn: Option<usize>,
    /// Older formats do not record the end of a turn, so a reply may have been it.
    has_replied: bool,
    /// The prompt or result that the model has yet to answer.
    asked: Option<StepLocation>,
    /// The sample of the answer that is being written, and the vendor's id for it.
    answer: Option<(usize, Option<String>)>,
    /// The sample and text of an error that nothing has followed yet.
    error: Option<(usize, String)>,
    /// The samples of errors that turned out to be the program's, not the model's.
    crashes: Vec<usize>,
    symptoms: SymptomDetector,
}

/// The samples of one page that are of one model and branch.
pub(super) struct PackedSamples<'a> {
    pub first: Quarter,
    pub last: Quarter,
    /// The names that they refer to.
    pub names: &'a [String],
    pub samples: Vec<u8>,
}

impl NameTable {
    fn number(&mut self, name: &str) -> u32 {
        self.1.get(name).copied().unwrap_or_else(|| {
            self.0.push(name.into());
            *self.1.entry(name.into()).or_insert(self.0.len() as u32 - 1)
        })
    }
}

impl SessionAnalyzer {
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
        let (is_approximate, calls) = (self.file_times.contains(at), self.models.len());
        let location = StepLocation { step: self.step, at: *at, is_approximate, branch, calls };
        match fact {
            Fact::ModelNamed { model } => self.named_models.push(*at, model),
            Fact::DatedByFile => _ = self.file_times.insert(*at),
            Fact::PromptSubmitted | Fact::MessageReceived => self.prompted(location),
            Fact::ReasoningNoted => self.answered(location, None),
            Fact::AssistantSpoke => {
                self.answered(location, None);
                self.has_replied = true;
            }
            Fact::ToolCalled { call, name, action, within, response } => {
                let sample = within.is_none().then(|| {
                    self.answered(location, response.as_ref());
                    let name = self.names.number(name);
                    self.sample(
                        location,
                        SampleKind::ToolCall { name, outcome: Outcome::Unknown, millis: 0 },
                    )
                });
                let command = entry.audited.as_ref().filter(|_| *action == Action::RunCommand);
                self.calls
                    .insert(call.clone(), Call { location, sample, command: command.cloned() });
            }
            Fact::ToolFinished { call, outcome, .. } => self.finished(call, location, *outcome),
            Fact::PermissionDecided { call, allowed: false, .. } => {
                self.finished(call, location, Outcome::Refused);
            }
            Fact::FileChanged { .. } if !label.is_empty() => {
                let name = self.names.number(Language::of_path(label).name());
                self.sample(location, SampleKind::Edit { name });
                entry
                    .edit
                    .into_iter()
                    .for_each(|edit| self.symptoms.file_edited(label, location, edit));
            }
            Fact::UsageReported(usage) => {
                self.models.push(self.labels.number(&usage.model));
                if let Some(SampleKind::Turn { weight, .. }) =
                    self.last_turn.map(|it| &mut self.samples[it].1)
                {
                    *weight = weight.saturating_add(weight_of(usage.tokens));
                }
            }
            Fact::RunEnded { crashed: true, .. } => {
                self.crashes.extend(self.error.as_ref().map(|(sample, _)| *sample));
            }
            Fact::ContextCompacted => _ = self.sample(location, SampleKind::Compaction),
            Fact::NoticeGiven { notice: NoticeKind::ApiError } => self.note_error(location, label),
            Fact::TurnEnded { outcome } => self.turn_ended(location, *outcome, label),
            _ => {}
        }
    }

    fn sample(&mut self, location: StepLocation, kind: SampleKind) -> usize {
        self.samples.add((location, kind))
    }

    fn open_turn(&mut self, location: StepLocation) {
        if self.turn.is_none() {
            let step = u32::try_from(location.step.0).unwrap_or(u32::MAX);
            self.turn =
                Some(self.sample(location, SampleKind::Turn { step, weight: 0, ending: None }));
            self.last_turn = self.turn;
        }
    }

    fn close_turn(&mut self, outcome: TurnOutcome) {
        if let Some(SampleKind::Turn { ending, .. }) =
            self.turn.take().map(|it| &mut self.samples[it].1)
        {
            *ending = Some(outcome);
        }
        (self.has_replied, self.asked, self.answer) = (false, None, None);
    }

    fn prompted(&mut self, location: StepLocation) {
        if self.has_replied {
            self.close_turn(TurnOutcome::Completed);
        }
        self.open_turn(location);
        (self.asked, self.error) = (Some(location), None);
    }

    /// A response lasts from what it answers to the last of what the model wrote.
    fn answered(&mut self, location: StepLocation, response: Option<&String>) {
        self.retried();
        self.has_replied = false;
        // Some agents run a response's first tools while the rest of it is still coming.
        let goes_on =
            self.answer.as_ref().is_some_and(|(_, id)| id.is_some() && id.as_ref() == response);
        if let Some(asked) = self.asked.take().filter(|_| !goes_on) {
            self.answer = Some((self.sample(asked, SampleKind::Response { millis: 0 }), None));
        }
        if let Some((sample, id)) = &mut self.answer {
            let (asked, kind) = &mut self.samples[*sample];
            *kind = SampleKind::Response { millis: millis(*asked, location) };
            *id = response.cloned().or(id.take());
        }
    }

    fn finished(&mut self, id: &str, location: StepLocation, ended: Outcome) {
        let Some(call) = self.calls.remove(id) else { return };
        if let Some(SampleKind::ToolCall { outcome, millis: took, .. }) =
            call.sample.map(|it| &mut self.samples[it].1)
        {
            // A refused call never ran, and an unknown outcome is recorded long after the call.
            let ran = !matches!(ended, Outcome::Refused | Outcome::Unknown);
            (*outcome, *took) = (ended, if ran { millis(call.location, location) } else { 0 });
            self.asked = Some(location);
        }
        if let Some(command) = call.command {
            self.symptoms.command_ended(command, call.location, ended);
        }
    }

    fn note_error(&mut self, location: StepLocation, text: &str) {
        self.retried();
        self.has_replied = false;
        self.error =
            Some((self.sample(location, SampleKind::ApiError { retried: false }), text.into()));
    }

    /// Notes that the agent retried the last error by itself.
    fn retried(&mut self) {
        if let Some((sample, _)) = self.error.take().filter(|_| self.turn.is_some()) {
            self.samples[sample].1 = SampleKind::ApiError { retried: true };
        }
    }

    fn turn_ended(&mut self, location: StepLocation, outcome: TurnOutcome, text: &str) {
        // Some agents give a fatal error twice: when it happens, and as the end of the turn.
        let is_noted =
            self.error.as_ref().is_some_and(|(_, noted)| text.is_empty() || noted == text);
        match outcome {
            TurnOutcome::Failed if is_noted && self.turn.is_some() => {}
            TurnOutcome::Failed => self.note_error(location, text),
            TurnOutcome::Interrupted => self.error = None,
            TurnOutcome::Completed => {}
        }
        if outcome != TurnOutcome::Completed {
            self.open_turn(location);
        }
        self.close_turn(outcome);
    }

    /// Takes out the pages of samples that no later entry can change.
    pub fn take_settled(&mut self) -> Vec<SamplePage> {
        let (answer, error) = (self.answer.as_ref(), self.error.as_ref());
        let current = [self.turn, self.last_turn, answer.map(|it| it.0), error.map(|it| it.0)];
        let open = self.calls.values().map(|call| call.sample).chain(current).flatten();
        let open = BTreeSet::from_iter(open.map(SamplePages::page_of));
        let calls = self.models.len();
        self.samples.take_if(|page| {
            let has_models = page.samples().all(|(_, (location, _))| location.calls < calls);
            page.is_full() && has_models && !open.contains(&page.number)
        })
    }

    /// Ends the session, and takes out the other pages and the symptoms.
    pub fn finish(&mut self) -> (Vec<SamplePage>, Vec<Symptom>) {
        if self.has_replied {
            self.close_turn(TurnOutcome::Completed);
        }
        let mut symptoms = std::mem::take(&mut self.symptoms).finish();
        symptoms.extend(self.error.take().map(|(sample, subject)| Symptom {
            kind: FindingKind::EndedOnError,
            location: self.samples[sample].0,
            times: 1,
            subject,
        }));
        (self.samples.take_if(|_| true), symptoms)
    }

    pub fn model_and_branch(&self, location: StepLocation) -> [&str; 2] {
        let label = |number: &u32| self.labels.0[*number as usize].as_str();
        let model = self.models.get(location.calls).or(self.models.last());
        [model.map_or_else(|| self.named_models.at(location.at), label), label(&location.branch)]
    }

    /// The samples of `page`, by model and branch.
    pub fn pack(&self, page: &SamplePage) -> BTreeMap<[&str; 2], PackedSamples<'_>> {
        let mut rows = BTreeMap::new();
        let counted =
            page.samples().filter(|(index, _)| self.crashes.binary_search(index).is_err());
        for (_, &(location, kind)) in counted {
            let quarter = Quarter::of(location.at);
            let empty =
                || PackedSamples { first: quarter, last: quarter, names: &[], samples: Vec::new() };
            let row = rows.entry(self.model_and_branch(location)).or_insert_with(empty);
            (row.first, row.last) = (row.first.min(quarter), row.last.max(quarter));
            if let SampleKind::ToolCall { name, .. } | SampleKind::Edit { name } = kind {
                row.names = &self.names.0[..row.names.len().max(name as usize + 1)];
            }
            Sample { quarter, kind }.pack(&mut row.samples);
        }
        rows
    }
}

/// 0 if the times tie or run backwards, as they do in formats that date only whole turns, or if
/// either is approximate.
fn millis(from: StepLocation, to: StepLocation) -> u32 {
    if from.is_approximate || to.is_approximate {
        return 0;
    }
    (to.at - from.at).num_milliseconds().clamp(0, u32::MAX.into()) as u32
}

/// Tokens in the proportions in which most providers charge for them.
fn weight_of(Tokens { input, output, cache_read, cache_write }: Tokens) -> u32 {
    let parts = [input, output.saturating_mul(5), cache_read / 10, cache_write];
    u32::try_from(parts.into_iter().fold(0, u64::saturating_add)).unwrap_or(u32::MAX)
}
