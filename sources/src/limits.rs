//! What readers of subscription limits have in common.

use annals_domain::{Timestamp, limits::LimitReading};
use serde::{Deserialize, Serialize};

use crate::{
    json::{self, Json},
    recent_map::RecentMap,
};

/// A vendor may let use go over its limit, but not this far.
const MAX_PERCENT: f64 = 1000.0;
const MAX_WINDOW_MINUTES: u64 = 400 * 24 * 60;

/// A reading, unless its figures are absurd.
pub(crate) fn reading(
    agent: &str,
    scope: Option<&str>,
    window_minutes: u64,
    used_percent: f64,
    resets_at: Option<Timestamp>,
) -> Option<LimitReading> {
    let is_sound = (1..=MAX_WINDOW_MINUTES).contains(&window_minutes)
        && (0.0..=MAX_PERCENT).contains(&used_percent);
    is_sound.then(|| LimitReading {
        agent: agent.into(),
        scope: scope.map(json::ident),
        window_minutes: window_minutes as u32,
        // A fraction that was multiplied by 100 ends in noise.
        used_percent: (used_percent.abs() * 100.0).round() / 100.0,
        resets_at,
    })
}

/// A time, or seconds since 1970, which may be in quotes.
pub(crate) fn reset_time(value: &Json) -> Option<Timestamp> {
    let quoted = || Timestamp::from_timestamp(json::number(value)? as i64, 0);
    json::time(value).or_else(|| quoted().filter(json::is_plausible))
}

/// The last reading of each window. Vendors repeat them with every response.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LastReadings(RecentMap<LimitReading, 16>);

impl LastReadings {
    /// Takes `reading`, and says whether it is a change.
    pub fn update(&mut self, reading: &LimitReading) -> bool {
        let scope = reading.scope.as_deref().unwrap_or_default();
        let window = format!("{} {scope}", reading.window_minutes);
        let is_change = self.0.get(&window).is_none_or(|last| !reading.repeats(last));
        if is_change {
            self.0.insert(&window, reading.clone());
        }
        is_change
    }
}
