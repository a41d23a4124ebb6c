//! A sample: one thing that diagnostics count. A row of the table packs many of them.

use annals_domain::{Outcome, Timestamp, TurnOutcome};

use crate::audit::{OUTCOMES, stored};

const BYTES: usize = 14;
const QUARTER_SECONDS: i64 = 15 * 60;
const ENDINGS: [Option<TurnOutcome>; 4] =
    [None, Some(TurnOutcome::Completed), Some(TurnOutcome::Interrupted), Some(TurnOutcome::Failed)];

/// Something that happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sample {
    pub quarter: Quarter,
    pub kind: SampleKind,
}

/// Quarter hours since 1970. Filters take effect by the quarter hour, as they do for usage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Quarter(i32);

/// A `name` is an index into the row's names. `millis` is 0 where the record does not tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SampleKind {
    ToolCall {
        name: u32,
        outcome: Outcome,
        millis: u32,
    },
    /// The model answered a prompt or a tool's result.
    Response {
        millis: u32,
    },
    /// From a prompt to the end of the work on it. `weight` ranks a session's turns by cost.
    Turn {
        step: u32,
        weight: u32,
        ending: Option<TurnOutcome>,
    },
    ApiError {
        retried: bool,
    },
    Compaction,
    /// A file in the language `name` was changed.
    Edit {
        name: u32,
    },
}

impl Quarter {
    pub fn of(at: Timestamp) -> Self {
        let number = at.timestamp().div_euclid(QUARTER_SECONDS);
        Self(number.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
    }

    pub fn start(self) -> Timestamp {
        Timestamp::from_timestamp(i64::from(self.0) * QUARTER_SECONDS, 0).unwrap_or_default()
    }
}

impl Sample {
    pub fn pack(self, packed: &mut Vec<u8>) {
        let (kind, variant, first, second) = match self.kind {
            SampleKind::ToolCall { name, outcome, millis } => {
                (0, stored(&OUTCOMES, outcome) as u8, name, millis)
            }
            SampleKind::Response { millis } => (1, 0, 0, millis),
            SampleKind::Turn { step, weight, ending } => {
                (2, stored(&ENDINGS, ending) as u8, step, weight)
            }
            SampleKind::ApiError { retried } => (3, retried.into(), 0, 0),
            SampleKind::Compaction => (4, 0, 0, 0),
            SampleKind::Edit { name } => (5, 0, name, 0),
        };
        packed.extend([kind, variant]);
        packed.extend(
            [self.quarter.0.cast_unsigned(), first, second].map(u32::to_le_bytes).as_flattened(),
        );
    }

    pub fn unpack(packed: &[u8]) -> impl Iterator<Item = Self> {
        packed.as_chunks::<BYTES>().0.iter().filter_map(|[kind, variant, numbers @ ..]| {
            let number = |index: usize| u32::from_le_bytes(numbers.as_chunks().0[index]);
            let (variant, first, second) = (usize::from(*variant), number(1), number(2));
            let kind = match kind {
                0 => SampleKind::ToolCall {
                    name: first,
                    outcome: *OUTCOMES.get(variant)?,
                    millis: second,
                },
                1 => SampleKind::Response { millis: second },
                2 => {
                    SampleKind::Turn { step: first, weight: second, ending: *ENDINGS.get(variant)? }
                }
                3 => SampleKind::ApiError { retried: variant > 0 },
                4 => SampleKind::Compaction,
                _ => SampleKind::Edit { name: first },
            };
            Some(Self { quarter: Quarter(number(0).cast_signed()), kind })
        })
    }
}
