//! Writes a bundle, checking the chain of every stream on the way: a device signs nothing damaged.

use std::io::{self, Write};

use annals_domain::{Content, DeviceId, Event, Fact, Timestamp, secrets::Masker};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use super::{Bundling, Cited, Entry, FORMAT, Header, Lines, Trailer, travels};
use crate::{
    DeviceKey, Error, Recorded, Result, Store, chain,
    read::{self, Stored},
    sql::{self, Transaction},
    verify::content_fault,
};

const EVENTS_AT_ONCE: i64 = 500;

struct Writer<'a, W> {
    out: &'a mut W,
    lines: Lines,
    /// The first failure to write, after which nothing more is.
    outcome: io::Result<()>,
}

impl<W: Write> Writer<'_, W> {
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

impl Store {
    /// Writes a bundle to `out`. The outer error is the store's, the inner one the writer's.
    pub async fn export_bundle(
        &self,
        what: &Bundling,
        (device, key): (DeviceId, &DeviceKey),
        now: Timestamp,
        out: &mut (impl Write + Send),
    ) -> Result<io::Result<()>> {
        let mut client = self.client().await?;
        let db = client.snapshot().await?;
        let heads = "select stream, revision, version, link from streams
            where tenant = $1 and stream = any($2) order by revision, stream";
        let rows = sql::query(&db, heads, &[&self.tenant(), &what.streams]).await?;
        let cited = rows.iter().map(|row| Cited {
            stream: row.get(0),
            revision: row.get(1),
            version: row.get(2),
            link: hex::encode(row.get::<_, &[u8]>(3)),
        });
        let header = Header {
            annals_bundle: FORMAT,
            schema: Fact::SCHEMA,
            device,
            public_key: key.public(),
            at: now,
            masked: !what.masker.reveals(),
            sessions: what.sessions.clone(),
            streams: cited.collect(),
        };

        let mut writer = Writer { out, lines: Lines::new(), outcome: Ok(()) };
        writer.line(&header)?;
        for (index, cited) in header.streams.iter().enumerate() {
            self.export_stream(&db, what, (index, cited), &mut writer).await?;
        }
        writer.line(&Trailer { signature: key.sign(&writer.lines.0.finalize()) })?;
        Ok(writer.outcome)
    }

    async fn export_stream(
        &self,
        db: &Transaction<'_>,
        what: &Bundling,
        (index, cited): (usize, &Cited),
        writer: &mut Writer<'_, impl Write>,
    ) -> Result<()> {
        let damaged = || Error::Damaged(format!("stream {}", cited.stream));
        let mut link = chain::genesis(cited.stream);
        for after in (0..cited.version).step_by(EVENTS_AT_ONCE as usize) {
            let versions = (after, after + EVENTS_AT_ONCE);
            for row in read::rows_of_stream(db, self.tenant(), cited.stream, versions).await? {
                let stored = Stored::from(&row);
                link = chain::link(&link, stored.version, &stored.permanent);
                let recorded = read::decode(&row)?;
                if what.sessions.contains(&recorded.event.session) && travels(&recorded.event.fact)
                {
                    if content_fault(db, self.tenant(), &stored).await?.is_some() {
                        return Err(damaged());
                    }
                    writer.line(&self.entry(db, index, recorded, &what.masker).await?)?;
                }
            }
            if writer.outcome.is_err() {
                return Ok(());
            }
        }
        if hex::encode(link) == cited.link { Ok(()) } else { Err(damaged()) }
    }

    async fn entry(
        &self,
        db: &Transaction<'_>,
        stream: usize,
        Recorded { position, erased, event, .. }: Recorded,
        masker: &Masker,
    ) -> Result<Entry> {
        let Event { session, key, at, place, fact, content } = event;
        let mut content = Content { withheld: erased, ..content };
        self.load_whole(db, position, &mut content).await?;
        self.load_images(db, position, &mut content).await?;
        masker.content(&mut content);
        let images = content.images.iter().map(|it| BASE64_STANDARD.encode(&it.bytes)).collect();
        let (clock, line) = (place.clock, place.line);
        Ok(Entry { stream, session, key, at, clock, line, fact, content, images })
    }
}
