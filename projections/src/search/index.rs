//! Cuts events into ranges and stores a filter for each.

use std::borrow::Cow;

use annals_domain::{Fact, Position, SessionId, TenantId, Timestamp};
use annals_eventstore::{
    RecordedEvent, Result,
    sql::{CopyIn, Transaction},
};
use chrono::TimeDelta;

use super::{
    Scope,
    grams::{self, PROBE_BYTES, RANGE_BYTES},
    searchable,
};
use crate::batch::Batch;

/// A side file is dated by its modification, which comes shortly before the step it completes.
const SPILL_LEAD: TimeDelta = TimeDelta::hours(1);

/// Consecutive events of one session.
#[derive(Clone, Copy)]
struct EventRange {
    session: SessionId,
    first: Position,
    last: Position,
    newest: Timestamp,
    spilled: bool,
}

#[derive(Default)]
struct RangeBuilder {
    open: Option<EventRange>,
    text: Vec<u8>,
    ready: Vec<(EventRange, Vec<u8>, i32)>,
}

impl RangeBuilder {
    fn add(&mut self, event: EventRange, strings: Vec<Cow<str>>) {
        let length: usize = strings.iter().map(|string| string.len()).sum();
        let continues =
            |open: &EventRange| open.session == event.session && !open.spilled && !event.spilled;
        if !self.open.as_ref().is_some_and(continues) || self.text.len() + length > RANGE_BYTES {
            self.close();
        }
        let open = self.open.get_or_insert(event);
        (open.last, open.newest) = (event.last, open.newest.max(event.newest));
        for string in strings {
            grams::fold_case(&string, &mut self.text);
        }
    }

    /// A long text gets several filters, since one would fill up and match everything.
    fn close(&mut self) {
        let Some(range) = self.open.take() else { return };
        for start in (0..self.text.len()).step_by(RANGE_BYTES) {
            let (filter, bits) = grams::filter(
                &self.text[start..self.text.len().min(start + RANGE_BYTES + PROBE_BYTES)],
            );
            self.ready.push((range, filter, bits));
        }
        self.text.clear();
    }
}

/// The rows of the index for some events: each a range, a filter and its length in bits.
pub(crate) struct Filters(Vec<(EventRange, Vec<u8>, i32)>);

pub(crate) fn filters(batch: &Batch) -> Filters {
    let (mut builder, mut previous) = (RangeBuilder::default(), None);
    for recorded @ RecordedEvent { position, event, .. } in batch.iter() {
        // A range is read whole, so it must not span what another session wrote in between.
        if previous.replace(*position) != Some(*position - 1) {
            builder.close();
        }
        // Events that are not searched are indexed anyway, so that a new secret can be found in
        // them.
        if Scope::of(&event.fact).is_none() && event.content.strings().is_empty() {
            continue;
        }
        let spilled = matches!(event.fact, Fact::OutputSpilled { .. });
        let newest = if spilled { event.at + SPILL_LEAD } else { event.at };
        let range = EventRange {
            session: event.session,
            first: *position,
            last: *position,
            newest,
            spilled,
        };
        builder.add(range, searchable(&event.fact, batch.content(recorded)).collect());
    }
    builder.close();
    Filters(builder.ready)
}

impl Filters {
    pub async fn write(self, db: &Transaction<'_>, tenant: TenantId) -> Result<()> {
        let mut copy = CopyIn::start(
            db,
            "search_ranges",
            "tenant, session, first, last, newest, spilled, bits, filter",
        )
        .await?;
        for (EventRange { session, first, last, newest, spilled }, filter, bits) in &self.0 {
            copy.row(&[&tenant, session, first, last, newest, spilled, bits, filter]).await?;
        }
        copy.finish().await
    }
}
