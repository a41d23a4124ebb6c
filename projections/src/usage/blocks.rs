//! Five-hour blocks, which estimate the windows of a subscription.
//!
//! A block starts at the UTC hour of an agent's first call, and the first call after its end starts
//! the next. Every call of the agent counts towards that, whatever a report is filtered by.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{Timestamp, limits::FIVE_HOURS, pricing::PriceTable};
use annals_eventstore::{Result, Store, sql};
use chrono::{DurationRound, TimeDelta};

use super::{Certainty, Totals, quarter::QuarterUsage, report};
use crate::{Filter, calendar::Zone};

const LENGTH: TimeDelta = TimeDelta::minutes(FIVE_HOURS as i64);
/// Nearly always enough to reach a pause of five hours, after which a block is sure to start.
const LOOK_BACK: TimeDelta = TimeDelta::days(3);

/// What one agent used in five hours.
#[derive(Clone, Debug)]
pub struct Block {
    /// The agent.
    pub agent: String,
    /// The first instant after it.
    pub end: Timestamp,
    /// What was used.
    pub totals: Totals,
}

/// The block that each agent is in `now`, if any.
pub async fn current_blocks(
    store: &Store,
    prices: &PriceTable,
    now: Timestamp,
) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for (agent, starts) in BlockStarts::load(store, Some(now - LENGTH)).await?.0 {
        if let Some(start) = starts.into_iter().find(|it| (*it..*it + LENGTH).contains(&now)) {
            let (since, end) = (Some(start), start + LENGTH);
            let filter =
                Filter { agent: Some(agent.clone()), since, until: Some(end), ..Filter::default() };
            let totals = report(store, &filter, &[], prices, Zone::default()).await?.totals;
            blocks.push(Block { agent, end, totals });
        }
    }
    Ok(blocks)
}

/// When each agent's blocks start, in order.
#[derive(Default)]
pub(super) struct BlockStarts(BTreeMap<String, Vec<Timestamp>>);

impl BlockStarts {
    /// Finds the blocks of all calls from `since` on.
    pub async fn load(store: &Store, since: Option<Timestamp>) -> Result<Self> {
        let since = since.map(hour_of);
        let mut hours = active_hours(store, since.map(|since| since - LOOK_BACK)).await?;
        if since.is_some_and(|since| !hours.values().all(|it| has_pause_before(it, since))) {
            hours = active_hours(store, None).await?;
        }
        Ok(Self(hours.into_iter().map(|(agent, hours)| (agent, starts(hours))).collect()))
    }

    /// The start of the block that holds `at`. A prompt that is in none goes with the next call, or
    /// else with the last.
    pub fn of(&self, agent: &str, at: Timestamp) -> Option<Timestamp> {
        let starts = self.0.get(agent)?;
        starts.get(starts.partition_point(|start| *start + LENGTH <= at)).or(starts.last()).copied()
    }
}

fn hour_of(at: Timestamp) -> Timestamp {
    at.duration_trunc(TimeDelta::hours(1)).unwrap_or(at)
}

fn starts(hours: BTreeSet<Timestamp>) -> Vec<Timestamp> {
    let mut starts = Vec::from_iter(hours);
    starts.dedup_by(|hour, start| *hour < *start + LENGTH);
    starts
}

/// Whether the blocks from `since` on are the same whatever came before the look-back.
fn has_pause_before(hours: &BTreeSet<Timestamp>, since: Timestamp) -> bool {
    let Some(&first) = hours.range(since..).next() else { return true };
    let mut previous = since - LOOK_BACK;
    hours
        .range(previous..=first)
        .any(|hour| *hour - std::mem::replace(&mut previous, *hour) >= LENGTH)
}

/// The hours in which each agent called a model, from `from` on.
async fn active_hours(
    store: &Store,
    from: Option<Timestamp>,
) -> Result<BTreeMap<String, BTreeSet<Timestamp>>> {
    let query =
        "select s.agent, u.quarters from usage_rollups u join sessions s using (tenant, session)
        where tenant = $1 and ($2::timestamptz is null or u.last >= $2)";
    let mut hours = BTreeMap::<String, BTreeSet<_>>::new();
    let add = |rows: sql::Rows| {
        for (agent, quarters) in rows.all::<(String, &[u8])>()? {
            let active = QuarterUsage::unpack(quarters)
                .filter(|it| it.sums.calls > 0 || it.sums.certainty == Certainty::Unknown)
                .filter(|it| Some(it.start) >= from);
            hours.entry(agent).or_default().extend(active.map(|it| hour_of(it.start)));
        }
        Ok(())
    };
    sql::for_each_chunk(&store.client().await?, query, &[&store.tenant(), &from], add).await?;
    Ok(hours)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hour(hours: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + TimeDelta::hours(hours)
    }

    #[test]
    fn the_first_call_after_a_block_starts_the_next() {
        let found = starts([9, 10, 13, 14, 18, 21, 40].map(hour).into());
        assert_eq!(found, [9, 14, 21, 40].map(hour));
        let blocks = BlockStarts([("codex".into(), found)].into());
        let of = |at| blocks.of("codex", hour(at));
        assert_eq!([8, 13, 14, 20, 50].map(of), [9, 9, 14, 21, 40].map(|it| Some(hour(it))));
        assert_eq!(blocks.of("aider", hour(9)), None);
    }

    #[test]
    fn work_that_never_pauses_needs_its_whole_history() {
        let every = |step| BTreeSet::from_iter((0..100).step_by(step).map(hour));
        assert!(!has_pause_before(&every(4), hour(72)));
        assert!(has_pause_before(&every(5), hour(72)));
        assert!(has_pause_before(&[hour(73)].into(), hour(72)));
    }
}
