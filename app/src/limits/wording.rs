//! A limit in words, for the command and the pages.

use annals_domain::Timestamp;
use chrono::TimeDelta;

use super::{Limit, Pace};
use crate::{Zone, format};

/// What to say in place of an empty list.
pub const NONE_KNOWN: &str = "No limits are known, and no agent was used in the last five hours. \
    Codex's limits come with its history, and Claude Code's through `annals statusline`.";
/// What to say under a list that has an estimate.
pub const ESTIMATE_NOTE: &str = "An estimate is five hours of recorded calls at list prices. The \
    vendor's own window may differ, and how much of it is left is not known.";

impl Limit {
    /// `5h`, `7d` or `7d opus`.
    pub fn window(&self) -> String {
        window_name(self.window_minutes, self.scope.as_deref())
    }

    /// `42%`, `1.2M tokens, $3.10` for an estimate, or `reset`.
    pub fn used(&self) -> String {
        match (self.used_percent, &self.usage) {
            (Some(used), _) => percent(used),
            (_, Some(usage)) if usage.tokens.total() == 0 => "unknown".into(),
            (_, Some(usage)) => {
                format!("{} tokens, {}", format::tokens(usage), format::cost(usage))
            }
            (None, None) => "reset".into(),
        }
    }

    /// When it resets: `16:00, in 2h 10m`, `3d 4h ago` or `unknown`.
    pub fn resets(&self, now: Timestamp, zone: Zone) -> String {
        match self.resets_at {
            Some(at) if at > now => format!("{}, in {}", clock(at, now, zone), span(at - now)),
            Some(at) => format!("{} ago", span(now - at)),
            None => "unknown".into(),
        }
    }

    /// The age of the figure: `5m ago` or `just now`; or else `estimate`.
    pub fn age(&self, now: Timestamp) -> String {
        match now - self.seen_at {
            _ if self.estimated => "estimate".into(),
            age if age < TimeDelta::minutes(1) => "just now".into(),
            age => format!("{} ago", span(age)),
        }
    }

    /// The pace, if it is known: `runs out at 15:20`, `will last` or `used up`.
    pub fn outlook(&self, now: Timestamp, zone: Zone) -> Option<String> {
        match self.pace {
            Pace::Unknown => None,
            Pace::Lasts => Some("will last".into()),
            Pace::RunsOut(at) => Some(format!("runs out at {}", clock(at, now, zone))),
            Pace::UsedUp => Some("used up".into()),
        }
    }
}

pub(crate) fn window_name(minutes: u32, scope: Option<&str>) -> String {
    let length = span(TimeDelta::minutes(minutes.into()));
    scope.map_or(length.clone(), |scope| format!("{length} {scope}"))
}

/// A whole number, which is 100 only if nothing is left.
pub(crate) fn percent(used: f64) -> String {
    format!("{}%", if used < 100.0 { used.round().min(99.0) } else { used.round() })
}

/// `<1m`, `45m`, `2h 10m`, `5h` or `3d 4h`.
pub(crate) fn span(span: TimeDelta) -> String {
    match (span.num_days(), span.num_hours() % 24, span.num_minutes() % 60) {
        (..=0, ..=0, ..=0) => "<1m".into(),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h {minutes}m"),
        (days, 0, _) => format!("{days}d"),
        (days, hours, _) => format!("{days}d {hours}h"),
    }
}

/// A time to come, with as much of its date as it needs.
fn clock(at: Timestamp, now: Timestamp, zone: Zone) -> String {
    let pattern = match (zone.local(at).date() - zone.local(now).date()).num_days() {
        0 => "%H:%M",
        1..7 => "%H:%M on %a",
        _ => "%H:%M on %b %-d",
    };
    zone.local(at).format(pattern).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_and_percentages() {
        let spans = [-5, 0, 45, 130, 300, 4565, 10080].map(|it| span(TimeDelta::minutes(it)));
        assert_eq!(spans, ["<1m", "<1m", "45m", "2h 10m", "5h", "3d 4h", "7d"]);
        assert_eq!([0.0, 41.5, 99.9, 100.0].map(percent), ["0%", "42%", "99%", "100%"]);
    }
}
