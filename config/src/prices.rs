//! The price table: the shipped prices, overridden by the user's `prices.jsonc`.

use std::path::Path;

use annals_domain::pricing::{ContextBand, Price, PriceError, PriceTable, Rate, Rates};
use chrono::{Datelike, NaiveDate};

use crate::{
    Error, Paths,
    jsonc::{self, Document, Field},
};

const SHIPPED: &str = include_str!("../prices.jsonc");
/// Provider prefixes that `--model` accepts. The built-in agent records a model without them.
const PROVIDERS: [&str; 6] =
    ["ollama/", "openai-compatible/", "openrouter/", "google/", "openai/", "anthropic/"];

/// The shipped prices, extended and overridden by [`Paths::prices_file`] if it exists.
pub fn load_prices(paths: &Paths) -> Result<PriceTable, Error> {
    let file = paths.prices_file();
    with_own_prices(&file, &jsonc::read(&file)?)
}

/// The shipped prices alone, whose models are the publicly known ones.
pub fn shipped_prices() -> Result<PriceTable, Error> {
    with_own_prices(Path::new(""), "")
}

fn with_own_prices(file: &Path, text: &str) -> Result<PriceTable, Error> {
    let shipped = Document::parse(Path::new("the built-in prices.jsonc"), SHIPPED)?;
    let shipped = Sections::of(&shipped)?;
    let mut table = PriceTable::new(shipped.as_of.unwrap_or_default());
    shipped.add_to(&mut table)?;
    Sections::of(&Document::parse(file, text)?)?.add_to(&mut table)?;
    Ok(table)
}

/// The parts of a price file, in whatever order it gave them.
#[derive(Default)]
struct Sections<'a> {
    as_of: Option<NaiveDate>,
    models: Vec<Field<'a>>,
    aliases: Vec<Field<'a>>,
}

impl<'a> Sections<'a> {
    fn of(document: &'a Document) -> Result<Self, Error> {
        let mut sections = Self::default();
        for field in document.fields()? {
            match field.name {
                "as_of" => sections.as_of = Some(date(field)?),
                "models" => sections.models = field.fields()?,
                "aliases" => sections.aliases = field.fields()?,
                _ => return Err(field.error(r#"unknown section; use "models" or "aliases""#)),
            }
        }
        Ok(sections)
    }

    fn add_to(self, table: &mut PriceTable) -> Result<(), Error> {
        let names = Vec::from_iter(self.models.iter().chain(&self.aliases).map(|it| it.name));
        for model in self.models {
            let prices = model.one_or_many().into_iter().map(price).collect::<Result<_, _>>()?;
            table.set_prices(model.name, prices).map_err(|error| model.error(error))?;
        }
        for alias in self.aliases {
            let model: String = alias.string("the name of a priced model, in quotes")?;
            table.set_alias(alias.name, &model).map_err(|error| alias.error(error))?;
        }
        for name in names {
            let bare = PROVIDERS.iter().find_map(|provider| name.strip_prefix(provider));
            if let Some(bare) = bare.filter(|bare| table.name_of(bare).is_none()) {
                // Only an empty name is refused, and no model has one.
                let _ = table.set_alias(bare, name);
            }
        }
        Ok(())
    }
}

fn price(entry: Field) -> Result<Price, Error> {
    let (mut from, mut band, mut fast) = (None, ContextBand::default(), false);
    let [mut input, mut output, mut cache_read, mut cache_write, mut cache_write_1h] = [None; 5];
    let mut web_search = Rate::FREE;
    for field in entry.fields()? {
        match field.name {
            "from" => from = Some(date(field)?),
            "above" => band = tier(field)?,
            "fast" => fast = field.boolean()?,
            "input" => input = Some(rate(field, Rate::per_million)?),
            "output" => output = Some(rate(field, Rate::per_million)?),
            "cache_read" => cache_read = Some(rate(field, Rate::per_million)?),
            "cache_write" => cache_write = Some(rate(field, Rate::per_million)?),
            "cache_write_1h" => cache_write_1h = Some(rate(field, Rate::per_million)?),
            "web_search" => web_search = rate(field, Rate::each)?,
            _ => {
                return Err(field.error(
                    "unknown field; use input, output, cache_read, cache_write, cache_write_1h, \
                     web_search, from, above or fast",
                ));
            }
        }
    }

    let missing = |name| entry.error(format_args!("add {name:?}, in dollars per million tokens"));
    let input = input.ok_or_else(|| missing("input"))?;
    let output = output.ok_or_else(|| missing("output"))?;
    // Most of an agent's tokens are cache reads, so any default would be badly wrong for some.
    let cache_read = cache_read.ok_or_else(|| missing("cache_read"))?;
    let cache_write = cache_write.unwrap_or(input);
    let cache_write_1h = cache_write_1h.unwrap_or(cache_write);
    let rates = Rates { input, output, cache_read, cache_write, cache_write_1h, web_search };
    Ok(Price { from, band, fast, rates })
}

fn rate(field: Field, in_unit: fn(f64) -> Result<Rate, PriceError>) -> Result<Rate, Error> {
    in_unit(field.number("a number of dollars")?).map_err(|error| field.error(error))
}

fn tier(field: Field) -> Result<ContextBand, Error> {
    ContextBand::above(field.number("a whole number of tokens")?)
        .map_err(|error| field.error(error))
}

fn date(field: Field) -> Result<NaiveDate, Error> {
    let date: NaiveDate = field.string(r#"a date such as "2026-03-31""#)?;
    // "26-03-31" parses, as the year 26.
    if date.year() < 1000 { Err(field.error("write the year with four digits")) } else { Ok(date) }
}

#[cfg(test)]
mod tests;
