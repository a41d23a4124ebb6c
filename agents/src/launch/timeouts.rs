//! When a run is stopped.

use std::time::Duration;

use annals_sources::live::Dialect;
use tokio::time::Instant;

use super::{CliRun, SHUTDOWN_TIMEOUT, acp, outcome::StopReason};
use crate::process::GuardedProcess;

const FIRST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(120);

impl CliRun<'_> {
    pub(super) fn halt(&mut self, why: StopReason, child: &mut GuardedProcess) {
        if self.stop.is_some() {
            return;
        }
        self.stop_at = Some(Instant::now());
        if let (StopReason::Cancelled, Some(_), Some(id)) =
            (&why, &self.conversation, &self.vendor_id)
        {
            child.write(acp::cancellation(id));
            self.stop_at = Some(Instant::now() + SHUTDOWN_TIMEOUT);
        }
        self.stop = Some(why);
    }

    /// How long it may be silent, and until when that is.
    fn silence(&self) -> (Duration, Instant) {
        let allowed = self.plan.settings.max_silence;
        let allowed = if self.last_heard.is_some() || self.dialect == Dialect::Kimi {
            allowed
        } else {
            allowed.min(FIRST_OUTPUT_TIMEOUT)
        };
        (allowed, self.last_heard.unwrap_or(self.started) + allowed)
    }

    fn time_limit(&self) -> Option<Instant> {
        self.started.checked_add(Duration::from_secs(self.plan.choices.timeout_seconds?))
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        let patience = self.gatekeeper.deadline().unwrap_or(self.silence().1);
        if self.stop.is_some() {
            self.stop_at
        } else {
            Some(patience.min(self.time_limit().unwrap_or(patience)))
        }
    }

    pub(super) async fn keep_time(&mut self, child: &mut GuardedProcess) {
        let (now, (allowed, silent_until)) = (Instant::now(), self.silence());
        if self.time_limit().is_some_and(|limit| limit <= now) {
            let seconds = self.plan.choices.timeout_seconds.unwrap_or_default();
            self.halt(StopReason::Wild(format!("passed its time limit of {seconds} s")), child);
        } else if let Some(lapses) = self.gatekeeper.deadline() {
            if lapses <= now {
                self.last_heard = Some(now);
                self.gatekeeper.lapse(&mut self.live, self.recorder);
            }
        } else if silent_until <= now && self.live.has_ended() {
            self.halt(StopReason::Lingering, child);
        } else if silent_until <= now {
            let what =
                format!("reported nothing for {} s (agents.silenceSeconds)", allowed.as_secs());
            self.halt(StopReason::Wild(what), child);
        }
        if self.stop_at.take_if(|at| *at <= Instant::now()).is_some() {
            child.stop().await;
        }
    }
}
