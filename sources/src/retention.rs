//! The rules by which vendors delete their own history, read from their settings.
//!
//! A settings file can hold credentials, so only the keys about retention are taken from it.

use std::path::PathBuf;

use annals_domain::text::without_bom;
use jsonc_parser::{JsonValue, ParseOptions};

pub use crate::vendor::Retention;
use crate::{Files, Location};

/// Claude Code cannot be told to keep sessions for ever, so people set a long time instead.
const AS_GOOD_AS_NEVER_DAYS: f64 = 3650.0;

impl Retention {
    /// A rule that deletes nothing, as a base for struct update syntax.
    pub(crate) fn unlimited(location: &Location) -> Self {
        Self {
            agent: location.vendor.name,
            title: location.vendor.title,
            max_days: None,
            max_sessions: None,
            is_default: true,
            settings_file: Some(settings_file(location).display().to_string()),
            remedy: None,
        }
    }
}

/// The rule by which the history in `location` is deleted, if there is one. Only the user's own
/// settings are read, although a project's or an organisation's can override them.
pub fn of(location: &Location, files: &dyn Files) -> Option<Retention> {
    let rule = (location.vendor.retention)(location, files)?;
    let max_days = rule.max_days.filter(|days| *days < AS_GOOD_AS_NEVER_DAYS);
    (max_days.is_some() || rule.max_sessions.is_some()).then_some(Retention { max_days, ..rule })
}

fn settings_file(location: &Location) -> PathBuf {
    location.path.with_file_name("settings.json")
}

pub(crate) fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// The number, string or flag under `keys` in the vendor's settings, as it is written.
pub(crate) fn setting(location: &Location, files: &dyn Files, keys: &[&str]) -> Option<String> {
    let text = files.read(&settings_file(location))?;
    let text = without_bom(&text);
    let settings = jsonc_parser::parse_to_value(text, &ParseOptions::default()).ok()??;
    let value = keys.iter().try_fold(settings, |value, key| match value {
        JsonValue::Object(mut object) => object.take(key),
        _ => None,
    });
    match value? {
        JsonValue::Number(number) => Some(number.into()),
        JsonValue::String(text) => Some(text.into()),
        JsonValue::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::{Vendor, vendors::claude_code, vendors::codex, vendors::gemini};

    impl Files for &str {
        fn read(&self, _: &Path) -> Option<String> {
            Some((*self).into())
        }

        fn list(&self, _: &Path) -> Vec<String> {
            Vec::new()
        }
    }

    fn rule(
        vendor: &'static Vendor,
        path: &str,
        settings: &str,
    ) -> Option<(f64, Option<u64>, bool)> {
        let rule = of(&Location { vendor, path: path.into() }, &settings)?;
        Some((rule.max_days.unwrap(), rule.max_sessions, rule.is_default))
    }

    #[test]
    fn claude_code_deletes_unless_it_is_given_a_very_long_time() {
        let rule = |settings| rule(&claude_code::VENDOR, "/h/.claude/projects", settings);
        for unset in ["", "{ broken", r#"{"cleanupPeriodDays": -1}"#] {
            assert_eq!(rule(unset), Some((30.0, None, true)));
        }
        assert_eq!(rule("\u{feff}{\"cleanupPeriodDays\": 7}"), Some((7.0, None, false)));
        assert_eq!(rule(r#"{"cleanupPeriodDays": 99999}"#), None);
    }

    #[test]
    fn gemini_deletes_by_age_and_by_count_unless_that_is_switched_off() {
        let rule = |keys: &str| {
            let settings =
                format!("// mine\n{{\"general\": {{\"sessionRetention\": {{{keys}}}}}}}");
            rule(&gemini::VENDOR, "/h/.gemini/tmp", &settings)
        };
        assert_eq!(rule(""), Some((30.0, None, true)));
        assert_eq!(rule(r#""maxAge": "2w", "maxCount": 50"#), Some((14.0, Some(50), false)));
        assert_eq!(rule(r#""maxAge": "36h""#), Some((1.5, None, false)));
        assert_eq!(rule(r#""enabled": false, "maxAge": "1d""#), None);
    }

    #[test]
    fn codex_deletes_nothing() {
        assert_eq!(rule(&codex::VENDOR, "/h/.codex/sessions", ""), None);
    }
}
