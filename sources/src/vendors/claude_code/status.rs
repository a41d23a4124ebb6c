//! What Claude Code tells its status line, and the subscription's windows there and in its stream.

use annals_domain::{
    SessionId,
    limits::{FIVE_HOURS, LimitReading, WEEK},
    text,
};

use super::{AGENT, session_id};
use crate::{
    json::{self, Fields, Json},
    limits,
};

const MAX_MODEL_CHARS: usize = 60;
const MAX_COST_USD: f64 = 1e9;

/// The input of Claude Code's status line command. What is missing or unreadable is `None`.
#[derive(Debug, Default, PartialEq)]
pub struct ClaudeStatus {
    /// The session.
    pub session: Option<SessionId>,
    /// The path of its history file.
    pub transcript: Option<String>,
    /// The name of its model.
    pub model: Option<String>,
    /// Claude Code's own figure for its cost.
    pub cost_usd: Option<f64>,
    /// How full the context is.
    pub context_percent: Option<f64>,
    /// The windows as of the session's last response, shortest first. Only a subscription has any.
    pub limits: Vec<LimitReading>,
}

impl ClaudeStatus {
    /// The agent whose status this is.
    pub const AGENT: &str = AGENT;

    /// Reads whatever can be read of `input`.
    pub fn read(input: &[u8]) -> Self {
        let mut status = Self::default();
        let _ = json::for_each_record(input, |record| status = Self::of(record));
        status
    }

    fn of(status: &Json) -> Self {
        let up_to = |most, number: &Json| {
            json::number(number).filter(|it| (0.0..=most).contains(it)).map(f64::abs)
        };
        let model = json::any_of(status.get("model"), &["display_name", "id"]);
        let windows = status.get("rate_limits").iter_object().into_iter().flatten();
        let limits = windows.filter_map(|(name, it)| {
            window(name, json::number(it.get("used_percentage"))?, it.get("resets_at"))
        });
        let mut limits = Vec::from_iter(limits);
        limits.sort_by_key(|it| (it.scope.clone(), it.window_minutes));
        Self {
            session: status.non_empty("session_id").map(|id| session_id(id, None)),
            transcript: status.non_empty("transcript_path").map(Into::into),
            model: model.map(|name| text::one_line(&text::safe(name), MAX_MODEL_CHARS)),
            cost_usd: up_to(MAX_COST_USD, status.get("cost").get("total_cost_usd")),
            context_percent: up_to(100.0, status.get("context_window").get("used_percentage")),
            limits,
        }
    }
}

/// The windows in the `rate_limit_info` of a stream's `rate_limit_event`, whose figures are fractions.
pub(crate) fn streamed_limits(info: &Json) -> Vec<LimitReading> {
    let of = |name, figures: &Json| {
        let is_used_up = figures.str("status") == "rejected";
        let used = json::number(figures.get("utilization")).or(is_used_up.then_some(1.0))?;
        window(name, used * 100.0, figures.get("resetsAt"))
    };
    // Newer versions list every window. The event itself is about the one that is nearest its limit.
    let listed = info.get("unifiedWindows").iter_object().into_iter().flatten();
    let mut all = Vec::from_iter(listed.filter_map(|(name, figures)| of(name, figures)));
    let own = of(info.str("rateLimitType"), info);
    all.extend(own.filter(|own| !all.iter().any(|it| it.is_same_window(own))));
    all
}

/// `name` is `five_hour`, `seven_day`, or one of those and a scope, as in `seven_day_opus`.
fn window(name: &str, used_percent: f64, resets_at: &Json) -> Option<LimitReading> {
    let lengths = [("five_hour", FIVE_HOURS), ("seven_day", WEEK)];
    let (rest, minutes) =
        lengths.into_iter().find_map(|(start, it)| Some((name.strip_prefix(start)?, it)))?;
    let scope = Some(rest.trim_start_matches('_')).filter(|scope| !scope.is_empty());
    limits::reading(AGENT, scope, minutes.into(), used_percent, limits::reset_time(resets_at))
}
