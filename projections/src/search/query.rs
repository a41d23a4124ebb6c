//! Runs a search over the newest candidate ranges first, until no older one could add a hit.

use std::{cmp::Reverse, collections::HashMap};

use annals_domain::{Position, RecordKey, SessionId, StepNumber, Timestamp, secrets::Masker};
use annals_eventstore::{
    Result, Store,
    sql::{self, Client},
};

use super::{Excerpt, Pattern, Rank, Scope, candidates::CandidateRanges, searchable};
use crate::{
    Filter, Standing,
    filter::{SESSION_MATCHES, overlaps},
    sessions::{self, Session},
    timeline,
};

/// A common word is found in the first few ranges; a scan goes quicker in larger strides.
const MIN_STRIDE: usize = 8;
const MAX_STRIDE: usize = 128;

/// A search.
#[derive(Clone, Debug)]
pub struct Query {
    /// What to look for.
    pub pattern: Pattern,
    /// Where; everywhere if empty.
    pub scopes: Vec<Scope>,
    /// In which sessions, and when. Inherited steps are searched only within one named session.
    pub filter: Filter,
    /// The lines to give on either side of a match.
    pub context_lines: usize,
    /// At most this many hits.
    pub limit: Option<usize>,
    /// Only hits that come after this one: the last of the page before.
    pub after: Option<HitKey>,
    /// Whether to search inside secrets, and leave them unmasked.
    pub reveal: bool,
}

/// What orders hits: time, session and step.
pub type HitKey = (Timestamp, SessionId, StepNumber);

impl Hit {
    /// Its place among the hits.
    pub fn key(&self) -> HitKey {
        (self.at, self.session, self.step)
    }
}

/// A step that matches.
#[derive(Clone, Debug)]
pub struct Hit {
    /// Its session.
    pub session: SessionId,
    /// Its number there.
    pub step: StepNumber,
    /// When it happened.
    pub at: Timestamp,
    /// Where in it the match is.
    pub scope: Scope,
    /// Its first match.
    pub excerpt: Excerpt,
    /// How it stands, in a ranked search.
    pub rank: Option<Rank>,
}

/// The result of a search.
#[derive(Clone, Debug)]
pub struct SearchResults {
    /// Newest first, or in a ranked search, best first.
    pub hits: Vec<Hit>,
    /// Whether the limit left any out.
    pub more: bool,
    /// The sessions that the hits are in.
    pub sessions: HashMap<SessionId, Session>,
}

impl SearchResults {
    pub(super) async fn new(store: &Store, hits: Vec<Hit>, more: bool) -> Result<Self> {
        let ids = Vec::from_iter(hits.iter().map(|hit| hit.session));
        let cards = sessions::cards(store, &ids).await?;
        Ok(Self { hits, more, sessions: cards.into_iter().map(|card| (card.id, card)).collect() })
    }

    /// Adds the hits of the same exact search in another session, and keeps the newest `limit`.
    pub fn merge(&mut self, other: Self, limit: Option<usize>) {
        self.hits.extend(other.hits);
        self.sessions.extend(other.sessions);
        self.hits.sort_by_key(|hit| Reverse(hit.key()));
        let limit = limit.unwrap_or(usize::MAX);
        self.more |= other.more || self.hits.len() > limit;
        self.hits.truncate(limit);
    }

    /// The hits, each with the card of its session.
    pub fn with_sessions(&self) -> impl Iterator<Item = (&Hit, &Session)> {
        self.hits.iter().filter_map(|hit| Some((hit, self.sessions.get(&hit.session)?)))
    }
}

struct Match {
    key: RecordKey,
    scope: Scope,
    excerpt: Excerpt,
}

/// Finds the steps that match.
pub async fn search(store: &Store, query: &Query) -> Result<SearchResults> {
    let masker = crate::masker(store, query.reveal).await?;
    let (tenant, db) = (store.tenant(), store.client().await?);
    let mut ranges = CandidateRanges::new(tenant, query);
    let (limit, resume_at) = (query.limit.unwrap_or(usize::MAX), query.after.map(|(at, ..)| at));
    // Each with the position of its step, until the step's number is looked up.
    let mut hits: Vec<(Hit, Position)> = Vec::new();
    let mut read = 0;
    while let Some(newest) = ranges.newest(&db).await? {
        // Until they are numbered, hits at the very time of the last page's end may be on that page.
        let unsure = hits.iter().filter(|(hit, _)| Some(hit.at) == resume_at).count();
        if hits.len() - unsure > limit {
            hits.sort_by_key(|(hit, _)| Reverse(hit.at));
            // One hit past the limit shows that there are more. Hits that tie with it may still
            // move up.
            let cutoff = hits[unsure + limit].0.at;
            hits.retain(|(hit, _)| hit.at >= cutoff);
            if newest < cutoff {
                break;
            }
        }
        let spans = ranges.take(stride(read, hits.len(), limit));
        read += spans.len();
        let matches = confirm(store, &db, query, &masker, &spans).await?;
        let mut found = steps_of(store, &db, &query.filter, matches).await?;
        // Hidden steps are dropped now, or they would count towards the limit.
        let places = Vec::from_iter(found.iter().map(|(hit, position)| (hit.session, *position)));
        let hidden_by_merge = timeline::hidden_by_merge(&db, tenant, &places).await?;
        found.retain(|(_, position)| !hidden_by_merge.contains(position));
        hits.extend(found.into_iter().filter(|(hit, _)| resume_at.is_none_or(|at| hit.at <= at)));
    }

    let (sessions, positions): (Vec<_>, Vec<_>) =
        hits.iter().map(|(hit, position)| (hit.session, position)).unzip();
    let steps = timeline::locate(&db, tenant, &positions, Some(&sessions)).await?;
    let numbered =
        |(hit, position): (Hit, Position)| Some(Hit { step: steps.get(&position)?.1, ..hit });
    let mut hits: Vec<_> = hits.into_iter().filter_map(numbered).collect();
    hits.retain(|hit| query.after.is_none_or(|after| hit.key() < after));
    hits.sort_by_key(|hit| Reverse(hit.key()));
    hits.dedup_by_key(|hit| hit.key());
    let more = hits.len() > limit;
    hits.truncate(limit);
    drop(db);
    SearchResults::new(store, hits, more).await
}

/// How many ranges to read next: enough to fill the list, if hits come as they have so far.
fn stride(ranges_read: usize, hits: usize, limit: usize) -> usize {
    let lacking = limit.saturating_sub(hits).saturating_mul(ranges_read) / hits.max(1);
    lacking.min(2 * ranges_read).clamp(MIN_STRIDE, MAX_STRIDE)
}

/// The events in `spans` that really match, by position.
async fn confirm(
    store: &Store,
    db: &Client,
    query: &Query,
    masker: &Masker,
    spans: &[(Position, Position)],
) -> Result<HashMap<Position, Match>> {
    let mut matches = HashMap::new();
    for recorded in store.read_spans(db, spans, |json| query.pattern.may_match_in(json)).await? {
        let mut event = recorded.event;
        let wanted = |scope: &Scope| query.scopes.is_empty() || query.scopes.contains(scope);
        let Some(scope) = Scope::of(&event.fact).filter(wanted) else { continue };
        store.load_whole(db, recorded.position, &mut event.content).await?;
        let Pattern { regex, may_match_a_mask, .. } = &query.pattern;
        // Masking costs more than matching, so it is left out where it cannot make a match.
        if !may_match_a_mask
            && !searchable(&event.fact, &event.content).any(|text| regex.is_match(&text))
        {
            continue;
        }
        // Only what is shown is searched, or hits would spell out a secret a character at a time.
        masker.content(&mut event.content);
        let excerpt = searchable(&event.fact, &event.content).find_map(|text| {
            Some(Excerpt::new(&text, regex.find(&text)?.range(), query.context_lines))
        });
        matches.extend(
            excerpt.map(|excerpt| (recorded.position, Match { key: event.key, scope, excerpt })),
        );
    }
    Ok(matches)
}

/// The steps that show the matching events. Repeats and amended events are shown by no step.
async fn steps_of(
    store: &Store,
    db: &Client,
    filter: &Filter,
    matches: HashMap<Position, Match>,
) -> Result<Vec<(Hit, Position)>> {
    if matches.is_empty() {
        return Ok(Vec::new());
    }
    let (positions, keys): (Vec<Position>, Vec<RecordKey>) =
        matches.iter().map(|(position, found)| (position, found.key)).unzip();
    let query = format!(
        "select m.position, l.* from unnest($9::bigint[], $10::uuid[]) m (position, key), lateral (
            select session, position, at from ledger l
            where tenant = $1 and key = m.key and coalesce(stand_in, position) = m.position
                and standing <> {repeat} and (standing <> {inherited} or $2::uuid is not null) and {in_time}
                and (select true from sessions s where s.session = l.session and {SESSION_MATCHES})
            offset 0) l",
        repeat = Standing::Repeat as i16,
        inherited = Standing::Inherited as i16,
        in_time = overlaps("at", "at"),
    );
    let rows =
        sql::query(db, &query, &filter.values(&store.tenant(), &[&positions, &keys])).await?;
    let hits = rows.all::<(Position, _, _, _)>()?.into_iter().filter_map(
        |(matched, session, position, at)| {
            let Match { scope, excerpt, .. } = matches.get(&matched)?;
            let (step, scope, excerpt) = (StepNumber::ZERO, *scope, excerpt.clone());
            Some((Hit { session, step, at, scope, excerpt, rank: None }, position))
        },
    );
    Ok(hits.collect())
}
