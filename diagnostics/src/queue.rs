//! `queue.jsonl`: the snapshots that wait to be sent, oldest first.

use std::collections::HashSet;

use annals_domain::diagnostics::{Envelope, Level, MAX_ENVELOPE_BYTES};
use uuid::Uuid;

use crate::{
    Result, accept,
    folder::{LockedFolder, json},
};

pub(crate) const FILE: &str = "queue.jsonl";
/// Lines that cannot be sent are kept here for the user to inspect.
pub(crate) const SET_ASIDE: &str = "set-aside.jsonl";
const MAX_QUEUED: usize = 2000;
const MAX_SET_ASIDE: usize = 100;
const FAULTS_NAMED: usize = 5;

#[derive(Default)]
pub(crate) struct Queue {
    pub waiting: Vec<Envelope>,
    /// Lines that are not snapshots, each with its warning.
    damaged: Vec<(Vec<u8>, String)>,
}

impl Queue {
    /// Loads the snapshots after `done_through`. Every line is checked against the allowlist, so
    /// nothing else leaves the machine even if it gets into the file.
    pub fn load(folder: &LockedFolder, done_through: Option<Uuid>) -> Result<Self> {
        let (mut queue, mut seen) = (Self::default(), HashSet::new());
        let bytes = folder.read(FILE)?.unwrap_or_default();
        for (line, number) in lines(&bytes) {
            match accept(line) {
                Ok(envelope) if !seen.insert(envelope.id) => {}
                Ok(envelope) if Some(envelope.id) == done_through => queue.waiting.clear(),
                Ok(envelope) => queue.waiting.push(envelope),
                Err(refusal) => {
                    let place = format!("{}:{number}", folder.file(FILE).display());
                    queue
                        .damaged
                        .push((line.into(), format!("{place}: this is not a snapshot: {refusal}")));
                }
            }
        }
        Ok(queue)
    }

    /// Warnings about the lines that are not snapshots.
    pub fn warnings(&self) -> Vec<String> {
        let advice = format!("It is not sent, and goes to {SET_ASIDE}");
        let named =
            self.damaged.iter().take(FAULTS_NAMED).map(|(_, said)| format!("{said}. {advice}"));
        let more = self.damaged.len().checked_sub(FAULTS_NAMED).filter(|more| *more > 0);
        named
            .chain(more.map(|more| format!("{more} more lines of that file are not snapshots")))
            .collect()
    }

    /// Reduces the queued snapshots to `level`, which the user may have lowered since they were
    /// made.
    pub fn restrict(&mut self, level: Level) {
        let allowed = |Envelope { id, install_id, snapshot }: Envelope| {
            Some(Envelope { id, install_id, snapshot: snapshot.allowed_by(level)? })
        };
        self.waiting = self.waiting.drain(..).filter_map(allowed).collect();
    }

    /// Adds a snapshot, dropping the oldest if the queue is full.
    pub fn push(&mut self, envelope: Envelope) {
        self.waiting.push(envelope);
        self.waiting.drain(..self.waiting.len().saturating_sub(MAX_QUEUED));
    }

    /// Rewrites the file, after setting aside the lines that are not snapshots.
    pub fn save(&mut self, folder: &LockedFolder) -> Result<()> {
        if !self.damaged.is_empty() {
            set_aside(folder, self.damaged.iter().map(|(line, _)| line.as_slice()))?;
            self.damaged.clear();
        }
        folder.write(FILE, &joined(self.waiting.iter().map(json)))
    }
}

/// Appends lines to the set-aside file, which keeps only the newest.
pub(crate) fn set_aside<'a>(
    folder: &LockedFolder,
    new: impl Iterator<Item = &'a [u8]>,
) -> Result<()> {
    let old = folder.read(SET_ASIDE)?.unwrap_or_default();
    let mut all = Vec::from_iter(lines(&old).map(|(line, _)| line));
    new.for_each(|line| all.push(&line[..line.len().min(MAX_ENVELOPE_BYTES)]));
    folder.write(SET_ASIDE, &joined(all.iter().skip(all.len().saturating_sub(MAX_SET_ASIDE))))
}

/// The lines that are not blank, with their numbers.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let all = bytes.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).zip(1..);
    all.filter(|(line, _)| !line.is_empty())
}

fn joined(lines: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    lines.flat_map(|line| [line.as_ref(), b"\n"].concat()).collect()
}

#[cfg(test)]
mod tests {
    use annals_config::Paths;
    use annals_domain::Timestamp;

    use super::*;
    use crate::{snapshot, state::SavedState};

    fn envelope(number: usize) -> Envelope {
        let state = SavedState { next_id: Uuid::from_u128(number as u128), ..SavedState::new() };
        let now = Timestamp::from_timestamp(1_800_000_000, 0).unwrap();
        snapshot::make(&state, &Default::default(), Level::Off, now)
    }

    fn numbers(queue: &Queue) -> Vec<u128> {
        queue.waiting.iter().map(|envelope| envelope.id.as_u128()).collect()
    }

    #[test]
    fn a_full_queue_lets_its_oldest_go() {
        let (mut queue, example) = (Queue::default(), envelope(0));
        (1..=2002)
            .for_each(|id| queue.push(Envelope { id: Uuid::from_u128(id), ..example.clone() }));
        assert_eq!(numbers(&queue), Vec::from_iter(3..=2002));
    }

    #[test]
    fn what_was_sent_before_a_crash_or_is_there_twice_is_passed_over() {
        let home = tempfile::tempdir().unwrap();
        let folder = LockedFolder::open(&Paths::at(home.path())).unwrap();
        let lines = [1, 2, 3, 3, 1, 4].map(|number| json(&envelope(number)));
        folder
            .write(FILE, &["\u{feff}".as_bytes(), &lines.join(&b"\r\n\r\n"[..])].concat())
            .unwrap();
        let queue = Queue::load(&folder, Some(Uuid::from_u128(2))).unwrap();
        assert_eq!((numbers(&queue), queue.warnings()), (vec![3, 4], vec![]));
    }
}
