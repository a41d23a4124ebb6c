//! Checks that the content that is gone is exactly what erasures account for.

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_domain::{Fact, SessionId, StreamId};

use super::Fault;
use crate::read::Stored;

type Name = (StreamId, i64);

/// An event without content.
struct Gone {
    position: i64,
    session: SessionId,
    replaced_by: Option<i64>,
    is_explained: bool,
}

#[derive(Default)]
pub(super) struct Erasures {
    gone: BTreeMap<Name, Gone>,
    /// For each redacted event, the one that has its cleaned content, and that one's position.
    stand_ins: HashMap<Name, (Name, i64)>,
    pub sessions: HashSet<SessionId>,
}

impl Erasures {
    /// Takes events in the order of the log.
    pub fn event(&mut self, stored: &Stored) {
        let Stored { position, stream, version, permanent, replaced_by, .. } = *stored;
        let session = permanent.session;
        if stored.content.is_none() || replaced_by.is_some() {
            let gone = Gone { position, session, replaced_by, is_explained: false };
            self.gone.insert((stream, version), gone);
        }
        let mut explain = |stream: StreamId, first: i64, last: i64| {
            for (_, gone) in self.gone.range_mut((stream, first)..=(stream, last.max(first))) {
                gone.is_explained |= gone.session == session;
            }
        };
        match Fact::decode(permanent.schema, permanent.facts) {
            Some(Fact::ContentErased { spans }) => {
                spans.iter().for_each(|span| explain(span.stream, 1, span.through));
                self.sessions.insert(session);
            }
            Some(Fact::CopiesErased { runs }) => {
                runs.iter().for_each(|run| explain(run.stream, run.first, run.last));
            }
            Some(Fact::ContentRedacted { stream: its_stream, version: its_version }) => {
                explain(its_stream, its_version, its_version);
                self.stand_ins.insert((its_stream, its_version), ((stream, version), position));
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
            let reason = if !gone.is_explained {
                "the content is gone, and no erasure accounts for it"
            } else if gone.replaced_by != self.cleaned_content((stream, version)) {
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

    /// Where the last of an event's redactions is, unless that was forgotten since.
    fn cleaned_content(&self, name: Name) -> Option<i64> {
        let chain = std::iter::successors(self.stand_ins.get(&name), |(name, position)| {
            self.stand_ins.get(name).filter(|(_, later)| later > position)
        });
        chain.last().filter(|(name, _)| !self.gone.contains_key(name)).map(|(_, at)| *at)
    }
}
