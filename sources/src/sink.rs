//! Collects the events and problems that a parser produces from one record.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{
    Content, Event, Fact, NoticeKind, Outcome, Place, RecordKey, SessionId, Timestamp, TurnOutcome,
    gate,
};
use chrono::NaiveDateTime;

use crate::{Context, api_error, context, identity, json, prompt_tags};

/// A file of junk could otherwise name a new type on every line.
const MAX_UNKNOWN_TYPES: usize = 100;

/// The events and problems that reading produced.
#[derive(Debug, Default)]
pub struct ReadOutput {
    /// The events, in the order of the source.
    pub events: Vec<Event>,
    /// Lines that could not be read, with the reason.
    pub problems: Vec<(i64, String)>,
    /// How many records there were of each type that the reader does not know.
    pub unknown: BTreeMap<String, u64>,
    /// The first of the events that have no time of their own, and take the next one recorded.
    pub(crate) undated_from: Option<usize>,
}

impl ReadOutput {
    /// Gives `at` to the events that were waiting for a time.
    fn date_waiting(&mut self, at: Timestamp) {
        if let Some(first) = self.undated_from.take() {
            self.events.iter_mut().skip(first).for_each(|event| event.at = at);
        }
    }

    /// Adds a [`Fact::DatedByFile`] for each session with steps that still have their file's time.
    pub(crate) fn mark_dated_by_file(&mut self, modified: Timestamp) {
        if self.undated_from.take().is_none() {
            return;
        }
        let steps = self.events.iter().filter(|it| it.at == modified && it.fact.is_step());
        for session in BTreeSet::from_iter(steps.map(|step| step.session)) {
            let fact = Fact::DatedByFile;
            let key =
                RecordKey::derive(&[fact.kind(), &session.to_string(), &modified.to_rfc3339()]);
            // It sorts before the steps that it is about.
            let place = Place::default();
            self.events.push(Event { place, ..Event::new(session, key, modified, fact) });
        }
    }
}

pub(crate) struct Sink<'a> {
    pub origin: Origin<'a>,
    /// The time that the record itself gives.
    pub stated: Option<Timestamp>,
    at: Timestamp,
    clock: Option<Timestamp>,
    /// The position of the next event in its session. A parser sets this if lines do not give the
    /// order.
    pub place: Place,
    reading: &'a mut ReadOutput,
}

impl<'a> Sink<'a> {
    pub fn new(
        origin: Origin<'a>,
        stated: Option<Timestamp>,
        clock: Option<Timestamp>,
        reading: &'a mut ReadOutput,
    ) -> Self {
        let known = stated.or(clock).or_else(|| origin.context.get(context::STARTED)?.parse().ok());
        match (stated, known) {
            (Some(at), _) => reading.date_waiting(at),
            (_, None) => _ = reading.undated_from.get_or_insert(reading.events.len()),
            _ => {}
        }
        let at = known.unwrap_or(origin.modified);
        let place = Place { clock: clock.unwrap_or_default(), line: origin.line };
        Self { origin, stated, at, clock, place, reading }
    }

    /// Sets the time of the following events. Later records that have no time, or an implausible
    /// one, get the latest time that was set.
    pub fn date(&mut self, at: Timestamp) {
        if !json::is_plausible(&at) {
            return;
        }
        self.reading.date_waiting(at);
        self.at = at;
        self.clock = self.clock.max(Some(at));
        self.place.clock = self.place.clock.max(at);
    }

    /// Gives the following events the next time that is recorded, if one follows. This suits an
    /// undated prompt, which is closer to its reply than to the turn before.
    pub fn await_date(&mut self) {
        if self.clock.is_some() {
            self.reading.undated_from = Some(self.reading.events.len());
        }
    }

    /// Converts this machine's local time to an instant.
    pub fn local(&self, time: NaiveDateTime) -> Timestamp {
        (self.origin.zone)(time)
    }

    /// The latest time that the source has shown.
    pub fn clock(&self) -> Option<Timestamp> {
        self.clock
    }

    /// The value of `name` in the source's [`Context`](crate::Context), or an empty string.
    pub fn context(&self, name: &str) -> &'a str {
        self.origin.context.get(name).map_or("", String::as_str)
    }

    /// The id to use instead of `own`, which was derived from the source's name.
    pub fn known_as<'n>(&self, own: &'n str) -> &'n str
    where
        'a: 'n,
    {
        identity::known_as(self.origin.context, own)
    }

    /// Adds an event that copies of this record in other sessions will share. For every vendor, an
    /// error is worded as a sentence, and the context around a request becomes a notice before it.
    ///
    /// Keys outlive erasure, so they are made of ids and positions, never of what was written.
    pub fn emit(&mut self, session: SessionId, key: &[&str], mut fact: Fact, mut content: Content) {
        // Copies of a record are compared as text, and vendors write keys in no fixed order.
        content.input = json::storable_input(content.input);
        // A vendor's program records a call that the gate denied as an ordinary failure.
        if let Fact::ToolFinished { outcome: outcome @ Outcome::Failed, exit_code: None, .. } =
            &mut fact
            && gate::is_denial(&content.text)
        {
            *outcome = Outcome::Refused;
        }
        match fact {
            Fact::NoticeGiven { notice: NoticeKind::ApiError }
            | Fact::TurnEnded { outcome: TurnOutcome::Failed } => {
                content.text = api_error::sentence(&content.text).unwrap_or(content.text);
            }
            Fact::PromptSubmitted | Fact::MessageReceived => {
                if let Some((context, request)) = prompt_tags::unwrap_request(&content.text) {
                    if !context.is_empty() {
                        let notice = Fact::NoticeGiven { notice: NoticeKind::Injected };
                        self.emit(
                            session,
                            &[key, &["context"]].concat(),
                            notice,
                            Content::text(context),
                        );
                    }
                    if request.is_empty() && content.images.is_empty() {
                        return;
                    }
                    content.text = request.into();
                }
            }
            _ => {}
        }
        let key = RecordKey::derive(key);
        self.reading.events.push(Event {
            session,
            key,
            at: self.at,
            place: self.place,
            fact,
            content,
        });
    }

    /// Emits an event about the session itself. `which` distinguishes it from others of its kind.
    pub fn describe(&mut self, session: SessionId, which: &str, fact: Fact, content: Content) {
        self.emit(session, &[fact.kind(), &session.to_string(), which], fact, content);
    }

    /// Counts a record of a type that the reader does not know. The originals keep it.
    pub fn unknown(&mut self, record_type: &str) {
        count_unknown(&mut self.reading.unknown, &json::ident(record_type), 1);
    }

    pub fn problem(&mut self, reason: impl Into<String>) {
        self.reading.problems.push((self.origin.line, reason.into()));
    }
}

/// Adds to a count of unknown record types, such as [`ReadOutput::unknown`], keeping it bounded.
pub fn count_unknown(counts: &mut BTreeMap<String, u64>, record_type: &str, count: u64) {
    let name = match record_type {
        "" => "(no type)",
        name if counts.len() >= MAX_UNKNOWN_TYPES && !counts.contains_key(name) => "(other types)",
        name => name,
    };
    *counts.entry(name.to_owned()).or_default() += count;
}

/// Where a record came from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub source_name: &'a str,
    pub modified: Timestamp,
    pub line: i64,
    pub context: &'a Context,
    pub zone: fn(NaiveDateTime) -> Timestamp,
}
