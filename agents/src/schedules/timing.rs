//! When a schedule is due.

use annals_domain::Timestamp;
use annals_projections::calendar::Zone;
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use serde::{Deserialize, Serialize};

const MAX_LINE_BYTES: usize = 200;

/// When a schedule is due.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScheduleTiming {
    /// Whenever the local time in a zone matches a cron line.
    Cron {
        /// Minute, hour, day of the month, month and day of the week.
        line: String,
        /// As [`Zone`] reads it.
        zone: String,
    },
    /// Once, at this time.
    Once(Timestamp),
}

impl ScheduleTiming {
    /// The first due time after `at`, or an error about the cron line or the zone.
    ///
    /// When the clocks go forward, a skipped time is due later by the length of the gap. When they
    /// go back, a repeated time is due only the first time.
    pub fn after(&self, at: Timestamp) -> Result<Option<Timestamp>, String> {
        let (line, zone) = match self {
            Self::Once(due) => return Ok(Some(*due).filter(|due| *due > at)),
            Self::Cron { line, zone } => (parse(line)?, zone.parse::<Zone>()?),
        };
        // A skipped time falls due after the clocks have shown later ones.
        let earliest = zone
            .local(at)
            .min(zone.local(at - chrono::TimeDelta::hours(2)) + chrono::TimeDelta::hours(2));
        Ok(line.iter_after(earliest).map(|local| zone.instant(local)).find(|due| *due > at))
    }
}

fn parse(line: &str) -> Result<Cron, String> {
    let fault = |why: String| {
        format!(
            "`{}` is not a cron line: {why}. Give minute, hour, day, month and weekday, as in \"30 9 * * mon-fri\"",
            annals_domain::text::one_line(line, 60)
        )
    };
    let fields = line.split_whitespace().count();
    if line.len() > MAX_LINE_BYTES || fields != 5 && !line.trim().starts_with('@') {
        return Err(fault(format!(
            "it has {fields} fields in {} bytes, but needs 5 fields in at most {MAX_LINE_BYTES} bytes",
            line.len()
        )));
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    parser.parse(line.trim()).map_err(|error| {
        let alone = |(index, field): (usize, &str)| {
            let mut line = ["*"; 5];
            *line.get_mut(index)? = field;
            parser.parse(&line.join(" ")).is_err().then(|| {
                format!("its {} is {field}: ", ["minute", "hour", "day", "month", "weekday"][index])
            })
        };
        let place = line.split_whitespace().enumerate().find_map(alone).filter(|_| fields == 5);
        fault(format!("{}{}", place.unwrap_or_default(), error.to_string().trim_end_matches('.')))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dues(line: &str, from: &str, count: usize) -> Vec<String> {
        let timing = ScheduleTiming::Cron { line: line.into(), zone: "Europe/Paris".into() };
        let dues = std::iter::successors(from.parse().ok(), |at| timing.after(*at).unwrap());
        dues.skip(1).take(count).map(|due| due.format("%m-%d %H:%M").to_string()).collect()
    }

    #[test]
    fn a_change_of_the_clocks_neither_drops_a_run_nor_doubles_one() {
        assert_eq!(
            dues("30 2 * * *", "2027-03-27T00:00:00Z", 3),
            ["03-27 01:30", "03-28 01:30", "03-29 00:30"]
        );
        assert_eq!(dues("30 2 * * *", "2027-03-28T01:10:00Z", 1), ["03-28 01:30"]);
        assert_eq!(
            dues("30 2 * * *", "2027-10-30T00:00:00Z", 3),
            ["10-30 00:30", "10-31 00:30", "11-01 01:30"]
        );
        assert_eq!(
            dues("0 9 * * mon-fri", "2027-03-26T00:00:00Z", 2),
            ["03-26 08:00", "03-29 07:00"]
        );
    }

    #[test]
    fn a_bad_line_names_its_fault() {
        for (line, fault) in [
            ("61 * * * *", "its minute is 61"),
            ("* * * foo *", "its month is foo"),
            ("* * *", "it has 3 fields"),
        ] {
            assert!(parse(line).unwrap_err().contains(fault), "{:?}", parse(line).err());
        }
        assert_eq!(dues("0 0 30 2 *", "2027-01-01T00:00:00Z", 1), [""; 0]);
    }
}
