//! Notices a session going round in circles: a command that keeps failing, an edit that keeps
//! being undone.

use std::collections::{HashMap, HashSet};

use annals_domain::{ChangeKind, Event, Fact, Outcome, secrets::KnownSecrets, text};

use super::{FindingKind, analyzer::StepLocation};
use crate::audit::AuditedCall;

const FAILURES_WORTH_A_LOOK: i32 = 3;
/// A single undo is usually a debugging line that was added and removed.
const UNDOS_WORTH_A_LOOK: i32 = 2;
const MAX_COMMAND_CHARS: usize = 200;

/// The sum of the hashes of the lines that a change adds, minus those of the lines that it removes.
///
/// Any series of changes that leaves a file as it was therefore adds up to zero, without the file's
/// text being known.
pub(crate) fn edit_digest(Event { fact, content, .. }: &Event) -> Option<i64> {
    if !matches!(fact, Fact::FileChanged { change: ChangeKind::Modified, .. })
        || content.whole.is_some()
    {
        return None;
    }
    let hash =
        |line: &str| i64::from_le_bytes(blake3::hash(line.as_bytes()).as_bytes().as_chunks().0[0]);
    let hunks = content.text.lines().skip_while(|line| !line.starts_with("@@"));
    let sum = hunks.fold(0_i64, |sum, line| match line.split_at_checked(1) {
        Some(("+", added)) => sum.wrapping_add(hash(added)),
        Some(("-", removed)) => sum.wrapping_sub(hash(removed)),
        _ => sum,
    });
    (sum != 0).then_some(sum)
}

/// Something worth a look, which began at `location`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Symptom {
    pub kind: FindingKind,
    pub location: StepLocation,
    pub times: i32,
    pub subject: String,
}

impl Symptom {
    /// Its subject as it is stored: masked, and only then cut.
    pub fn shown_subject(&self, known: &KnownSecrets) -> String {
        let masked = known.mask(&self.subject);
        match self.kind {
            FindingKind::RepeatedFailure => text::one_line(&masked, MAX_COMMAND_CHARS),
            _ => masked.into(),
        }
    }
}

#[derive(Clone, Default)]
struct EditHistory {
    /// The sum of the digests so far, and the sums that it has had before.
    state: i64,
    states: HashSet<i64>,
    /// The changes that have not been undone.
    edits: HashSet<i64>,
    undos: Option<(StepLocation, i32)>,
}

#[derive(Clone, Default)]
pub(super) struct SymptomDetector {
    /// The failures since each command last succeeded, by the stored form of [`AuditedCall`].
    failing: HashMap<String, (StepLocation, i32)>,
    files: HashMap<String, EditHistory>,
    found: Vec<Symptom>,
}

impl SymptomDetector {
    pub fn command_ended(&mut self, command: String, location: StepLocation, outcome: Outcome) {
        match outcome {
            Outcome::Failed => self.failing.entry(command).or_insert((location, 0)).1 += 1,
            Outcome::Ok => {
                self.found.extend(self.failing.remove_entry(&command).and_then(repeated))
            }
            Outcome::Refused | Outcome::Interrupted | Outcome::Unknown => {}
        }
    }

    pub fn file_edited(&mut self, path: &str, location: StepLocation, digest: i64) {
        let file = self.files.entry(path.into()).or_default();
        file.states.insert(file.state);
        file.state = file.state.wrapping_add(digest);
        if file.edits.remove(&digest.wrapping_neg()) || file.states.contains(&file.state) {
            file.undos.get_or_insert((location, 0)).1 += 1;
        }
        file.edits.insert(digest);
    }

    pub fn finish(mut self) -> Vec<Symptom> {
        self.found.extend(self.failing.into_iter().filter_map(repeated));
        self.found.extend(self.files.into_iter().filter_map(|(path, file)| {
            let (location, times) = file.undos.filter(|(_, times)| *times >= UNDOS_WORTH_A_LOOK)?;
            Some(Symptom { kind: FindingKind::BackAndForth, location, times, subject: path })
        }));
        self.found
    }
}

fn repeated((command, (location, times)): (String, (StepLocation, i32))) -> Option<Symptom> {
    let command = (times >= FAILURES_WORTH_A_LOOK).then(|| AuditedCall::decode(&command))??.subject;
    Some(Symptom { kind: FindingKind::RepeatedFailure, location, times, subject: command })
}
