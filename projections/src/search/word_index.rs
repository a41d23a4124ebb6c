//! The index of words: for each session and stem, where it weighs most and how often it is there.

use std::{borrow::Cow, collections::BTreeMap};

use annals_domain::{Fact, Position, SessionId, TenantId};
use annals_eventstore::{
    Result, Store,
    sql::{self, CopyIn, Transaction},
};
use foldhash::HashMap;

use super::{
    OWNER, Scope, is_own_search, searchable,
    words::{self, Key},
};
use crate::batch::Batch;

/// An entry has 31 bits of key, 3 of scope, 3 of count and 11 of position.
const ENTRY_BYTES: usize = 6;
const ROW_POSITIONS: i64 = 1 << 11;
const MAX_COUNT: u8 = 8;
/// A live session adds a row with each step. This many are merged into one.
const MAX_ROWS: i64 = 16;

/// Stands in the index for a search of Annals' own, whose results must be told apart by reading.
pub(super) const HAS_SEARCHED: Key = 0;

/// A word in a session. Merging is associative, so how events were batched changes no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Occurrence {
    /// The weightiest scope that has it.
    pub scope: Scope,
    /// How often it is in that scope, up to [`MAX_COUNT`].
    pub count: u8,
    /// The first event of that scope that has it.
    pub position: Position,
}

impl Occurrence {
    pub fn once(scope: Scope, position: Position) -> Self {
        Self { scope, count: 1, position }
    }

    pub fn add_to<K: Eq + std::hash::Hash>(self, all: &mut HashMap<K, Self>, word: K) {
        all.entry(word).and_modify(|known| known.merge(self)).or_insert(self);
    }

    fn merge(&mut self, other: Self) {
        if other.scope < self.scope {
            *self = other;
        } else if other.scope == self.scope {
            self.count = MAX_COUNT.min(self.count + other.count);
            self.position = self.position.min(other.position);
        }
    }
}

fn pack(first: Position, words: HashMap<Key, Occurrence>) -> Vec<u8> {
    let mut entries = Vec::with_capacity(words.len() * ENTRY_BYTES);
    for (key, Occurrence { scope, count, position }) in words {
        let entry = u64::from(key) << 17
            | (scope as u64) << 14
            | u64::from(count - 1) << 11
            | (position.0 - first.0) as u64;
        entries.extend_from_slice(&entry.to_le_bytes()[..ENTRY_BYTES]);
    }
    entries
}

fn unpack(
    first: Position,
    entries: &[u8],
    is_wanted: impl Fn(Key) -> bool,
) -> impl Iterator<Item = (Key, Occurrence)> {
    entries.as_chunks::<ENTRY_BYTES>().0.iter().filter_map(move |&[a, b, c, d, e, f]| {
        let entry = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]);
        let key = Some((entry >> 17) as Key).filter(|key| is_wanted(*key))?;
        let scope = *Scope::ALL.get((entry >> 14 & 7) as usize)?;
        let (count, offset) = ((entry >> 11 & 7) as u8 + 1, entry as i64 % ROW_POSITIONS);
        Some((key, Occurrence { scope, count, position: first + offset }))
    })
}

/// A session, the position from which entries count, and whether the row is of a side file.
type RowId = (SessionId, Position, bool);

/// The rows of the index for some events.
pub(crate) struct WordRows(Vec<(RowId, Vec<u8>)>);

pub(crate) fn word_rows(batch: &Batch) -> WordRows {
    // A search of Annals' own has no text here.
    let mut texts = BTreeMap::<RowId, Vec<(Occurrence, Option<Cow<str>>)>>::new();
    for recorded in batch.iter() {
        let (fact, content) = (&recorded.event.fact, batch.content(recorded));
        let Some(scope) = Scope::of(fact) else { continue };
        let (position, spilled) = (recorded.position, matches!(fact, Fact::OutputSpilled { .. }));
        let first = if spilled { position } else { position - position.0 % ROW_POSITIONS };
        let row = texts.entry((recorded.event.session, first, spilled)).or_default();
        let here = Occurrence::once(scope, position);
        if is_own_search(fact, content) {
            row.push((here, None));
        } else {
            row.extend(searchable(fact, content).map(|text| (here, Some(text))));
        }
    }
    let (mut keys, mut runs) = (HashMap::<&str, Key>::default(), HashMap::default());
    let mut rows = Vec::new();
    for (row, texts) in &texts {
        let mut stems = HashMap::default();
        for (here, text) in texts {
            match text {
                Some(text) => words::runs(text).for_each(|(_, run)| here.add_to(&mut runs, run)),
                None => here.add_to(&mut stems, HAS_SEARCHED),
            }
        }
        stems.reserve(runs.len());
        for (run, occurrence) in runs.drain() {
            words::each(run, |word| {
                let key =
                    keys.entry(&run[word]).or_insert_with_key(|it| words::key(&words::stem(it)));
                occurrence.add_to(&mut stems, *key);
            });
        }
        if !stems.is_empty() {
            rows.push((*row, pack(row.1, stems)));
        }
    }
    WordRows(rows)
}

impl WordRows {
    pub async fn write(mut self, db: &Transaction<'_>, tenant: TenantId) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.take_in_crowded_rows(db, tenant).await?;
        let columns = "tenant, session, first, spilled, entries";
        let mut copy = CopyIn::start(db, "search_words", columns).await?;
        for ((session, first, spilled), entries) in &self.0 {
            copy.row(&[&tenant, session, first, spilled, entries]).await?;
        }
        copy.finish().await
    }

    async fn take_in_crowded_rows(&mut self, db: &Transaction<'_>, tenant: TenantId) -> Result<()> {
        let (sessions, firsts): (Vec<SessionId>, Vec<Position>) =
            self.0.iter().map(|((session, first, _), _)| (*session, *first)).unzip();
        let take = "delete from search_words w using unnest($2::uuid[], $3::bigint[]) added (session, first)
            where (w.tenant, w.session, w.first) = ($1, added.session, added.first) and not w.spilled
                and (select count(*) from search_words o
                    where (o.tenant, o.session, o.first) = ($1, added.session, added.first)) >= $4
            returning w.session, w.first, w.entries";
        let taken = sql::query(db, take, &[&tenant, &sessions, &firsts, &MAX_ROWS]).await?;
        let mut merged = BTreeMap::<RowId, HashMap<Key, Occurrence>>::new();
        for (session, first, entries) in taken.all::<(SessionId, Position, &[u8])>()? {
            let stems = merged.entry((session, first, false)).or_default();
            unpack(first, entries, |_| true).for_each(|(key, it)| it.add_to(stems, key));
        }
        self.0.extend(merged.into_iter().map(|(row, stems)| (row, pack(row.1, stems))));
        Ok(())
    }
}

/// What the index has of the wanted keys, for each of `sessions` that has any.
pub(super) async fn look_up(
    store: &Store,
    sessions: &[SessionId],
    is_wanted: impl Fn(Key) -> bool,
) -> Result<HashMap<SessionId, HashMap<Key, Occurrence>>> {
    let query = format!(
        "select * from (select {OWNER} as owner, first, entries from search_words r where tenant = $1 offset 0) w
        where owner in (select unnest($2::uuid[]))"
    );
    let mut found = HashMap::<SessionId, HashMap<Key, Occurrence>>::default();
    let sift = |rows: sql::Rows| {
        for (session, first, entries) in rows.all::<(SessionId, Position, &[u8])>()? {
            for (key, occurrence) in unpack(first, entries, &is_wanted) {
                occurrence.add_to(found.entry(session).or_default(), key);
            }
        }
        Ok(())
    };
    sql::for_each_chunk(&store.client().await?, &query, &[&store.tenant(), &sessions], sift)
        .await?;
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_and_the_greatest_entry_read_back() {
        let first = Position(4096);
        let last = first + (ROW_POSITIONS - 1);
        let words = HashMap::from_iter([
            (1, Occurrence::once(Scope::Prompts, first)),
            (Key::MAX >> 1, Occurrence { scope: Scope::Notices, count: MAX_COUNT, position: last }),
        ]);
        assert_eq!(HashMap::from_iter(unpack(first, &pack(first, words.clone()), |_| true)), words);
    }
}
