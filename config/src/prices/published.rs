//! The data that the genai-prices project publishes, read as lines of a price file.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::pricing::{ContextBand, Price, Rate, Rates};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The providers whose prices are taken, each with the start of the ids that are. The first to list
/// a name prices it, so makers come before those who resell their models.
const PROVIDERS: [(&str, &str); 13] = [
    ("anthropic", ""),
    ("openai", ""),
    ("google", "gemini"),
    ("deepseek", ""),
    ("moonshotai", ""),
    ("zai", ""),
    ("zhipuai", ""),
    ("x-ai", ""),
    ("minimax", ""),
    ("mistral", ""),
    ("cursor", ""),
    ("github-copilot", ""),
    // The data does not have Alibaba's own prices.
    ("openrouter", "qwen/"),
];
/// The data gives this for only some of the models that can search.
const OPENAI_WEB_SEARCH: f64 = 0.01;
/// Usage does not tell these tokens from text, so a model that has them cannot be priced.
const OTHER_OUTPUTS: [&str; 3] = ["output_audio_mtok", "output_image_mtok", "output_video_mtok"];

/// One price, with the fields that it has in a price file.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<NaiveDate>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    fast: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    above: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hours: Option<String>,
    input: f64,
    output: f64,
    cache_read: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write_1h: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    web_search: Option<f64>,
}

impl Line {
    /// `None` if a field is out of range.
    pub fn price(&self) -> Option<Price> {
        let rate = |usd| Rate::per_million(usd).ok();
        let cache_write = self.cache_write.unwrap_or(self.input);
        let rates = Rates {
            input: rate(self.input)?,
            output: rate(self.output)?,
            cache_read: rate(self.cache_read)?,
            cache_write: rate(cache_write)?,
            cache_write_1h: rate(self.cache_write_1h.unwrap_or(cache_write))?,
            web_search: Rate::each(self.web_search.unwrap_or_default()).ok()?,
        };
        let band = self.above.map(ContextBand::above).transpose().ok()?.unwrap_or_default();
        let hours = match &self.hours {
            Some(text) => Some(super::hours(text)?),
            None => None,
        };
        Some(Price { from: self.from, band, fast: self.fast, hours, rates })
    }

    /// The calls that it applies to.
    pub fn conditions(&self) -> (Option<NaiveDate>, bool, Option<u64>, Option<String>) {
        (self.from, self.fast, self.above, self.hours.clone())
    }
}

/// Models that cost the same.
pub(super) struct PricedModel {
    /// In lower case, starting with the id.
    pub names: Vec<String>,
    pub lines: Vec<Line>,
}

/// The text models in `data`. One whose prices are in a form that is not known here is left out.
pub(super) fn models(data: &Value) -> Vec<PricedModel> {
    // The second version of the data is the list of providers, and the third holds that list.
    let providers = data.get("providers").unwrap_or(data).as_array().map_or(&[][..], Vec::as_slice);
    let mut models = Vec::new();
    for (provider, start) in PROVIDERS {
        let listed = providers.iter().filter(|it| it["id"] == provider);
        for model in listed.filter_map(|it| it["models"].as_array()).flatten() {
            let Ok(model) = Model::deserialize(model) else { continue };
            if let Some(mut lines) = model.lines().filter(|_| model.id.starts_with(start)) {
                let usual = (provider == "openai").then_some(OPENAI_WEB_SEARCH);
                lines.iter_mut().for_each(|line| line.web_search = line.web_search.or(usual));
                models.push(PricedModel { names: model.names(), lines });
            }
        }
    }
    models
}

#[derive(Deserialize)]
struct Model {
    id: String,
    #[serde(default, rename = "match")]
    rule: Value,
    prices: Prices,
    price_variants: Option<Vec<Variant>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Prices {
    Changing(Vec<Conditional>),
    Fixed(Amounts),
}

#[derive(Deserialize)]
struct Conditional {
    constraint: Option<Constraint>,
    prices: Amounts,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Constraint {
    Daily { start_time: String, end_time: String },
    From { start_date: NaiveDate },
}

/// The amounts that differ for some kind of request.
#[derive(Deserialize)]
struct Variant {
    when: BTreeMap<String, String>,
    constraint: Option<Constraint>,
    prices: Amounts,
}

type Amounts = BTreeMap<String, Amount>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Amount {
    Flat(f64),
    Tiered { base: f64, tiers: Vec<Tier> },
}

#[derive(Deserialize)]
struct Tier {
    start: u64,
    price: f64,
}

/// The standard prices from one date on.
struct Period<'a> {
    from: Option<NaiveDate>,
    amounts: &'a Amounts,
    /// Other prices for parts of each day.
    daily: Vec<(String, &'a Amounts)>,
}

impl Model {
    /// The names that its rule spells out. A prefix counts only as a whole name, so that no model is
    /// priced as a similar one.
    fn names(&self) -> Vec<String> {
        let (mut names, mut rules) = (vec![self.id.as_str()], vec![&self.rule]);
        while let Some(rule) = rules.pop() {
            names.extend(["equals", "starts_with"].iter().filter_map(|kind| rule[kind].as_str()));
            let inner = ["or", "and"].iter().filter_map(|kind| rule[kind].as_array());
            rules.extend(inner.flatten().rev());
        }
        // A colon marks a fine-tuned model, or a reseller's special offer.
        names.retain(|name| name.ends_with(char::is_alphanumeric) && !name.contains(':'));
        names.iter().map(|name| name.rsplit('/').next().unwrap_or(name).to_lowercase()).collect()
    }

    fn lines(&self) -> Option<Vec<Line>> {
        let (periods, fast) = (self.periods()?, self.fast_prices());
        // The data dates a fast price from when it was first seen. It is taken to be as old as the
        // standard price that it went with.
        let first_fast = fast.iter().min_by_key(|(from, _)| *from);
        let later_fast = fast.iter().map(|(from, _)| *from);
        let later_fast = later_fast.filter(|from| first_fast.is_some_and(|it| it.0 != *from));
        let dates = BTreeSet::from_iter(periods.iter().map(|it| it.from).chain(later_fast));

        let mut lines = Vec::new();
        for &from in &dates {
            let Some(period) = periods.iter().rfind(|it| it.from <= from) else { continue };
            let standard = Line { from, ..Line::default() };
            lines.extend(tiers(&standard, period.amounts, period.amounts)?);
            for (hours, amounts) in &period.daily {
                let daily = Line { hours: Some(hours.clone()), ..standard.clone() };
                lines.extend(tiers(&daily, amounts, amounts)?);
            }
            let end = dates.iter().find(|date| **date > from);
            let has_begun = |(start, _): &&(_, _)| end.is_none_or(|end| start < end);
            if let Some((_, amounts)) = fast.iter().find(has_begun) {
                lines.extend(tiers(&Line { fast: true, ..standard }, amounts, period.amounts)?);
            }
        }
        Some(lines)
    }

    fn periods(&self) -> Option<Vec<Period<'_>>> {
        let period = |from, amounts| Period { from, amounts, daily: Vec::new() };
        let all = match &self.prices {
            Prices::Fixed(amounts) => return Some(vec![period(None, amounts)]),
            Prices::Changing(all) => all,
        };
        let mut periods = Vec::new();
        for Conditional { constraint, prices } in all {
            match constraint {
                None => periods.push(period(None, prices)),
                Some(Constraint::From { start_date }) => {
                    periods.push(period(Some(*start_date), prices))
                }
                Some(Constraint::Daily { start_time, end_time }) => {
                    let hours = format!("{}-{}", minute(start_time)?, minute(end_time)?);
                    periods.last_mut()?.daily.push((hours, prices));
                }
            }
        }
        Some(periods)
    }

    /// With their first days. The first that has begun applies.
    fn fast_prices(&self) -> Vec<(Option<NaiveDate>, &Amounts)> {
        let is_fast = |it: &&Variant| it.when.len() == 1 && it.when.values().all(|it| it == "fast");
        let variants = self.price_variants.iter().flatten().filter(is_fast);
        let dated = variants.filter_map(|it| match it.constraint {
            None => Some((None, &it.prices)),
            Some(Constraint::From { start_date }) => Some((Some(start_date), &it.prices)),
            Some(Constraint::Daily { .. }) => None,
        });
        dated.collect()
    }
}

/// `16:30`, of a time in UTC such as `16:30:00Z`.
fn minute(time: &str) -> Option<&str> {
    time.get(..5).filter(|_| time.ends_with('Z') || time.ends_with("+00:00"))
}

/// A line like `template` for each tier of `amounts`. What they lack is taken from `standard`.
fn tiers(template: &Line, amounts: &Amounts, standard: &Amounts) -> Option<Vec<Line>> {
    if OTHER_OUTPUTS.iter().any(|unit| amounts.contains_key(*unit)) {
        return None;
    }
    let starts = amounts.values().flat_map(Amount::tiers).map(|tier| Some(tier.start));
    let line = |start: Option<u64>| {
        let rate = |unit: &str| Some(amounts.get(unit).or(standard.get(unit))?.above(start));
        let input = rate("input_mtok")?;
        // xAI's tier starts at 200,000 tokens, where the others start above that.
        let rounded = |start: u64| {
            let mut thresholds = ContextBand::THRESHOLDS.into_iter();
            thresholds.find(|threshold| threshold - 1 == start).unwrap_or(start)
        };
        Some(Line {
            above: start.map(rounded),
            input,
            output: rate("output_mtok")?,
            cache_read: rate("cache_read_mtok").unwrap_or(input),
            cache_write: rate("cache_write_mtok"),
            cache_write_1h: rate("cache_write_1h_mtok"),
            web_search: rate("web_searches_kcount").map(|thousand| thousand / 1000.0),
            ..template.clone()
        })
    };
    BTreeSet::from_iter(starts.chain([None])).into_iter().map(line).collect()
}

impl Amount {
    fn tiers(&self) -> &[Tier] {
        match self {
            Self::Flat(_) => &[],
            Self::Tiered { tiers, .. } => tiers,
        }
    }

    /// The amount for a context just above `start`, or for a short one.
    fn above(&self, start: Option<u64>) -> f64 {
        let (Self::Flat(base) | Self::Tiered { base, .. }) = self;
        let reached = self.tiers().iter().filter(|tier| Some(tier.start) <= start);
        reached.max_by_key(|tier| tier.start).map_or(*base, |tier| tier.price)
    }
}
