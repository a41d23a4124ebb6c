//! The settings of snapshots and of the memory guard.

use std::ops::RangeInclusive;

use annals_domain::diagnostics::Level;
use url::Url;

use crate::{Error, jsonc::Field};

pub(super) const LEVEL: &str = "privacy.diagnosticsLevel";
pub(super) const COLLECTOR: &str = "diagnostics.collector";
pub(super) const INTERVAL_HOURS: &str = "diagnostics.intervalHours";
pub(super) const SOFT_LIMIT: &str = "memory.softLimitMb";
pub(super) const HARD_LIMIT: &str = "memory.hardLimitMb";
pub(super) const RESERVE: &str = "memory.systemReserveMb";

/// Where the team server takes snapshots.
const TEAM_PATH: &str = "/sync/v1/diagnostics";

/// What is sent, where to and how often.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiagnosticsSettings {
    /// `privacy.diagnosticsLevel`.
    pub level: Level,
    /// `diagnostics.collector`. There is none unless the person names one.
    pub collector: Option<Url>,
    /// `diagnostics.intervalHours`.
    pub interval_hours: u32,
}

/// When background work pauses, in megabytes. 0 turns a limit off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemorySettings {
    /// `memory.softLimitMb`: above this, none is started.
    pub soft_limit_mb: u32,
    /// `memory.hardLimitMb`: above this, what is under way stops too.
    pub hard_limit_mb: u32,
    /// `memory.systemReserveMb`: the same once the system has less than this left.
    pub system_reserve_mb: u32,
}

impl Default for DiagnosticsSettings {
    fn default() -> Self {
        Self { level: Level::Default, collector: None, interval_hours: 12 }
    }
}

impl Default for MemorySettings {
    fn default() -> Self {
        Self { soft_limit_mb: 1024, hard_limit_mb: 2048, system_reserve_mb: 200 }
    }
}

impl DiagnosticsSettings {
    pub(super) const KEYS: [&str; 3] = [LEVEL, COLLECTOR, INTERVAL_HOURS];

    /// Takes `field`, which is one of [`Self::KEYS`].
    pub(super) fn take(&mut self, field: Field) -> Result<(), Error> {
        match field.name {
            LEVEL => self.level = field.string(r#""default", "performance-only" or "off""#)?,
            COLLECTOR => self.collector = collector(field)?,
            _ => self.interval_hours = within(field, 1..=24, "a whole number from 1 to 24")?,
        }
        Ok(())
    }
}

impl MemorySettings {
    pub(super) const KEYS: [&str; 3] = [SOFT_LIMIT, HARD_LIMIT, RESERVE];

    /// Takes `field`, which is one of [`Self::KEYS`].
    pub(super) fn take(&mut self, field: Field) -> Result<(), Error> {
        let megabytes = field.number("a whole number of megabytes, or 0 for no limit")?;
        match field.name {
            SOFT_LIMIT => self.soft_limit_mb = megabytes,
            HARD_LIMIT => self.hard_limit_mb = megabytes,
            _ => self.system_reserve_mb = megabytes,
        }
        Ok(())
    }
}

fn within(field: Field, range: RangeInclusive<u32>, expected: &str) -> Result<u32, Error> {
    let number = Some(field.number(expected)?).filter(|number| range.contains(number));
    number.ok_or_else(|| field.error(format_args!("write {expected}")))
}

fn collector(field: Field) -> Result<Option<Url>, Error> {
    const EXPECTED: &str = r#"an address such as "https://annals.example.com""#;
    let written: String = field.string(EXPECTED)?;
    if written.trim().is_empty() {
        return Ok(None);
    }
    let url = Url::parse(&written).ok().filter(|url| ["https", "http"].contains(&url.scheme()));
    let mut url = url.ok_or_else(|| field.error(format_args!("write {EXPECTED}")))?;
    if url.scheme() == "http" && !crate::is_loopback(&url) {
        return Err(field.error("use https; plain http is only for this machine"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(field.error("take the user name and password out of the address"));
    }
    if url.path() == "/" {
        url.set_path(TEAM_PATH);
    }
    Ok(Some(url))
}
