//! Reading events back.

use annals_domain::{
    BlobRef, Content, Event, Fact, Place, Position, RecordKey, SessionId, StreamId, StreamVersion,
    TenantId, Timestamp,
};

use crate::{
    Error, Result, Store,
    chain::HashedFields,
    row_struct,
    sql::{self, GenericClient, JsonBytes, Rows},
};

macro_rules! select_events {
    ($rest:literal) => {
        concat!(
            "select position, stream, version, session, key, at, clock, line, schema, facts, digest, link, salt, content, replaced_by,
            (select content from events r where event.replaced_by is not null and r.tenant = event.tenant and r.position = event.replaced_by) cleaned ",
            $rest
        )
    };
}

/// An event, as the log holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedEvent {
    /// Its place in this log, from 1.
    pub position: Position,
    /// Its stream, which together with `version` identifies it in any log.
    pub stream: StreamId,
    /// Its place in the stream, from 1.
    pub version: StreamVersion,
    /// Whether its content was erased, and is now empty.
    pub erased: bool,
    /// The event. Long content is only a preview until [`Store::load_whole`].
    pub event: Event,
}

impl RecordedEvent {
    pub(crate) fn new(
        position: Position,
        stream: StreamId,
        version: StreamVersion,
        mut event: Event,
    ) -> Self {
        let erased = event.content.withheld;
        if erased {
            event.content = Content::default();
        }
        Self { position, stream, version, erased, event }
    }
}

row_struct! {
    /// A row of `events`, not yet decoded.
    #[derive(Clone, Copy)]
    pub(crate) struct EventRow<'a> {
        pub position: Position,
        pub stream: StreamId,
        pub version: StreamVersion,
        pub session: SessionId,
        pub key: RecordKey,
        pub at: Timestamp,
        pub clock: Timestamp,
        pub line: i64,
        pub schema: i16,
        pub facts: JsonBytes<'a>,
        pub digest: &'a [u8],
        pub link: &'a [u8],
        pub salt: Option<&'a [u8]>,
        pub content: Option<&'a [u8]>,
        /// If the event was redacted, the event that has its content without the secret.
        pub replaced_by: Option<Position>,
        /// That event's content.
        pub cleaned: Option<&'a [u8]>,
    }
}

impl<'a> EventRow<'a> {
    pub fn hashed_fields(&self) -> HashedFields<'a> {
        let Self { session, key, at, clock, line, schema, facts, digest, .. } = *self;
        HashedFields {
            session,
            key,
            at,
            place: Place { clock, line },
            schema,
            facts: facts.0,
            digest,
        }
    }

    pub fn decode(&self) -> RecordedEvent {
        let HashedFields { session, key, at, place, schema, facts, .. } = self.hashed_fields();
        let erased = || Content { withheld: true, ..Content::default() };
        let content = self.content.or(self.cleaned).map_or_else(erased, decode_content);
        let event = Event { session, key, at, place, fact: Fact::decode(schema, facts), content };
        RecordedEvent::new(self.position, self.stream, self.version, event)
    }
}

fn decode_all(rows: &Rows) -> Result<Vec<RecordedEvent>> {
    Ok(rows.all()?.iter().map(EventRow::decode).collect())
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

fn damaged(position: Position) -> Error {
    Error::Damaged(format!("event {position} of the log"))
}

/// The rows after `after`, through `through`.
pub(crate) async fn rows_between(
    db: &impl GenericClient,
    tenant: TenantId,
    after: Position,
    through: Position,
) -> Result<Rows> {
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
    (after, through): (StreamVersion, StreamVersion),
) -> Result<Rows> {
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
    position: Position,
    blob: &BlobRef,
) -> Result<Option<Vec<u8>>> {
    let query = "select bytes from blobs where tenant = $1 and name = $3
        and position = coalesce((select replaced_by from events where tenant = $1 and position = $2), $2)";
    let rows = sql::query(db, query, &[&tenant, &position, &blob.name]).await?;
    Ok(rows
        .first_value()?
        .and_then(|packed| zstd::bulk::decompress(packed, blob.size.try_into().ok()?).ok()))
}

impl Store {
    /// The events after position `after`, through `through`, in order.
    pub async fn read(
        &self,
        db: &impl GenericClient,
        after: Position,
        through: Position,
    ) -> Result<Vec<RecordedEvent>> {
        decode_all(&rows_between(db, self.tenant(), after, through).await?)
    }

    /// The events at `positions`, in the order of the log.
    pub async fn read_at(
        &self,
        db: &impl GenericClient,
        positions: &[Position],
    ) -> Result<Vec<RecordedEvent>> {
        // Looked up one by one: with `= any`, a table that has not been analysed yet is scanned
        // whole.
        let query = select_events!(
            "from (select distinct unnest($2::bigint[]) wanted order by 1) positions,
            lateral (select * from events where tenant = $1 and position = wanted limit 1) event"
        );
        decode_all(&sql::query(db, query, &[&self.tenant(), &positions]).await?)
    }

    /// The events at `positions`, in the order of the log, with long content loaded in full.
    pub async fn read_whole(&self, positions: &[Position]) -> Result<Vec<RecordedEvent>> {
        self.read_whole_in(&self.client().await?, positions).await
    }

    /// Like [`Self::read_whole`], on a connection that the caller already holds.
    pub async fn read_whole_in(
        &self,
        db: &impl GenericClient,
        positions: &[Position],
    ) -> Result<Vec<RecordedEvent>> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let mut events = self.read_at(db, positions).await?;
        for RecordedEvent { position, event, .. } in &mut events {
            self.load_whole(db, *position, &mut event.content).await?;
        }
        Ok(events)
    }

    /// The event that has this `version` of `stream`.
    pub async fn read_version(
        &self,
        db: &impl GenericClient,
        stream: StreamId,
        version: StreamVersion,
    ) -> Result<Option<RecordedEvent>> {
        Ok(decode_all(&rows_of_stream(db, self.tenant(), stream, (version - 1, version)).await?)?
            .pop())
    }

    /// The clock of the latest event that a run of `session` recorded, on any device.
    pub async fn last_live_clock(&self, session: SessionId) -> Result<Option<Timestamp>> {
        let query =
            "select max(clock) from events where tenant = $1 and session = $2 and line = $3";
        let rows = self.query(query, &[&self.tenant(), &session, &Place::LIVE_LINE]).await?;
        rows.value()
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

    /// The events in each of `spans`, which give a first and a last position. One is left out without
    /// being decoded if `is_wanted` refuses the JSON of both its facts and its content.
    pub async fn read_spans(
        &self,
        db: &impl GenericClient,
        spans: &[(Position, Position)],
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<RecordedEvent>> {
        let (firsts, lasts): (Vec<Position>, Vec<Position>) = spans.iter().copied().unzip();
        let query = select_events!(
            "from unnest($2::bigint[], $3::bigint[]) span (first, last), lateral (
                select * from events where tenant = $1 and position between first and last offset 0) event"
        );
        let mut events = Vec::new();
        // In chunks, so that this is done while PostgreSQL is still sending.
        let sift = |rows: Rows| {
            let rows = rows.all::<EventRow>()?;
            let wanted = rows.iter().filter(|row| {
                row.content.or(row.cleaned).is_some_and(&is_wanted) || is_wanted(row.facts.0)
            });
            events.extend(wanted.map(EventRow::decode));
            Ok(())
        };
        sql::for_each_chunk(db, query, &[&self.tenant(), &firsts, &lasts], sift).await?;
        Ok(events)
    }

    /// The sessions that have events after position `after`, through `through`.
    pub async fn sessions_between(
        &self,
        after: Position,
        through: Position,
    ) -> Result<Vec<SessionId>> {
        let query = "select distinct session from events where tenant = $1 and position > $2 and position <= $3";
        self.query(query, &[&self.tenant(), &after, &through]).await?.column()
    }

    /// If `content`, which belongs to the event at `position`, is a preview, replaces it with the
    /// whole.
    pub async fn load_whole(
        &self,
        db: &impl GenericClient,
        position: Position,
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

    /// Loads the bytes of each image in `content` from its blob.
    pub async fn load_images(
        &self,
        db: &impl GenericClient,
        position: Position,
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
        position: Position,
        name: &BlobRef,
    ) -> Result<Vec<u8>> {
        blob(db, self.tenant(), position, name).await?.ok_or_else(|| damaged(position))
    }
}
