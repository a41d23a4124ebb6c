//! The audit's findings as JSON and CSV.

use annals_domain::{
    Decider, Outcome, SessionId, StepNumber, Timestamp, policy::Verdict, test_runs::TestResult,
    text,
};
use annals_projections::audit;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

/// Where and why something was done, and how it ended.
#[derive(Serialize, ToSchema)]
struct AuditedAction {
    #[schema(value_type = Uuid)]
    session: SessionId,
    #[schema(value_type = i64)]
    step: StepNumber,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    agent: String,
    project: Option<String>,
    /// `ok`, `failed`, `refused`, `interrupted` or `unknown`.
    outcome: &'static str,
    /// `person` or `rule`; null if it was refused, or the vendor does not say.
    #[schema(value_type = Option<String>)]
    approved_by: Option<Decider>,
    /// The same, if it was refused.
    #[schema(value_type = Option<String>)]
    refused_by: Option<Decider>,
    /// The start of the prompt that led to it.
    prompt: Option<String>,
    #[schema(value_type = Option<i64>)]
    prompt_step: Option<StepNumber>,
}

impl From<audit::AuditedAction> for AuditedAction {
    fn from(action: audit::AuditedAction) -> Self {
        let audit::AuditedAction { session, agent, project, step, at, outcome, decider, prompt } =
            action;
        let ((prompt_step, prompt), is_refused) = (prompt.unzip(), outcome == Outcome::Refused);
        Self {
            session,
            step,
            at,
            agent,
            project,
            outcome: audit::outcome_name(outcome),
            approved_by: decider.filter(|_| !is_refused),
            refused_by: decider.filter(|_| is_refused),
            prompt,
            prompt_step,
        }
    }
}

/// A shell command that an agent ran or tried.
#[derive(Serialize, ToSchema)]
#[schema(as = AuditedCommand)]
pub struct Command {
    #[serde(flatten)]
    action: AuditedAction,
    command: String,
    /// `allow`, `ask` or `deny`, by the policy as it is now.
    #[schema(value_type = String)]
    verdict: Verdict,
    reasons: Vec<String>,
    exit_code: Option<i64>,
    /// `passed` or `failed`, if its output reports a run of tests.
    #[schema(value_type = Option<String>)]
    tests: Option<TestResult>,
}

impl From<audit::Command> for Command {
    fn from(
        audit::Command { action, command, verdict, reasons, exit_code, tests }: audit::Command,
    ) -> Self {
        Self { action: action.into(), command, verdict, reasons, exit_code, tests }
    }
}

/// One use of a file by an agent.
#[derive(Serialize, ToSchema)]
pub struct FileUse {
    #[serde(flatten)]
    action: AuditedAction,
    path: String,
    /// `read`, `write`, `create` or `delete`.
    access: &'static str,
    /// Whether by a shell command, and not by a tool for files.
    by_command: bool,
    outside_workspace: bool,
    /// `temporary` or `agent`, if it is in such a folder, which does not count as outside.
    scratch: Option<String>,
    /// Why the path is sensitive, if it is.
    sensitive: Option<String>,
}

impl From<audit::FileUse> for FileUse {
    fn from(used: audit::FileUse) -> Self {
        let audit::FileUse { action, path, access, by_command, outside, scratch, sensitive } = used;
        let (action, access) = (action.into(), access.name());
        Self { action, path, access, by_command, outside_workspace: outside, scratch, sensitive }
    }
}

/// One secret, however often it was seen.
#[derive(Serialize, ToSchema)]
pub struct Secret {
    /// What a redaction knows it by.
    id: String,
    kind: String,
    masked: String,
    /// The variable, field or option that it was first given to.
    name: Option<String>,
    /// The project in which it was first seen.
    project: Option<String>,
    /// Whether it was taken off the list.
    dismissed: bool,
    sightings: i64,
    sessions: i64,
    /// Where it was first seen.
    #[schema(value_type = Uuid)]
    session: SessionId,
    #[schema(value_type = Option<i64>)]
    step: Option<StepNumber>,
    #[schema(value_type = String, format = DateTime)]
    at: Timestamp,
    #[schema(value_type = String, format = DateTime)]
    last_at: Timestamp,
}

impl From<audit::SeenSecret> for Secret {
    fn from(seen: audit::SeenSecret) -> Self {
        Self {
            id: seen.id,
            kind: seen.kind,
            masked: seen.masked,
            name: seen.name,
            project: seen.project,
            dismissed: seen.dismissed,
            sightings: seen.sightings,
            sessions: seen.sessions,
            session: seen.session,
            step: seen.step,
            at: seen.first_at,
            last_at: seen.last_at,
        }
    }
}

/// A finding that can be a row of a spreadsheet.
pub trait Tabular: Serialize {
    /// Its fields, in the order of the columns and separated by commas.
    const COLUMNS: &str;
}

impl Tabular for Command {
    const COLUMNS: &str = "at,agent,project,command,verdict,reasons,outcome,exit_code,approved_by,refused_by,prompt,session,step,tests";
}

impl Tabular for FileUse {
    const COLUMNS: &str = "at,agent,project,path,access,outside_workspace,sensitive,by_command,outcome,approved_by,refused_by,prompt,session,step,scratch";
}

impl Tabular for Secret {
    const COLUMNS: &str =
        "id,kind,masked,sightings,sessions,at,last_at,session,step,name,project,dismissed";
}

/// `rows` under a heading, with nothing in them that a spreadsheet would take for a formula.
pub fn csv<T: Tabular>(rows: impl IntoIterator<Item = T>) -> String {
    let mut csv = csv::Writer::from_writer(Vec::new());
    // Writing to memory cannot fail.
    let _ = csv.write_record(T::COLUMNS.split(','));
    for row in rows {
        let fields = serde_json::to_value(row).unwrap_or_default();
        let _ = csv.write_record(T::COLUMNS.split(',').map(|column| cell(&fields[column])));
    }
    String::from_utf8(csv.into_inner().unwrap_or_default()).unwrap_or_default()
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(written) => text::spreadsheet_safe(written),
        Value::Array(items) => Vec::from_iter(items.iter().map(cell)).join("; "),
        other => other.to_string(),
    }
}
