//! One line of a price list.

use chrono::{NaiveDate, NaiveTime};

use super::{ContextBand, Cost, Rate};
use crate::Usage;

/// What a model charges from some date on, for calls of some size and speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    /// The first day, in UTC, on which it applies. `None` means that it always has.
    pub from: Option<NaiveDate>,
    /// The lowest band it applies to. It then covers all of a call's tokens, not just the excess.
    pub band: ContextBand,
    /// Whether it is the price of fast mode.
    pub fast: bool,
    /// The part of each day in which it applies. `None` means all of it.
    pub hours: Option<Hours>,
    /// The charges.
    pub rates: Rates,
}

impl Price {
    /// Orders prices from oldest to newest, and within a date from general to specific.
    pub(super) fn conditions(&self) -> (Option<NaiveDate>, ContextBand, bool, Option<Hours>) {
        (self.from, self.band, self.fast, self.hours)
    }

    /// Whether it is the price of a short call at standard speed, at any time of day.
    pub(super) fn is_base(&self) -> bool {
        self.band == ContextBand::default() && !self.fast && self.hours.is_none()
    }
}

/// A part of each day, in UTC. It may pass midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hours {
    /// The first moment in it.
    pub start: NaiveTime,
    /// The first moment after it.
    pub end: NaiveTime,
}

impl Hours {
    pub(super) fn contain(self, time: NaiveTime) -> bool {
        if self.start <= self.end {
            (self.start..self.end).contains(&time)
        } else {
            !(self.end..self.start).contains(&time)
        }
    }
}

/// The charge for each thing that a call can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rates {
    /// A token sent outside the cache.
    pub input: Rate,
    /// A token produced.
    pub output: Rate,
    /// A token read from the cache.
    pub cache_read: Rate,
    /// A token cached for the vendor's default time.
    pub cache_write: Rate,
    /// A token cached for an hour.
    pub cache_write_1h: Rate,
    /// A web search.
    pub web_search: Rate,
}

impl Rates {
    pub(super) fn charge(&self, usage: &Usage) -> Cost {
        let tokens = usage.tokens;
        // The counts come from vendors' files, so the part may claim to exceed the whole.
        let cached_for_an_hour = usage.cache_write_1h.min(tokens.cache_write);
        [
            self.input.times(tokens.input),
            self.output.times(tokens.output),
            self.cache_read.times(tokens.cache_read),
            self.cache_write.times(tokens.cache_write - cached_for_an_hour),
            self.cache_write_1h.times(cached_for_an_hour),
            self.web_search.times(usage.web_searches),
        ]
        .into_iter()
        .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Tokens;

    fn rates() -> Rates {
        let [input, output, cache_read, cache_write, cache_write_1h] =
            [3.0, 15.0, 0.3, 3.75, 6.0].map(|usd| Rate::per_million(usd).unwrap());
        let web_search = Rate::each(0.01).unwrap();
        Rates { input, output, cache_read, cache_write, cache_write_1h, web_search }
    }

    #[test]
    fn each_kind_is_charged_at_its_own_rate() {
        let tokens = Tokens { input: 1_000, output: 2_000, cache_read: 50_000, cache_write: 7_000 };
        let usage = Usage { tokens, cache_write_1h: 3_000, web_searches: 2, ..Usage::default() };
        // 0.003 + 0.03 + 0.015 + (0.015 + 0.018) + 0.02
        assert_eq!(rates().charge(&usage).usd(), 0.101);
    }

    #[test]
    fn no_more_is_cached_for_an_hour_than_was_cached() {
        let tokens = Tokens { cache_write: 1_000, ..Tokens::default() };
        let usage = Usage { tokens, cache_write_1h: 5_000, ..Usage::default() };
        assert_eq!(rates().charge(&usage).usd(), 0.006);
    }

    #[test]
    fn the_largest_counts_do_not_overflow() {
        let most = u64::MAX;
        let tokens = Tokens { input: most, output: most, cache_read: most, cache_write: most };
        let usage = Usage { tokens, cache_write_1h: most, web_searches: most, ..Usage::default() };
        // (3 + 15 + 0.3 + 6) / 1e6 + 0.01 dollars for one of each.
        let per_unit = rates().charge(&usage).usd() / most as f64;
        assert!((per_unit - 0.010_024_3).abs() < 1e-12, "{per_unit}");
    }
}
