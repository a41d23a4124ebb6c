//! Makes the copy of a session that one teammate may read, and uploads it.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{
    Content, Event, Fact, Position, RecordKey, SessionId, SourceId, Timestamp,
    secrets::KnownSecrets,
    team::SharedSession,
    tombstones::{SecretMark, Tombstones},
};
use annals_eventstore::{
    Stream,
    bundle::is_portable,
    replica,
    replica::{Batch, StreamHead},
};
use annals_projections::sessions::{self, OwnEvent};
use chrono::Utc;
use serde::{Serialize, Serializer};
use serde_json::Value;
use uuid::Uuid;

use super::{Client, Remote};
use crate::{
    Error, Result,
    error::blocking,
    wire::{Action, Certificate, CopyStatement},
};

/// Exactly what a replay's reader would get.
#[derive(Clone, Serialize)]
pub struct ReplayCopy {
    /// The session, and then its sub-agents.
    pub parts: Vec<SessionId>,
    /// The position in the log up to which it goes.
    pub through: Position,
    /// Changes if anything in `events` does.
    pub digest: String,
    /// How many different secrets were taken out.
    pub secrets: usize,
    /// How many images were left out: secrets cannot be found in them.
    pub images: usize,
    /// How many records were left out because they are another session's.
    pub inherited: usize,
    /// The events.
    #[serde(serialize_with = "list")]
    pub events: Vec<OwnEvent>,
    /// Every secret that is kept out of it.
    #[serde(skip)]
    pub(super) withheld: Vec<SecretMark>,
}

#[derive(Serialize)]
struct ListedEvent<'a> {
    session: SessionId,
    at: Timestamp,
    #[serde(flatten)]
    fact: &'a Fact,
    content: &'a Content,
}

fn list<S: Serializer>(events: &[OwnEvent], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(events.iter().map(|OwnEvent { event, .. }| ListedEvent {
        session: event.session,
        at: event.at,
        fact: &event.fact,
        content: &event.content,
    }))
}

impl Client {
    /// `withheld` is what an earlier copy of the same approval kept out.
    pub(super) async fn copy_of(
        &self,
        release: &SharedSession,
        through: Position,
        withheld: Vec<SecretMark>,
    ) -> Result<ReplayCopy> {
        let (events, inherited) =
            sessions::own_events(&self.store, &release.parts, through).await?;
        let known = annals_projections::known_secrets(&self.store).await?.with_keys(&self.keys()?);
        let parts = release.parts.clone();
        blocking(move || {
            clean(
                events,
                &known,
                ReplayCopy {
                    parts,
                    through,
                    inherited,
                    digest: String::new(),
                    secrets: 0,
                    images: 0,
                    events: Vec::new(),
                    withheld,
                },
            )
        })
        .await?
    }

    /// Uploads `outgoing` as the copy of `grant`, in place of any earlier one.
    pub(super) async fn upload_copy(
        &self,
        remote: &Remote,
        grant: Uuid,
        outgoing: ReplayCopy,
    ) -> Result<SessionId> {
        let ((device, key), ReplayCopy { parts, events, secrets, .. }) =
            (self.identity()?, outgoing);
        let lasts = BTreeMap::from_iter(events.iter().map(|own| (own.stream, own.version)));
        let lasts = Vec::from_iter(lasts.into_iter().map(|(stream, version)| StreamHead {
            stream,
            device,
            version,
            link: String::new(),
        }));
        let cites = replica::heads_within(&self.store, &lasts).await?;

        // The copy gets new ids, so that it is never mistaken for one of the reader's sessions or
        // for another copy.
        let (name, salt) = (grant.to_string(), crate::secret::generate()?);
        let rename = |session: SessionId| {
            SessionId::derive("shared copy", &name, Some(&session.to_string()))
        };
        let (session, replay) = (parts[0], rename(parts[0]));
        let events = Vec::from_iter(events.into_iter().map(
            |OwnEvent { stream, revision, mut event, .. }| {
                event.session = rename(event.session);
                // Some keys are derived from text, and would confirm a guess at what was taken out.
                event.key = RecordKey::derive(&[&salt, &event.key.to_string()]);
                if let Fact::SessionLinked { parent: other, .. }
                | Fact::SubAgentStarted { child: other, .. } = &mut event.fact
                {
                    *other = rename(*other);
                }
                (
                    Stream {
                        device,
                        source: SourceId::derive("shared copy", &format!("{name} {stream}")),
                        revision,
                    },
                    event,
                )
            },
        ));
        let (packed, heads) = blocking(move || {
            let (batches, heads) = Batch::chain(&events)?;
            Ok::<_, Error>((batches.iter().map(Batch::pack).collect::<Result<Vec<_>, _>>()?, heads))
        })
        .await??;

        let begun = remote.act(&Action::BeginCopy { grant, parts }).await?.id;
        let copy = annals_domain::TenantId(begun.unwrap_or_default());
        for batch in packed {
            remote.for_copy(Some(copy)).upload(batch, &key).await?;
        }
        let statement =
            CopyStatement { grant, session, replay, at: Utc::now(), secrets, heads, cites };
        remote
            .act(&Action::FinishCopy { copy, certificate: Certificate::sign(&statement, &key) })
            .await?;
        Ok(replay)
    }
}

fn clean(
    mut events: Vec<OwnEvent>,
    known: &KnownSecrets,
    mut outgoing: ReplayCopy,
) -> Result<ReplayCopy> {
    // A fork may bear the title of the session that it inherited from.
    let is_fork = outgoing.inherited > 0;
    events.retain(|OwnEvent { event, .. }| {
        let is_withheld = match event.fact {
            Fact::SessionTitled { .. } => is_fork,
            // Secrets cannot be removed from facts whose fields are not known.
            Fact::Unknown(_) => true,
            _ => false,
        };
        is_portable(&event.fact) && !is_withheld
    });
    events.iter_mut().for_each(|own| own.event.content.drop_colour());
    let seen = Vec::from_iter(events.iter().flat_map(|own| known.sightings(&own.event.content)));
    let secrets = BTreeSet::from_iter(seen.iter().map(|seen| &seen.secret.id)).len();
    let values = BTreeSet::from_iter(seen.iter().flat_map(|seen| &seen.values).map(|it| &it.value));
    // A key may have been removed since, or the step erased that showed a word to be a password.
    let marks = values.iter().flat_map(|value| SecretMark::all(value, outgoing.parts[0].0));
    let (marks, mut unrecognised) = (Vec::from_iter(marks), Tombstones::default());
    outgoing.withheld.retain(|mark| !marks.contains(mark));
    outgoing.withheld.iter().for_each(|mark| unrecognised.add_secret(mark.clone()));
    outgoing.withheld.extend(marks);

    let mut hasher = blake3::Hasher::new();
    for OwnEvent { event: Event { fact, content, .. }, .. } in &mut events {
        outgoing.images += std::mem::take(&mut content.images).len();
        known.remove_from_content(content);
        unrecognised.scrub_content(content);
        let mut facts = serde_json::json!(fact);
        clean_facts(&mut facts, |name| unrecognised.scrub_text(&known.remove(name)).into_owned());
        *fact = serde_json::from_value(facts).map_err(Error::invalid)?;
        serde_json::to_writer(&mut hasher, &(&*fact, &*content)).map_err(Error::invalid)?;
    }
    Ok(ReplayCopy { digest: hasher.finalize().to_string(), secrets, events, ..outgoing })
}

/// Cleans the names in facts that a vendor or a person chose: those of tools, models and calls.
fn clean_facts(value: &mut Value, clean: impl Fn(&str) -> String) {
    const CHOSEN: [&str; 8] =
        ["agent", "agent_version", "source_id", "call", "name", "within", "response", "model"];
    for (field, value) in value.as_object_mut().into_iter().flatten() {
        if let (Value::String(text), true) = (value, CHOSEN.contains(&field.as_str())) {
            *text = clean(text);
        }
    }
}
