//! How much of each subscription is used: the vendors' own figures, or else an estimate.

pub(crate) mod inbox;
mod wording;

use annals_domain::{
    Timestamp,
    limits::{FIVE_HOURS, LimitReading},
};
use annals_projections::usage::{self, Block, Totals};
use chrono::{SubsecRound, TimeDelta, Utc};
use serde::{Serialize, Serializer, ser::SerializeMap};
use utoipa::ToSchema;

use crate::{App, Result, context::Freshness, json};

pub use annals_domain::limits::Pace;
pub use wording::{ESTIMATE_NOTE, NONE_KNOWN};
pub(crate) use wording::{percent, span, window_name};

/// From here on a window is worth a warning.
pub const NEARLY_USED_PERCENT: f64 = 80.0;
/// A figure that is dated later than this would hide the true ones until its time came.
const MAX_CLOCK_SKEW: TimeDelta = TimeDelta::minutes(10);

/// One window of an agent's subscription, as it stands.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Limit {
    /// `claude-code`, `codex` and so on.
    pub agent: String,
    /// The length of the window.
    pub window_minutes: u32,
    /// The vendor's figure. Null for an estimate, and once the window has reset.
    pub used_percent: Option<f64>,
    /// When the window ends or ended; null if the vendor did not say.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resets_at: Option<Timestamp>,
    /// When the vendor first gave this figure, or when the estimate was made.
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
    /// Whether this is a five-hour block of recorded calls, for want of a vendor's figure.
    pub estimated: bool,
    /// The vendor's id for a limit on part of the plan, such as one model; null for the whole plan.
    pub scope: Option<String>,
    /// Whether the window has ended since its last figure.
    pub has_reset: bool,
    /// `pace` is `lasts`, `runs_out`, `used_up` or `unknown`. `runs_out_at` is a time or null.
    #[serde(flatten, serialize_with = "pace_fields")]
    #[schema(value_type = Object)]
    pub pace: Pace,
    /// Only for an estimate: what was used in the block.
    #[serde(serialize_with = "usage_field")]
    #[schema(value_type = Option<json::Totals>)]
    pub usage: Option<Totals>,
}

/// The latest of each window, by agent and then from the shortest. An agent's current five-hour
/// block stands in if its vendor has given no figure for that time.
pub async fn latest(app: &App) -> Result<Vec<Limit>> {
    let store = app.store(Freshness::Recent).await?;
    if inbox::record(app).await? {
        app.catch_up().await?;
    }
    let now = Utc::now().trunc_subsecs(0);
    let readings = annals_projections::limits::latest(store, now + MAX_CLOCK_SKEW).await?;
    Ok(combine(&readings, usage::current_blocks(store, app.prices()?, now).await?, now))
}

fn combine(
    readings: &[(Timestamp, LimitReading)],
    blocks: Vec<Block>,
    now: Timestamp,
) -> Vec<Limit> {
    // A window that was not reported again after its reset, though others were, left the plan.
    let is_in_plan = |(seen_at, reading): &&(Timestamp, LimitReading)| {
        let end = reading.ends_at(*seen_at).max(*seen_at);
        end > now || !readings.iter().any(|(at, other)| other.agent == reading.agent && *at > end)
    };
    let reported = readings.iter().filter(is_in_plan);
    let mut limits = Vec::from_iter(reported.map(|(at, it)| Limit::reported(it, *at, now)));
    for block in blocks {
        let own = || limits.iter().filter(|it| it.agent == block.agent);
        let is_five_hours = |it: &Limit| it.window_minutes == FIVE_HOURS && it.scope.is_none();
        // A block starts at the hour of its first call.
        let first_call_by = block.end - TimeDelta::minutes((FIVE_HOURS - 60).into());
        let is_past = |it: &Limit| it.has_reset && it.resets_at < Some(first_call_by);
        if own().all(|it| it.has_reset) || own().any(|it| is_five_hours(it) && is_past(it)) {
            limits.retain(|it| it.agent != block.agent || !is_five_hours(it));
            limits.push(Limit::estimated(block, now));
        }
    }
    limits.sort_by_cached_key(|it| (it.agent.clone(), it.scope.clone(), it.window_minutes));
    limits
}

impl Limit {
    fn reported(reading: &LimitReading, seen_at: Timestamp, now: Timestamp) -> Self {
        let LimitReading { agent, scope, window_minutes, used_percent, resets_at } =
            reading.clone();
        let has_reset = reading.ends_at(seen_at) <= now;
        Self {
            agent,
            window_minutes,
            used_percent: (!has_reset).then_some(used_percent),
            resets_at,
            seen_at,
            estimated: false,
            scope,
            has_reset,
            pace: if has_reset { Pace::Unknown } else { reading.pace(now) },
            usage: None,
        }
    }

    fn estimated(Block { agent, end, totals }: Block, now: Timestamp) -> Self {
        Self {
            agent,
            window_minutes: FIVE_HOURS,
            used_percent: None,
            resets_at: Some(end),
            seen_at: now,
            estimated: true,
            scope: None,
            has_reset: false,
            pace: Pace::Unknown,
            usage: Some(totals),
        }
    }

    /// Whether [`NEARLY_USED_PERCENT`] or more is used.
    pub fn is_nearly_used(&self) -> bool {
        self.used_percent.is_some_and(|used| used >= NEARLY_USED_PERCENT)
    }
}

fn pace_fields<S: Serializer>(pace: &Pace, serializer: S) -> Result<S::Ok, S::Error> {
    let (name, runs_out_at) = match pace {
        Pace::Unknown => ("unknown", None),
        Pace::Lasts => ("lasts", None),
        Pace::RunsOut(at) => ("runs_out", Some(at)),
        Pace::UsedUp => ("used_up", None),
    };
    let mut fields = serializer.serialize_map(Some(2))?;
    fields.serialize_entry("pace", name)?;
    fields.serialize_entry("runs_out_at", &runs_out_at)?;
    fields.end()
}

fn usage_field<S: Serializer>(usage: &Option<Totals>, serializer: S) -> Result<S::Ok, S::Error> {
    usage.as_ref().map(json::Totals::from).serialize(serializer)
}
