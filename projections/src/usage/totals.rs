//! Prices roll-ups and adds them up.

use std::collections::{BTreeSet, HashMap};

use annals_domain::{
    SessionId, Timestamp, Tokens, Usage,
    pricing::{Cost, PriceTable},
};
use annals_eventstore::{Result, Store, row_struct};

use super::{
    Certainty,
    quarter::{QuarterUsage, UsageSums},
};

/// The columns of a [`RollupRow`]. The standing 0 is [`Standing::Own`](crate::Standing::Own).
pub(super) const COLUMNS: &str = "u.session, u.model, u.fast, u.quarters, exists (
    select from landmarks l
    where l.tenant = $1 and l.kind = 'sub_agent_started' and l.session = u.session and l.standing = 0
        and (select true from sessions child
            where child.tenant = $1 and child.session = (l.facts::json ->> 'child')::uuid) is null
    ) lacks_sub_agent";
const FAST_SUFFIX: &str = " (fast)";
const UNKNOWN_MODEL: &str = "unknown";

/// What some sessions used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Totals {
    /// The sessions, each with the lowest certainty of any of its use.
    sessions: foldhash::HashMap<SessionId, Certainty>,
    /// Prompts that people sent.
    pub prompts: i64,
    /// Tool calls.
    pub tool_calls: i64,
    /// Calls to a model.
    pub model_calls: i64,
    /// Tokens.
    pub tokens: Tokens,
    priced: Option<Cost>,
    /// Models whose use the cost leaves out, because they have no price.
    pub unpriced_models: BTreeSet<String>,
}

row_struct! {
    /// What one session used with one model.
    pub(super) struct RollupRow<'a> {
        pub session: SessionId,
        pub model: &'a str,
        fast: bool,
        quarters: &'a [u8],
        lacks_sub_agent: bool,
    }
}

/// One quarter hour of a roll-up, with its price.
pub(super) struct PricedQuarter<'a> {
    pub session: SessionId,
    pub quarter: Timestamp,
    model: &'a str,
    usage: Usage,
    counts: [i64; 3],
    certainty: Certainty,
    cost: Option<Cost>,
}

impl<'a> PricedQuarter<'a> {
    /// The quarters in `row`.
    pub fn all(
        row: &RollupRow<'a>,
        prices: &'a PriceTable,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let RollupRow { session, model, fast, quarters, lacks_sub_agent } = *row;
        // What a sub-agent without a record used is missing from its parent's cost.
        let at_best = if lacks_sub_agent { Certainty::Incomplete } else { Certainty::Exact };
        let price = prices.pricer(model);
        QuarterUsage::unpack(quarters).map(move |QuarterUsage { start, band, sums }| {
            let UsageSums {
                calls,
                prompts,
                tool_calls,
                tokens,
                cache_write_1h,
                web_searches,
                certainty,
            } = sums;
            let usage = Usage { tokens, cache_write_1h, web_searches, fast, ..Usage::default() };
            let cost = price(&usage, band, start);
            Self {
                session,
                quarter: start,
                model,
                usage,
                counts: [calls, prompts, tool_calls],
                certainty: certainty.max(at_best),
                cost,
            }
        })
    }
}

impl Totals {
    /// The sessions that took part.
    pub fn sessions(&self) -> usize {
        self.sessions.len()
    }

    /// How many sessions have exactly this certainty.
    pub fn sessions_with(&self, certainty: Certainty) -> usize {
        self.sessions.values().filter(|known| **known == certainty).count()
    }

    /// How far the tokens and cost can be trusted.
    pub fn certainty(&self) -> Certainty {
        match self.sessions.values().copied().max().unwrap_or_default() {
            Certainty::Exact => Certainty::Exact,
            _ if self.tokens.total() == 0 => Certainty::Unknown,
            least => least.min(Certainty::Incomplete),
        }
    }

    /// The cost in dollars of the use that has a price; `None` if there is use and none of it is
    /// both known and priced.
    pub fn cost_usd(&self) -> Option<f64> {
        let is_free = || self.unpriced_models.is_empty() && self.certainty() == Certainty::Exact;
        self.priced.or_else(|| is_free().then(Cost::default)).map(Cost::usd)
    }

    /// What to rank by: cost, and then tokens.
    pub fn weight(&self) -> (Option<Cost>, u64) {
        (self.priced, self.tokens.total())
    }

    fn include(&mut self, session: SessionId, certainty: Certainty) {
        let known = self.sessions.entry(session).or_insert(certainty);
        *known = certainty.max(*known);
    }

    /// Adds what `other` used.
    pub fn merge(&mut self, other: &Self) {
        other.sessions.iter().for_each(|(session, certainty)| self.include(*session, *certainty));
        self.model_calls += other.model_calls;
        self.prompts += other.prompts;
        self.tool_calls += other.tool_calls;
        self.tokens += other.tokens;
        self.priced = [self.priced, other.priced]
            .into_iter()
            .flatten()
            .reduce(|a, b| [a, b].into_iter().sum());
        self.unpriced_models.extend(other.unpriced_models.iter().cloned());
    }

    pub(super) fn add(
        &mut self,
        PricedQuarter {
            session,
            model,
            usage,
            counts: [calls, prompts, tool_calls],
            certainty,
            cost,
            ..
        }: &PricedQuarter,
    ) {
        self.include(*session, *certainty);
        self.model_calls += calls;
        self.prompts += prompts;
        self.tool_calls += tool_calls;
        self.tokens += usage.tokens;
        match cost {
            _ if usage.tokens.total() == 0 && usage.web_searches == 0 => {}
            Some(cost) => *self.priced.get_or_insert_default() += *cost,
            None => {
                let model = if model.is_empty() { UNKNOWN_MODEL } else { model };
                self.unpriced_models.insert(if usage.fast {
                    format!("{model}{FAST_SUFFIX}")
                } else {
                    model.into()
                });
            }
        }
    }
}

/// The model that an entry of [`Totals::unpriced_models`] is about.
pub fn model_of(unpriced: &str) -> &str {
    if unpriced == UNKNOWN_MODEL { "" } else { unpriced.trim_end_matches(FAST_SUFFIX) }
}

/// The totals of each of `sessions` that used anything.
pub(crate) async fn by_session(
    store: &Store,
    sessions: &[SessionId],
    prices: &PriceTable,
) -> Result<HashMap<SessionId, Totals>> {
    let query =
        format!("select {COLUMNS} from usage_rollups u where tenant = $1 and session = any($2)");
    let mut totals = HashMap::<SessionId, Totals>::new();
    for row in store.query(&query, &[&store.tenant(), &sessions]).await?.all::<RollupRow>()? {
        let total = totals.entry(row.session).or_default();
        PricedQuarter::all(&row, prices).for_each(|priced| total.add(&priced));
    }
    Ok(totals)
}
