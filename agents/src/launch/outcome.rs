//! Works out how a CLI's run ended. Its exit status is not enough, since CLIs exit with 0 after
//! failing.

use annals_domain::TurnOutcome::{self, Completed, Failed, Interrupted};
use annals_sources::live::TurnEnding;

use crate::{clis::AgentSpec, process::ProcessExit};

/// Why the supervisor ended a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum StopReason {
    Cancelled,
    /// A cost limit or a budget stopped it, for this reason.
    OverLimit(String),
    /// The CLI did this, which a working one would not.
    Misbehaved(String),
    /// It refused a request before the prompt, with this message.
    Refused(String),
    /// Its turn was over, but it did not exit.
    Lingering,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct CliOutcome {
    pub outcome: TurnOutcome,
    pub reason: String,
    pub crashed: bool,
}

/// All that is known once the processes are gone.
pub(super) struct ExitEvidence {
    pub stop: Option<StopReason>,
    pub ending: Option<TurnEnding>,
    pub exit: ProcessExit,
    pub stderr: String,
    /// What was wrong with the last line, if it could not be read.
    pub garbled: Option<String>,
}

impl ExitEvidence {
    pub fn outcome(self, agent: &AgentSpec) -> CliOutcome {
        let Self { stop, ending, exit, stderr, garbled } = self;
        let AgentSpec { title, program, install, .. } = agent;
        let ended = |outcome, reason| CliOutcome { outcome, reason, crashed: false };
        let crashed = |what: String| {
            let words = if stderr.is_empty() { "" } else { "\nThe end of its stderr:\n" };
            CliOutcome {
                outcome: Failed,
                reason: format!("{title} {what}.{words}{stderr}"),
                crashed: true,
            }
        };
        let how_it_ended = match &exit {
            ProcessExit::Status(code) => format!("exited with status {code}"),
            ProcessExit::Signal(signal) => format!("was killed by signal {signal}"),
            ProcessExit::Unknown => "was killed".into(),
            ProcessExit::Missing if install.is_empty() => {
                format!("is not installed: `{program}` was not found")
            }
            ProcessExit::Missing => {
                format!("is not installed: `{program}` was not found. Install it with `{install}`")
            }
            ProcessExit::Unstartable(cause) => format!("could not be started: {cause}"),
        };
        match (stop, ending) {
            (Some(StopReason::Cancelled), _) => ended(Interrupted, "Cancelled.".into()),
            (Some(StopReason::OverLimit(reason)), _) => ended(Failed, reason),
            (Some(StopReason::Misbehaved(what)), _) => crashed(format!("{what}, and was stopped")),
            (Some(StopReason::Refused(words)), None) => {
                ended(Failed, format!("{title} refused: {words}"))
            }
            (None, Some(TurnEnding { outcome: Completed, .. }))
                if exit != ProcessExit::Status(0) =>
            {
                crashed(how_it_ended)
            }
            (_, Some(TurnEnding { outcome, reason })) => ended(outcome, reason),
            (_, None) if matches!(exit, ProcessExit::Missing | ProcessExit::Unstartable(_)) => {
                crashed(how_it_ended)
            }
            (_, None) => {
                let garbled =
                    garbled.map(|fault| format!(". Its last line could not be read: {fault}"));
                crashed(format!(
                    "{how_it_ended} before it had finished{}",
                    garbled.unwrap_or_default()
                ))
            }
        }
    }
}
