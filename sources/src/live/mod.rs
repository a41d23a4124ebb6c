//! Reads what a launched CLI prints while it works: lines in, facts out.
//!
//! One [`LiveReader`] follows one run, which is one prompt. The supervisor adds the prompt itself,
//! the session and the times.

mod acp;
pub(crate) mod claude_code;
pub(crate) mod codex;
mod cursor;
mod kimi;
mod simple_streams;
mod stream;
#[cfg(test)]
mod tests;

use annals_domain::{Content, Fact, Tokens, Usage, gate::Call};

use self::stream::LiveStream;
pub use self::stream::TurnEnding;
pub(crate) use self::stream::describe;
use crate::json::{self, Fields};

/// An output format.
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
    /// Every dialect, with its name in the settings.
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

/// The kind of a line of output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Something that the agent reports.
    Report,
    /// A request or a response, which the other end of the protocol has to see.
    Call,
    /// Not JSON, for this reason.
    Unreadable(String),
}

/// Reads the output of one run.
pub struct LiveReader {
    dialect: Dialect,
    stream: LiveStream,
    acp: acp::AcpSession,
}

impl LiveReader {
    /// Starts reading a run in `folder`, whose session has used `spent` tokens so far.
    pub fn new(dialect: Dialect, folder: &str, model: &str, spent: Tokens) -> Self {
        Self {
            dialect,
            stream: LiveStream::new(folder, model, spent),
            acp: acp::AcpSession::default(),
        }
    }

    /// Reads a line that the agent printed.
    pub fn read(&mut self, line: &[u8]) -> LineKind {
        let Self { dialect, stream, acp } = self;
        let mut kind = LineKind::Report;
        let read = json::for_each_record(line, |record| match dialect {
            Dialect::Acp if record.get("id").is_null() => acp.notified(record, stream),
            Dialect::Acp => {
                kind = LineKind::Call;
                acp.called(record, stream);
            }
            Dialect::ClaudeCode => claude_code::read(record, stream),
            Dialect::Codex => codex::read(record, stream),
            Dialect::Copilot => simple_streams::copilot(record, stream),
            Dialect::Cursor => cursor::read(record, stream),
            Dialect::Gemini => simple_streams::gemini(record, stream),
            Dialect::Kimi => simple_streams::kimi(record, stream),
            Dialect::OpenCode => simple_streams::opencode(record, stream),
        });
        read.map_or_else(|fault| LineKind::Unreadable(fault.to_string()), |()| kind)
    }

    /// Reads a line that was sent to an ACP agent.
    pub fn sent(&mut self, line: &[u8]) {
        let _ = json::for_each_record(line, |record| self.acp.sent(record));
    }

    /// Parses the payload of Claude Code's or Codex's pre-tool hook into the call and its id.
    pub fn hooked(&mut self, payload: &[u8]) -> Option<(String, Call)> {
        let mut hooked = None;
        let read = json::for_each_record(payload, |hook| {
            hooked = hook.non_empty("tool_name").map(|_| {
                let (id, call) = match self.dialect {
                    Dialect::Codex => codex::hooked(hook, &mut self.stream),
                    _ => claude_code::hooked(hook, &mut self.stream),
                };
                // Claude Code's shell stays where an earlier command's `cd` left it.
                let folder = call.folder.clone().or(hook.non_empty("cwd").map(Into::into));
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

    /// The running call for which an ACP agent asks to read or write the file at `path`.
    pub fn using_file(&mut self, path: &str, writes: bool) -> Option<(String, Call)> {
        self.acp.using_file(path, writes)
    }

    /// Notes that the call `id` was refused. `denial` is the message that the agent is given.
    pub fn refused(&mut self, id: &str, denial: &str) {
        // Codex prints nothing about a call that did not run.
        self.stream.refuse(id, (self.dialect == Dialect::Codex).then_some(denial));
    }

    /// Takes the facts that were read since the last call.
    pub fn take(&mut self) -> Vec<(Fact, Content)> {
        std::mem::take(&mut self.stream.facts)
    }

    /// The vendor's id for the session, once it has given one.
    pub fn vendor_id(&self) -> Option<&str> {
        self.stream.vendor_id.as_deref()
    }

    /// The version of its program, if it gave one.
    pub fn version(&self) -> Option<&str> {
        self.stream.version.as_deref()
    }

    /// Whether the latest output reported the end of the turn.
    pub fn has_ended(&self) -> bool {
        self.stream.ending.is_some()
    }

    /// Ends the output. Flushes buffered text, and returns how the turn ended and the tokens used.
    pub fn close(&mut self) -> (Option<TurnEnding>, Vec<Usage>) {
        self.stream.close()
    }
}
