//! Checks that the log is as it was written.

mod erasures;
mod seals;

use std::collections::HashMap;

use annals_domain::{Position, SessionId, StreamId, StreamVersion, TenantId};
pub use seals::{Seal, SealError, seal_all_streams, seal_own_streams};

use crate::{
    Result, Store, Stream, chain,
    commit::StreamRow,
    read::{self, EventRow},
    sql::{self, Transaction},
};

const EVENTS_AT_ONCE: i64 = 2000;
const ORIGINALS_AT_ONCE: i32 = 8;
const MAX_FAULTS: usize = 1000;

/// What [`log`] found.
#[derive(Debug, Default)]
pub struct Verification {
    /// The events checked.
    pub events: u64,
    /// Those among them whose content was erased.
    pub erased: u64,
    /// The streams checked.
    pub streams: u64,
    /// What is wrong, up to the first thousand.
    pub faults: Vec<Fault>,
}

/// One place where the log is not as it was written. A field is `None` if it is not known.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    /// The position in the log.
    pub position: Option<Position>,
    /// The stream.
    pub stream: Option<StreamId>,
    /// The version in the stream.
    pub version: Option<StreamVersion>,
    /// The session.
    pub session: Option<SessionId>,
    /// What is wrong.
    pub reason: String,
}

/// The last event of a stream that has been checked.
struct ChainTip {
    version: StreamVersion,
    link: Vec<u8>,
    /// Where its last event is.
    place: Fault,
}

#[derive(Default)]
struct Verifier {
    found: Verification,
    position: Position,
    tips: HashMap<StreamId, ChainTip>,
    erasures: erasures::ErasureCheck,
    /// Ranges of missing positions that have not been matched to a stream's missing versions yet.
    gaps: Vec<(Position, Position)>,
}

/// Recomputes every hash, and checks that no event, blob or original is missing.
///
/// This finds accidents and careless tampering. Someone who can write to the database and
/// recomputes the hashes is caught only by [`log_against`] a seal.
pub async fn log(store: &Store) -> Result<Verification> {
    log_against(store, &[]).await
}

/// Like [`log`], and also checks that the log still holds everything that `seals` cover.
pub async fn log_against(store: &Store, seals: &[Seal]) -> Result<Verification> {
    let tenant = store.tenant();
    let mut client = store.client().await?;
    let db = client.snapshot().await?;
    let head = store.head_in(&db).await?;

    let mut verifier = Verifier::default();
    let next = "select min(position) from events where tenant = $1 and position > $2";
    let mut after = Position(i64::MIN);
    while let Some(first) =
        sql::query_uncached(&db, next, &[&tenant, &after]).await?.value::<Option<Position>>()?
    {
        after = first + EVENTS_AT_ONCE;
        for stored in read::rows_between(&db, tenant, first - 1, after).await?.all()? {
            let place = verifier.event(&stored, head);
            if let Some(reason) = content_fault(&db, tenant, &stored).await? {
                verifier.fault(&place, reason);
            }
        }
    }
    verifier.finish(&db, tenant, head).await?;
    check_originals(&db, tenant, &mut verifier).await?;
    for seal in seals {
        for fault in seal.faults(&db, tenant).await? {
            verifier.fault(&fault, &fault.reason);
        }
    }
    Ok(verifier.found)
}

impl Verifier {
    fn fault(&mut self, place: &Fault, reason: impl Into<String>) {
        if self.found.faults.len() < MAX_FAULTS {
            self.found.faults.push(Fault { reason: reason.into(), ..place.clone() });
        }
    }

    fn event(&mut self, stored: &EventRow, head: Position) -> Fault {
        let EventRow { position, stream, version, session, .. } = *stored;
        let place = Fault {
            position: Some(position),
            stream: Some(stream),
            version: Some(version),
            session: Some(session),
            reason: String::new(),
        };
        self.found.events += 1;
        if !(Position(1)..=head).contains(&position) {
            self.fault(&place, "the event lies outside the log, so it was added by other means");
        } else if position > self.position + 1 {
            self.gaps.push((self.position + 1, position - 1));
        }
        self.position = position.clamp(self.position, head);

        // The chain continues from the stored link, so that one fault is reported only once.
        let tip = ChainTip { version, link: stored.link.into(), place: place.clone() };
        let (before, link) = match self.tips.insert(stream, tip) {
            Some(tip) => (tip.version, tip.link),
            None => (StreamVersion::ZERO, chain::genesis(stream).into()),
        };
        if version > before + 1 {
            self.missing(&place, before + 1, version - 1);
        } else if version <= before {
            self.fault(&place, "the event is out of order in its stream");
        } else if chain::link(&link, version, &stored.hashed_fields()) != stored.link {
            self.fault(&place, "the event's facts do not match its link in the hash chain");
        }

        self.found.erased += u64::from(stored.content.is_none());
        self.erasures.event(stored);
        place
    }

    /// Reports versions `first..=last` of the stream of `neighbour` as removed.
    fn missing(&mut self, neighbour: &Fault, first: StreamVersion, last: StreamVersion) {
        let beside = |gap: &(Position, Position)| {
            [gap.0 - 1, gap.1 + 1].map(Some).contains(&neighbour.position)
        };
        let fits = |gap: &(Position, Position)| gap.1 - gap.0 == last - first;
        let gap =
            self.gaps.iter().rposition(|gap| fits(gap) && (beside(gap) || self.gaps.len() == 1));
        let position = gap.map(|index| self.gaps.remove(index).0);
        self.fault(
            &Fault { position, version: Some(first), ..neighbour.clone() },
            removed(last - first + 1),
        );
    }

    async fn finish(
        &mut self,
        db: &Transaction<'_>,
        tenant: TenantId,
        head: Position,
    ) -> Result<()> {
        if self.position < head {
            self.gaps.push((self.position + 1, head));
        }
        let heads = "select stream, device, source, revision, version, link from streams where tenant = $1 order by stream";
        for row in sql::query(db, heads, &[&tenant]).await?.all()? {
            let StreamRow { stream: id, device, source, revision, version, link } = row;
            let empty = || {
                let place = Fault { stream: Some(id), ..Fault::default() };
                ChainTip { version: StreamVersion::ZERO, link: chain::genesis(id).into(), place }
            };
            let tip = self.tips.remove(&id).unwrap_or_else(empty);
            self.found.streams += 1;
            if (Stream { device, source, revision }).id() != id {
                self.fault(&tip.place, "the stream's device, source or revision was changed");
            } else if tip.version < version {
                self.missing(&tip.place, tip.version + 1, version);
            } else if tip.version > version || tip.link != link {
                self.fault(&tip.place, "the stream's recorded head does not match its last event");
            }
        }
        for tip in std::mem::take(&mut self.tips).into_values() {
            self.fault(&tip.place, "the event's stream is not recorded");
        }
        for fault in Vec::from_iter(self.erasures.faults().take(MAX_FAULTS)) {
            self.fault(&fault, &fault.reason);
        }
        for (first, last) in std::mem::take(&mut self.gaps) {
            self.fault(
                &Fault { position: Some(first), ..Fault::default() },
                removed(last - first + 1),
            );
        }
        Ok(())
    }
}

fn removed(count: i64) -> String {
    match count {
        1 => "the event was removed".into(),
        count => format!("{count} events were removed, starting here"),
    }
}

pub(crate) async fn content_fault(
    db: &Transaction<'_>,
    tenant: TenantId,
    stored: &EventRow<'_>,
) -> Result<Option<&'static str>> {
    let Some(json) = stored.content else { return Ok(None) };
    let salt = stored.salt.unwrap_or_default();
    if chain::content_digest(salt, json) != stored.digest {
        return Ok(Some("the event's content was changed"));
    }
    let Some(content) = read::parse_content(json) else {
        return Ok(Some("the event's content cannot be read"));
    };
    for blob in content.blobs() {
        let bytes = read::blob(db, tenant, stored.position, blob).await?;
        if bytes.is_none_or(|bytes| chain::blob_ref(salt, &bytes) != *blob) {
            return Ok(Some("an image or long text of the event was changed or removed"));
        }
    }
    Ok(None)
}

async fn check_originals(
    db: &Transaction<'_>,
    tenant: TenantId,
    verifier: &mut Verifier,
) -> Result<()> {
    let cursors = "select origin, session, parts, erased, stream from cursors where tenant = $1 order by origin";
    let parts = "select digest, bytes from originals where tenant = $1 and origin = $2 and part between $3 and $4";
    let erased_streams = verifier.erasures.streams();
    let cursors = sql::query(db, cursors, &[&tenant]).await?;
    for (origin, session, count, is_erased, stream) in
        cursors.all::<(StreamId, Option<SessionId>, i32, bool, StreamId)>()?
    {
        let was_erased = session
            .is_some_and(|session| verifier.erasures.sessions.contains(&session))
            || [origin, stream].iter().any(|stream| erased_streams.contains(stream));
        if is_erased && was_erased {
            continue;
        }
        let mut intact = 0;
        for first in (1..=count).step_by(ORIGINALS_AT_ONCE as usize) {
            let rows = sql::query(
                db,
                parts,
                &[&tenant, &origin, &first, &(first + ORIGINALS_AT_ONCE - 1)],
            )
            .await?;
            let rows = rows.all::<(&[u8], &[u8])>()?;
            intact += rows.iter().filter(|(digest, bytes)| blake3::hash(bytes) == **digest).count();
        }
        if intact != count as usize {
            let place = Fault { stream: Some(origin), session, ..Fault::default() };
            verifier.fault(&place, "the kept copy of the vendor's file was changed or removed");
        }
    }
    Ok(())
}
