//! The price table: the shipped prices, then any newer published ones, then the user's own.

mod generate;
mod published;
mod shipped;

use std::path::Path;

use annals_domain::pricing::{
    ContextBand, Hours, LOCAL_SERVERS, OTHER_SERVER, Price, PriceError, PriceTable, Rate, Rates,
};
use chrono::{Datelike, NaiveDate};

pub use self::generate::{GeneratedPrices, PriceDataError, generate_prices};
use crate::{
    Error, Paths,
    jsonc::{self, Document, Field},
};

/// Provider prefixes that `--model` accepts. The built-in agent records a model without them.
const PROVIDERS: [&str; 4] = ["openrouter/", "google/", "openai/", "anthropic/"];
/// The same for a person's own server, where a model does not cost what its maker charges. Earlier
/// releases also left out `ollama/`.
const OWN_SERVERS: [&str; 2] = ["ollama/", "openai-compatible/"];

/// The shipped prices, extended and overridden by [`Paths::published_prices_file`] and then by
/// [`Paths::prices_file`], if they exist.
pub fn load_prices(paths: &Paths) -> Result<PriceTable, Error> {
    let (published, own) = (paths.published_prices_file(), paths.prices_file());
    layered(
        &Document::parse(&published, &jsonc::read(&published)?)?,
        &Document::parse(&own, &jsonc::read(&own)?)?,
    )
}

/// The shipped prices alone, whose models are the publicly known ones.
pub fn shipped_prices() -> Result<PriceTable, Error> {
    let empty = Document::parse(Path::new(""), "")?;
    layered(&empty, &empty)
}

fn layered(published: &Document, own: &Document) -> Result<PriceTable, Error> {
    let damaged = || Error::invalid(Path::new("the built-in prices.jsonc"), 1, "it is damaged");
    let (mut table, published) = (shipped::table().ok_or_else(damaged)?, Sections::of(published)?);
    // After an upgrade, the shipped prices may be the newer ones.
    if let Some(as_of) = published.as_of.filter(|as_of| *as_of >= table.as_of()) {
        table.set_as_of(as_of);
        published.add_to(&mut table)?;
    }
    let own = Sections::of(own)?;
    let names = own.names();
    own.add_to(&mut table)?;
    // A person's own price for a model also applies where a local server runs it.
    let servers = LOCAL_SERVERS.into_iter().chain([OTHER_SERVER]);
    for (name, server) in servers.flat_map(|server| names.iter().map(move |name| (name, server))) {
        let local = format!("{server}/{name}");
        if table.name_of(&local).is_none() {
            // Only a model without a price is refused, and this one has just been given one.
            let _ = table.set_alias(&local, name);
        }
    }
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

    fn names(&self) -> Vec<&'a str> {
        self.models.iter().chain(&self.aliases).map(|it| it.name).collect()
    }

    fn add_to(self, table: &mut PriceTable) -> Result<(), Error> {
        let names = self.names();
        for model in self.models {
            let prices = model.one_or_many().into_iter().map(price).collect::<Result<_, _>>()?;
            table.set_prices(model.name, prices).map_err(|error| model.error(error))?;
        }
        for alias in self.aliases {
            let model: String = alias.string("the name of a priced model, in quotes")?;
            table.set_alias(alias.name, &model).map_err(|error| alias.error(error))?;
        }
        add_bare_aliases(table, &names);
        Ok(())
    }
}

/// Lets each of a file's `names` also be written without its provider.
fn add_bare_aliases(table: &mut PriceTable, names: &[&str]) {
    for name in names {
        let without = |prefixes: &[&str]| prefixes.iter().find_map(|it| name.strip_prefix(it));
        let hosted = without(&PROVIDERS).filter(|bare| table.name_of(bare).is_none());
        if let Some(bare) = hosted.or(without(&OWN_SERVERS).filter(|bare| !names.contains(bare))) {
            // Only an empty name is refused, and no model has one.
            let _ = table.set_alias(bare, name);
        }
    }
}

fn price(entry: Field) -> Result<Price, Error> {
    let (mut from, mut band, mut fast) = (None, ContextBand::default(), false);
    let [mut input, mut output, mut cache_read, mut cache_write, mut cache_write_1h] = [None; 5];
    let (mut web_search, mut hours) = (Rate::FREE, None);
    for field in entry.fields()? {
        match field.name {
            "from" => from = Some(date(field)?),
            "above" => band = tier(field)?,
            "fast" => fast = field.boolean()?,
            "hours" => hours = Some(part_of_day(field)?),
            "input" => input = Some(rate(field, Rate::per_million)?),
            "output" => output = Some(rate(field, Rate::per_million)?),
            "cache_read" => cache_read = Some(rate(field, Rate::per_million)?),
            "cache_write" => cache_write = Some(rate(field, Rate::per_million)?),
            "cache_write_1h" => cache_write_1h = Some(rate(field, Rate::per_million)?),
            "web_search" => web_search = rate(field, Rate::each)?,
            _ => {
                return Err(field.error(
                    "unknown field; use input, output, cache_read, cache_write, cache_write_1h, \
                     web_search, from, above, fast or hours",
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
    Ok(Price { from, band, fast, hours, rates })
}

fn rate(field: Field, in_unit: fn(f64) -> Result<Rate, PriceError>) -> Result<Rate, Error> {
    in_unit(field.number("a number of dollars")?).map_err(|error| field.error(error))
}

fn tier(field: Field) -> Result<ContextBand, Error> {
    ContextBand::above(field.number("a whole number of tokens")?)
        .map_err(|error| field.error(error))
}

fn part_of_day(field: Field) -> Result<Hours, Error> {
    const EXAMPLE: &str = r#"two times in UTC, such as "01:00-04:00""#;
    let text: String = field.string(EXAMPLE)?;
    hours(&text).ok_or_else(|| field.error(format_args!("write {EXAMPLE}")))
}

fn hours(text: &str) -> Option<Hours> {
    let (start, end) = text.split_once('-')?;
    Some(Hours { start: start.parse().ok()?, end: end.parse().ok()? })
}

fn date(field: Field) -> Result<NaiveDate, Error> {
    let date: NaiveDate = field.string(r#"a date such as "2026-03-31""#)?;
    // "26-03-31" parses, as the year 26.
    if date.year() < 1000 { Err(field.error("write the year with four digits")) } else { Ok(date) }
}

#[cfg(test)]
mod tests;
