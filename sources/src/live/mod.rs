//! What a CLI prints while it works: lines in, facts out.
//!
//! One [`Live`] follows one run, which is one prompt. The prompt itself, the session and the time
//! are the supervisor's to add.

mod acp;
mod claude_code;
mod codex;
mod cursor;
mod kimi;
mod plain;
mod tale;
#[cfg(test)]
mod tests;

use annals_domain::{Content, Fact, Tokens, TurnOutcome, Usage, gate::Call};

use self::tale::Tale;
use crate::json::{self, Fields};

/// A form of output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The Agent Client Protocol.
    Acp,
    /// `claude --output-format stream-json`.
    ClaudeCode,
    /// `codex exec --json`.
    Codex,
    /// `copilot --output-format json`.
    Copilot,
    /// `cursor-agent --output-format stream-json`.
    Cursor,
    /// `gemini --output-format stream-json`.
    Gemini,
    /// `kimi --output-format stream-json`.
    Kimi,
    /// `opencode run --format json`.
    OpenCode,
}

impl Dialect {
    /// Every one, by the name that settings use.
    pub const NAMED: [(&str, Self); 8] = [
        ("acp", Self::Acp),
        ("claude-code", Self::ClaudeCode),
        ("codex", Self::Codex),
        ("copilot", Self::Copilot),
        ("cursor", Self::Cursor),
        ("gemini", Self::Gemini),
        ("kimi", Self::Kimi),
        ("opencode", Self::OpenCode),
    ];
}

/// How the output says that the turn ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    /// The outcome.
    pub outcome: TurnOutcome,
    /// Why, unless it was completed.
    pub reason: String,
}

/// What a line was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    /// Something that the agent reports.
    Report,
    /// A request or a response, which the other end of the protocol has to see.
    Call,
    /// Not JSON, for this reason.
    Unreadable(String),
}

/// Reads the output of one run.
pub struct Live {
    dialect: Dialect,
    tale: Tale,
    acp: acp::Exchange,
}

impl Live {
    /// For a run in `folder`, of a session that has used `spent` so far.
    pub fn new(dialect: Dialect, folder: &str, model: &str, spent: Tokens) -> Self {
        Self { dialect, tale: Tale::new(folder, model, spent), acp: acp::Exchange::default() }
    }

    /// Takes a line that the agent printed.
    pub fn read(&mut self, line: &[u8]) -> Line {
        let Self { dialect, tale, acp } = self;
        let mut kind = Line::Report;
        let read = json::for_each_record(line, |record| match dialect {
            Dialect::Acp if record.get("id").is_null() => acp.notified(record, tale),
            Dialect::Acp => {
                kind = Line::Call;
                acp.called(record, tale);
            }
            Dialect::ClaudeCode => claude_code::read(record, tale),
            Dialect::Codex => codex::read(record, tale),
            Dialect::Copilot => plain::copilot(record, tale),
            Dialect::Cursor => cursor::read(record, tale),
            Dialect::Gemini => plain::gemini(record, tale),
            Dialect::Kimi => plain::kimi(record, tale),
            Dialect::OpenCode => plain::opencode(record, tale),
        });
        read.map_or_else(|fault| Line::Unreadable(fault.to_string()), |()| kind)
    }

    /// Takes a line that was sent to an ACP agent.
    pub fn sent(&mut self, line: &[u8]) {
        let _ = json::for_each_record(line, |record| self.acp.sent(record));
    }

    /// The id and the call that a hook before tool calls was given, as Claude Code and Codex word it.
    pub fn hooked(&mut self, payload: &[u8]) -> Option<(String, Call)> {
        let mut hooked = None;
        let read = json::for_each_record(payload, |hook| {
            hooked = hook.filled("tool_name").map(|_| {
                let (id, call) = match self.dialect {
                    Dialect::Codex => codex::hooked(hook, &mut self.tale),
                    _ => claude_code::hooked(hook, &mut self.tale),
                };
                // Claude Code's shell stays where an earlier command's `cd` left it.
                let folder = call.folder.clone().or(hook.filled("cwd").map(Into::into));
                (id, Call { folder, ..call })
            });
        });
        read.ok().and(hooked)
    }

    /// The call `id`, for which an ACP agent has asked permission.
    pub fn requested(&mut self, id: &str) -> Option<(String, Call)> {
        let id = json::ident(id);
        self.acp.requested(&id).map(|call| (id, call))
    }

    /// The call under way for which an ACP agent wants the file at `path` read, or else written.
    pub fn using_file(&mut self, path: &str, writes: bool) -> Option<(String, Call)> {
        self.acp.using_file(path, writes)
    }

    /// Notes that the call `id` was not allowed, which the agent is told in the words of `denial`.
    pub fn refused(&mut self, id: &str, denial: &str) {
        // Codex prints nothing of a call that did not run.
        self.tale.refuse(id, (self.dialect == Dialect::Codex).then_some(denial));
    }

    /// What has been told since this was last asked.
    pub fn take(&mut self) -> Vec<(Fact, Content)> {
        std::mem::take(&mut self.tale.said)
    }

    /// The vendor's id for the session, once it has given one.
    pub fn vendor_id(&self) -> Option<&str> {
        self.tale.vendor_id.as_deref()
    }

    /// The version of its program, if it gave one.
    pub fn version(&self) -> Option<&str> {
        self.tale.version.as_deref()
    }

    /// Whether the last that was heard of the turn is its end.
    pub fn has_ended(&self) -> bool {
        self.tale.ending.is_some()
    }

    /// The output is over: tells what was held back, and gives the ending if there was one.
    pub fn close(&mut self) -> (Option<Ending>, Vec<Usage>) {
        self.tale.close()
    }
}
