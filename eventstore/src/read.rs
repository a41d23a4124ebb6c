//! Reading events back.

use annals_domain::{
    BlobRef, Content, Event, Fact, Place, Position, SessionId, StreamId, TenantId, Timestamp,
};
use tokio_postgres::Row;

use crate::{
    Error, Result, Store,
    chain::Permanent,
    sql::{self, GenericClient, JsonBytes},
};

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "select position, stream, version, session, key, at, clock, line, schema, facts, digest, link, salt, content, replaced_by,
            (select content from events r where event.replaced_by is not null and r.tenant = event.tenant and r.position = event.replaced_by) ",
            $rest
        )
    };
}

/// An event, as the log holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    /// Its place in this log, from 1.
    pub position: i64,
    /// With `version`, its name in any log.
    pub stream: StreamId,
    /// Its place in the stream, from 1.
    pub version: i64,
    /// Whether its content was erased, and is now empty.
    pub erased: bool,
    /// The event. Long content is only a preview until [`Store::load_whole`].
    pub event: Event,
}

impl Recorded {
    pub(crate) fn new(position: i64, stream: StreamId, version: i64, mut event: Event) -> Self {
        let erased = event.content.withheld;
        if erased {
            event.content = Content::default();
        }
        Self { position, stream, version, erased, event }
    }
}

/// A row of `events`, undecoded.
pub(crate) struct Stored<'a> {
    pub position: i64,
    pub stream: StreamId,
    pub version: i64,
    pub permanent: Permanent<'a>,
    pub link: &'a [u8],
    pub salt: Option<&'a [u8]>,
    pub content: Option<&'a [u8]>,
    /// Where the content is, less a secret, if it was redacted.
    pub replaced_by: Option<i64>,
    /// That content.
    pub cleaned: Option<&'a [u8]>,
}

impl<'a> From<&'a Row> for Stored<'a> {
    fn from(row: &'a Row) -> Self {
        Self {
            position: row.get(0),
            stream: row.get(1),
            version: row.get(2),
            permanent: Permanent {
                session: row.get(3),
                key: row.get(4),
                at: row.get(5),
                place: Place { clock: row.get(6), line: row.get(7) },
                schema: row.get(8),
                facts: row.get::<_, JsonBytes>(9).0,
                digest: row.get(10),
            },
            link: row.get(11),
            salt: row.get(12),
            content: row.get(13),
            replaced_by: row.get(14),
            cleaned: row.get(15),
        }
    }
}

pub(crate) fn decode(row: &Row) -> Result<Recorded> {
    let Stored { position, stream, version, permanent, content, cleaned, .. } = row.into();
    let Permanent { session, key, at, place, schema, facts, .. } = permanent;
    let fact = Fact::decode(schema, facts);
    let erased = || Content { withheld: true, ..Content::default() };
    let content = content.or(cleaned).map_or_else(erased, decode_content);
    Ok(Recorded::new(position, stream, version, Event { session, key, at, place, fact, content }))
}

/// Damage to one event's content must not keep the rest of the log from being read.
pub(crate) fn decode_content(json: &[u8]) -> Content {
    parse_content(json).unwrap_or_else(|| {
        Content::text("[This content is damaged. `annals verify` has the details.]")
    })
}

pub(crate) fn parse_content(json: &[u8]) -> Option<Content> {
    // Checking the text once is quicker than having the parser check each string.
    serde_json::from_str(str::from_utf8(json).ok()?).ok()
}

fn damaged(position: i64) -> Error {
    Error::Damaged(format!("event {position} of the log"))
}

/// The rows after `after`, through `through`.
pub(crate) async fn rows_between(
    db: &impl GenericClient,
    tenant: TenantId,
    after: i64,
    through: i64,
) -> Result<Vec<Row>> {
    let query = select_events!(
        "from events event where tenant = $1 and position > $2 and position <= $3 order by position"
    );
    sql::query(db, query, &[&tenant, &after, &through]).await
}

/// The rows of a stream after one version, through another.
pub(crate) async fn rows_of_stream(
    db: &impl GenericClient,
    tenant: TenantId,
    stream: StreamId,
    (after, through): (i64, i64),
) -> Result<Vec<Row>> {
    let query = select_events!(
        "from events event where tenant = $1 and stream = $2 and version > $3 and version <= $4
            and version / 32 between $3 / 32 and $4 / 32 order by version"
    );
    sql::query(db, query, &[&tenant, &stream, &after, &through]).await
}

/// The bytes of a blob; `None` if it is missing or cannot be unpacked.
pub(crate) async fn blob(
    db: &impl GenericClient,
    tenant: TenantId,
    position: i64,
    blob: &BlobRef,
) -> Result<Option<Vec<u8>>> {
    let query = "select bytes from blobs where tenant = $1 and name = $3
        and position = coalesce((select replaced_by from events where tenant = $1 and position = $2), $2)";
    let rows = sql::query(db, query, &[&tenant, &position, &blob.name]).await?;
    Ok(rows
        .first()
        .and_then(|row| zstd::bulk::decompress(row.get(0), blob.size.try_into().ok()?).ok()))
}

impl Store {
    /// The events after position `after`, through `through`, in order.
    pub async fn read(
        &self,
        db: &impl GenericClient,
        after: i64,
        through: i64,
    ) -> Result<Vec<Recorded>> {
        rows_between(db, self.tenant(), after, through)
            .await?
            .into_iter()
            .map(|row| decode(&row))
            .collect()
    }

    /// The events at `positions`, in the order of the log.
    pub async fn read_at(
        &self,
        db: &impl GenericClient,
        positions: &[i64],
    ) -> Result<Vec<Recorded>> {
        // One by one: with `= any`, a table that has not been analysed yet is read from end to end.
        let query = select_events!(
            "from (select distinct unnest($2::bigint[]) wanted order by 1) positions,
            lateral (select * from events where tenant = $1 and position = wanted limit 1) event"
        );
        sql::query(db, query, &[&self.tenant(), &positions])
            .await?
            .into_iter()
            .map(|row| decode(&row))
            .collect()
    }

    /// The events at `positions`, in the order of the log, with long content loaded in full.
    pub async fn read_whole(&self, positions: &[Position]) -> Result<Vec<Recorded>> {
        self.read_whole_in(&self.client().await?, positions).await
    }

    /// Like [`Self::read_whole`], on a connection that the caller already holds.
    pub async fn read_whole_in(
        &self,
        db: &impl GenericClient,
        positions: &[Position],
    ) -> Result<Vec<Recorded>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let mut events = self.read_at(db, positions).await?;
        for Recorded { position, event, .. } in &mut events {
            self.load_whole(db, *position, &mut event.content).await?;
        }
        Ok(events)
    }

    /// The clock of the latest event that a run of `session` recorded, on any device.
    pub async fn last_live_clock(&self, session: SessionId) -> Result<Option<Timestamp>> {
        let query =
            "select max(clock) from events where tenant = $1 and session = $2 and line = $3";
        let rows = self.query(query, &[&self.tenant(), &session, &Place::LIVE_LINE]).await?;
        Ok(rows.first().and_then(|row| row.get(0)))
    }

    /// Whether a prompt of `session` from `since` or later was imported from a vendor's file.
    pub async fn has_imported_prompt(&self, session: SessionId, since: Timestamp) -> Result<bool> {
        let query = "select from events where tenant = $1 and session = $2 and line <> $3
            and at >= $4 and facts->>'kind' = 'prompt_submitted' limit 1";
        Ok(!self
            .query(query, &[&self.tenant(), &session, &Place::LIVE_LINE, &since])
            .await?
            .is_empty())
    }

    /// The events from the first position through the last of each of `spans`.
    pub async fn read_spans(
        &self,
        db: &impl GenericClient,
        spans: &[(i64, i64)],
    ) -> Result<Vec<Recorded>> {
        let (firsts, lasts): (Vec<i64>, Vec<i64>) = spans.iter().copied().unzip();
        let query = select_events!(
            "from unnest($2::bigint[], $3::bigint[]) span (first, last), lateral (
                select * from events where tenant = $1 and position between first and last offset 0) event"
        );
        sql::query(db, query, &[&self.tenant(), &firsts, &lasts])
            .await?
            .iter()
            .map(decode)
            .collect()
    }

    /// The sessions that have events after position `after`, through `through`.
    pub async fn sessions_between(&self, after: i64, through: i64) -> Result<Vec<SessionId>> {
        let query = "select distinct session from events where tenant = $1 and position > $2 and position <= $3";
        let rows =
            sql::query(&self.client().await?, query, &[&self.tenant(), &after, &through]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// Replaces `content`, that of the event at `position`, with the whole if it is a preview.
    pub async fn load_whole(
        &self,
        db: &impl GenericClient,
        position: i64,
        content: &mut Content,
    ) -> Result<()> {
        if let Some(whole) = &content.whole {
            let written = decode_content(
                &blob(db, self.tenant(), position, whole).await?.unwrap_or_default(),
            );
            *content = Content { images: std::mem::take(&mut content.images), ..written };
        }
        Ok(())
    }

    /// Turns the images of `content` back into what they were on their way into the log.
    pub(crate) async fn load_images(
        &self,
        db: &impl GenericClient,
        position: i64,
        content: &mut Content,
    ) -> Result<()> {
        for image in &mut content.images {
            if let Some(blob) = image.blob.take() {
                image.bytes = self.load_blob(db, position, &blob).await?;
            }
        }
        Ok(())
    }

    /// The bytes of a blob that the event at `position` names.
    pub async fn load_blob(
        &self,
        db: &impl GenericClient,
        position: i64,
        name: &BlobRef,
    ) -> Result<Vec<u8>> {
        blob(db, self.tenant(), position, name).await?.ok_or_else(|| damaged(position))
    }
}
