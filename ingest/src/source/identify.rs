//! Matches the sessions in a file without ids to known sessions, even if the file was renamed.

use std::{
    collections::{BTreeMap, hash_map::Entry},
    io::{self, Read},
    path::Path,
    sync::{PoisonError, atomic::AtomicU64},
};

use annals_domain::{Fact, RecordKey, SessionId};
use annals_eventstore::{import, import::SeenFile};
use annals_sources::{
    Format, Identity, Source,
    identity::{self, is_vendor_id},
};
use chrono::{TimeDelta, Utc};

use super::{
    known_sessions::KnownSession, pass::ReadPass, session_prefix::SessionPrefix, stop::ReadStop,
    worker::ReadWorker,
};
use crate::{HistoryFile, chunks::Chunks, file};

/// How much of a recorded session is compared.
const EVENTS_COMPARED: usize = 48;
/// Until a launch has a reply, it looks the same as another that a script started in the same
/// second.
const ANSWERED_WITHIN: TimeDelta = TimeDelta::minutes(10);

/// A session in the file being read, with the id that its reader would give it.
struct FoundSession {
    id: String,
    session: SessionId,
    prefix: SessionPrefix,
}

/// Tells the reader of `pass` which of the file's sessions are known under other ids.
pub(super) fn identify(
    worker: &mut ReadWorker,
    pass: &mut ReadPass,
    file: &HistoryFile,
    seen: &SeenFile,
) -> Result<(), ReadStop> {
    let itself = || (file.path.clone(), file.source.clone());
    let (identity, agent) = (pass.format.identity, annals_sources::vendors::name_for(pass.format));
    let (path, source) = match identity {
        Identity::TimeAndFolder => itself(),
        Identity::FileName if pass.is_new() => itself(),
        Identity::FolderName(main) if pass.is_new() => {
            main(&file.path).filter(|(path, _)| path.is_file()).unwrap_or_else(itself)
        }
        _ => return Ok(()),
    };
    // The lock is held throughout, so that when two copies are read at once the second finds
    // the first.
    let mut agents = worker.known.0.lock().unwrap_or_else(PoisonError::into_inner);
    let known = match agents.entry(agent) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            let all =
                worker.runtime.block_on(import::sessions_of(worker.store, agent))?.into_iter();
            place.insert(
                all.map(|(id, session)| (id, KnownSession { session, prefix: None })).collect(),
            )
        }
    };
    if is_vendor_id(&source.name) && known.keys().all(|id| is_vendor_id(id)) {
        return Ok(());
    }

    let is_launches = matches!(identity, Identity::TimeAndFolder);
    for found in sessions_in(worker, pass, &path, &source, is_launches)? {
        let id = match is_launches {
            true => same_launch(worker, known, &found)?,
            false => same_transcript(worker, known, &found, (&path, source.format), seen)?,
        };
        if id != found.id {
            pass.add_context([identity::alias(&found.id, &id)].into());
        }
        known
            .entry(id)
            .or_insert(KnownSession { session: found.session, prefix: Some(found.prefix) });
    }
    Ok(())
}

/// The id of a known launch that began in the same second with the same messages, or else the
/// id of `found`.
fn same_launch(
    worker: &ReadWorker,
    known: &mut BTreeMap<String, KnownSession>,
    found: &FoundSession,
) -> Result<String, ReadStop> {
    if !known.contains_key(&found.id) {
        let time = found.id.trim_end_matches(|c| c != '-');
        for (id, other) in
            known.range_mut(time.to_owned()..).take_while(|(id, _)| id.starts_with(time))
        {
            let other = load_prefix(worker, other)?;
            let is_same = match other.is_erased() {
                true => other.has_shape_of(&found.prefix),
                false => other.has_same_messages(&found.prefix, || {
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

/// The id of a known session that begins like `found`, or else an unused id.
fn same_transcript(
    worker: &mut ReadWorker,
    known: &mut BTreeMap<String, KnownSession>,
    found: &FoundSession,
    (path, format): (&Path, &Format),
    seen: &SeenFile,
) -> Result<String, ReadStop> {
    // In the vendor's own folder, files with the same name always belong to the same session.
    let is_in_place = format.is_in_place(path);
    let has_same_messages = |other: &SessionPrefix| {
        other.has_same_messages(&found.prefix, || other.messages() == found.prefix.messages())
    };
    let (is_taken, has_vendor_id) = (known.contains_key(&found.id), is_vendor_id(&found.id));
    if let Some(namesake) = known.get_mut(&found.id) {
        let namesake = load_prefix(worker, namesake)?;
        if has_vendor_id || is_in_place || namesake.is_erased() || has_same_messages(namesake) {
            return Ok(found.id.clone());
        }
    }
    // Different ids from the vendor always mean different sessions.
    for (id, other) in known.iter_mut().filter(|(id, _)| !(has_vendor_id && is_vendor_id(id))) {
        let (session, other) = (other.session, load_prefix(worker, other)?);
        if !other.is_erased() && has_same_messages(other) {
            return Ok(id.clone());
        }
        if other.is_erased()
            && other.has_shape_of(&found.prefix)
            && has_length_of(worker, path, session)?
        {
            worker.report.forgotten_copies.push(seen.path.clone());
            return Ok(id.clone());
        }
    }
    // If this file was read before, it was edited and is still the same session.
    Ok(match is_taken && seen.origin.is_none() {
        true => format!(
            "{:.100}-{:.6}",
            found.id,
            RecordKey::derive(&[&path.to_string_lossy()]).to_string()
        ),
        false => found.id.clone(),
    })
}

fn load_prefix<'k>(
    worker: &ReadWorker,
    known: &'k mut KnownSession,
) -> Result<&'k SessionPrefix, ReadStop> {
    let prefix = match known.prefix.take() {
        Some(prefix) => prefix,
        None => {
            let events = import::first_events(worker.store, known.session, EVENTS_COMPARED as i64);
            SessionPrefix::of_recorded(&worker.runtime.block_on(events)?)
        }
    };
    Ok(known.prefix.insert(prefix))
}

/// Whether the file or one of its lines ends at the offset where a file of `session` ended.
fn has_length_of(worker: &ReadWorker, path: &Path, session: SessionId) -> Result<bool, ReadStop> {
    let position = AtomicU64::default();
    for length in worker.runtime.block_on(import::lengths_read(worker.store, session))? {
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
    worker: &ReadWorker,
    pass: &ReadPass,
    path: &Path,
    source: &Source,
    has_many: bool,
) -> Result<Vec<FoundSession>, ReadStop> {
    // Read extra events, so that the prefix covers all of a recorded session's.
    const WANTED: usize = 2 * EVENTS_COMPARED;
    let (position, mut preview) = (AtomicU64::default(), pass.preview(source)?);
    let mut chunks = Chunks::new(file::open(path, &position)?, source.format.layout);
    let (mut found, mut has_ended) = (Vec::<FoundSession>::new(), false);
    while !has_ended && (has_many || found.first().is_none_or(|it| it.prefix.len() < WANTED)) {
        let chunk = chunks.next()?;
        has_ended = chunk.is_none();
        let reading = match chunk {
            Some(chunk) => preview.read(&chunk.bytes)?,
            None => preview.pause()?,
        };
        for mut event in reading.events {
            if let Fact::SessionStarted { source_id, .. } = &event.fact
                && found.last().is_none_or(|last| has_many && last.session != event.session)
            {
                let (id, prefix) = (source_id.clone(), SessionPrefix::default());
                found.push(FoundSession { id, session: event.session, prefix });
            }
            if let Some(FoundSession { session, prefix, .. }) = found.last_mut()
                && *session == event.session
                && prefix.len() < WANTED
            {
                worker.filter.tombstones.scrub_content(&mut event.content);
                prefix.add(&event);
            }
        }
    }
    Ok(found)
}
