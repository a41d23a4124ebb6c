//! Time zones, and times as people type them.

use std::{fmt, str::FromStr};

use annals_domain::Timestamp;
use chrono::{
    DateTime, Datelike, Days, FixedOffset, Local, Months, NaiveDate, NaiveDateTime, NaiveTime,
    Offset, TimeDelta, TimeZone, Utc, Weekday,
};

/// The zone in which days begin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Zone {
    /// That of the machine.
    #[default]
    System,
    /// One with a name in the time zone database.
    Named(&'static str),
    /// A fixed offset from UTC.
    Fixed(FixedOffset),
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let system = text.eq_ignore_ascii_case("local").then_some(Self::System);
        let named = || tzdb_data::normalize_name(text.as_bytes()).map(Self::Named);
        // Usage is kept by the quarter hour, and every real zone's offset is a multiple of that.
        let fixed =
            || text.parse().ok().filter(|offset: &FixedOffset| offset.local_minus_utc() % 900 == 0);
        system.or_else(named).or_else(|| fixed().map(Self::Fixed)).ok_or_else(|| {
            format!("`{text}` is not a time zone. Give a name such as Europe/Paris or UTC, an offset such as +05:30, or `local`")
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => f.pad("local"),
            Self::Named(name) => f.pad(name),
            Self::Fixed(offset) => offset.fmt(f),
        }
    }
}

impl Zone {
    /// The time after `now` that `text` gives, or else what is wrong with it.
    pub fn upcoming(self, text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
        let text = text.trim().to_ascii_uppercase();
        let on =
            |days, time| self.instant((self.local(now).date() + Days::new(days)).and_time(time));
        let clock = |text: &str| text.trim().parse::<NaiveTime>().ok();
        let by_clock = match text.strip_prefix("TOMORROW") {
            Some(time) => clock(time).map(|time| on(1, time)),
            None => clock(&text).map(|time| on(u64::from(on(0, time) <= now), time)),
        };
        let by_calendar =
            || match parse(text.strip_prefix("IN ").unwrap_or(&text))? {
                When::Ago(span) => Some(now + span),
                When::Weekday { day, counts_today: true } => {
                    let today = self.local(now).date();
                    Some(self.instant(
                        (today.week(day).first_day() + Days::new(7)).and_time(NaiveTime::MIN),
                    ))
                }
                when => Some(when.bounds(self, now).0),
            };
        match by_clock.or_else(by_calendar) {
            Some(at) if at > now => Ok(at),
            Some(_) => Err("that time has passed. Give one in the future"),
            None => Err(
                "give a span (45m, 2h, 3d), a time of day (17:30, tomorrow 09:00) or a date and time (2026-03-01T14:30)",
            ),
        }
    }

    /// What clocks in the zone showed at `at`.
    pub fn local(self, at: Timestamp) -> NaiveDateTime {
        at.naive_utc() + self.offset(at.naive_utc())
    }

    fn offset(self, utc: NaiveDateTime) -> FixedOffset {
        match self {
            Self::System => Local.offset_from_utc_datetime(&utc),
            Self::Named(name) => tzdb_data::find_tz(name.as_bytes())
                .and_then(|zone| zone.find_local_time_type(utc.and_utc().timestamp()).ok())
                .and_then(|time| FixedOffset::east_opt(time.ut_offset()))
                .unwrap_or(Utc.fix()),
            Self::Fixed(offset) => offset,
        }
    }

    /// The first instant at which clocks showed `local`, or had skipped past it.
    pub fn instant(self, local: NaiveDateTime) -> Timestamp {
        let around = [local - TimeDelta::days(1), local + TimeDelta::days(1)];
        let readings = around.map(|near| (local - self.offset(near)).and_utc());
        readings.into_iter().filter(|at| self.local(*at) >= local).min().unwrap_or(readings[0])
    }
}

/// One end of the span that a report covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// This long before now.
    Ago(TimeDelta),
    /// A whole day; 0 is today.
    DaysAgo(u64),
    /// A whole week from Monday; 0 is this one.
    WeeksAgo(u64),
    /// A whole month; 0 is this one.
    MonthsAgo(u32),
    /// The latest such day, which is today only if that `counts_today`.
    #[expect(missing_docs)]
    Weekday { day: Weekday, counts_today: bool },
    /// From the first date up to the second.
    Dates(NaiveDate, NaiveDate),
    /// A time in the zone of the report.
    Local(NaiveDateTime),
    /// A time that names its own zone.
    Instant(Timestamp),
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(&text.trim().to_ascii_uppercase()).ok_or_else(|| {
            "give a span (30m, 12h, 7d, 2w), today, yesterday, monday, this week, last month, a date (2026-03-01), a month (2026-03) or a time (2026-03-01T14:30)".into()
        })
    }
}

fn parse(text: &str) -> Option<When> {
    let date = |text: &str| {
        // Only years of four digits, so that 01-02-03 is not taken for the year 1.
        let formats = ["%Y-%m-%d", "%Y%m%d"]
            .into_iter()
            .filter(|_| text.bytes().take(4).all(|byte| byte.is_ascii_digit()));
        formats
            .filter(|_| text.len() >= 8)
            .find_map(|format| NaiveDate::parse_from_str(text, format).ok())
    };
    let span = || {
        let span = TimeDelta::from_std(annals_domain::duration::parse(text)?).ok()?;
        // A longer span could reach back before the first year.
        (span.num_weeks() <= u16::MAX.into()).then_some(When::Ago(span))
    };
    let local = || {
        let (day, time) = text.split_once(['T', ' '])?;
        Some(When::Local(date(day)?.and_time(time.parse::<NaiveTime>().ok()?)))
    };
    match text {
        "NOW" => Some(When::Ago(TimeDelta::zero())),
        "TODAY" => Some(When::DaysAgo(0)),
        "YESTERDAY" => Some(When::DaysAgo(1)),
        _ => in_words(text)
            .or_else(span)
            .or_else(|| date(text).and_then(|day| Some(When::Dates(day, day.succ_opt()?))))
            .or_else(|| {
                date(&format!("{text}-01")).map(|first| When::Dates(first, first + Months::new(1)))
            })
            .or_else(|| {
                DateTime::parse_from_rfc3339(text).ok().map(|at| When::Instant(at.to_utc()))
            })
            .or_else(local),
    }
}

/// `this week`, `last-month`, `monday` or `last friday`.
fn in_words(text: &str) -> Option<When> {
    let words = Vec::from_iter(text.split([' ', '-', '_', '+']).filter(|word| !word.is_empty()));
    let (is_last, name) = match words[..] {
        ["LAST", name] => (true, name),
        ["THIS", name] | [name] => (false, name),
        _ => return None,
    };
    match name {
        "WEEK" => Some(When::WeeksAgo(is_last.into())),
        "MONTH" => Some(When::MonthsAgo(is_last.into())),
        _ => Some(When::Weekday { day: name.parse().ok()?, counts_today: !is_last }),
    }
}

impl When {
    /// Its first instant and the first after it, which differ for a day or a month.
    pub fn bounds(self, zone: Zone, now: Timestamp) -> (Timestamp, Timestamp) {
        let midnight = |date: NaiveDate| zone.instant(date.and_time(NaiveTime::MIN));
        let today = zone.local(now).date();
        let days = |first: NaiveDate, count| (midnight(first), midnight(first + Days::new(count)));
        let instant = match self {
            Self::DaysAgo(count) => return days(today - Days::new(count), 1),
            Self::WeeksAgo(count) => {
                return days(today.week(Weekday::Mon).first_day() - Days::new(7 * count), 7);
            }
            Self::MonthsAgo(count) => {
                let first = today - Days::new(today.day0().into()) - Months::new(count);
                return (midnight(first), midnight(first + Months::new(1)));
            }
            Self::Weekday { day, counts_today } => {
                let latest = today - Days::new((!counts_today).into());
                return days(latest.week(day).first_day(), 1);
            }
            Self::Dates(first, after) => return (midnight(first), midnight(after)),
            Self::Ago(span) => now - span,
            Self::Local(local) => zone.instant(local),
            Self::Instant(at) => at,
        };
        (instant, instant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(when: &str, zone: &str) -> [String; 2] {
        let now = "2026-03-10T02:00:00Z".parse().unwrap();
        let (first, after) = when.parse::<When>().unwrap().bounds(zone.parse().unwrap(), now);
        [first, after].map(|at| at.format("%m-%d %H:%M").to_string())
    }

    #[test]
    fn days_and_months_are_those_of_the_zone() {
        assert_eq!(bounds("yesterday", "UTC"), ["03-09 00:00", "03-10 00:00"]);
        assert_eq!(bounds("Yesterday", "america/new_york"), ["03-08 05:00", "03-09 04:00"]);
        assert_eq!(bounds("20260301", "+05:45"), ["02-28 18:15", "03-01 18:15"]);
        assert_eq!(bounds("2026-02", "UTC"), ["02-01 00:00", "03-01 00:00"]);
    }

    #[test]
    fn weeks_months_and_weekdays_go_by_name() {
        // It is Tuesday in UTC, and still Monday in New York.
        assert_eq!(bounds("last week", "UTC"), ["03-02 00:00", "03-09 00:00"]);
        assert_eq!(bounds("This-Month", "UTC"), ["03-01 00:00", "04-01 00:00"]);
        assert_eq!(bounds("last month", "UTC"), ["02-01 00:00", "03-01 00:00"]);
        assert_eq!(bounds("tuesday", "UTC"), ["03-10 00:00", "03-11 00:00"]);
        assert_eq!(bounds("last Tuesday", "UTC")[0], "03-03 00:00");
        assert_eq!(bounds("tue", "America/New_York")[0], "03-03 05:00");
    }

    #[test]
    fn a_day_whose_midnight_was_skipped_starts_when_the_clocks_jump() {
        assert_eq!(bounds("2026-03-08", "America/Havana"), ["03-08 05:00", "03-09 04:00"]);
    }

    #[test]
    fn spans_and_times_are_instants() {
        assert_eq!(bounds("7d", "UTC")[0], "03-03 02:00");
        assert_eq!(bounds("2026-03-01 14:30", "Europe/Paris")[1], "03-01 13:30");
        assert_eq!(bounds("2026-03-01T14:30:00-02:00", "Europe/Paris")[0], "03-01 16:30");
    }

    #[test]
    fn a_time_to_come_is_the_next_that_fits() {
        let (zone, now) = (Zone::Named("Europe/Paris"), "2026-03-28T12:00:00Z".parse().unwrap());
        let upcoming =
            |text| zone.upcoming(text, now).map(|at| at.format("%m-%d %H:%M").to_string());
        for (text, at) in [
            ("90m", "03-28 13:30"),
            ("17:30", "03-28 16:30"),
            ("9:00", "03-29 07:00"),
            ("Tomorrow 17:30", "03-29 15:30"),
            ("2026-04-01", "03-31 22:00"),
        ] {
            assert_eq!(upcoming(text).as_deref(), Ok(at), "{text}");
        }
        assert!(upcoming("yesterday").unwrap_err().contains("has passed"));
        assert!(upcoming("25:00").unwrap_err().contains("17:30"));
    }

    #[test]
    fn what_is_ambiguous_or_absurd_is_refused() {
        for text in ["01/02/2026", "01-02-03", "2026-02-30", "7", "-7d", "99999999999d", "", "é"] {
            assert!(text.parse::<When>().is_err(), "{text}");
        }
        assert!("Mars/Olympus".parse::<Zone>().is_err());
    }
}
