//! Reads the shipped prices, for which most reports wait.
//!
//! The reader of other price files notes where every value is, for its errors, and takes several
//! times as long. This one relies on the generator's layout: a price or an alias on each line.

use annals_domain::pricing::PriceTable;

use super::{add_bare_aliases, published::Line};

const SHIPPED: &str = include_str!("../../prices.jsonc");

/// `None` if the layout is not the expected one, which a test rules out.
pub(super) fn table() -> Option<PriceTable> {
    let lines = SHIPPED.lines().map(|line| line.trim_ascii().trim_end_matches(','));
    let mut lines = lines.filter(|line| !line.starts_with("//"));
    let price = |json| serde_json::from_str::<Line>(json).ok()?.price();
    let (mut table, mut names) = (PriceTable::default(), Vec::new());
    while let Some(line) = lines.next() {
        let Some((name, rest)) = line.strip_prefix('"').and_then(|it| it.split_once('"')) else {
            continue;
        };
        match (name, rest.strip_prefix(": ")?) {
            ("as_of", date) => table = PriceTable::new(date.trim_matches('"').parse().ok()?),
            ("models" | "aliases", "{") => {}
            (_, value) => {
                if value == "[" {
                    let prices = lines.by_ref().take_while(|line| *line != "]").map(price);
                    table.set_prices(name, prices.collect::<Option<_>>()?).ok()?;
                } else if value.starts_with('{') {
                    table.set_prices(name, vec![price(value)?]).ok()?;
                } else {
                    table.set_alias(name, value.trim_matches('"')).ok()?;
                }
                names.push(name);
            }
        }
    }
    add_bare_aliases(&mut table, &names);
    Some(table)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::{jsonc::Document, prices::Sections};

    #[test]
    fn it_agrees_with_the_reader_of_other_price_files() {
        let document = Document::parse(Path::new(""), SHIPPED).unwrap();
        let sections = Sections::of(&document).unwrap();
        let mut expected = PriceTable::new(sections.as_of.unwrap());
        sections.add_to(&mut expected).unwrap();
        assert!(table() == Some(expected));
    }
}
