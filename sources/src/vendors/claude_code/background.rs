//! Commands that run in the background. Their result only says that they began; a later call or a
//! notification says how they ended, and amends it.

use annals_domain::{Content, Fact, Outcome, SessionId, text};
use serde::{Deserialize, Serialize};

use super::{AGENT, row::Row};
use crate::{
    json::{self, Fields, Json, tagged},
    recent_map::RecentMap,
    sink::Sink,
};

const MAX_OUTPUT_BYTES: usize = 4096;

/// By the id of their task.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct BackgroundCommands(RecentMap<Command, 32>);

#[derive(Serialize, Deserialize)]
struct Command {
    session: SessionId,
    /// The row of the result that said it had begun, and the text of that result.
    row: String,
    output: String,
    call: String,
}

impl BackgroundCommands {
    /// Follows `call` if its result says that it goes on, and returns whether it does.
    pub fn started(&mut self, row: &Row, call: &str, output: &str) -> bool {
        let task = row.json.get("toolUseResult").non_empty("backgroundTaskId").or_else(|| {
            // A sub-agent's results have only their text.
            output
                .strip_prefix("Command running in background with ID: ")?
                .split(['.', '\n'])
                .next()
        });
        let Some(task) = task else { return false };
        let output = text::clip(output, MAX_OUTPUT_BYTES).into();
        let command =
            Command { session: row.session, row: row.id.clone(), output, call: call.into() };
        self.0.insert(json::ident(task), command);
        true
    }

    /// Reads the `details` of a result, in case it is that of `TaskOutput` or the older `BashOutput`.
    pub fn polled(&mut self, details: &Json, sink: &mut Sink) {
        let task = Some(details.get("task")).filter(|task| task.is_object()).unwrap_or(details);
        let exit_code = task.get("exitCode").as_i64();
        if let Some(id) = task.non_empty("task_id").or(task.non_empty("shellId"))
            && let Some(outcome) = outcome(task.str("status"), exit_code)
            && let Some(command) = self.0.remove(&json::ident(id))
        {
            let printed = ["output", "stdout", "stderr"].map(|field| task.str(field)).join("\n");
            command.amend(outcome, exit_code, &printed, sink);
        }
    }

    /// Reads the notifications in `text`. They have no output, so a poll may still follow.
    pub fn notified(&self, text: &str, sink: &mut Sink) {
        if !text.starts_with("<task-notification>") && !text.starts_with("<bash-notification>") {
            return;
        }
        for notice in text.split_inclusive("</task-notification>") {
            let id = tagged(notice, "task-id").or(tagged(notice, "shell-id"));
            let exit_code = tagged(notice, "summary").and_then(|summary| {
                summary.rsplit_once("exit code ")?.1.trim_end_matches([')', '.']).parse().ok()
            });
            if let Some(command) = id.and_then(|id| self.0.get(&json::ident(id)))
                && let Some(outcome) =
                    tagged(notice, "status").and_then(|it| outcome(it, exit_code))
            {
                command.amend(outcome, exit_code, "", sink);
            }
        }
    }
}

impl Command {
    fn amend(&self, outcome: Outcome, exit_code: Option<i64>, printed: &str, sink: &mut Sink) {
        let fact = Fact::ToolFinished { call: self.call.clone(), outcome, exit_code };
        let content = Content::text(format!("{}\n{printed}", self.output).trim_end());
        sink.emit(self.session, &[AGENT, &self.row, fact.kind(), &self.call], fact, content);
    }
}

/// `None` while the command is running.
fn outcome(status: &str, exit_code: Option<i64>) -> Option<Outcome> {
    match (status, exit_code) {
        ("completed", None | Some(0)) => Some(Outcome::Ok),
        ("completed" | "failed", _) => Some(Outcome::Failed),
        ("killed" | "stopped", _) => Some(Outcome::Interrupted),
        _ => None,
    }
}
