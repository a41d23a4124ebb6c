//! Listing and changing settings, for the command and the page alike.

use annals_config::{ChangeError, Paths, Setting, WrittenSetting};
use annals_projections::calendar::Zone;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

/// The one setting that `config` cannot check, as it knows no time zones.
const TIMEZONE: &str = "report.timezone";

/// A setting and its value.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Preference)]
pub struct SettingValue {
    /// Its key in `settings.jsonc`.
    pub key: String,
    /// What the file says, or else the default.
    pub value: Value,
    /// Whether the file has it.
    pub is_set: bool,
    /// What it does.
    pub about: Option<&'static str>,
    /// Why that value cannot be used, if so.
    pub problem: Option<String>,
}

/// Every setting in the catalogue, followed by any other keys in the file.
pub fn list(paths: &Paths) -> Result<Vec<SettingValue>, annals_config::Error> {
    let mut all = Vec::from_iter(Setting::ALL.iter().map(|setting| SettingValue {
        key: setting.key.into(),
        value: setting.default_value(),
        is_set: false,
        about: Some(setting.about),
        problem: None,
    }));
    for WrittenSetting { key, value, problem } in annals_config::written_settings(paths)? {
        let problem = problem.or_else(|| wrong_zone(&key, &value));
        let written = SettingValue { key, value, is_set: true, about: None, problem };
        match all[..Setting::ALL.len()].iter_mut().find(|offered| offered.key == written.key) {
            Some(offered) => *offered = SettingValue { about: offered.about, ..written },
            None => all.push(written),
        }
    }
    Ok(all)
}

/// Sets each key to its value, or to its default for null. Either all changes apply or none do.
pub fn change(paths: &Paths, changes: &[(&str, Value)]) -> Result<(), ChangeError> {
    match changes.iter().find_map(|(key, value)| wrong_zone(key, value)) {
        Some(problem) => Err(ChangeError::Refused(problem)),
        None => annals_config::change_settings(paths, changes),
    }
}

fn wrong_zone(key: &str, value: &Value) -> Option<String> {
    value.as_str().filter(|_| key == TIMEZONE)?.parse::<Zone>().err()
}
