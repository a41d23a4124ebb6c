//! Checks that the content that is gone is exactly what erasures and cleaned copies account for.

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_domain::{Fact, Position, SessionId, StreamId, StreamVersion};

use super::Fault;
use crate::{read::EventRow, replica::EventName};

/// An event without content.
struct MissingContent {
    position: Position,
    session: SessionId,
    replaced_by: Option<Position>,
    is_explained: bool,
}

#[derive(Default)]
pub(super) struct ErasureCheck {
    gone: BTreeMap<EventName, MissingContent>,
    /// The redactions and cleaned copies, by position.
    stand_ins: HashMap<Position, EventName>,
    /// The event that each of those stands in for.
    targets: HashMap<EventName, EventName>,
    /// The last stand-in for each event that has any.
    last_stand_ins: HashMap<EventName, EventName>,
    /// The events that have a cleaned copy, each with the copy's session. A copy may come first in
    /// the log.
    cleaned: HashSet<(EventName, SessionId)>,
    pub sessions: HashSet<SessionId>,
}

impl ErasureCheck {
    /// Takes events in the order of the log.
    pub fn event(&mut self, stored: &EventRow) {
        let EventRow { position, stream, version, session, replaced_by, .. } = *stored;
        if stored.content.is_none() || replaced_by.is_some() {
            let gone = MissingContent { position, session, replaced_by, is_explained: false };
            self.gone.insert((stream, version), gone);
        }
        let mut explain = |stream: StreamId, first: StreamVersion, last: StreamVersion| {
            for (_, gone) in self.gone.range_mut((stream, first)..=(stream, last.max(first))) {
                gone.is_explained |= gone.session == session;
            }
        };
        let fact = Fact::decode(stored.schema, stored.facts.0);
        if let Some(target) = fact.stands_in_for() {
            self.stand_ins.insert(position, (stream, version));
            self.targets.insert((stream, version), target);
            self.last_stand_ins.insert(target, (stream, version));
        }
        match fact {
            Fact::ContentErased { spans } => {
                spans.iter().for_each(|span| explain(span.stream, StreamVersion(1), span.through));
                self.sessions.insert(session);
            }
            Fact::CopiesErased { runs } => {
                runs.iter().for_each(|run| explain(run.stream, run.first, run.last));
            }
            Fact::ContentRedacted { stream, version } => explain(stream, version, version),
            Fact::SecretsRemoved { stream, version, .. } => {
                self.cleaned.insert(((stream, version), session));
            }
            _ => {}
        }
    }

    /// The streams that lost content by an erasure, and with it their originals.
    pub fn streams(&self) -> HashSet<StreamId> {
        self.gone.iter().filter(|(_, gone)| gone.is_explained).map(|(name, _)| name.0).collect()
    }

    pub fn faults(&self) -> impl Iterator<Item = Fault> {
        self.gone.iter().filter_map(|(&(stream, version), gone)| {
            let name = (stream, version);
            let reason = if !gone.is_explained && !self.cleaned.contains(&(name, gone.session)) {
                "the content is gone, and no erasure accounts for it"
            } else if !self.may_read(name, gone.replaced_by) {
                "the event does not lead to the content that its redaction left"
            } else {
                return None;
            };
            Some(Fault {
                position: Some(gone.position),
                stream: Some(stream),
                version: Some(version),
                session: Some(gone.session),
                reason: reason.into(),
            })
        })
    }

    /// Whether the event `name` may read the content at `replacement`, which must stand in for it,
    /// directly or through others. It may have no replacement only if its last stand-in was
    /// forgotten.
    fn may_read(&self, name: EventName, replacement: Option<Position>) -> bool {
        let has_content = |name: &EventName| !self.gone.contains_key(name);
        match replacement {
            Some(position) => self.stand_ins.get(&position).is_some_and(|stand_in| {
                has_content(stand_in) && follow(&self.targets, *stand_in).any(|it| it == name)
            }),
            None => follow(&self.last_stand_ins, name).last().is_none_or(|it| !has_content(&it)),
        }
    }
}

/// The events that `links` lead to from `start`, one after another. Forged ones could form a ring.
fn follow(
    links: &HashMap<EventName, EventName>,
    start: EventName,
) -> impl Iterator<Item = EventName> {
    std::iter::successors(links.get(&start), |name| links.get(*name)).take(links.len()).copied()
}
