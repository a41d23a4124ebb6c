//! A session's steps in order. Pages of positions point into the log; nothing is copied.

mod live_merge;
mod shown;

use std::{collections::HashMap, ops::RangeInclusive};

use annals_domain::{
    Content, Fact, Place, Position, SessionId, StepNumber, StreamId, StreamVersion, TenantId,
    Timestamp, test_runs::TestResult,
};
use annals_eventstore::{
    Error, Result, Store,
    sql::{self, GenericClient},
};

pub(crate) use self::{
    live_merge::{hidden_by_merge, is_work_from_file, launched, merge},
    shown::ShownEntries,
};
use crate::{
    Standing, audit,
    ledger::Entry,
    recompute::{SessionFold, SessionRows, Table},
};

/// The last page is written again for each new step. The view `v1_steps` has this number too.
pub(crate) const PAGE_STEPS: i64 = 64;
const PAGES: Table =
    Table { name: "timeline_pages", part: "page", columns: "positions, stand_ins, standings" };

/// Where one step is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StepRef {
    /// Its number in the session, from 1.
    pub step: StepNumber,
    /// The event that gives it its place.
    pub position: Position,
    /// The event that gives it its content: the same, or one that amends or completes it.
    pub content_position: Position,
    /// Whether it is the session's own.
    pub standing: Standing,
}

/// One step of a replay.
#[derive(Clone, Debug)]
pub struct Step {
    /// Where it is.
    pub place: StepRef,
    /// Its stream, which with `version` identifies it for good. Step numbers move when a file is
    /// revised.
    pub stream: StreamId,
    /// Its version in that stream.
    pub version: StreamVersion,
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    pub fact: Fact,
    /// What was written. Long content is a preview until [`Step::load_whole`].
    pub content: Content,
    /// Whether the content was erased.
    pub erased: bool,
    /// On the result of a command that ran tests, how they ended.
    pub tests: Option<TestResult>,
}

/// The steps of `session` whose numbers are in `range`.
pub async fn refs(
    store: &Store,
    session: SessionId,
    range: RangeInclusive<StepNumber>,
) -> Result<Vec<StepRef>> {
    let page_of =
        |step: &StepNumber| i32::try_from((step.0.max(1) - 1) / PAGE_STEPS).unwrap_or(i32::MAX);
    let query = "select page, positions, stand_ins, standings from timeline_pages
        where tenant = $1 and session = $2 and page between $3 and $4 order by page";
    let values: sql::Values =
        &[&store.tenant(), &session, &page_of(range.start()), &page_of(range.end())];
    let mut refs = Vec::new();
    let pages = store.query(query, values).await?;
    for (page, positions, stand_ins, standings) in
        pages.all::<(i32, Vec<Position>, Vec<Option<Position>>, Vec<i16>)>()?
    {
        let steps = (i64::from(page) * PAGE_STEPS + 1..)
            .map(StepNumber)
            .zip(positions)
            .zip(stand_ins)
            .zip(standings);
        refs.extend(steps.map(|(((step, position), stand_in), standing)| StepRef {
            step,
            position,
            content_position: stand_in.unwrap_or(position),
            standing: standing.into(),
        }));
    }
    refs.retain(|place| range.contains(&place.step));
    Ok(refs)
}

/// Reads the steps that `refs` point at.
pub async fn load(store: &Store, refs: &[StepRef]) -> Result<Vec<Step>> {
    let positions: Vec<_> =
        refs.iter().flat_map(|place| [place.position, place.content_position]).collect();
    let db = store.client().await?;
    let events = store.read_at(&db, &positions).await?;
    let mut sessions = Vec::from_iter(events.iter().map(|it| it.event.session));
    sessions.dedup();
    let tests = audit::test_results(&db, store.tenant(), &sessions).await?;
    let event_at = |position: Position| {
        let index = events.binary_search_by_key(&position, |event| event.position);
        index
            .map(|index| &events[index])
            .map_err(|_| Error::Damaged(format!("event {position} of the log")))
    };
    let step = |&place: &StepRef| {
        let (placed, worded) = (event_at(place.position)?, event_at(place.content_position)?);
        let says_what_happened = if worded.event.fact.is_step() { worded } else { placed };
        Ok(Step {
            place,
            stream: placed.stream,
            version: placed.version,
            at: placed.event.at,
            fact: says_what_happened.event.fact.clone(),
            content: worded.event.content.clone(),
            erased: worded.erased,
            tests: tests.get(&place.position).copied(),
        })
    };
    refs.iter().map(step).collect()
}

impl Step {
    /// Replaces a preview with the whole content.
    pub async fn load_whole(&mut self, store: &Store) -> Result<()> {
        if self.content.whole.is_some() {
            store
                .load_whole(&store.client().await?, self.place.content_position, &mut self.content)
                .await?;
        }
        Ok(())
    }
}

/// The session and step of the event at this `version` of `stream`, if it is a step.
pub async fn find(
    store: &Store,
    stream: StreamId,
    version: StreamVersion,
) -> Result<Option<(SessionId, StepNumber)>> {
    let (tenant, db) = (store.tenant(), store.client().await?);

    let Some(named) = store.read_version(&db, stream, version).await? else { return Ok(None) };
    let (session, key) = (named.event.session, named.event.key);
    // Looked up by its key, because another copy of the record may now be the one that is shown.
    let shown = "select position from ledger where tenant = $1 and session = $2 and key = $3 and standing <> $4
        order by position <> $5, standing limit 1";
    let values: sql::Values =
        &[&tenant, &session, &key, &(Standing::Repeat as i16), &named.position];
    let shown = sql::query(&db, shown, values).await?.first_value::<Position>()?;
    let Some(position) = shown else { return Ok(None) };
    // A step that was recorded live may have been replaced by the vendor's file, but its prompt
    // never is.
    let prompt = "select position from ledger
        where tenant = $1 and session = $2 and stream = $3 and position < $4 and line = $5
            and kind = 'prompt_submitted' order by position desc limit 1";
    let values: sql::Values = &[&tenant, &session, &stream, &position, &Place::LIVE_LINE];
    let mut wanted = vec![position];
    wanted.extend(sql::query(&db, prompt, values).await?.first_value::<Position>()?);
    let steps = locate(&db, tenant, &wanted, Some(&[session])).await?;
    Ok(wanted.iter().find_map(|position| steps.get(position).copied()))
}

/// The session and step of each of `positions` that is a step, looking in `sessions` or else in
/// all.
pub async fn locate(
    db: &impl GenericClient,
    tenant: TenantId,
    positions: &[Position],
    sessions: Option<&[SessionId]>,
) -> Result<HashMap<Position, (SessionId, StepNumber)>> {
    let within = if sessions.is_some() { "p.session = any($4)" } else { "$4::uuid[] is null" };
    let query = format!(
        "select step.position, p.session, p.page * $3::bigint + step.number
        from timeline_pages p, unnest(p.positions) with ordinality step (position, number)
        where p.tenant = $1 and {within} and step.position = any($2)"
    );
    let rows = sql::query(db, &query, &[&tenant, &positions, &PAGE_STEPS, &sessions]).await?;
    Ok(rows
        .all()?
        .into_iter()
        .map(|(position, session, step)| (position, (session, step)))
        .collect())
}

#[derive(Clone, Default)]
struct Page {
    number: i32,
    positions: Vec<Position>,
    stand_ins: Vec<Option<Position>>,
    standings: Vec<i16>,
}

impl Page {
    fn add_to(self, rows: &mut SessionRows) {
        rows.add(&PAGES, self.number, &[&self.positions, &self.stand_ins, &self.standings]);
    }
}

#[derive(Clone, Default)]
pub(crate) struct TimelineFold {
    current: Page,
    full: Vec<Page>,
}

impl SessionFold for TimelineFold {
    const TABLES: &[Table] = &[PAGES];

    fn apply(&mut self, entry: &Entry) {
        if !entry.fact.is_step() {
            return;
        }
        self.current.positions.push(entry.position);
        self.current.stand_ins.push(entry.stand_in);
        self.current.standings.push(entry.standing as i16);
        if self.current.positions.len() as i64 == PAGE_STEPS {
            let next = Page { number: self.current.number + 1, ..Page::default() };
            self.full.push(std::mem::replace(&mut self.current, next));
        }
    }

    fn take_settled(&mut self, rows: &mut SessionRows) {
        self.full.drain(..).for_each(|page| page.add_to(rows));
    }

    fn finish(self, rows: &mut SessionRows) {
        if !self.current.positions.is_empty() {
            self.current.add_to(rows);
        }
    }
}
