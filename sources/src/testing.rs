//! Feeds records to a reader, and puts what comes out in a form that is easy to compare.

use std::collections::HashMap;

use annals_domain::{Event, Fact, Timestamp};
use serde_json::Value;

use crate::{ReadOutput, Reader, Source};

/// Reads `records` as lines, or as successive versions of a document.
pub(crate) fn read(format: &str, name: &str, records: &[Value]) -> ReadOutput {
    let lines = Vec::from_iter(records.iter().map(|record| format!("{record}\n")));
    read_pieces(format, name, &[], &lines)
}

/// Reads a text in the given `context`.
pub(crate) fn read_text(
    format: &str,
    name: &str,
    context: &[(&str, &str)],
    text: &str,
) -> ReadOutput {
    match crate::format_named(format).unwrap().layout.has_lines() {
        true => read_pieces(format, name, context, &Vec::from_iter(text.split_inclusive('\n'))),
        false => read_pieces(format, name, context, &[text]),
    }
}

/// Checks that a reader which is paused and restarted after every piece ends up saying the same.
fn read_pieces(
    format: &str,
    name: &str,
    context: &[(&str, &str)],
    pieces: &[impl AsRef<[u8]>],
) -> ReadOutput {
    let source = Source { format: crate::format_named(format).unwrap(), name: name.into() };
    let open = |saved: Option<&[u8]>| {
        let mut reader = Reader::open(&source, Timestamp::default(), saved).unwrap();
        reader.context.extend(context.iter().map(|&(name, value)| (name.into(), value.into())));
        reader
    };
    let (mut whole, mut in_pieces) = (ReadOutput::default(), Vec::new());
    let (mut reader, mut restarted) = (open(None), open(None));
    for piece in pieces {
        let ReadOutput { events, problems, unknown, .. } = reader.read(piece.as_ref()).unwrap();
        whole.events.extend(events);
        whole.problems.extend(problems);
        unknown.iter().for_each(|(name, n)| crate::count_unknown(&mut whole.unknown, name, *n));
        restarted = open(Some(&restarted.save().unwrap()));
        in_pieces.extend(restarted.read(piece.as_ref()).unwrap().events);
        in_pieces.extend(restarted.pause().unwrap().events);
    }
    whole.events.extend(reader.pause().unwrap().events);
    // Most fixtures leave out times, and are not about them.
    for events in [&mut whole.events, &mut in_pieces] {
        events.retain(|event| event.fact != Fact::DatedByFile);
    }
    let [(said, awaits), (said_in_pieces, awaits_in_pieces)] =
        [&whole.events, &in_pieces].map(|events| {
            let mut said = amended(events);
            let awaits = awaits_usage(&said);
            // Each pause may leave one of these, which the next report of usage settles.
            said.retain(|event| event.fact != Fact::UsageAwaited);
            (said, awaits)
        });
    assert_eq!(awaits, awaits_in_pieces);
    assert_eq!(said.len(), said_in_pieces.len(), "{said:#?} {said_in_pieces:#?}");
    for (one, other) in said.iter().zip(&said_in_pieces) {
        assert_eq!((one.key, &one.fact, &one.content), (other.key, &other.fact, &other.content));
    }
    whole
}

/// Whether the tokens of the last model call are still awaited.
pub(crate) fn awaits_usage(events: &[Event]) -> bool {
    let last =
        events.iter().rfind(|it| matches!(it.fact, Fact::UsageAwaited | Fact::UsageReported(_)));
    last.is_some_and(|event| event.fact == Fact::UsageAwaited)
}

/// Each record in the place of its first event, and in the words of its last.
pub(crate) fn amended(events: &[Event]) -> Vec<Event> {
    let mut last: HashMap<_, _> = events.iter().map(|it| ((it.session, it.key), it)).collect();
    let mut amended = Vec::from_iter(events.iter().filter_map(|first| {
        let Event { fact, content, .. } = last.remove(&(first.session, first.key))?.clone();
        Some(Event { fact, content, ..first.clone() })
    }));
    amended.sort_by_key(|event| event.place);
    amended
}

/// The steps, a line each.
pub(crate) fn steps(reading: &ReadOutput) -> Vec<String> {
    reading.events.iter().filter(|event| event.fact.is_step()).map(line).collect()
}

/// Input, output, cache read and cache write of each usage report.
pub(crate) fn tokens(reading: &ReadOutput) -> Vec<[u64; 4]> {
    let reports = reading.events.iter().filter_map(|event| match &event.fact {
        Fact::UsageReported(usage) => Some(usage.tokens),
        _ => None,
    });
    reports.map(|t| [t.input, t.output, t.cache_read, t.cache_write]).collect()
}

pub(crate) fn of_kind<'a>(reading: &'a ReadOutput, kind: &str) -> Vec<&'a Event> {
    reading.events.iter().filter(|event| event.fact.kind() == kind).collect()
}

fn line(Event { fact, content, .. }: &Event) -> String {
    let what = match fact {
        Fact::ToolCalled { call, action, .. } => format!("{call} {action:?}"),
        Fact::ToolFinished { call, outcome, exit_code: None } => format!("{call} {outcome:?}"),
        Fact::ToolFinished { call, outcome, exit_code: Some(code) } => {
            format!("{call} {outcome:?}({code})")
        }
        Fact::FileChanged { change, .. } => format!("{change:?}"),
        Fact::NoticeGiven { notice } => format!("{notice:?}"),
        Fact::TurnEnded { outcome } => format!("{outcome:?}"),
        other => other.kind().into(),
    };
    format!("{what}: {}", [&content.subject[..], &content.text].join(" ").trim()).trim_end().into()
}
