//! Reads a session's steps as they are shown, to confirm what the indexes say of them.
//!
//! The indexes hold every event as it was recorded. Only reading tells what is masked, inherited,
//! amended, outside the filters, or the result of a search of Annals' own.

use annals_domain::{Position, SessionId, StepNumber, Timestamp, secrets::Masker};
use annals_eventstore::{Result, Store};
use foldhash::{HashMap, HashSet};

use super::{
    RankedQuery, Scope, is_own_search,
    score::Candidate,
    searchable,
    terms::{Stems, Term},
    word_index::Occurrence,
    words::Key,
};
use crate::{
    Standing,
    timeline::{self, StepRef},
};

const STEPS_AT_ONCE: usize = 256;
const SPANS_AT_ONCE: usize = 3;

/// A step that has something of a search.
pub(super) struct ReadStep {
    pub step: StepNumber,
    pub at: Timestamp,
    pub scope: Scope,
    /// Masked.
    pub texts: Vec<String>,
    /// The stem of each word that is looked for, as often as it occurs.
    pub keys: Vec<Key>,
    pub position: Position,
}

impl ReadStep {
    pub fn has(&self, term: &Term) -> bool {
        term.keys().any(|key| self.keys.contains(key))
            || self.texts.iter().any(|text| term.is_in(text))
    }
}

pub(super) struct Reader<'a> {
    pub store: &'a Store,
    pub query: &'a RankedQuery,
    pub masker: Masker,
    pub stems: Stems,
}

impl Reader<'_> {
    /// The words of `session` that are looked for, as the index would have them if it held only
    /// what is shown.
    pub async fn shown_words(&mut self, session: SessionId) -> Result<HashMap<Key, Occurrence>> {
        let refs = self.refs(session).await?;
        Ok(tally(&self.read(&refs, &[]).await?))
    }

    /// Leaves in `session` only what it really has, and returns steps that show it. In a search of
    /// one session those are all that match.
    pub async fn confirm(
        &mut self,
        session: &mut Candidate,
        terms: &[Term],
    ) -> Result<Vec<ReadStep>> {
        let refs = self.refs(session.id).await?;
        let mut steps = match self.read_claimed(session, terms, &refs).await? {
            Some(steps) => steps,
            None => {
                let steps = self.read(&refs, terms).await?;
                session.words = tally(&steps);
                session.spans.retain(|number, _| steps.iter().any(|it| it.has(&terms[*number])));
                return Ok(steps);
            }
        };
        for (number, term) in terms.iter().enumerate() {
            let Some(spans) = session.spans.remove(&number) else { continue };
            let mut is_found = steps.iter().any(|step| step.has(term));
            for some in spans.chunks(SPANS_AT_ONCE) {
                if is_found {
                    break;
                }
                let is_within =
                    |at| some.iter().any(|(first, last)| (*first..=*last).contains(&at));
                let mut read = self.read(&select(&refs, is_within), terms).await?;
                read.retain(|step| step.has(term));
                is_found = !read.is_empty();
                steps.extend(read.into_iter().min_by_key(|step| step.position));
            }
            if is_found {
                session.spans.insert(number, spans);
            }
        }
        Ok(steps)
    }

    /// The steps that the index names, if they bear it out and so spare reading the others.
    async fn read_claimed(
        &mut self,
        session: &Candidate,
        terms: &[Term],
        refs: &[StepRef],
    ) -> Result<Option<Vec<ReadStep>>> {
        if session.has_searched() || self.query.filter.session.is_some() {
            return Ok(None);
        }
        let mut claims = Vec::new();
        for (number, term) in terms.iter().enumerate() {
            claims.extend(session.best_word(term).map(|(_, key, it)| (key, it.position)));
            if session.spans.contains_key(&number) {
                let parts = term.parts.iter();
                claims
                    .extend(parts.filter_map(|key| Some((*key, session.words.get(key)?.position))));
            }
        }
        let claimed = select(refs, |position| claims.iter().any(|(_, at)| *at == position));
        let steps = self.read(&claimed, terms).await?;
        let are_true = claims.iter().all(|(key, position)| {
            steps.iter().any(|step| step.position == *position && step.keys.contains(key))
        });
        Ok(are_true.then_some(steps))
    }

    async fn refs(&self, session: SessionId) -> Result<Vec<StepRef>> {
        let all = StepNumber::ZERO..=StepNumber(i64::MAX);
        let mut refs = timeline::refs(self.store, session, all).await?;
        refs.retain(|it| it.standing != Standing::Inherited || self.query.filter.session.is_some());
        Ok(refs)
    }

    /// Those of `refs` that pass the filters, and have one of the stems or of `terms`.
    async fn read(&mut self, refs: &[StepRef], terms: &[Term]) -> Result<Vec<ReadStep>> {
        let RankedQuery { scopes, filter, .. } = self.query;
        let (mut found, mut searches) = (Vec::new(), HashSet::<String>::default());
        for refs in refs.chunks(STEPS_AT_ONCE) {
            for mut step in timeline::load(self.store, refs).await? {
                if is_own_search(&step.fact, &step.content) {
                    searches.extend(step.fact.call().map(String::from));
                    continue;
                }
                let Some(scope) = Scope::of(&step.fact) else { continue };
                if step.fact.call().is_some_and(|call| searches.contains(call))
                    || !scopes.is_empty() && !scopes.contains(&scope)
                    || filter.since.is_some_and(|since| step.at < since)
                    || filter.until.is_some_and(|until| step.at >= until)
                {
                    continue;
                }
                step.load_whole(self.store).await?;
                self.masker.content(&mut step.content);
                let texts = Vec::from_iter(searchable(&step.fact, &step.content).map(String::from));
                let words = texts.iter().flat_map(|text| self.stems.find(text));
                let keys = Vec::from_iter(words.map(|(_, key)| key));
                let StepRef { step: number, content_position: position, .. } = step.place;
                let step = ReadStep { step: number, at: step.at, scope, texts, keys, position };
                if !step.keys.is_empty() || terms.iter().any(|term| step.has(term)) {
                    found.push(step);
                }
            }
        }
        Ok(found)
    }
}

fn select(refs: &[StepRef], is_wanted: impl Fn(Position) -> bool) -> Vec<StepRef> {
    refs.iter().filter(|it| is_wanted(it.content_position)).copied().collect()
}

fn tally(steps: &[ReadStep]) -> HashMap<Key, Occurrence> {
    let mut words = HashMap::default();
    for step in steps {
        let here = Occurrence::once(step.scope, step.position);
        step.keys.iter().for_each(|key| here.add_to(&mut words, *key));
    }
    words
}
