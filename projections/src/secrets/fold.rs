//! Notes the secrets in new events, and looks for new secrets in earlier events.

use std::{borrow::Cow, collections::BTreeSet};

use annals_domain::{
    Content, Event, Fact, Position, RecordKey, TenantId,
    secrets::{KnownSecrets, KnownValue, Sighting},
    text,
    tombstones::Tombstones,
};
use annals_eventstore::{
    RecordedEvent, Result, Store, import,
    sql::{self, GenericClient, Transaction},
};

use super::{FoundBy, known_in, known_value};
use crate::{batch::Batch, ledger, search};

const RANGES_AT_ONCE: usize = 64;

/// What secrets are looked for with, besides their forms.
pub(crate) struct Scanner {
    known: KnownSecrets,
    forgotten: Tombstones,
}

/// The secrets in a batch.
pub(crate) struct Scan {
    known: KnownSecrets,
    batch: Batch,
    /// For each event.
    found: Vec<Vec<(FoundBy, Sighting)>>,
}

impl Scanner {
    pub async fn load(db: &Transaction<'_>, tenant: TenantId) -> Result<Self> {
        let known = known_in(db, tenant).await?;
        Ok(Self { known, forgotten: import::forgotten_secrets(db, tenant).await? })
    }

    pub fn scan(self, batch: &Batch) -> Scan {
        let found = batch.iter().map(|recorded| {
            let mut content = Cow::Borrowed(batch.content(recorded));
            if has_colour(&content) {
                content.to_mut().drop_colour();
            }
            sightings(&self.known, &self.forgotten, &recorded.event.fact, &content)
        });
        Scan { found: found.collect(), known: self.known, batch: batch.clone() }
    }
}

impl Scan {
    /// Stores it, after which this read model holds the log through position `through`.
    pub async fn write(
        self,
        db: &Transaction<'_>,
        tenant: TenantId,
        through: Position,
    ) -> Result<()> {
        let (Self { known, batch, found }, mut values) = (self, BTreeSet::new());
        for (recorded, found) in batch.iter().zip(found) {
            let recognised = note_sightings(db, tenant, &known, recorded, found).await?;
            values.extend(recognised.into_iter().map(|value| (recorded.event.session, value)));
        }
        let insert =
        "insert into secret_values values ($1, $2, $3, $4, $5, $6, $7, $8, $8::bigint is not null)
        on conflict do nothing";
        for (session, it @ KnownValue { value, secret }) in &values {
            let digest = RecordKey::derive(&[value, &secret.id, &secret.kind, &secret.masked]);
            let learned_at = (!known.contains(it)).then_some(through);
            let row: sql::Values = &[
                &tenant,
                session,
                &digest,
                &value.as_bytes(),
                &secret.id,
                &secret.kind,
                &secret.masked,
                &learned_at,
            ];
            sql::execute(db, insert, row).await?;
        }
        Ok(())
    }
}

/// Finds the events that held a value before it became known. The search index proposes them, so
/// it must have come as far as this read model.
pub(crate) async fn search_earlier_events(store: &Store, db: &Transaction<'_>) -> Result<()> {
    let tenant = store.tenant();
    let take = "update secret_values set is_pending = false where tenant = $1 and is_pending
        returning value, secret, kind, masked, learned_at";
    let (mut new, mut through) = (Vec::new(), None::<Position>);
    for (value, id, kind, masked, learned_at) in sql::query(db, take, &[&tenant]).await?.all()? {
        new.push(known_value((value, id, kind, masked)));
        through = through.max(Some(learned_at));
    }
    let Some(through) = through else { return Ok(()) };
    let new = KnownSecrets::from_iter(new);
    let values = BTreeSet::from_iter(new.values().map(|known| known.value.as_str()));
    let spans = search::spans_that_may_hold(db, tenant, &values, through).await?;
    let known = known_in(db, tenant).await?;
    for spans in spans.chunks(RANGES_AT_ONCE) {
        for recorded in store.read_spans(db, spans, |_| true).await? {
            let Event { fact, content, .. } = &*whole(store, db, &recorded).await?;
            if new.occur_in(content) {
                let found = sightings(&known, &Tombstones::default(), fact, content);
                note_sightings(db, tenant, &known, &recorded, found).await?;
                // An earlier entry may take its label from this event.
                ledger::mark_stale(db, tenant, [(recorded.event.session, Position::ZERO)]).await?;
            }
        }
    }
    Ok(())
}

/// Stores where secrets are in one event, and returns the values that it makes known.
async fn note_sightings(
    db: &Transaction<'_>,
    tenant: TenantId,
    known: &KnownSecrets,
    recorded @ RecordedEvent { event, .. }: &RecordedEvent,
    found: Vec<(FoundBy, Sighting)>,
) -> Result<Vec<KnownValue>> {
    if !found.is_empty() {
        ledger::mask_label(db, tenant, recorded, known).await?;
    }
    let insert = "insert into secret_sightings
            (tenant, session, key, position, at, secret, kind, masked, found_by, name)
        values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) on conflict do nothing";
    let mut values = Vec::new();
    for (by, Sighting { secret, name, values: seen, .. }) in found {
        let row: sql::Values = &[
            &tenant,
            &event.session,
            &event.key,
            &recorded.position,
            &event.at,
            &secret.id,
            &secret.kind,
            &secret.masked,
            &(by as i16),
            &name.as_deref().map(text::without_nul),
        ];
        sql::execute(db, insert, row).await?;
        if !matches!(by, FoundBy::Repeat) {
            values.extend(seen);
        }
    }
    Ok(values)
}

fn sightings(
    known: &KnownSecrets,
    forgotten: &Tombstones,
    fact: &Fact,
    content: &Content,
) -> Vec<(FoundBy, Sighting)> {
    let noted = |it: KnownValue| Sighting {
        secret: it.secret.clone(),
        name: None,
        is_recognised: true,
        values: [it].into(),
    };
    let by = |seen: &Sighting| match seen.is_recognised {
        true => FoundBy::Recognition,
        false => FoundBy::Repeat,
    };
    match fact {
        // Its content is seen through the event that it stands in for.
        Fact::ContentRedacted { .. } | Fact::SecretsRemoved { .. } => Vec::new(),
        Fact::SecretNoted => {
            let value = KnownValue::new(&content.text, &text::one_line(&content.subject, 80));
            Vec::from_iter(value.map(|it| (FoundBy::Note, noted(it))))
        }
        _ => {
            let seen = known.sightings(content);
            let marked = KnownSecrets::forgotten_in(content, forgotten, &seen);
            let marked = marked.into_iter().map(|seen| (FoundBy::Mark, seen));
            seen.into_iter().map(|seen| (by(&seen), seen)).chain(marked).collect()
        }
    }
}

fn has_colour(content: &Content) -> bool {
    content.strings().into_iter().any(text::has_escape)
}

/// The event with all of its content, and no colour codes.
pub(super) async fn whole<'a>(
    store: &Store,
    db: &impl GenericClient,
    RecordedEvent { position, event, .. }: &'a RecordedEvent,
) -> Result<Cow<'a, Event>> {
    let mut event = Cow::Borrowed(event);
    if event.content.whole.is_some() || has_colour(&event.content) {
        let content = &mut event.to_mut().content;
        store.load_whole(db, *position, content).await?;
        content.drop_colour();
    }
    Ok(event)
}
