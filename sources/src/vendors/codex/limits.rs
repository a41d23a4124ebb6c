//! The subscription's windows, which Codex repeats with every count of tokens.

use annals_domain::{Content, Fact, Timestamp, limits::LimitReading};
use chrono::{SubsecRound, TimeDelta};
use serde::{Deserialize, Serialize};

use super::{AGENT, thread::Thread};
use crate::{
    json::{self, Fields, Json},
    limits::{self, LastReadings},
    sink::Sink,
};

/// The `limit_id` of the plan as a whole. Other ids are those of single models.
const WHOLE_PLAN: &str = "codex";
/// Each window, and the fields that version 0.40 has in its place. Either can be of any length.
const WINDOWS: [[&str; 3]; 2] = [
    ["primary", "primary_used_percent", "primary_window_minutes"],
    ["secondary", "secondary_used_percent", "secondary_window_minutes"],
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct LimitMeter {
    last: LastReadings,
    changes: u64,
}

impl LimitMeter {
    /// Emits the windows of `event` that changed. A copy of a parent's line has a new time, so it is
    /// only remembered.
    pub fn read(&mut self, event: &Json, is_copy: bool, thread: &Thread, sink: &mut Sink) {
        // A figure is of no use without its age.
        let Some(at) = sink.stated else { return };
        for reading in readings(event.get("rate_limits"), at).filter(|it| self.last.update(it)) {
            self.changes += 1;
            if !is_copy {
                let id = format!("{} {}", thread.current_scope(sink), self.changes);
                thread.emit(&id, Fact::LimitReported(reading), Content::default(), sink);
            }
        }
    }
}

fn readings<'a>(all: &'a Json<'a>, at: Timestamp) -> impl Iterator<Item = LimitReading> {
    let scope = all.non_empty("limit_id").filter(|id| *id != WHOLE_PLAN);
    WINDOWS.into_iter().filter_map(move |[name, flat_percent, flat_minutes]| {
        let window = all.get(name);
        let number = |field: &'static str, flat: &'static str| {
            json::number(window.get(field)).or(json::number(all.get(flat)))
        };
        let percent = number("used_percent", flat_percent)?;
        let minutes = number("window_minutes", flat_minutes)? as u64;
        // Older versions give 299 for five hours, and 10079 for a week.
        let minutes = minutes.saturating_add(u64::from(minutes % 60 == 59));
        let resets_at = limits::reset_time(window.get("resets_at")).or_else(|| {
            let seconds = json::number(window.get("resets_in_seconds"))? as u32;
            Some(at.trunc_subsecs(0) + TimeDelta::seconds(seconds.into()))
        });
        limits::reading(AGENT, scope, minutes, percent, resets_at)
    })
}
