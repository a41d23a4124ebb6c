//! Seals: the heads of all streams, signed, to be kept where the database's owner cannot reach.

use annals_domain::{DeviceId, SessionId, StreamId, StreamVersion, TenantId, Timestamp};
use chrono::SubsecRound;
use serde::{Deserialize, Serialize};

use super::Fault;
use crate::{
    DeviceKey, Result, Store,
    replica::StreamHead,
    signing,
    sql::{self, Transaction},
};

const FORMAT: u32 = 1;

/// What a log held at one moment. It has ids and hashes, and nothing that anyone wrote.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seal {
    annals_seal: u32,
    /// The device that made it.
    pub device: DeviceId,
    /// That device's key.
    pub public_key: String,
    /// When, by that device's clock.
    pub at: Timestamp,
    streams: Vec<SealedHead>,
    signature: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SealedHead {
    stream: StreamId,
    /// The session of its last event, to say what was lost if the whole stream is gone.
    session: SessionId,
    version: StreamVersion,
    link: String,
}

/// Why a file cannot serve as a seal.
#[derive(Debug, thiserror::Error)]
pub enum SealError {
    /// It is something else.
    #[error("this is not a seal ({0}). Give a file that `annals seal` printed")]
    Unreadable(serde_json::Error),
    /// A later release wrote it.
    #[error("this seal is in format {0}, which a newer Annals wrote. Upgrade Annals")]
    Newer(u32),
}

impl Seal {
    /// Reads a seal, however it was indented or saved.
    pub fn parse(json: &str) -> Result<Self, SealError> {
        #[derive(Deserialize)]
        struct Versioned {
            annals_seal: u32,
        }
        let json = annals_domain::text::without_bom(json);
        match serde_json::from_str(json).map_err(SealError::Unreadable)? {
            Versioned { annals_seal } if annals_seal > FORMAT => Err(SealError::Newer(annals_seal)),
            _ => serde_json::from_str(json).map_err(SealError::Unreadable),
        }
    }

    /// How many events it covers.
    pub fn events(&self) -> i64 {
        self.streams.iter().fold(0, |events, head| events.saturating_add(head.version.0))
    }

    /// Whether its signature is valid.
    pub fn is_intact(&self) -> bool {
        signing::is_signed(&self.public_key, &self.digest(), &self.signature)
    }

    /// The stream heads that it covers.
    pub fn heads(&self) -> Vec<StreamHead> {
        let head = |SealedHead { stream, version, link, .. }: &SealedHead| StreamHead {
            stream: *stream,
            device: self.device,
            version: *version,
            link: link.clone(),
        };
        self.streams.iter().map(head).collect()
    }

    fn digest(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new_derive_key("annals seal 1");
        hasher.update(self.device.0.as_bytes()).update(&self.at.timestamp_micros().to_be_bytes());
        for SealedHead { stream, session, version, link } in &self.streams {
            hasher.update(stream.0.as_bytes()).update(session.0.as_bytes());
            hasher
                .update(&version.0.to_be_bytes())
                .update(blake3::hash(link.as_bytes()).as_bytes());
        }
        hasher.finalize()
    }

    /// Where the log no longer holds what was sealed. Its chains must have been checked too.
    pub(super) async fn faults(
        &self,
        db: &Transaction<'_>,
        tenant: TenantId,
    ) -> Result<Vec<Fault>> {
        if !self.is_intact() {
            let reason = "the seal does not match its signature, so it was changed".into();
            return Ok(vec![Fault { reason, ..Fault::default() }]);
        }
        let (streams, versions): (Vec<_>, Vec<_>) =
            self.streams.iter().map(|head| (head.stream, head.version)).unzip();
        let query = "select e.version, e.link from unnest($2::uuid[], $3::bigint[]) with ordinality s (stream, version, number)
            left join lateral (
                select version, link from events where tenant = $1 and stream = s.stream and version <= s.version
                    and version / 32 <= s.version / 32
                order by version / 32 desc, version desc limit 1) e on true
            order by number";
        let rows = sql::query(db, query, &[&tenant, &streams, &versions]).await?;
        let rows = rows.all::<(Option<StreamVersion>, Option<&[u8]>)>()?;
        let faults = self.streams.iter().zip(rows).filter_map(|(head, (version, link))| {
            let reason = match version {
                None => format!("all {} sealed events of this stream are gone", head.version),
                Some(reached) if reached < head.version => {
                    format!("the stream had {} events when sealed, and has {reached}", head.version)
                }
                Some(_) if hex::encode(link.unwrap_or_default()) != head.link => {
                    "the stream was rewritten after it was sealed".into()
                }
                Some(_) => return None,
            };
            let (stream, session) = (Some(head.stream), Some(head.session));
            Some(Fault { stream, session, reason, ..Fault::default() })
        });
        Ok(faults.collect())
    }
}

/// Signs the head of every stream in the log.
pub async fn seal_all_streams(
    store: &Store,
    device: DeviceId,
    key: &DeviceKey,
    now: Timestamp,
) -> Result<Seal> {
    seal_streams(store, None, device, key, now).await
}

/// Signs the heads of the streams that `device` itself writes.
pub async fn seal_own_streams(
    store: &Store,
    device: DeviceId,
    key: &DeviceKey,
    now: Timestamp,
) -> Result<Seal> {
    seal_streams(store, Some(device), device, key, now).await
}

async fn seal_streams(
    store: &Store,
    writer: Option<DeviceId>,
    device: DeviceId,
    key: &DeviceKey,
    now: Timestamp,
) -> Result<Seal> {
    let query = "select s.stream, e.session, s.version, s.link from streams s, lateral (
            select session from events where tenant = $1 and stream = s.stream and version = s.version
                and version / 32 = s.version / 32 limit 1) e
        where s.tenant = $1 and ($2::uuid is null or s.device = $2) order by s.stream";
    let rows = store.query(query, &[&store.tenant(), &writer]).await?;
    let heads =
        rows.all::<(_, _, _, &[u8])>()?.into_iter().map(|(stream, session, version, link)| {
            SealedHead { stream, session, version, link: hex::encode(link) }
        });
    let unsigned = Seal {
        annals_seal: FORMAT,
        device,
        public_key: key.public(),
        at: now.trunc_subsecs(6),
        streams: heads.collect(),
        signature: String::new(),
    };
    Ok(Seal { signature: key.sign(&unsigned.digest()), ..unsigned })
}
