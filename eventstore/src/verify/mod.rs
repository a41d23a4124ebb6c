//! Checks that the log is as it was written.

mod erasures;
mod seals;

use std::collections::HashMap;

use annals_domain::{SessionId, StreamId, TenantId};
pub use seals::{Seal, SealError};

use crate::{
    Result, Store, Stream, chain,
    read::{self, Stored},
    sql::{self, Transaction},
};

const EVENTS_AT_ONCE: i64 = 2000;
const ORIGINALS_AT_ONCE: i32 = 8;
const MAX_FAULTS: usize = 1000;

/// What [`Store::verify`] found.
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

/// One place where the log is not as it was written. Each field is there where it is known.
#[derive(Clone, Debug, Default)]
pub struct Fault {
    /// The position in the log.
    pub position: Option<i64>,
    /// The stream.
    pub stream: Option<StreamId>,
    /// The version in the stream.
    pub version: Option<i64>,
    /// The session.
    pub session: Option<SessionId>,
    /// What is wrong.
    pub reason: String,
}

/// Where a stream's chain has got to.
struct Tip {
    version: i64,
    link: Vec<u8>,
    /// Where its last event is.
    place: Fault,
}

#[derive(Default)]
struct Walk {
    found: Verification,
    position: i64,
    tips: HashMap<StreamId, Tip>,
    erasures: erasures::Erasures,
    /// Runs of missing positions, until a stream turns out to lack as many events.
    gaps: Vec<(i64, i64)>,
}

impl Store {
    /// Recomputes every hash, and checks that no event, blob or original is missing.
    ///
    /// This shows accident and careless tampering. Someone who can write to the database and
    /// recomputes the hashes is caught only by [`Store::verify_against`] a seal.
    pub async fn verify(&self) -> Result<Verification> {
        self.verify_against(&[]).await
    }

    /// The same, and checks that the log still holds everything that `seals` vouch for.
    pub async fn verify_against(&self, seals: &[Seal]) -> Result<Verification> {
        let tenant = self.tenant();
        let mut client = self.client().await?;
        let db = client.snapshot().await?;
        let head = self.head_in(&db).await?;

        let mut walk = Walk::default();
        let next = "select min(position) from events where tenant = $1 and position > $2";
        let mut after = i64::MIN;
        while let Some(first) =
            db.query_one(next, &[&tenant, &after]).await?.get::<_, Option<i64>>(0)
        {
            after = first.saturating_add(EVENTS_AT_ONCE);
            for row in read::rows_between(&db, tenant, first - 1, after).await? {
                let stored = Stored::from(&row);
                let place = walk.event(&stored, head);
                if let Some(reason) = content_fault(&db, tenant, &stored).await? {
                    walk.fault(&place, reason);
                }
            }
        }
        walk.finish(&db, tenant, head).await?;
        check_originals(&db, tenant, &mut walk).await?;
        for seal in seals {
            for fault in seal.faults(&db, tenant).await? {
                walk.fault(&fault, &fault.reason);
            }
        }
        Ok(walk.found)
    }
}

impl Walk {
    fn fault(&mut self, place: &Fault, reason: impl Into<String>) {
        if self.found.faults.len() < MAX_FAULTS {
            self.found.faults.push(Fault { reason: reason.into(), ..place.clone() });
        }
    }

    fn event(&mut self, stored: &Stored, head: i64) -> Fault {
        let Stored { position, stream, version, permanent, .. } = *stored;
        let session = permanent.session;
        let place = Fault {
            position: Some(position),
            stream: Some(stream),
            version: Some(version),
            session: Some(session),
            reason: String::new(),
        };
        self.found.events += 1;
        if !(1..=head).contains(&position) {
            self.fault(&place, "the event lies outside the log, so it was added by other means");
        } else if position > self.position + 1 {
            self.gaps.push((self.position + 1, position - 1));
        }
        self.position = position.clamp(self.position, head);

        // The stored link carries the chain on, so that one fault is reported once.
        let tip = Tip { version, link: stored.link.into(), place: place.clone() };
        let (before, link) = match self.tips.insert(stream, tip) {
            Some(tip) => (tip.version, tip.link),
            None => (0, chain::genesis(stream).into()),
        };
        if version > before.saturating_add(1) {
            self.missing(&place, before + 1, version - 1);
        } else if version <= before {
            self.fault(&place, "the event is out of order in its stream");
        } else if chain::link(&link, version, &permanent) != stored.link {
            self.fault(&place, "the event's facts do not match its link in the hash chain");
        }

        self.found.erased += u64::from(stored.content.is_none());
        self.erasures.event(stored);
        place
    }

    /// Reports versions `first..=last` of the stream of `neighbour` as removed.
    fn missing(&mut self, neighbour: &Fault, first: i64, last: i64) {
        let beside =
            |gap: &(i64, i64)| [gap.0 - 1, gap.1 + 1].map(Some).contains(&neighbour.position);
        let fits = |gap: &(i64, i64)| gap.1 - gap.0 == last - first;
        let gap =
            self.gaps.iter().rposition(|gap| fits(gap) && (beside(gap) || self.gaps.len() == 1));
        let position = gap.map(|index| self.gaps.remove(index).0);
        self.fault(
            &Fault { position, version: Some(first), ..neighbour.clone() },
            removed(first, last),
        );
    }

    async fn finish(&mut self, db: &Transaction<'_>, tenant: TenantId, head: i64) -> Result<()> {
        if self.position < head {
            self.gaps.push((self.position + 1, head));
        }
        let heads = "select stream, device, source, revision, version, link from streams where tenant = $1 order by stream";
        for row in sql::query(db, heads, &[&tenant]).await? {
            let (id, version): (StreamId, i64) = (row.get(0), row.get(4));
            let empty = || {
                let place = Fault { stream: Some(id), ..Fault::default() };
                Tip { version: 0, link: chain::genesis(id).into(), place }
            };
            let tip = self.tips.remove(&id).unwrap_or_else(empty);
            self.found.streams += 1;
            if (Stream { device: row.get(1), source: row.get(2), revision: row.get(3) }).id() != id
            {
                self.fault(&tip.place, "the stream's device, source or revision was changed");
            } else if tip.version < version {
                self.missing(&tip.place, tip.version + 1, version);
            } else if tip.version > version || tip.link != row.get::<_, &[u8]>(5) {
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
            self.fault(&Fault { position: Some(first), ..Fault::default() }, removed(first, last));
        }
        Ok(())
    }
}

fn removed(first: i64, last: i64) -> String {
    match last - first + 1 {
        1 => "the event was removed".into(),
        count => format!("{count} events were removed, starting here"),
    }
}

pub(crate) async fn content_fault(
    db: &Transaction<'_>,
    tenant: TenantId,
    stored: &Stored<'_>,
) -> Result<Option<&'static str>> {
    let Some(json) = stored.content else { return Ok(None) };
    let salt = stored.salt.unwrap_or_default();
    if chain::content_digest(salt, json) != stored.permanent.digest {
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

async fn check_originals(db: &Transaction<'_>, tenant: TenantId, walk: &mut Walk) -> Result<()> {
    let cursors = "select origin, session, parts, erased, stream from cursors where tenant = $1 order by origin";
    let parts = "select digest, bytes from originals where tenant = $1 and origin = $2 and part between $3 and $4";
    let erased_streams = walk.erasures.streams();
    for cursor in sql::query(db, cursors, &[&tenant]).await? {
        let (origin, count): (StreamId, i32) = (cursor.get(0), cursor.get(2));
        let session: Option<SessionId> = cursor.get(1);
        let was_erased = session.is_some_and(|session| walk.erasures.sessions.contains(&session))
            || [origin, cursor.get(4)].iter().any(|stream| erased_streams.contains(stream));
        if cursor.get(3) && was_erased {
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
            intact += rows
                .iter()
                .filter(|row| blake3::hash(row.get(1)) == *row.get::<_, &[u8]>(0))
                .count();
        }
        if intact != count as usize {
            let place = Fault { stream: Some(origin), session, ..Fault::default() };
            walk.fault(&place, "the kept copy of the vendor's file was changed or removed");
        }
    }
    Ok(())
}
