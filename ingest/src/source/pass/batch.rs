//! Makes batches of what was read. Whatever is stored goes through here, and so through the screen.

use std::{collections::HashSet, io};

use annals_domain::{Content, Event, Fact};
use annals_eventstore::{Bulk, Cursor, Original, SeenFile};
use annals_sources::{Layout, Reading};

use super::{Pass, Send};
use crate::{
    repositories::note_repositories,
    screen::Verdict,
    source::{Stop, admit::about},
};

impl Pass<'_> {
    pub(super) fn take(&mut self, mut reading: Reading) -> Result<Bulk, Stop> {
        self.cursor.lines = self.reader.lines();
        if self.format.layout == Layout::Rows {
            for (line, reason) in &mut reading.problems {
                (*line, *reason) = (0, format!("conversation {}: {reason}", self.cursor.name));
            }
        }
        note_repositories(&mut reading.events);
        self.sift(&mut reading.events);
        self.has_admitted |= !reading.events.is_empty();
        if !self.is_refused() {
            self.notes.add(&reading);
            self.new_notes.add(&reading);
        }
        self.cursor.session = self.cursor.session.or_else(|| about(self.format, &reading.events));
        if self.is_outranked {
            reading.events.clear();
        } else if let Some(at) = reading.events.first().map(|event| event.at) {
            for stream in std::mem::take(&mut self.replaces) {
                self.announce(Fact::StreamSuperseded { stream }, stream, at);
            }
        }
        self.events(reading.events)
    }

    /// Takes out of `events` what was erased or is excluded.
    fn sift(&mut self, events: &mut Vec<Event>) {
        let Self { screen, cursor, notes, format, follows, .. } = self;
        screen.learn(format, events);
        let had_copies = cursor.partial && notes.screened_by.is_none();
        let mut copying: HashSet<_> = cursor.session.filter(|_| had_copies).into_iter().collect();
        events.retain_mut(|event| {
            let verdict = match (screen.verdict(event.session), *follows) {
                (Verdict::Undecided, Some(own)) => screen.verdict(own),
                (verdict, _) => verdict,
            };
            if matches!(verdict, Verdict::Excluded | Verdict::Undecided) {
                notes.screened_by = Some(screen.rules().into());
            }
            let is_covered = verdict != Verdict::Admitted || screen.tombstones.covers(event);
            cursor.partial |= is_covered;
            // A reader remembers what it read last, unless its file is every session's.
            cursor.erased = is_covered && format.keeps_originals;
            screen.tombstones.clean(event);
            copying.extend(event.content.withheld.then_some(event.session));
            verdict == Verdict::Admitted
        });
        // A fork copies its parent's title too, under a key of its own.
        for event in events.iter_mut().filter(|event| copying.contains(&event.session)) {
            if let Fact::SessionTitled { .. } = event.fact {
                event.content = Content { withheld: true, ..Content::default() };
            }
        }
    }

    /// Whether everything so far was kept out, so that nothing at all is stored.
    fn is_refused(&self) -> bool {
        self.cursor.partial && !self.is_stored && !self.has_admitted
    }

    pub(super) fn keep(&mut self, bytes: &[u8], bulk: &mut Bulk) -> Result<(), Stop> {
        if self.format.keeps_originals && !self.cursor.partial {
            self.cursor.parts += 1;
            let bytes = self.screen.tombstones.scrub(bytes);
            bulk.originals.push(Original::pack(self.cursor.origin, self.cursor.parts, &bytes)?);
        }
        Ok(())
    }

    pub(super) fn commit(
        &mut self,
        mut bulk: Bulk,
        seen: &mut SeenFile,
        send: Send,
    ) -> Result<(), Stop> {
        if self.is_refused() && bulk.events() == 0 {
            return Ok(());
        }
        bulk.cursors.push(self.saved_cursor()?);
        (seen.origin, seen.consumed) = (Some(self.cursor.origin), self.cursor.consumed);
        // No stamp yet: should we die here, the file is taken up again.
        bulk.files.push(SeenFile { stamp: None, ..seen.clone() });
        send(bulk)
    }

    /// A batch of our own pending events and then `read`.
    pub fn events(&mut self, read: Vec<Event>) -> Result<Bulk, Stop> {
        let mut events = std::mem::take(&mut self.pending);
        events.extend(read);
        let mut bulk = Bulk::default();
        bulk.push_events(self.stream, self.version, events)?;
        self.version += bulk.events() as i64;
        Ok(bulk)
    }

    pub fn saved_cursor(&mut self) -> Result<Cursor, Stop> {
        let tombstones = &self.screen.tombstones;
        let state = if self.cursor.erased { Vec::new() } else { self.reader.save()? };
        let notes = serde_json::to_vec(&self.notes).map_err(io::Error::other)?;
        // Scrubbed, it could mislead the reader. Without it the source is read again from its start.
        let holds_secret = matches!(tombstones.scrub(&state), std::borrow::Cow::Owned(_));
        self.cursor.state = if holds_secret { Vec::new() } else { state };
        self.cursor.notes = String::from_utf8_lossy(&tombstones.scrub(&notes)).into();
        self.is_stored = true;
        Ok(self.cursor.clone())
    }
}
