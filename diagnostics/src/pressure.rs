//! When background work must wait for memory.

use annals_config::MemorySettings;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Work resumes only below this fraction of a limit, so that it does not stop and start at every
/// sample.
const MARGIN: f64 = 0.9;

/// How short of memory Annals is, in increasing order.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Pressure {
    /// Below all limits.
    #[default]
    Normal,
    /// Above the soft limit: no background work is started.
    Soft,
    /// Above the hard limit: running work stops too.
    Hard,
    /// The system is low on memory, which has the same effect as the hard limit.
    SystemLow,
}

impl Pressure {
    /// The new pressure when Annals uses `taken` bytes and the system has `available`.
    pub(crate) fn next(self, limits: MemorySettings, taken: u64, available: Option<u64>) -> Self {
        let bytes = |megabytes: u32| f64::from(megabytes) * 1e6;
        let margin = |level| if self >= level { MARGIN } else { 1.0 };
        let is_above = |limit, level| limit > 0 && taken as f64 > bytes(limit) * margin(level);
        let reserve = bytes(limits.system_reserve_mb) / margin(Self::SystemLow);
        if available.is_some_and(|available| (available as f64) < reserve) {
            Self::SystemLow
        } else if is_above(limits.hard_limit_mb, Self::Hard) {
            Self::Hard
        } else if is_above(limits.soft_limit_mb, Self::Soft) {
            Self::Soft
        } else {
            Self::Normal
        }
    }

    /// Why background work is paused, if it is.
    pub fn reason(self) -> Option<&'static str> {
        match self {
            Self::Normal => None,
            Self::Soft => Some("Annals takes more memory than memory.softLimitMb"),
            Self::Hard => Some("Annals takes more memory than memory.hardLimitMb"),
            Self::SystemLow => Some("the system has less memory left than memory.systemReserveMb"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Pressure::*, *};

    #[test]
    fn work_pauses_at_a_limit_and_resumes_well_within_it() {
        let limits =
            MemorySettings { soft_limit_mb: 100, hard_limit_mb: 200, system_reserve_mb: 90 };
        let mut pressure = Normal;
        for (taken, available, expected) in [
            (95, 999, Normal),
            (101, 999, Soft),
            (95, 999, Soft),
            (201, 999, Hard),
            (185, 999, Hard),
            (175, 999, Soft),
            (89, 95, Normal),
            (10, 89, SystemLow),
            (10, 95, SystemLow),
            (10, 101, Normal),
        ] {
            pressure = pressure.next(limits, taken * 1_000_000, Some(available * 1_000_000));
            assert_eq!(pressure, expected, "{taken} taken, {available} available");
        }
    }

    #[test]
    fn no_limit_and_no_reading_pause_nothing() {
        let none = MemorySettings { soft_limit_mb: 0, hard_limit_mb: 0, system_reserve_mb: 0 };
        assert_eq!(Hard.next(none, u64::MAX, Some(0)), Normal);
        assert_eq!(Normal.next(MemorySettings::default(), 1, None), Normal);
    }
}
