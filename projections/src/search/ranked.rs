//! Runs a ranked search: scores every session from the indexes, and then reads the best until no
//! other could make the list.

use std::{cmp::Reverse, collections::BinaryHeap};

use annals_domain::{Position, Relation, SessionId, StepNumber, Timestamp};
use annals_eventstore::{Result, Store, sql};
use foldhash::{HashMap, HashSet};

use super::{
    Hit, Scope, SearchResults, Words, candidates,
    reader::{ReadStep, Reader},
    score::{self, Candidate},
    snippets,
    terms::{Role, Term},
    word_index::{self, HAS_SEARCHED},
    words::Key,
};
use crate::{
    Filter,
    filter::{SESSION_MATCHES, overlaps},
};

const STEPS_PER_SESSION: usize = 3;

/// A search for words in any order, anywhere in a session. Its results are sessions, with a few
/// hits each. If the filter names a session, they are that session's steps.
#[derive(Clone, Debug)]
pub struct RankedQuery {
    /// What to look for.
    pub words: Words,
    /// Where; everywhere, titles included, if empty.
    pub scopes: Vec<Scope>,
    /// In which sessions, and when. Inherited steps are searched only within one named session.
    pub filter: Filter,
    /// The lines to give on either side of a match.
    pub context_lines: usize,
    /// How many results were on the pages before.
    pub skip: usize,
    /// At most this many results.
    pub limit: Option<usize>,
    /// Whether to search inside secrets, and leave them unmasked.
    pub reveal: bool,
}

/// How a hit of a ranked search stands.
#[derive(Clone, Debug)]
pub struct Rank {
    /// The number of the result that it is part of, from 1.
    pub place: usize,
    /// How well its session matches. It compares only with others of the same search.
    pub score: f64,
    /// The words that its session lacks.
    pub missing: Vec<String>,
}

/// A session's claim to be next. The greatest is first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    terms: usize,
    /// In thousandths, so that rounding errors do not decide before recency does.
    score: u32,
    updated_at: Timestamp,
    /// Of the candidate. They are in the order of their ids.
    index: Reverse<usize>,
}

/// Finds the sessions that have all the words, or else those that have most; the best first.
pub async fn rank(store: &Store, query: &RankedQuery) -> Result<SearchResults> {
    let Words { mut terms, stems } = query.words.clone();
    let masker = crate::masker(store, query.reveal).await?;
    let mut reader = Reader { store, query, masker, stems };
    let mut sessions = sessions(&mut reader).await?;
    drop_words_of_secrets(&mut reader, &mut sessions).await?;
    score::allow_for_slips(&mut terms, &sessions);
    add_spans(store, &terms, &mut sessions).await?;
    let rarities = score::rarities(&terms, &sessions);
    let claim = |index, session: &Candidate| {
        let (terms, score) = session.score(&terms, &rarities)?;
        let (score, updated_at) = ((score * 1000.0).round() as u32, session.updated_at);
        Some(Claim { terms, score, updated_at, index: Reverse(index) })
    };
    let mut queue: BinaryHeap<_> =
        sessions.iter().enumerate().filter_map(|(index, it)| claim(index, it)).collect();

    let is_one_session = query.filter.session.is_some();
    let end = query.limit.map_or(usize::MAX, |limit| query.skip.saturating_add(limit));
    // One result past the end shows that there are more.
    let most_steps = if is_one_session { end.saturating_add(1) } else { STEPS_PER_SESSION };
    let mut confirmed = HashMap::<usize, Vec<ReadStep>>::default();
    let (mut hits, mut place, mut most_terms) = (Vec::new(), 0, 0);
    while place <= end
        && let Some(best) = queue.pop()
        && best.terms >= most_terms
    {
        let Reverse(index) = best.index;
        let session = &mut sessions[index];
        let Some(steps) = confirmed.remove(&index) else {
            let steps = reader.confirm(session, &terms).await?;
            let is_excluded = (terms.iter().enumerate())
                .any(|(number, it)| it.role == Role::Excluded && session.weight(number, it) > 0.0);
            if let Some(proven) = claim(index, session).filter(|_| !is_excluded) {
                let steps = with_title(session, &terms, steps);
                confirmed.insert(index, snippets::best_steps(steps, &terms, &rarities, most_steps));
                queue.push(proven.min(best));
            }
            continue;
        };
        let mut missing = Vec::new();
        for (number, term) in terms.iter().enumerate() {
            if term.counts() && session.weight(number, term) == 0.0 {
                missing.push(term.typed.clone());
            }
        }
        let wanted = terms.iter().filter(|term| term.counts()).count();
        most_terms = most_terms.max(wanted - missing.len());
        for (number, ReadStep { step, at, scope, texts, .. }) in steps.into_iter().enumerate() {
            place += usize::from(is_one_session || number == 0);
            if place > query.skip && place <= end {
                let rank =
                    Rank { place, score: f64::from(best.score) / 1000.0, missing: missing.clone() };
                let excerpt =
                    snippets::excerpt(&texts, &terms, &mut reader.stems, query.context_lines);
                let (session, rank) = (session.id, Some(rank));
                hits.extend(excerpt.map(|excerpt| Hit { session, step, at, scope, excerpt, rank }));
            }
        }
    }
    SearchResults::new(store, hits, place > end).await
}

/// The sessions that pass the filters, with what their titles and the index have of the words.
async fn sessions(reader: &mut Reader<'_>) -> Result<Vec<Candidate>> {
    let (store, RankedQuery { scopes, filter, .. }) = (reader.store, reader.query);
    // A title that a fork inherited counts only for the original.
    let query = format!(
        "select session, updated_at, steps, relation is not distinct from {sub_agent},
            case when forgotten and not title_is_own or $2::uuid is null and relation <> {sub_agent}
                and title = (select p.title from sessions p where (p.tenant, p.session) = (s.tenant, s.parent))
            then '' else title end
        from sessions s where {SESSION_MATCHES} and {in_time} order by session",
        sub_agent = Relation::SubAgent as i16,
        in_time = overlaps("started_at", "updated_at"),
    );
    let rows = store.query(&query, &filter.values(&store.tenant(), &[])).await?;
    let rows = rows.all::<(SessionId, Timestamp, i64, bool, &str)>()?;
    let (ids, stems) = (Vec::from_iter(rows.iter().map(|row| row.0)), &reader.stems);
    let is_wanted = |key| key == HAS_SEARCHED || stems.contains(key);
    let mut indexed = word_index::look_up(store, &ids, is_wanted).await?;
    // The index has a word's weightiest scope, so the word may be in any lesser one too.
    let least = scopes.iter().max().copied().unwrap_or(Scope::Notices);
    let mut sessions = Vec::new();
    for (id, updated_at, steps, is_sub_agent, title) in rows {
        // Cards hold their titles masked.
        let title = String::from(if scopes.is_empty() { title } else { "" });
        let title_words = reader.stems.find(&title).into_iter().map(|(_, key)| key).collect();
        let (mut words, spans) = (indexed.remove(&id).unwrap_or_default(), HashMap::default());
        words.retain(|key, it| it.scope <= least || *key == HAS_SEARCHED);
        sessions.push(Candidate {
            id,
            updated_at,
            steps,
            is_sub_agent,
            title,
            title_words,
            words,
            spans,
        });
    }
    Ok(sessions)
}

/// Counts again, by reading, each word that is also in one of its session's secrets. Otherwise a
/// score, or whether a word passes for misspelt, would tell a right guess from a wrong one.
async fn drop_words_of_secrets(reader: &mut Reader<'_>, sessions: &mut [Candidate]) -> Result<()> {
    if reader.masker.reveals() {
        return Ok(());
    }
    let query = "select value, array_agg(distinct s.session)
        from (select distinct secret, value from secret_values where tenant = $1) v
        join (select distinct secret, session from secret_sightings where tenant = $1) s using (secret)
        group by value";
    let rows = sql::query(&reader.store.client().await?, query, &[&reader.store.tenant()]).await?;
    let mut hidden = HashMap::<SessionId, HashSet<Key>>::default();
    for (value, holders) in rows.all::<(&[u8], Vec<SessionId>)>()? {
        for (_, key) in reader.stems.find(&String::from_utf8_lossy(value)) {
            holders.iter().for_each(|it| _ = hidden.entry(*it).or_default().insert(key));
        }
    }
    for session in sessions {
        let Some(keys) = hidden.get(&session.id) else { continue };
        let mut shown = reader.shown_words(session.id).await?;
        shown.retain(|key, _| keys.contains(key));
        session.words.retain(|key, _| !keys.contains(key));
        session.words.extend(shown);
    }
    Ok(())
}

async fn add_spans(store: &Store, terms: &[Term], sessions: &mut [Candidate]) -> Result<()> {
    for (number, term) in terms.iter().enumerate() {
        if !term.is_literal {
            continue;
        }
        for (session, first, last) in candidates::spans_by_session(store, &term.pattern).await? {
            if let Ok(index) = sessions.binary_search_by_key(&session, |it| it.id) {
                sessions[index].spans.entry(number).or_default().push((first, last));
            }
        }
    }
    Ok(())
}

/// Adds the title as a hit on the first step, if it has a word that none of `steps` has.
fn with_title(session: &Candidate, terms: &[Term], mut steps: Vec<ReadStep>) -> Vec<ReadStep> {
    let is_only_there = |term: &Term| {
        term.counts() && session.in_title(term) > 0.0 && !steps.iter().any(|it| it.has(term))
    };
    if terms.iter().any(is_only_there) {
        steps.push(ReadStep {
            step: StepNumber(1),
            at: session.updated_at,
            scope: Scope::Title,
            texts: vec![session.title.clone()],
            keys: session.title_words.iter().copied().collect(),
            position: Position::ZERO,
        });
    }
    steps
}
