//! What a person types: times, zones, cron lines, addresses and searches. The first line of an
//! input says which, and the second is a time zone.

#![no_main]

use std::path::Path;

use annals_agents::schedules::ScheduleTiming;
use annals_domain::{Timestamp, team::project_name};
use annals_projections::{
    calendar::{When, Zone},
    search::{Pattern, Words},
};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [kind, zone, text] = Vec::from_iter(input.splitn(3, '\n'))[..] else { return };
    // An hour before Europe's clocks go forward.
    let now: Timestamp = "2027-03-28T00:00:00Z".parse().unwrap();
    match kind {
        "when" => {
            let Ok(zone) = zone.parse::<Zone>() else { return };
            assert_eq!(zone.to_string().parse(), Ok(zone));
            if let Ok(when) = text.parse::<When>() {
                let (first, after) = when.bounds(zone, now);
                assert!(first <= after);
            }
            assert!(zone.upcoming(text, now).ok().is_none_or(|at| at > now));
        }
        "cron" => {
            let timing = ScheduleTiming::Cron { line: text.into(), zone: zone.into() };
            assert!(timing.after(now).ok().flatten().is_none_or(|due| due > now));
        }
        // These parameters name files, which would be read.
        "database" if !text.contains("cert") && !text.contains("sslkey") => {
            let _ = annals_cluster::outside::parse(text).map(|endpoint| endpoint.to_string());
        }
        "place" => {
            let _ = annals_agents::library::SkillSource::parse(text, Path::new("/"));
            (project_name(Some(text), zone), annals_sources::worktrees::containing(text));
        }
        "search" => {
            drop((Pattern::new(text, true, zone.is_empty()), Words::new(text, zone.is_empty())))
        }
        _ => {}
    }
});
