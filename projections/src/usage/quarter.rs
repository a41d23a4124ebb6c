//! One quarter hour of use, and how a row of the table packs many of them.
//!
//! A report reads every quarter, and PostgreSQL sends a packed row as fast as a single number.

use annals_domain::{Timestamp, Tokens, pricing::ContextBand};

use super::Certainty;

const FIELDS: usize = 12;

/// What a session used with one model, in one quarter hour and one band of context size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct QuarterUsage {
    pub start: Timestamp,
    pub band: ContextBand,
    pub sums: UsageSums,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct UsageSums {
    pub calls: i64,
    pub prompts: i64,
    pub tool_calls: i64,
    pub tokens: Tokens,
    pub cache_write_1h: u64,
    pub web_searches: u64,
    pub certainty: Certainty,
}

impl QuarterUsage {
    pub fn pack(&self, packed: &mut Vec<u8>) {
        let UsageSums {
            calls,
            prompts,
            tool_calls,
            tokens,
            cache_write_1h,
            web_searches,
            certainty,
        } = self.sums;
        let signed = [
            self.start.timestamp(),
            self.band.0.into(),
            calls,
            prompts,
            tool_calls,
            certainty as i64,
        ];
        let counts = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
            cache_write_1h,
            web_searches,
        ];
        packed.extend(
            signed.map(i64::cast_unsigned).into_iter().chain(counts).flat_map(u64::to_le_bytes),
        );
    }

    pub fn unpack(packed: &[u8]) -> impl Iterator<Item = Self> {
        let (numbers, _) = packed.as_chunks::<8>();
        numbers.as_chunks::<FIELDS>().0.iter().map(|fields| {
            let [signed @ .., input, output, cache_read, cache_write, cache_write_1h, web_searches] = fields.map(u64::from_le_bytes);
            let [start, band, calls, prompts, tool_calls, certainty] = signed.map(u64::cast_signed);
            let certainty = Certainty::from_stored(certainty);
            let tokens = Tokens { input, output, cache_read, cache_write };
            Self {
                start: Timestamp::from_timestamp(start, 0).unwrap_or_default(),
                band: ContextBand(band as i16),
                sums: UsageSums { calls, prompts, tool_calls, tokens, cache_write_1h, web_searches, certainty },
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_comes_back_in_its_place() {
        let tokens = Tokens { input: 4, output: 5, cache_read: 6, cache_write: u64::MAX };
        let sums = UsageSums {
            calls: 1,
            prompts: 2,
            tool_calls: 3,
            tokens,
            cache_write_1h: 8,
            web_searches: 9,
            certainty: Certainty::Incomplete,
        };
        let start = Timestamp::from_timestamp(900, 0).unwrap();
        let quarters =
            [QuarterUsage { start, band: ContextBand(7), sums }, QuarterUsage::default()];
        let mut packed = Vec::new();
        quarters.iter().for_each(|quarter| quarter.pack(&mut packed));
        assert_eq!(Vec::from_iter(QuarterUsage::unpack(&packed)), quarters);
    }
}
