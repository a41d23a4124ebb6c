//! What a reading thread shares between the sources that it reads.

use std::sync::atomic::AtomicU64;

use annals_domain::{DeviceId, SourceId};
use annals_eventstore::{
    Store, import,
    import::{ImportBatch, SeenFile},
};
use annals_sources::{Source, formats, identity};

use super::{known_sessions::KnownSessions, pass::ReadPass, stop::ReadStop};
use crate::{HistoryFile, Report, exclusions::SessionFilter};

/// The state of one reading thread.
pub(crate) struct ReadWorker<'a> {
    pub store: &'a Store,
    pub runtime: &'a tokio::runtime::Handle,
    pub device: DeviceId,
    pub filter: &'a SessionFilter,
    pub known: &'a KnownSessions,
    pub bytes_read: &'a AtomicU64,
    /// Hands a batch to the writer, waiting while it is behind.
    pub send: &'a dyn Fn(ImportBatch) -> Result<(), ReadStop>,
    pub report: Report,
}

impl ReadWorker<'_> {
    pub(super) fn seen(
        &self,
        file: &HistoryFile,
        id: uuid::Uuid,
        before: Option<SeenFile>,
    ) -> SeenFile {
        SeenFile {
            device: self.device,
            id,
            path: self.filter.tombstones.scrub_text(&file.path.to_string_lossy()).into(),
            stamp: None,
            origin: before.as_ref().and_then(|before| before.origin),
            consumed: before.map_or(0, |before| before.consumed),
            problem: None,
        }
    }

    pub(super) fn note_seen(&self, seen: SeenFile) -> Result<(), ReadStop> {
        let mut bulk = ImportBatch::default();
        bulk.files.push(seen);
        (self.send)(bulk)
    }

    /// Marks `pass` as outranked if a fuller format holds the same conversation, and lists the
    /// streams of lesser formats that it replaces.
    pub(super) fn resolve_precedence(
        &self,
        pass: &mut ReadPass,
        Source { format, name }: &Source,
    ) -> Result<(), ReadStop> {
        let name = identity::aliases(&pass.reader.context).next().unwrap_or(name).to_owned();
        let streams = |formats: Vec<&str>| {
            let sources = Vec::from_iter(formats.iter().map(|it| SourceId::derive(it, &name)));
            let revisions = match sources.is_empty() {
                true => Vec::new(),
                false => {
                    self.runtime.block_on(import::revisions(self.store, self.device, &sources))?
                }
            };
            let told = revisions.into_iter().filter(|revision| revision.version > 0);
            Ok::<_, ReadStop>(Vec::from_iter(told.map(|revision| revision.stream.id())))
        };
        pass.is_outranked = !streams(format.yields_to.into())?.is_empty();
        if pass.is_first() {
            let lesser = formats().filter(|other| other.yields_to.contains(&format.name));
            pass.replaces = streams(lesser.map(|other| other.name).collect())?;
        }
        Ok(())
    }
}
