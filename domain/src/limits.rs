//! How much of a subscription's allowance is used, as its vendor reports it.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// The length of the window that every vendor has, and of an estimated block.
pub const FIVE_HOURS: u32 = 5 * 60;
/// The length of a weekly window.
pub const WEEK: u32 = 7 * 24 * 60;
/// The time of one reset varies by some seconds from one response to the next.
const RESET_JITTER: TimeDelta = TimeDelta::minutes(2);
/// Until this share of a window has passed or is used, one large call would decide the pace.
const ENOUGH_FOR_A_PACE: f64 = 0.1;

/// A vendor's figure for one window of a subscription.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitReading {
    /// `claude-code`, `codex` and so on.
    pub agent: String,
    /// The vendor's id for a limit that covers only part of the plan, such as one model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The length of the window.
    pub window_minutes: u32,
    /// How much is used. It can exceed 100.
    pub used_percent: f64,
    /// When the window ends, if the vendor said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Timestamp>,
}

/// Where a window is heading, at the average rate since it began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Too little is known to say.
    Unknown,
    /// Some will be left at the reset.
    Lasts,
    /// It will be used up at this time, before the reset.
    RunsOut(Timestamp),
    /// Nothing is left.
    UsedUp,
}

impl LimitReading {
    /// Whether both are about the same limit, at whatever time.
    pub fn is_same_window(&self, other: &Self) -> bool {
        (&self.agent, &self.scope, self.window_minutes)
            == (&other.agent, &other.scope, other.window_minutes)
    }

    /// Whether both are about the same limit, with no reset between them.
    pub fn is_same_period(&self, other: &Self) -> bool {
        self.is_same_window(other)
            && match (self.resets_at, other.resets_at) {
                (Some(one), Some(other)) => (one - other).abs() <= RESET_JITTER,
                (one, other) => one == other,
            }
    }

    /// Whether this says nothing that `other` does not.
    pub fn repeats(&self, other: &Self) -> bool {
        self.is_same_period(other) && self.used_percent == other.used_percent
    }

    /// Whether the figures alone show that this is later than `other`, of the same window.
    pub fn is_ahead_of(&self, other: &Self) -> bool {
        match self.is_same_period(other) {
            true => self.used_percent > other.used_percent,
            false => self.resets_at > other.resets_at,
        }
    }

    /// When a figure that was `seen` at that time stops holding.
    pub fn ends_at(&self, seen: Timestamp) -> Timestamp {
        self.resets_at.unwrap_or(seen + self.length())
    }

    /// The pace, if the figure still holds `now`.
    pub fn pace(&self, now: Timestamp) -> Pace {
        let used = self.used_percent / 100.0;
        if used >= 1.0 {
            return Pace::UsedUp;
        }
        let Some(resets_at) = self.resets_at else { return Pace::Unknown };
        let (length, start) = (self.length().as_seconds_f64(), resets_at - self.length());
        let passed = (now - start).as_seconds_f64() / length;
        if passed <= 0.0 || passed.max(used) < ENOUGH_FOR_A_PACE {
            Pace::Unknown
        } else if used <= passed {
            Pace::Lasts
        } else {
            Pace::RunsOut(start + TimeDelta::seconds((length * passed / used).round() as i64))
        }
    }

    fn length(&self) -> TimeDelta {
        TimeDelta::minutes(self.window_minutes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minutes: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + TimeDelta::minutes(minutes)
    }

    fn reading(used_percent: f64, resets: i64) -> LimitReading {
        let (agent, resets_at) = ("codex".into(), Some(minute(resets)));
        LimitReading { agent, scope: None, window_minutes: FIVE_HOURS, used_percent, resets_at }
    }

    #[test]
    fn the_pace_is_the_average_since_the_window_began() {
        for (used, now, pace) in [
            (50.0, 60, Pace::RunsOut(minute(120))),
            (50.0, 150, Pace::Lasts),
            (0.0, 60, Pace::Lasts),
            (2.0, 1, Pace::Unknown),
            (20.0, 10, Pace::RunsOut(minute(50))),
            (20.0, -10, Pace::Unknown),
            (100.0, 1, Pace::UsedUp),
        ] {
            assert_eq!(reading(used, 300).pace(minute(now)), pace, "{used} at {now}");
        }
        let undated = LimitReading { resets_at: None, ..reading(50.0, 0) };
        assert_eq!(undated.pace(minute(60)), Pace::Unknown);
        assert_eq!(undated.ends_at(minute(60)), minute(360));
    }

    #[test]
    fn use_only_rises_until_the_reset() {
        let known = reading(40.0, 300);
        assert!(reading(40.0, 301).repeats(&known) && !reading(40.0, 301).is_ahead_of(&known));
        assert!(reading(41.0, 299).is_ahead_of(&known) && !reading(39.0, 301).is_ahead_of(&known));
        assert!(reading(1.0, 600).is_ahead_of(&known) && !reading(99.0, 0).is_ahead_of(&known));
    }
}
