//! What a model takes in a request, and the shipped data on it.

use std::collections::BTreeSet;

use annals_domain::pricing;

use super::wire::ModelRequest;
use crate::definitions::Effort;

const SHIPPED: &str = include_str!("../../models/models.tsv");

/// Reasoning counts toward a reply's length, so a one-off question gets this much more.
const REASONING_ROOM: u64 = 8192;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Abilities {
    /// In tokens, like `longest_reply`.
    pub context_window: u64,
    pub longest_reply: Option<u64>,
    /// Whether it reasons, if that is known.
    pub reasons: Option<bool>,
    /// What a request may have.
    pub features: BTreeSet<Feature>,
}

/// A part of a request that some models refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Feature {
    Effort(Effort),
    Temperature,
    Images,
    /// Claude's notes between calls, which come as thinking and can be told from it on request.
    ProgressNotes,
}

impl Abilities {
    /// Those of a model that nothing is known of. It is tried with everything.
    pub fn unknown(context_window: u64) -> Self {
        let features = Effort::ALL.map(Feature::Effort).into_iter();
        let features = features.chain([Feature::Temperature, Feature::Images]).collect();
        Self { context_window, longest_reply: None, reasons: None, features }
    }

    /// Those of `model`, or else of the latest earlier version of it.
    pub fn shipped(model: &str) -> Option<Self> {
        let (family, version) = family_and_version(model);
        let rows = SHIPPED.lines().filter_map(|line| line.split_once('\t'));
        let relatives = rows.filter_map(|(name, row)| {
            let (its_family, its_version) = family_and_version(name);
            (its_family == family && its_version <= version).then_some((its_version, row))
        });
        Self::of_row(relatives.max()?.1)
    }

    fn of_row(row: &str) -> Option<Self> {
        let [window, reply, efforts, features] = Vec::from_iter(row.split('\t'))[..] else {
            return None;
        };
        let features = efforts.split(',').chain(features.split(',')).filter_map(|it| match it {
            "temperature" => Some(Feature::Temperature),
            "images" => Some(Feature::Images),
            "progress-notes" => Some(Feature::ProgressNotes),
            level => Effort::ALL.into_iter().find(|it| it.name() == level).map(Feature::Effort),
        });
        Some(Self {
            context_window: window.parse().ok()?,
            longest_reply: reply.parse().ok(),
            reasons: Some(efforts != "-"),
            features: features.collect(),
        })
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// `request` without what the model would refuse.
    pub fn fit<'a>(&self, request: &ModelRequest<'a>) -> ModelRequest<'a> {
        let (mut effort, mut max_tokens) = (request.effort, request.max_tokens);
        if request.is_one_off && self.reasons != Some(false) {
            effort = self.reasons.and(Some(Effort::Low));
            max_tokens = max_tokens.map(|it| it + REASONING_ROOM.min(self.context_window / 4));
        }
        ModelRequest {
            effort: effort.and_then(|it| self.nearest_effort(it)),
            temperature: request.temperature.filter(|_| self.has(Feature::Temperature)),
            max_tokens: max_tokens.map(|it| it.min(self.longest_reply.unwrap_or(it))),
            ..*request
        }
    }

    fn nearest_effort(&self, asked: Effort) -> Option<Effort> {
        let levels = || Effort::ALL.into_iter().filter(|it| self.has(Feature::Effort(*it)));
        levels().rfind(|it| *it <= asked).or(levels().next())
    }
}

/// The words and the numbers of a name, so that `anthropic/claude-4.5-opus:free` is
/// `claude-opus-4-5`.
fn family_and_version(model: &str) -> (BTreeSet<String>, Vec<u8>) {
    let plain = pricing::plainest_name(model.split(':').next().unwrap_or_default());
    let (mut family, mut version) = (BTreeSet::new(), Vec::new());
    for word in plain.rsplit('/').take(1).flat_map(|name| name.split(['-', '.'])) {
        match word.parse() {
            Ok(number) => version.push(number),
            Err(_) => _ = family.insert(word.to_owned()),
        }
    }
    (family, version)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(model: &str, request: ModelRequest) -> (Option<Effort>, Option<f64>, Option<u64>) {
        let fitted = Abilities::shipped(model).unwrap().fit(&request);
        (fitted.effort, fitted.temperature, fitted.max_tokens)
    }

    #[test]
    fn every_shipped_row_is_read() {
        for line in SHIPPED.lines().filter(|line| !line.starts_with('#')) {
            assert!(Abilities::of_row(line.split_once('\t').unwrap().1).is_some(), "{line}");
        }
    }

    #[test]
    fn a_model_is_known_however_it_is_spelt_and_a_new_version_is_like_the_last() {
        let window = |model| Abilities::shipped(model).map(|it| it.context_window);
        for (model, expected) in [
            ("claude-sonnet-4-5-20250929", Some(200_000)),
            ("anthropic/claude-4.5-sonnet:thinking", Some(200_000)),
            ("claude-sonnet-19-1", Some(1_000_000)),
            ("claude-sonnet-1", None),
            ("openai/gpt-5-2025-08-07", Some(272_000)),
            ("google/gemini-3.8-flash", Some(1_048_576)),
            ("local", None),
        ] {
            assert_eq!(window(model), expected, "{model}");
        }
    }

    #[test]
    fn a_request_is_fitted_to_the_model() {
        let asking = |effort| ModelRequest {
            effort: Some(effort),
            temperature: Some(0.2),
            max_tokens: Some(100_000),
            ..ModelRequest::default()
        };
        for (model, effort, expected) in [
            ("claude-sonnet-4-6", Effort::Xhigh, (Some(Effort::High), Some(0.2), Some(100_000))),
            ("claude-sonnet-5-6", Effort::Xhigh, (Some(Effort::Xhigh), None, Some(100_000))),
            ("gpt-5.5", Effort::Max, (Some(Effort::Xhigh), Some(0.2), Some(100_000))),
            ("gpt-5-pro", Effort::Low, (Some(Effort::High), None, Some(100_000))),
            ("gpt-4.1", Effort::High, (None, Some(0.2), Some(32_768))),
        ] {
            assert_eq!(fitted(model, asking(effort)), expected, "{model}");
        }
        let one_off =
            || ModelRequest { is_one_off: true, max_tokens: Some(1000), ..ModelRequest::default() };
        assert_eq!(fitted("gpt-6.2-sol", one_off()), (Some(Effort::Low), None, Some(9192)));
        assert_eq!(fitted("gpt-4.1", one_off()), (None, None, Some(1000)));
    }
}
