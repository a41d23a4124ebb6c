//! The trait that each format's parser implements, and the saving of a parser's state.

use annals_domain::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    ReadOutput,
    json::{self, Json},
    sink::{Origin, Sink},
};

/// The vendor-specific part of a reader. All its state must be in `self`, and bounded in size.
pub(crate) trait Parser: Default + Serialize + DeserializeOwned + Send + 'static {
    /// The field that holds a record's time. Use [`Sink::date`] for anything more complex.
    const TIME: &'static str = "timestamp";

    fn record(&mut self, record: &Json, sink: &mut Sink);

    /// Emits anything that is being held back, because the input has run out for now. This is
    /// called on a copy of the parser, so reading continues unaffected, and a later event with the
    /// same key amends the earlier one.
    fn pause(&mut self, _sink: &mut Sink) {}
}

/// The parser of a format that has no records.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct NullParser;

impl Parser for NullParser {
    fn record(&mut self, _: &Json, _: &mut Sink) {}
}

pub(crate) type Opened = serde_json::Result<Box<dyn DynParser>>;

pub(crate) trait DynParser: Send {
    /// Parses a record, or handles the end of the input if it is `None`.
    fn take(&mut self, record: Option<&Json>, origin: Origin, reading: &mut ReadOutput);
    fn save(&self) -> serde_json::Result<Vec<u8>>;
}

#[derive(Default, Serialize, Deserialize)]
struct ParserState<P> {
    clock: Option<Timestamp>,
    parser: P,
}

impl<P: Parser> DynParser for ParserState<P> {
    fn take(&mut self, record: Option<&Json>, origin: Origin, reading: &mut ReadOutput) {
        let written = record.map_or(&Json::Null, |record| record.get(P::TIME));
        let stated = json::time(written);
        let mut sink = Sink::new(origin, stated, self.clock.max(stated), reading);
        if stated.is_none() && !written.is_null() {
            let field = P::TIME;
            sink.problem(format!(
                "`{field}` is not a time, so the record was given the last known one"
            ));
        }
        match record {
            Some(record) => self.parser.record(record, &mut sink),
            None => self.parser.pause(&mut sink),
        }
        self.clock = sink.clock();
    }

    fn save(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }
}

pub(crate) fn open<P: Parser>(saved: Option<&[u8]>) -> Opened {
    let state: Option<ParserState<P>> = saved.map(serde_json::from_slice).transpose()?;
    Ok(Box::new(state.unwrap_or_default()))
}
