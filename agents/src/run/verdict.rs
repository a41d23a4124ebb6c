//! How a run ended. An exit status alone does not say: CLIs exit with 0 after failing.

use annals_domain::TurnOutcome::{self, Completed, Failed, Interrupted};
use annals_sources::live::Ending;

use crate::{Agent, process::Exit};

/// Why the supervisor ended a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Cancelled,
    /// The CLI did this, which no sound one does.
    Wild(String),
    /// It refused a request before the prompt, in these words.
    Refused(String),
    /// Its turn was over, and it had not exited.
    Lingering,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Verdict {
    pub outcome: TurnOutcome,
    pub reason: String,
    pub crashed: bool,
}

/// All that is known once the processes are gone.
pub(super) struct Evidence {
    pub stop: Option<Stop>,
    pub ending: Option<Ending>,
    pub exit: Exit,
    pub stderr: String,
    /// What was wrong with the last line, if it could not be read.
    pub garbled: Option<String>,
}

impl Evidence {
    pub fn verdict(self, agent: &Agent) -> Verdict {
        let Self { stop, ending, exit, stderr, garbled } = self;
        let Agent { title, program, install, .. } = agent;
        let ended = |outcome, reason| Verdict { outcome, reason, crashed: false };
        let crashed = |what: String| {
            let words = if stderr.is_empty() { "" } else { "\nIts last words on stderr:\n" };
            Verdict {
                outcome: Failed,
                reason: format!("{title} {what}.{words}{stderr}"),
                crashed: true,
            }
        };
        let went = match &exit {
            Exit::Status(code) => format!("exited with status {code}"),
            Exit::Signal(signal) => format!("was killed by signal {signal}"),
            Exit::Unknown => "was killed".into(),
            Exit::Missing if install.is_empty() => {
                format!("is not installed: `{program}` was not found")
            }
            Exit::Missing => {
                format!("is not installed: `{program}` was not found. Install it with `{install}`")
            }
            Exit::Unstartable(cause) => format!("could not be started: {cause}"),
        };
        match (stop, ending) {
            (Some(Stop::Cancelled), _) => ended(Interrupted, "Cancelled.".into()),
            (Some(Stop::Wild(what)), _) => crashed(format!("{what}, and was stopped")),
            (Some(Stop::Refused(words)), None) => {
                ended(Failed, format!("{title} refused: {words}"))
            }
            (None, Some(Ending { outcome: Completed, .. })) if exit != Exit::Status(0) => {
                crashed(went)
            }
            (_, Some(Ending { outcome, reason })) => ended(outcome, reason),
            (_, None) if matches!(exit, Exit::Missing | Exit::Unstartable(_)) => crashed(went),
            (_, None) => {
                let garbled =
                    garbled.map(|fault| format!(". Its last line could not be read: {fault}"));
                crashed(format!("{went} before it had finished{}", garbled.unwrap_or_default()))
            }
        }
    }
}
