//! Finds the events of one log that another lacks: compare heads, plan, transfer.

use std::collections::HashMap;

use annals_domain::{DeviceId, StreamId, StreamVersion};
use annals_eventstore::{
    Store, replica,
    replica::{Batch, BatchRequest, StreamHead, SyncCursor, Window},
};

use crate::{
    Error, Result,
    error::blocking,
    wire::{Grant, VerifiedCopy},
};

/// A log that can be read from, here or on the server.
pub(crate) trait LogSource {
    async fn window(&self, after: &SyncCursor) -> Result<Option<Window>>;
    /// A packed [`Batch`].
    async fn batch(&self, wanted: &BatchRequest) -> Result<Vec<u8>>;
}

impl LogSource for Store {
    async fn window(&self, after: &SyncCursor) -> Result<Option<Window>> {
        Ok(replica::window(self, after).await?)
    }

    async fn batch(&self, wanted: &BatchRequest) -> Result<Vec<u8>> {
        packed_batch(self, wanted).await
    }
}

/// [`replica::read_batch`], packed for the wire.
pub async fn packed_batch(store: &Store, wanted: &BatchRequest) -> Result<Vec<u8>> {
    let batch = replica::read_batch(store, wanted).await?;
    Ok(blocking(move || batch.pack()).await??)
}

/// The streams of `offered` of which the receiver lacks events, each with the version that it has.
/// `held` is [`replica::heads_within`] the offer. If the receiver is a stream's `writer`, any event
/// that it lacks is a fork.
pub(crate) fn plan(
    offered: &[StreamHead],
    held: &[StreamHead],
    writer: Option<DeviceId>,
) -> Result<Vec<(StreamId, StreamVersion)>> {
    let held = HashMap::<_, _>::from_iter(held.iter().map(|head| (head.stream, head)));
    let wanted = offered.iter().filter_map(|offer| match held.get(&offer.stream) {
        Some(held) if held.version >= offer.version => {
            (held.link != offer.link).then_some(Err(Error::Fork(offer.stream)))
        }
        _ if writer == Some(offer.device) => Some(Err(Error::Fork(offer.stream))),
        held => Some(Ok((offer.stream, held.map_or(StreamVersion::ZERO, |held| held.version)))),
    });
    wanted.collect()
}

/// Reads the whole copy of `grant` from `source`, and checks it against its owner's signature.
pub(crate) async fn verify_copy(source: &impl LogSource, grant: &Grant) -> Result<VerifiedCopy> {
    let faulty = |fault: &str| {
        Error::Refused(422, format!("The copy does not match its owner's signature: {fault}"))
    };
    let certificate = grant
        .certificate
        .as_ref()
        .ok_or_else(|| Error::Refused(404, "That replay is not granted".into()))?;
    let statement = certificate.statement().ok_or_else(|| faulty("the signature does not hold"))?;
    if (statement.grant, statement.session) != (grant.id, grant.session) {
        return Err(faulty("it was signed for another grant"));
    }
    let (mut heads, mut cursor, mut events) = (Vec::new(), SyncCursor::default(), 0);
    while let Some(window) = source.window(&cursor).await?.filter(|window| !window.heads.is_empty())
    {
        let streams = window.heads.iter().map(|head| (head.stream, StreamVersion::ZERO)).collect();
        let wanted = BatchRequest { after: cursor.position, through: window.end.position, streams };
        let packed = source.batch(&wanted).await?;
        let batch = blocking(move || Batch::unpack(&packed))
            .await?
            .map_err(|it| faulty(&it.to_string()))?;
        if batch.events() == 0 || batch.erased() > 0 || !batch.follows(&mut heads) {
            return Err(faulty("events or their content are missing"));
        }
        (events, cursor) = (events + batch.events(), batch.end);
    }
    heads.sort_by_key(|head| head.stream);
    if heads != statement.heads {
        return Err(faulty("its chain ends elsewhere"));
    }
    Ok(VerifiedCopy {
        events,
        secrets_redacted: statement.secrets,
        signed_at: statement.at,
        public_key: certificate.public_key.clone(),
    })
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn what_is_wanted_and_what_is_a_fork() {
        let (stream, device) = (StreamId(Uuid::from_u128(1)), DeviceId(Uuid::from_u128(2)));
        let head = |(version, link): (i64, &str)| StreamHead {
            stream,
            device,
            version: StreamVersion(version),
            link: link.into(),
        };
        for (held, is_writer, expected) in [
            (None, false, Some(vec![(stream, StreamVersion::ZERO)])),
            (Some((3, "c")), false, Some(vec![(stream, StreamVersion(3))])),
            (Some((5, "e")), false, Some(vec![])),
            (Some((5, "e")), true, Some(vec![])),
            (Some((5, "x")), false, None),
            (Some((3, "c")), true, None),
            (None, true, None),
        ] {
            let planned =
                plan(&[head((5, "e"))], held.map(head).as_slice(), is_writer.then_some(device));
            assert_eq!(planned.ok(), expected, "{held:?} {is_writer}");
        }
    }
}
