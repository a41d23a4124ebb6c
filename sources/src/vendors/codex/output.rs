//! Parses a call's outcome from its output, since Codex reports it only as prose for the model.

use annals_domain::Outcome;

use super::background::Handle;
use crate::json::{self, Json};

const HEADER_LINES: &[&str] = &["Chunk ID:", "Wall time", "Exit code:", "Process ", "Script "];
const REFUSALS: &[&str] =
    &["rejected", "Rejected(", "reject command", "blocked by", "not permitted", "sandbox denied"];
const FAILURES: &[&str] = &[
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "failed to parse",
    "execution error",
    "unsupported call",
];

#[derive(Debug, PartialEq)]
pub(super) struct CallResult {
    pub outcome: Outcome,
    pub exit_code: Option<i64>,
    pub text: String,
    pub progress: Progress,
}

/// What a result says of the command or script behind it.
#[derive(Debug, PartialEq)]
pub(super) enum Progress {
    Running(Handle),
    Ended,
    Unstated,
}

impl CallResult {
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        Self { outcome, exit_code: None, text: text.into(), progress: Progress::Unstated }
    }

    fn running(handle: Handle, text: &str) -> Self {
        Self { progress: Progress::Running(handle), ..Self::new(Outcome::Unknown, text) }
    }

    pub fn of_command(exit_code: Option<i64>, text: &str) -> Self {
        let outcome = match exit_code {
            Some(0) => Outcome::Ok,
            Some(_) => Outcome::Failed,
            None => return Self::new(Outcome::Unknown, text),
        };
        Self { outcome, exit_code, text: text.into(), progress: Progress::Ended }
    }

    /// A command's result as JSON: what scripts print, and what the first versions returned.
    pub fn of_json(text: &str) -> Option<Self> {
        let result: Json = text.starts_with('{').then(|| serde_json::from_str(text).ok())??;
        let metadata = result.get("metadata");
        let exit_code = result.get("exit_code").as_i64().or(metadata.get("exit_code").as_i64());
        let output = result.get("output").as_str()?;
        if let Some(process) = result.get("session_id").as_u64().filter(|_| exit_code.is_none()) {
            return Some(Self::running(Handle::Process(process.to_string()), output));
        }
        (exit_code.is_some() || result.get("chunk_id").is_string())
            .then(|| Self::of_command(exit_code, output))
    }

    /// Any output: a header of known lines and then the body, or a bare message.
    pub fn of_output(output: &str) -> Self {
        let has_header = HEADER_LINES.iter().any(|line| output.starts_with(line));
        let Some((header, body)) = output.split_once("\nOutput:").filter(|_| has_header) else {
            let first_line = output.lines().next().unwrap_or_default();
            return Self::of_json(output)
                .unwrap_or_else(|| Self::new(bare_outcome(first_line), output));
        };
        let body = body.strip_prefix('\n').unwrap_or(body);
        let stated = |label: &str| header.lines().find_map(|line| line.strip_prefix(label));
        if let Some(process) = stated("Process running with session ID ") {
            return Self::running(Handle::Process(json::ident(process)), body);
        }
        if let Some(cell) = stated("Script running with cell ID ") {
            return Self::running(Handle::Script(json::ident(cell)), body);
        }
        let exit_code = stated("Process exited with code ").or(stated("Exit code: "));
        let ended = |outcome| Self { progress: Progress::Ended, ..Self::new(outcome, body) };
        match header.lines().next().unwrap_or_default() {
            "Script completed" => ended(Outcome::Ok),
            "Script terminated" => ended(Outcome::Interrupted),
            "Script failed" => {
                let error = body.rsplit_once("Script error:").map_or(body, |(_, error)| error);
                ended(failure(error.trim_start().lines().next().unwrap_or_default()))
            }
            _ => Self::of_command(exit_code.and_then(|code| code.trim().parse().ok()), body),
        }
    }
}

fn bare_outcome(first_line: &str) -> Outcome {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| first_line.starts_with(prefix));
    if first_line.starts_with("aborted") {
        Outcome::Interrupted
    } else if starts(&[
        "patch rejected",
        "exec command rejected",
        "approval policy is",
        "failed in sandbox",
    ]) {
        Outcome::Refused
    } else if starts(FAILURES) {
        failure(first_line)
    } else {
        Outcome::Ok
    }
}

pub(super) fn failure(error: &str) -> Outcome {
    if REFUSALS.iter().any(|refusal| error.contains(refusal)) {
        Outcome::Refused
    } else {
        Outcome::Failed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_are_read_from_every_generation_of_output() {
        let cases = [
            (
                "Chunk ID: 1\nProcess exited with code 2\nOutput:\nno such file",
                Outcome::Failed,
                Some(2),
                "no such file",
            ),
            (
                "Exit code: 0\nWall time: 1 seconds\nOutput:\nrejected by the linter",
                Outcome::Ok,
                Some(0),
                "rejected by the linter",
            ),
            (
                "Chunk ID: 1\nProcess running with session ID 7\nOutput:\n",
                Outcome::Unknown,
                None,
                "",
            ),
            (r#"{"output":"hi","metadata":{"exit_code":1}}"#, Outcome::Failed, Some(1), "hi"),
            (
                "aborted by user after 2.0s",
                Outcome::Interrupted,
                None,
                "aborted by user after 2.0s",
            ),
            (
                "exec command rejected by user",
                Outcome::Refused,
                None,
                "exec command rejected by user",
            ),
            (
                "apply_patch verification failed: no",
                Outcome::Failed,
                None,
                "apply_patch verification failed: no",
            ),
            ("Plan updated", Outcome::Ok, None, "Plan updated"),
        ];
        for (output, outcome, exit_code, text) in cases {
            let result = CallResult::of_output(output);
            assert_eq!(
                (result.outcome, result.exit_code, &*result.text),
                (outcome, exit_code, text)
            );
        }
    }
}
