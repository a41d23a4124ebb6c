//! Recognises the sessions of a file that holds no ids, whatever it is called now.

use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    io::{self, Read},
    path::Path,
    sync::{Mutex, PoisonError, atomic::AtomicU64},
};

use annals_domain::{Fact, RecordKey, SessionId};
use annals_eventstore::SeenFile;
use annals_sources::{
    Format, Source,
    identity::{self, Identity, is_vendor_id},
};
use chrono::{TimeDelta, Utc};

use super::{Stop, Worker, opening::Opening, pass::Pass};
use crate::{HistoryFile, chunks::Chunks, file};

/// How much of a recorded session is compared.
const EVENTS_COMPARED: usize = 48;
/// Until it is answered, a launch cannot be told from one that a script made in the same second.
const ANSWERED_WITHIN: TimeDelta = TimeDelta::minutes(10);

/// Each agent's sessions by the vendor's id: those in the log, and those about to enter it.
#[derive(Default)]
pub(crate) struct KnownSessions(Mutex<HashMap<&'static str, BTreeMap<String, Known>>>);

struct Known {
    session: SessionId,
    /// Read when it is first needed.
    opening: Option<Opening>,
}

/// A session of the file that is being read, under the id that its reader would give it.
struct Found {
    id: String,
    session: SessionId,
    opening: Opening,
}

impl Worker<'_> {
    /// Tells the reader of `pass` which of the file's sessions are known under other ids.
    pub(super) fn identify(
        &mut self,
        pass: &mut Pass,
        file: &HistoryFile,
        seen: &SeenFile,
    ) -> Result<(), Stop> {
        let itself = || (file.path.clone(), file.source.clone());
        let (identity, agent) = (pass.format.identity, pass.format.agent());
        let (path, source) = match identity {
            Identity::TimeAndFolder => itself(),
            Identity::FileName if pass.is_new() => itself(),
            Identity::FolderName(main) if pass.is_new() => {
                main(&file.path).filter(|(path, _)| path.is_file()).unwrap_or_else(itself)
            }
            _ => return Ok(()),
        };
        // Held throughout, so that of two copies that are read at once the second finds the first.
        let mut agents = self.known.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = match agents.entry(agent) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let all = self.runtime.block_on(self.store.sessions_of(agent))?.into_iter();
                place.insert(
                    all.map(|(id, session)| (id, Known { session, opening: None })).collect(),
                )
            }
        };
        if is_vendor_id(&source.name) && known.keys().all(|id| is_vendor_id(id)) {
            return Ok(());
        }

        let is_launches = matches!(identity, Identity::TimeAndFolder);
        for found in self.sessions_in(pass, &path, &source, is_launches)? {
            let id = match is_launches {
                true => self.same_launch(known, &found)?,
                false => self.same_transcript(known, &found, (&path, source.format), seen)?,
            };
            if id != found.id {
                pass.surround([identity::alias(&found.id, &id)].into());
            }
            known
                .entry(id)
                .or_insert(Known { session: found.session, opening: Some(found.opening) });
        }
        Ok(())
    }

    /// The id of the launch that began in the same second and went the same way, or else its own.
    fn same_launch(
        &self,
        known: &mut BTreeMap<String, Known>,
        found: &Found,
    ) -> Result<String, Stop> {
        if !known.contains_key(&found.id) {
            let time = found.id.trim_end_matches(|c| c != '-');
            for (id, other) in
                known.range_mut(time.to_owned()..).take_while(|(id, _)| id.starts_with(time))
            {
                let other = self.opening(other)?;
                let is_same = match other.is_erased() {
                    true => other.has_shape_of(&found.opening),
                    false => other.says_the_same(&found.opening, || {
                        other.began().is_some_and(|at| (Utc::now() - at).abs() > ANSWERED_WITHIN)
                    }),
                };
                if is_same {
                    return Ok(id.clone());
                }
            }
        }
        Ok(found.id.clone())
    }

    /// The id of the session that begins as `found` does, or else one that no other session has.
    fn same_transcript(
        &mut self,
        known: &mut BTreeMap<String, Known>,
        found: &Found,
        (path, format): (&Path, &Format),
        seen: &SeenFile,
    ) -> Result<String, Stop> {
        // There, the vendor itself writes one session to files of one name.
        let is_in_place = format.is_in_place(path);
        let says_the_same = |other: &Opening| {
            other.says_the_same(&found.opening, || other.messages() == found.opening.messages())
        };
        let (is_taken, has_vendor_id) = (known.contains_key(&found.id), is_vendor_id(&found.id));
        if let Some(namesake) = known.get_mut(&found.id) {
            let namesake = self.opening(namesake)?;
            if has_vendor_id || is_in_place || namesake.is_erased() || says_the_same(namesake) {
                return Ok(found.id.clone());
            }
        }
        // Two ids that the vendor made are two sessions, however alike.
        for (id, other) in known.iter_mut().filter(|(id, _)| !(has_vendor_id && is_vendor_id(id))) {
            let (session, other) = (other.session, self.opening(other)?);
            if !other.is_erased() && says_the_same(other) {
                return Ok(id.clone());
            }
            if other.is_erased()
                && other.has_shape_of(&found.opening)
                && self.has_length_of(path, session)?
            {
                self.report.forgotten_copies.push(seen.path.clone());
                return Ok(id.clone());
            }
        }
        // A file that was read before has only been edited.
        Ok(match is_taken && seen.origin.is_none() {
            true => format!(
                "{:.100}-{:.6}",
                found.id,
                RecordKey::derive(&[&path.to_string_lossy()]).to_string()
            ),
            false => found.id.clone(),
        })
    }

    fn opening<'k>(&self, known: &'k mut Known) -> Result<&'k Opening, Stop> {
        let opening = match known.opening.take() {
            Some(opening) => opening,
            None => {
                let events = self.store.first_events(known.session, EVENTS_COMPARED as i64);
                Opening::of_recorded(&self.runtime.block_on(events)?)
            }
        };
        Ok(known.opening.insert(opening))
    }

    /// Whether the file ends, or has the end of a line, where a file of `session` ended.
    fn has_length_of(&self, path: &Path, session: SessionId) -> Result<bool, Stop> {
        let position = AtomicU64::default();
        for length in self.runtime.block_on(self.store.lengths_read(session))? {
            let (mut file, mut end) = (file::open(path, &position)?, Vec::new());
            let before = length.cast_unsigned().saturating_sub(1);
            io::copy(&mut file.by_ref().take(before), &mut io::sink())?;
            file.take(2).read_to_end(&mut end)?;
            if matches!(end[..], [_] | [b'\n', _]) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The sessions that the file starts: all of them, or only the first.
    fn sessions_in(
        &self,
        pass: &Pass,
        path: &Path,
        source: &Source,
        has_many: bool,
    ) -> Result<Vec<Found>, Stop> {
        // More than of a recorded session, so that this holds all of that.
        const WANTED: usize = 2 * EVENTS_COMPARED;
        let (position, mut scout) = (AtomicU64::default(), pass.scout(source)?);
        let mut chunks = Chunks::new(file::open(path, &position)?, source.format.layout);
        let (mut found, mut has_ended) = (Vec::<Found>::new(), false);
        while !has_ended && (has_many || found.first().is_none_or(|it| it.opening.len() < WANTED)) {
            let chunk = chunks.next()?;
            has_ended = chunk.is_none();
            let reading = match chunk {
                Some(chunk) => scout.read(&chunk.bytes)?,
                None => scout.pause()?,
            };
            for mut event in reading.events {
                if let Fact::SessionStarted { source_id, .. } = &event.fact
                    && found.last().is_none_or(|last| has_many && last.session != event.session)
                {
                    let (id, opening) = (source_id.clone(), Opening::default());
                    found.push(Found { id, session: event.session, opening });
                }
                if let Some(Found { session, opening, .. }) = found.last_mut()
                    && *session == event.session
                    && opening.len() < WANTED
                {
                    self.screen.tombstones.scrub_content(&mut event.content);
                    opening.add(&event);
                }
            }
        }
        Ok(found)
    }
}
