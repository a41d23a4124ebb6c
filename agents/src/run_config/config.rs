//! The checked configuration of one run.

use annals_config::agents::AgentSettings;
use annals_domain::{Event, RecordKey, SessionId, Tokens, gate::Mode};

use super::{agent::BuiltInAgent, run_gate::RunGate, workspace::Workspace};
use crate::{
    clis::{AgentSpec, EnvironmentChanges},
    gate::Limits,
    journal::{Placement, RunOptions},
    runtime::Host,
    sandbox::has_sandbox,
};

/// Everything about a run that is decided before it starts.
pub(crate) struct RunConfig {
    pub agent: AgentSpec,
    /// Set unless a CLI does the work.
    pub built_in: Option<BuiltInAgent>,
    /// The request's options, with the agent, the folder and the mode filled in.
    pub options: RunOptions,
    pub settings: AgentSettings,
    pub is_offline: bool,
    pub mode: Mode,
    pub placement: Placement,
    pub limits: Limits,
    pub workspace: Workspace,
    pub credentials: Credentials,
    pub input: RunInput,
    pub previous: PreviousRun,
}

/// The API keys that concern a run.
pub(crate) struct Credentials {
    /// The variables through which a CLI gets its key.
    pub variables: EnvironmentChanges,
    /// Every key that the agent could come across, to be kept out of the record.
    pub keys: Vec<String>,
}

/// What a run starts with.
#[derive(Default)]
pub(crate) struct RunInput {
    /// Empty if the built-in agent is only to continue.
    pub prompt: String,
    /// The messages from other agents that make up a CLI worker's prompt.
    pub messages: Vec<RecordKey>,
    /// What a CLI is told about the mode.
    pub mode_instruction: Option<&'static str>,
    /// Notices for the user.
    pub warnings: Vec<String>,
    /// The session that this one forks, and the steps copied from it.
    pub fork: Option<(SessionId, Vec<Event>)>,
    /// The session that a CLI takes over, and the brief of it.
    pub hand_off: Option<(SessionId, String)>,
}

/// What a run takes over from the one before it. A new session has the default.
#[derive(Default)]
pub(crate) struct PreviousRun {
    pub session: Option<SessionId>,
    /// The CLI's own id for the session.
    pub vendor_id: Option<String>,
    /// Whether Annals died during that run.
    pub has_crashed: bool,
    /// The tokens that a CLI's session has used so far.
    pub tokens: Tokens,
}

impl RunConfig {
    pub fn is_sandboxed(&self) -> bool {
        self.settings.engine.sandbox && has_sandbox()
    }

    /// In cents, for the run and its workers together.
    pub fn cost_limit(&self) -> Option<u64> {
        self.options.max_cost_cents.or(self.settings.engine.max_cost_cents)
    }

    pub fn gate<'a>(&'a self, host: &'a Host) -> RunGate<'a> {
        RunGate { host, workspace: &self.workspace, limits: &self.limits }
    }
}

impl RunInput {
    /// The prompt as a CLI is sent it.
    pub fn message(&self) -> String {
        // The prompt comes first, since the CLI takes its start for the session's title.
        let brief = self.hand_off.as_ref().map(|(_, brief)| brief.as_str());
        Vec::from_iter([self.prompt.as_str()].into_iter().chain(self.mode_instruction).chain(brief))
            .join("\n\n")
    }
}

/// What a model is told on entering `mode`.
pub(crate) fn mode_instruction(mode: Mode) -> &'static str {
    match mode {
        Mode::Build => "You are in build mode: you may change files again.",
        Mode::Ask => "You are in ask mode: answer from what you can read. Change no files.",
        Mode::Plan => {
            "You are in plan mode: investigate, then reply with a plan in steps. Change no files."
        }
        Mode::Review => {
            "You are in review mode: judge the work, and run its checks. Change no files."
        }
        Mode::Debug => {
            "You are in debug mode: find the cause, show the evidence and propose a fix. Change no files."
        }
    }
}
