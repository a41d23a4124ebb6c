//! Writes a bundle. Every stream's hash chain is checked on the way, so nothing damaged is signed.

use std::io::{self, Write};

use annals_domain::{Content, DeviceId, Event, Fact, StreamVersion, Timestamp, secrets::Masker};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    BundleContents, Entry, FORMAT, Header, LineHasher, SourceStream, Trailer, is_portable,
};
use crate::{
    DeviceKey, Error, RecordedEvent, Result, Store, chain,
    encode::is_well_formed,
    read::{self, EventRow},
    sql::{self, Transaction},
    verify::content_fault,
};

const EVENTS_AT_ONCE: i64 = 500;

struct BundleWriter<'a, W> {
    out: &'a mut W,
    lines: LineHasher,
    /// The first write error. Nothing is written after it.
    outcome: io::Result<()>,
}

impl<W: Write> BundleWriter<'_, W> {
    fn line(&mut self, value: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(value).map_err(Error::encoding)?;
        self.lines.add(&line);
        line.push(b'\n');
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(&line);
        }
        Ok(())
    }
}

/// Writes a bundle to `out`. The outer error is the store's, the inner one the writer's.
pub async fn export(
    store: &Store,
    scope: &BundleContents,
    (device, key): (DeviceId, &DeviceKey),
    now: Timestamp,
    out: &mut (impl Write + Send),
) -> Result<io::Result<()>> {
    let mut client = store.client().await?;
    let db = client.snapshot().await?;
    let heads = "select stream, revision, version, link from streams
        where tenant = $1 and stream = any($2) order by revision, stream";
    let rows = sql::query(&db, heads, &[&store.tenant(), &scope.streams]).await?;
    let origin =
        rows.all::<(_, _, _, &[u8])>()?.into_iter().map(|(stream, revision, version, link)| {
            SourceStream { stream, revision, version, link: hex::encode(link) }
        });
    let header = Header {
        annals_bundle: FORMAT,
        schema: Fact::SCHEMA,
        device,
        public_key: key.public(),
        at: now,
        masked: !scope.masker.reveals(),
        sessions: scope.sessions.clone(),
        streams: origin.collect(),
    };

    let mut writer = BundleWriter { out, lines: LineHasher::new(), outcome: Ok(()) };
    writer.line(&header)?;
    for (index, origin) in header.streams.iter().enumerate() {
        export_stream(store, &db, scope, (index, origin), &mut writer).await?;
    }
    writer.line(&Trailer { signature: key.sign(&writer.lines.0.finalize()) })?;
    Ok(writer.outcome)
}

async fn export_stream(
    store: &Store,
    db: &Transaction<'_>,
    scope: &BundleContents,
    (index, origin): (usize, &SourceStream),
    writer: &mut BundleWriter<'_, impl Write>,
) -> Result<()> {
    let damaged = || Error::Damaged(format!("stream {}", origin.stream));
    let mut link = chain::genesis(origin.stream);
    for versions in StreamVersion::ZERO.chunks(origin.version, EVENTS_AT_ONCE) {
        let rows = read::rows_of_stream(db, store.tenant(), origin.stream, versions).await?;
        for stored in rows.all::<EventRow>()? {
            link = chain::link(&link, stored.version, &stored.hashed_fields());
            let recorded = stored.decode();
            if scope.sessions.contains(&recorded.event.session) && is_portable(&recorded.event.fact)
            {
                if content_fault(db, store.tenant(), &stored).await?.is_some() {
                    return Err(damaged());
                }
                writer.line(&entry(store, db, index, &stored, recorded, &scope.masker).await?)?;
            }
        }
        if writer.outcome.is_err() {
            return Ok(());
        }
    }
    if hex::encode(link) == origin.link { Ok(()) } else { Err(damaged()) }
}

async fn entry(
    store: &Store,
    db: &Transaction<'_>,
    stream: usize,
    stored: &EventRow<'_>,
    RecordedEvent { position, erased, event, .. }: RecordedEvent,
    masker: &Masker,
) -> Result<Entry> {
    let Event { session, key, at, place, fact, content } = event;
    let mut content = Content { withheld: erased, ..content };
    store.load_whole(db, position, &mut content).await?;
    store.load_images(db, position, &mut content).await?;
    masker.content(&mut content);
    let images = content.images.iter().map(|it| BASE64_STANDARD.encode(&it.bytes)).collect();
    let (clock, line) = (place.clock, place.line);
    let fact = match str::from_utf8(stored.facts.0) {
        Ok(json) if is_well_formed(json) => RawValue::from_string(json.into()),
        _ => serde_json::value::to_raw_value(&fact),
    };
    let (schema, fact) =
        (Some(stored.schema).filter(|it| *it != Fact::SCHEMA), fact.map_err(Error::encoding)?);
    Ok(Entry { stream, session, key, at, clock, line, schema, fact, content, images })
}
