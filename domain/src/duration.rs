//! Durations as users type them, such as `90s`, `12h` or `1h 30m`.

use std::time::Duration;

/// Longer texts are refused, since `humantime` panics on a sum just above `u64::MAX` seconds.
const MAX_TEXT_BYTES: usize = 24;
/// Leaves room to add the result to any instant.
const MAX: Duration = Duration::from_secs(u32::MAX as u64 * 86_400);

/// Parses one or more numbers, each with a unit. Case is ignored, so `m` always means minutes.
pub fn parse(text: &str) -> Option<Duration> {
    let text = text.trim().to_lowercase();
    if text.len() > MAX_TEXT_BYTES || !text.ends_with(char::is_alphabetic) {
        return None;
    }
    humantime::parse_duration(&text).ok().filter(|duration| *duration <= MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_documented_unit_is_read_in_any_case() {
        let texts = ["90s", "20M", " 2 h ", "7d", "2W", "1h 30m", "0d"];
        let seconds = texts.map(|text| parse(text).unwrap().as_secs());
        assert_eq!(seconds, [90, 1200, 7200, 604_800, 1_209_600, 5400, 0]);
    }

    #[test]
    fn what_is_no_duration_is_refused() {
        let overflowing = "18446744073709551615s1000ms";
        for text in ["", "0", "7", "d", "-7d", "7x", "2026-03", "99999999999d", "é", overflowing] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
