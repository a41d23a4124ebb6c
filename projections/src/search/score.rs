//! How well a session matches the terms of a ranked search.

use annals_domain::{Position, SessionId, Timestamp};
use foldhash::{HashMap, HashSet};

use super::{
    Scope,
    candidates::Span,
    terms::{Role, Term},
    word_index::{HAS_SEARCHED, Occurrence},
    words::Key,
};

/// The share of its weight that a word has if it was misspelt.
const MISSPELT: f32 = 0.6;
/// The weight of a text that was found as it is, but is not made of the session's words.
const FRAGMENT: f32 = 0.5;
/// What a word gains by being in the same step as another.
const TOGETHER: f32 = 1.25;
/// People remember the sessions that they took part in.
const SUB_AGENT: f32 = 0.8;
/// A session with more steps than this has more words by chance.
const SHORT_STEPS: f32 = 40.0;

impl Scope {
    /// What a word is worth here. It falls in the order of [`Scope::ALL`], as the index assumes.
    pub(super) fn weight(self) -> f32 {
        match self {
            Self::Title => 4.0,
            Self::Prompts => 2.4,
            Self::Replies => 1.2,
            Self::Reasoning => 1.0,
            Self::Input => 0.9,
            Self::Output => 0.6,
            Self::Notices => 0.4,
        }
    }
}

impl Occurrence {
    fn weight(&self) -> f32 {
        self.scope.weight() * (1.0 + f32::from(self.count).log2() / 4.0)
    }
}

/// A session, and what is known of the terms in it. Until it has been read, that may be too much.
pub(super) struct Candidate {
    pub id: SessionId,
    pub updated_at: Timestamp,
    pub steps: i64,
    pub is_sub_agent: bool,
    pub title: String,
    pub title_words: HashSet<Key>,
    pub words: HashMap<Key, Occurrence>,
    /// By the number of a literal term, the ranges that may hold it.
    pub spans: HashMap<usize, Vec<Span>>,
}

impl Candidate {
    pub fn has_searched(&self) -> bool {
        self.words.contains_key(&HAS_SEARCHED)
    }

    fn has(&self, key: &Key) -> bool {
        self.words.contains_key(key) || self.title_words.contains(key)
    }

    /// The weight, stem and occurrence of the word that matches `term` best.
    pub fn best_word(&self, term: &Term) -> Option<(f32, Key, Occurrence)> {
        let found = term.keys().filter_map(|key| {
            let occurrence = self.words.get(key)?;
            Some((occurrence.weight() * likeness(term, key), *key, *occurrence))
        });
        found.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// 1 if the title has `term`, less if it has a similar word, and otherwise 0.
    pub fn in_title(&self, term: &Term) -> f32 {
        let found = term.keys().filter(|key| self.title_words.contains(key));
        found.map(|key| likeness(term, key)).fold(f32::from(term.is_in(&self.title)), f32::max)
    }

    /// The weight of the term with this number, which is 0 if the session lacks it.
    pub fn weight(&self, number: usize, term: &Term) -> f32 {
        let as_word = self.best_word(term).map_or(0.0, |(weight, ..)| weight);
        let parts =
            term.parts.iter().map(|key| self.words.get(key).map_or(0.0, Occurrence::weight));
        let as_literal = match as_word == 0.0 && self.spans.contains_key(&number) {
            true => parts.reduce(f32::min).unwrap_or(0.0).max(FRAGMENT),
            false => 0.0,
        };
        let length = (self.steps as f32 / SHORT_STEPS).max(1.0).powf(0.2);
        (as_word + as_literal) / length + self.in_title(term) * Scope::Title.weight()
    }

    /// How many of the terms it passes for having, and its score. `None` if it is no match.
    pub fn score(&self, terms: &[Term], rarities: &[f32]) -> Option<(usize, f32)> {
        let places: Vec<Option<Position>> =
            terms.iter().map(|term| Some(self.best_word(term)?.2.position)).collect();
        let (mut count, mut score) = (0, 0.0);
        for (number, term) in terms.iter().enumerate() {
            let weight = self.weight(number, term);
            if term.role == Role::Required && weight == 0.0 {
                return None;
            }
            let sharing = places.iter().filter(|it| it.is_some() && **it == places[number]);
            score += rarities[number] * weight * if sharing.count() > 1 { TOGETHER } else { 1.0 };
            count += usize::from(term.counts() && weight > 0.0);
        }
        // A title with most of the words outweighs one that was misremembered.
        let wanted = terms.iter().filter(|term| term.counts());
        let (all, in_title) =
            (wanted.clone().count(), wanted.filter(|term| self.in_title(term) > 0.0).count());
        count += usize::from(count + 1 == all && in_title * 2 > all);
        (count > 0).then_some((count, score * if self.is_sub_agent { SUB_AGENT } else { 1.0 }))
    }
}

fn likeness(term: &Term, key: &Key) -> f32 {
    if term.stem == Some(*key) { 1.0 } else { MISSPELT }
}

/// Decides which words may be misspelt or unfinished: those that are hardly anywhere as typed, and
/// all but the shortest if no session has them together.
pub(super) fn allow_for_slips(terms: &mut [Term], sessions: &[Candidate]) {
    // A session that searched for a misspelling is no sign that it is a word.
    let witnesses = || sessions.iter().filter(|it| sessions.len() == 1 || !it.has_searched());
    let known = sessions.iter().flat_map(|it| it.words.keys().chain(&it.title_words));
    let known = HashSet::<Key>::from_iter(known.copied());
    let mut wanted = Vec::new();
    for term in terms.iter_mut().filter(|term| term.role == Role::Wanted) {
        let Some(stem) = term.stem else { continue };
        term.near.retain(|key| known.contains(key));
        term.near.sort_unstable();
        term.near.dedup();
        let holders = witnesses().filter(|it| it.has(&stem)).count();
        term.is_literal |= holders == 0;
        let is_doubtful = holders == 0 || holders <= 2 && term.typed.len() >= 7;
        wanted.push((term, stem, is_doubtful));
    }
    let are_together = witnesses().any(|session| {
        wanted.iter().all(|(term, stem, is_doubtful)| match is_doubtful {
            true => term.keys().any(|key| session.has(key)),
            false => session.has(stem),
        })
    });
    for (term, _, is_doubtful) in wanted {
        if !is_doubtful && (are_together || term.typed.len() < 5) {
            term.near.clear();
        }
    }
}

/// What each term is worth: the more, the fewer sessions have it, as in BM25. The filters of
/// ranges have no say, since they would tell of the letters in a secret.
pub(super) fn rarities(terms: &[Term], sessions: &[Candidate]) -> Vec<f32> {
    let rarity = |term: &Term| {
        let holders = sessions.iter().filter(|session| {
            term.keys().any(|key| session.has(key))
                || !term.parts.is_empty() && term.parts.iter().all(|key| session.has(key))
        });
        ((sessions.len() as f32 + 1.0) / (holders.count() as f32 + 0.5)).ln()
    };
    let worth = |term: &Term| match term.role {
        Role::Wanted | Role::Required => rarity(term),
        Role::Bonus => terms.iter().filter(|it| it.counts()).map(rarity).sum(),
        Role::Excluded => 0.0,
    };
    terms.iter().map(worth).collect()
}
