//! Makes a price file from the published data. The shipped table and `annals prices update` both
//! come from here.

use std::{collections::BTreeMap, path::Path};

use annals_domain::pricing::PriceTable;
use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Sections,
    published::{self, Line, PricedModel},
};
use crate::jsonc::Document;

const SUPPLEMENT: &str = include_str!("../../prices/supplement.json");
const LICENCE: &str = include_str!("../../prices/LICENSE.genai-prices");
const HEADING: &str = "\
Generated; do not edit. List prices in US dollars: per million tokens, and per web search.

Unless a comment says otherwise, they are from genai-prices, https://github.com/pydantic/genai-prices,
whose licence follows.
";

/// The text of a price file.
#[derive(Debug)]
pub struct GeneratedPrices {
    /// The text.
    pub text: String,
    /// How many models it prices.
    pub models: usize,
}

/// Why data gives no price file.
#[derive(Debug, thiserror::Error)]
pub enum PriceDataError {
    /// It is not JSON.
    #[error("it is not JSON ({0})")]
    Malformed(#[from] serde_json::Error),
    /// It is some other JSON.
    #[error("it has no prices in the format of genai-prices")]
    NoPrices,
}

/// What the published data lacks or has wrong.
#[derive(Deserialize)]
struct Supplement {
    models: BTreeMap<String, Correction>,
    aliases: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Correction {
    source: String,
    /// Each replaces the published price for the same calls. Later prices are left alone.
    prices: Vec<Line>,
}

/// Converts the `data` of genai-prices, which was collected on `as_of`.
pub fn generate_prices(data: &[u8], as_of: NaiveDate) -> Result<GeneratedPrices, PriceDataError> {
    let Supplement { models: corrections, aliases } = serde_json::from_str(SUPPLEMENT)?;
    let mut draft = Draft { aliases, ..Draft::default() };
    published::models(&serde_json::from_slice(data)?).into_iter().for_each(|it| draft.add(it));
    if draft.models.is_empty() {
        return Err(PriceDataError::NoPrices);
    }
    for (name, Correction { source, prices }) in corrections {
        let published = draft.models.get(&name).into_iter().flat_map(|entry| entry.lines.clone());
        let lines = BTreeMap::from_iter(published.chain(prices).map(|it| (it.conditions(), it)));
        draft.set(&name, Entry { lines: lines.into_values().collect(), source: Some(source) });
    }
    Ok(GeneratedPrices { text: draft.text(as_of), models: draft.models.len() })
}

/// A price file in the making.
#[derive(Default)]
struct Draft {
    models: BTreeMap<String, Entry>,
    aliases: BTreeMap<String, String>,
    /// The names so far, as they will be loaded.
    table: PriceTable,
}

struct Entry {
    lines: Vec<Line>,
    source: Option<String>,
}

impl Draft {
    /// The data lists `gpt-5-codex` under `gpt-5` because they cost the same. Here each is a model,
    /// so that it keeps its name and can be given another price, and only spellings are aliases.
    fn add(&mut self, PricedModel { mut names, lines }: PricedModel) {
        let id = names.first().cloned().unwrap_or_default();
        names.sort_by_key(|name| (!id.starts_with(name), name.len()));
        let mut added = Vec::<&String>::new();
        for name in &names {
            let is_found =
                self.table.name_of(name).is_some_and(|it| added.iter().any(|own| *own == it));
            if is_found || self.models.contains_key(name) || self.aliases.contains_key(name) {
                continue;
            }
            let with_dashes = name.replace('.', "-");
            let same = added.iter().copied().find(|it| words(it) == words(name));
            if let Some(model) =
                same.or(self.models.contains_key(&with_dashes).then_some(&with_dashes))
            {
                if self.table.set_alias(name, model).is_ok() {
                    self.aliases.insert(name.clone(), model.clone());
                }
            } else if self.set(name, Entry { lines: lines.clone(), source: None }) {
                added.push(name);
            }
        }
    }

    /// Whether the entry was taken. One that could not be loaded is not, such as a tier that starts
    /// at an unknown size.
    fn set(&mut self, name: &str, entry: Entry) -> bool {
        let text = json!({"models": {name: entry.lines}}).to_string();
        let loaded = Document::parse(Path::new(""), &text)
            .and_then(|document| Sections::of(&document)?.add_to(&mut self.table));
        if loaded.is_ok() {
            self.aliases.remove(name);
            self.models.insert(name.into(), entry);
        }
        loaded.is_ok()
    }

    fn text(&self, as_of: NaiveDate) -> String {
        let comment = |line| format!("// {line}").trim_end().to_owned();
        let mut text =
            Vec::from_iter(HEADING.lines().chain([""]).chain(LICENCE.lines()).map(comment));
        text.push(format!("{{\n  \"as_of\": \"{as_of}\",\n  \"models\": {{"));
        for (name, Entry { lines, source }) in &self.models {
            text.extend(source.iter().map(|source| format!("    // {source}")));
            let prices = match lines.as_slice() {
                [only] => json!(only).to_string(),
                _ => {
                    let rows = lines.iter().map(|line| format!("      {},\n", json!(line)));
                    format!("[\n{}    ]", String::from_iter(rows))
                }
            };
            text.push(format!("    {}: {prices},", Value::from(name.as_str())));
        }
        text.push("  },\n  \"aliases\": {".into());
        let aliases = self.aliases.iter().filter(|(_, model)| self.models.contains_key(*model));
        text.extend(
            aliases.map(|(alias, model)| format!("    {}: {},", json!(alias), json!(model))),
        );
        text.push("  },\n}\n".into());
        text.join("\n")
    }
}

/// What `claude-4.0-opus`, `claude-opus-4` and `claude-opus-4-latest` have in common.
fn words(name: &str) -> Vec<&str> {
    let mut words =
        Vec::from_iter(name.split(['-', '.']).filter(|it| !["0", "latest"].contains(it)));
    words.sort_unstable();
    words
}
