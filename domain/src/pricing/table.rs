//! Which price applies to a call.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::{ContextBand, Cost, Price, PriceError, name};
use crate::{Timestamp, Usage};

/// The dated prices of every known model. The default table knows none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PriceTable {
    as_of: NaiveDate,
    /// Sorted by [`Price::conditions`]. Every date starts with a base price.
    prices: HashMap<String, Vec<Price>>,
    /// Each value is a key of `prices`, so aliases cannot form chains or cycles.
    aliases: HashMap<String, String>,
}

impl PriceTable {
    /// An empty table, for prices that were collected on `as_of`.
    pub fn new(as_of: NaiveDate) -> Self {
        Self { as_of, ..Self::default() }
    }

    /// The day on which the prices were collected.
    pub fn as_of(&self) -> NaiveDate {
        self.as_of
    }

    /// Changes that day, before newer prices are set.
    pub fn set_as_of(&mut self, as_of: NaiveDate) {
        self.as_of = as_of;
    }

    /// Sets the prices of `model`. Existing prices from before the earliest of them are kept.
    pub fn set_prices(&mut self, model: &str, mut prices: Vec<Price>) -> Result<(), PriceError> {
        prices.sort_by_key(Price::conditions);
        let earliest = prices.first().ok_or(PriceError::NoBasePrice)?.from;
        if !prices.is_sorted_by(|a, b| a.conditions() < b.conditions()) {
            return Err(PriceError::AmbiguousPrices);
        }
        if !prices.chunk_by(|a, b| a.from == b.from).all(|of_one_date| of_one_date[0].is_base()) {
            return Err(PriceError::NoBasePrice);
        }

        let model = key(model)?;
        if let Some((_, known)) = self.find(&model) {
            prices.splice(..0, known.iter().copied().take_while(|price| price.from < earliest));
        }
        self.aliases.remove(&model);
        self.prices.insert(model, prices);
        Ok(())
    }

    /// Prices `alias` as `model`, which must have prices already.
    pub fn set_alias(&mut self, alias: &str, model: &str) -> Result<(), PriceError> {
        let (model, _) = self.find(model).ok_or_else(|| PriceError::UnknownModel(model.into()))?;
        self.aliases.insert(key(alias)?, model.clone());
        Ok(())
    }

    /// The table's own name for `model`, whichever way that is spelled.
    pub fn name_of(&self, model: &str) -> Option<&str> {
        self.find(model).map(|(name, _)| name.as_str())
    }

    /// The prices of `model`. Of those that apply to a call, the last is charged.
    pub fn prices_of(&self, model: &str) -> &[Price] {
        self.find(model).map_or(&[], |(_, prices)| prices)
    }

    /// The list price of `usage`, whose calls were all in `band` and made on the day of `at`.
    ///
    /// `None` if the table has no price for that model, day or speed.
    pub fn price(&self, usage: &Usage, band: ContextBand, at: Timestamp) -> Option<Cost> {
        self.pricer(&usage.model)(usage, band, at)
    }

    /// [`Self::price`] for many calls to one model, which is looked up once.
    pub fn pricer<'a>(
        &'a self,
        model: &str,
    ) -> impl Fn(&Usage, ContextBand, Timestamp) -> Option<Cost> + use<'a> {
        let prices = self.find(model).map(|(_, prices)| prices);
        move |usage, band, at| Self::charge(prices?, usage, band, at)
    }

    fn charge(prices: &[Price], usage: &Usage, band: ContextBand, at: Timestamp) -> Option<Cost> {
        let day = Some(at.naive_utc().date());
        let closest = prices.iter().rfind(|price| {
            price.from <= day
                && price.band <= band
                && (usage.fast || !price.fast)
                && price.hours.is_none_or(|hours| hours.contain(at.time()))
        })?;
        // A fast call whose closest price is a standard one cost more, by an unknown amount.
        (closest.fast == usage.fast).then(|| closest.rates.charge(usage))
    }

    /// The entry for the most specific spelling of `model` that has one.
    fn find(&self, model: &str) -> Option<(&String, &Vec<Price>)> {
        name::spellings(&name::fold_case(model)).find_map(|spelling| {
            self.prices.get_key_value(self.aliases.get(spelling).map_or(spelling, String::as_str))
        })
    }
}

/// The empty name stands for every model that a vendor did not name, so it can have no price.
fn key(model: &str) -> Result<String, PriceError> {
    if model.is_empty() { Err(PriceError::EmptyName) } else { Ok(name::fold_case(model).into()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Tokens,
        pricing::{Hours, Rate, Rates},
    };

    const TODAY: &str = "2026-06-01T12:00:00Z";

    /// A base price of `usd` for a million tokens of any kind.
    fn flat(usd: f64) -> Price {
        let rate = Rate::per_million(usd).unwrap();
        let rates = Rates {
            input: rate,
            output: rate,
            cache_read: rate,
            cache_write: rate,
            cache_write_1h: rate,
            web_search: Rate::FREE,
        };
        Price { from: None, band: ContextBand(0), fast: false, hours: None, rates }
    }

    fn from(day: &str, price: Price) -> Price {
        Price { from: Some(day.parse().unwrap()), ..price }
    }

    fn long(price: Price) -> Price {
        Price { band: ContextBand::above(200_000).unwrap(), ..price }
    }

    fn fast(price: Price) -> Price {
        Price { fast: true, ..price }
    }

    fn table(prices: &[Price]) -> PriceTable {
        let mut table = PriceTable::default();
        table.set_prices("m", prices.to_vec()).unwrap();
        table
    }

    /// The dollars that a million tokens cost.
    fn quote(table: &PriceTable, model: &str, context: u64, fast: bool, at: &str) -> Option<f64> {
        let tokens = Tokens { output: 1_000_000, ..Tokens::default() };
        let usage = Usage { model: model.into(), tokens, fast, ..Usage::default() };
        table.price(&usage, ContextBand::of(context), at.parse().unwrap()).map(Cost::usd)
    }

    fn base_quote(table: &PriceTable, model: &str) -> Option<f64> {
        quote(table, model, 0, false, TODAY)
    }

    #[test]
    fn unknown_is_not_free() {
        let table = table(&[flat(0.0)]);
        assert_eq!(base_quote(&table, "m"), Some(0.0));
        for model in ["", "m-mini", "m2", "other/m"] {
            assert_eq!(base_quote(&table, model), None, "{model}");
        }
    }

    #[test]
    fn a_price_starts_at_midnight_utc() {
        let table = table(&[from("2025-06-10", flat(2.0)), from("2025-04-16", flat(10.0))]);
        assert_eq!(quote(&table, "m", 0, false, "2025-04-15T23:59:59Z"), None);
        assert_eq!(quote(&table, "m", 0, false, "2025-06-09T23:59:59Z"), Some(10.0));
        assert_eq!(quote(&table, "m", 0, false, "2025-06-10T00:00:00Z"), Some(2.0));
    }

    #[test]
    fn a_price_for_some_hours_applies_only_in_them() {
        let during = |start: &str, end: &str, usd| {
            let hours = Hours { start: start.parse().unwrap(), end: end.parse().unwrap() };
            Price { hours: Some(hours), ..flat(usd) }
        };
        let table =
            table(&[flat(1.0), during("06:00", "10:00", 2.0), during("23:00", "01:00", 3.0)]);
        let at = |time| quote(&table, "m", 0, false, &format!("2026-06-01T{time}:00Z")).unwrap();
        let times = ["05:59", "06:00", "10:00", "23:00", "00:59", "01:00"];
        assert_eq!(times.map(at), [1.0, 2.0, 1.0, 3.0, 3.0, 1.0]);
    }

    #[test]
    fn a_tier_applies_above_its_threshold() {
        let table = table(&[flat(3.0), long(flat(6.0))]);
        assert_eq!(quote(&table, "m", 200_000, false, TODAY), Some(3.0));
        assert_eq!(quote(&table, "m", 200_001, false, TODAY), Some(6.0));
        assert_eq!(quote(&table, "m", 900_000, false, TODAY), Some(6.0));
    }

    #[test]
    fn a_new_date_ends_earlier_tiers_and_fast_prices() {
        let table =
            table(&[flat(3.0), long(flat(6.0)), fast(flat(9.0)), from("2026-03-13", flat(2.0))]);
        assert_eq!(quote(&table, "m", 900_000, false, TODAY), Some(2.0));
        assert_eq!(quote(&table, "m", 0, true, TODAY), None);
    }

    #[test]
    fn fast_mode_needs_a_price_in_its_own_tier() {
        let table = table(&[flat(3.0), long(flat(6.0)), fast(flat(9.0))]);
        assert_eq!(quote(&table, "m", 0, false, TODAY), Some(3.0));
        assert_eq!(quote(&table, "m", 150_000, true, TODAY), Some(9.0));
        assert_eq!(quote(&table, "m", 250_000, true, TODAY), None);
    }

    #[test]
    fn the_most_specific_spelling_wins() {
        let mut table = table(&[flat(1.0)]);
        table.set_prices("M-2024-05-13", vec![flat(2.0)]).unwrap();
        table.set_prices("azure/m", vec![flat(3.0)]).unwrap();
        assert_eq!(base_quote(&table, "OpenAI/M-2024-08-06"), Some(1.0));
        assert_eq!(base_quote(&table, "openai/m-2024-05-13"), Some(2.0));
        assert_eq!(base_quote(&table, "azure/m"), Some(3.0));
    }

    #[test]
    fn new_prices_replace_old_ones_from_their_first_date() {
        let mut table = table(&[flat(1.0), from("2026-05-01", flat(2.0))]);
        table.set_prices("m", vec![from("2026-02-01", flat(7.0))]).unwrap();
        assert_eq!(quote(&table, "m", 0, false, "2026-01-31T00:00:00Z"), Some(1.0));
        assert_eq!(base_quote(&table, "m"), Some(7.0));
    }

    #[test]
    fn an_alias_follows_its_model_until_it_has_prices_of_its_own() {
        let mut table = table(&[flat(1.0)]);
        table.set_alias("nick", "m").unwrap();
        table.set_alias("m", "nick").unwrap();
        table.set_prices("m", vec![flat(2.0)]).unwrap();
        assert_eq!(base_quote(&table, "nick"), Some(2.0));
        table.set_prices("nick", vec![flat(3.0)]).unwrap();
        assert_eq!((base_quote(&table, "nick"), base_quote(&table, "m")), (Some(3.0), Some(2.0)));
    }

    #[test]
    fn incomplete_or_ambiguous_entries_are_refused() {
        let mut table = PriceTable::default();
        for (prices, error) in [
            (vec![], PriceError::NoBasePrice),
            (vec![fast(flat(1.0))], PriceError::NoBasePrice),
            (vec![flat(1.0), from("2026-01-01", long(flat(2.0)))], PriceError::NoBasePrice),
            (vec![flat(1.0), flat(2.0)], PriceError::AmbiguousPrices),
        ] {
            assert_eq!(table.set_prices("m", prices), Err(error));
        }
        assert_eq!(table.set_prices("", vec![flat(1.0)]), Err(PriceError::EmptyName));
        assert_eq!(table.set_alias("a", "m"), Err(PriceError::UnknownModel("m".into())));
    }
}
