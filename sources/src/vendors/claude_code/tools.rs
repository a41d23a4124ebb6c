//! Matches tool calls to their results, which are in later rows.

use annals_domain::{
    Action, Content, Decider, Fact, Outcome, SessionId, TitleOrigin, TurnOutcome, text,
};
use serde::{Deserialize, Serialize};

use super::{
    AGENT,
    background::BackgroundCommands,
    files::{FileRequest, KnownFiles},
    responses::MIN_UNIQUE_ID_BYTES,
    row::{Row, blocks},
    session_id,
    side_files::spill_key,
    usage,
};
use crate::{
    json::{self, Fields, Json},
    recent_map::RecentMap,
    session_tracker::SessionTracker,
    sink::Sink,
};

/// The arguments that can describe a call, best first.
pub(crate) const SUBJECT_FIELDS: &[&str] = &[
    "command",
    "file_path",
    "notebook_path",
    "pattern",
    "query",
    "url",
    "skill",
    "description",
    "path",
];
const MAX_REMEMBERED_BYTES: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OpenCalls {
    open: RecentMap<OpenCall, 128>,
    files: KnownFiles,
    /// The id of the latest call, if it proposed a plan that has not been approved.
    #[serde(default)]
    plan: Option<String>,
    #[serde(default)]
    pub background: BackgroundCommands,
    /// The call that each side file belongs to.
    #[serde(default)]
    side_files: RecentMap<String, 64>,
}

#[derive(Serialize, Deserialize)]
struct OpenCall {
    action: Action,
    /// The file being edited, or the description of delegated work.
    subject: String,
    /// The start of a delegated task, until a sub-agent is seen to receive it.
    task: Option<String>,
    /// That sub-agent, where its rows are in this file.
    sub_agent: Option<String>,
    /// The sub-agent whose rows were relayed while the call ran.
    #[serde(default)]
    relayed: Option<SessionId>,
    file: Option<FileRequest>,
}

pub(crate) fn action(tool: &str) -> Action {
    match tool {
        "Bash" | "PowerShell" => Action::RunCommand,
        "Read" | "NotebookRead" => Action::Read,
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => Action::Edit,
        "Glob" | "Grep" | "LS" | "WebSearch" | "web_search" => Action::Search,
        "Agent" | "Task" => Action::Delegate,
        _ => Action::Other,
    }
}

impl OpenCalls {
    /// `message` is the vendor's id for the response, and `response` a name that no other has.
    pub fn called(
        &mut self,
        row: &Row,
        message: &str,
        response: &str,
        block: &Json,
        sink: &mut Sink,
    ) {
        let (call, input) = (json::ident(block.str("id")), block.get("input"));
        let action = action(block.str("name"));
        self.plan = (block.str("name") == "ExitPlanMode").then(|| call.clone());
        let subject =
            SUBJECT_FIELDS.iter().find_map(|field| input.non_empty(field)).unwrap_or_default();
        let remember = |text| text::clip(text, MAX_REMEMBERED_BYTES).to_owned();
        self.open.insert(
            &call,
            OpenCall {
                action,
                subject: if action == Action::RunCommand {
                    String::new()
                } else {
                    remember(subject)
                },
                task: (action == Action::Delegate)
                    .then(|| remember(input.str("prompt").trim_start())),
                sub_agent: None,
                relayed: None,
                file: FileRequest::of(action, input),
            },
        );

        let content = Content { input: input.into(), ..Content::subject(subject) };
        let name = json::ident(block.str("name"));
        let fact = Fact::ToolCalled {
            call: call.clone(),
            name,
            action,
            within: None,
            response: Some(json::ident(response)),
        };
        // Some providers number calls from zero in every response.
        let scope = if call.len() < MIN_UNIQUE_ID_BYTES { response } else { message };
        sink.emit(row.session, &[AGENT, scope, fact.kind(), &call], fact, content);
    }

    /// Whether the latest call proposed a plan, and was not let through.
    pub fn was_plan_declined(&self) -> bool {
        self.plan.as_ref().is_some_and(|call| self.open.get(call).is_none())
    }

    /// Notes that `call` relays the rows of the sub-agent `child`, and titles that by its task.
    pub fn relays(&mut self, call: &str, child: &mut SessionTracker, sink: &mut Sink) {
        if let Some((_, open)) = self.open.iter_mut().find(|(id, _)| *id == call) {
            open.relayed = Some(child.id);
            child.title(&open.subject, TitleOrigin::Generated, sink);
        }
    }

    /// Links a sub-agent whose rows are in this file to the call that gave it `task`.
    pub fn delegated(&mut self, row: &Row, task: &str, sink: &mut Sink) {
        let task = Some(text::clip(task, MAX_REMEMBERED_BYTES));
        let Some((call, open)) =
            self.open.iter_mut().find(|(_, open)| open.task.as_deref() == task)
        else {
            return;
        };
        open.task = None;
        open.sub_agent.clone_from(&row.owner.sub_agent);
        SessionTracker::new(row.session).title(&open.subject, TitleOrigin::Generated, sink);
        let fact = Fact::SubAgentStarted { child: row.session, call: Some(call.into()) };
        let parent = session_id(&row.owner.vendor_id, None);
        sink.emit(parent, &[AGENT, &row.id, fact.kind()], fact, Content::subject(&open.subject));
    }

    pub fn finished(&mut self, row: &Row, block: &Json, sink: &mut Sink) {
        let call = json::ident(block.str("tool_use_id"));
        let open = self.open.remove(&call);
        let details = row.json.get("toolUseResult");
        let mut output = blocks(block.get("content"));
        let mut outcome = outcome(row.json, block, &output.text);
        // This is how a tool that the provider runs, such as the advisor, fails.
        if let Some(code) = block.get("content").non_empty("error_code") {
            (outcome, output.text) = (Outcome::Failed, code.into());
        }

        self.plan.take_if(|plan| *plan == call && outcome == Outcome::Ok);
        if let Some((allowed, by)) = permission(row.json) {
            row.emit(
                &call,
                Fact::PermissionDecided { call: call.clone(), allowed, by },
                Content::default(),
                sink,
            );
        }
        if let Some(open) = open.as_ref().filter(|open| open.action == Action::Delegate) {
            sub_agent_reported(row, &call, open, sink);
        }
        // A sub-agent's last reply is never relayed, so only this shows that it finished.
        if let Some(child) = open.as_ref().and_then(|open| open.relayed)
            && outcome == Outcome::Ok
            && matches!(details.str("status"), "completed" | "forked" | "")
        {
            let fact = Fact::TurnEnded { outcome: TurnOutcome::Completed };
            sink.describe(child, &row.id, fact, Content::default());
        }

        let exit_code = exit_code(outcome, &output.text);
        let saved_to = saved_to(details, &output.text);
        let side_file = saved_to.and_then(|path| self.side_file(path, &call));
        // This is longer than the preview that the model saw, in case the side file is gone.
        if let Some(stdout) = saved_to.and(details.non_empty("stdout")) {
            output.text = stdout.into();
        }
        match open.as_ref().map(|open| open.action) {
            Some(Action::RunCommand) if outcome == Outcome::Ok && side_file.is_none() => {
                let goes_on = self.background.started(row, &call, &output.text);
                outcome = if goes_on { Outcome::Unknown } else { outcome };
            }
            Some(Action::Other) => self.background.polled(details, sink),
            _ => {}
        }

        let fact = Fact::ToolFinished { call: call.clone(), outcome, exit_code };
        match side_file {
            Some(name) => sink.emit(row.session, &spill_key(&name), fact, output),
            None => row.emit(&call, fact, output, sink),
        }

        match open {
            Some(OpenCall { file: Some(asked), subject, .. }) if outcome == Outcome::Ok => {
                self.files.touched(row, &call, &subject, asked, block, sink);
            }
            Some(OpenCall { action: Action::RunCommand | Action::Delegate, .. }) => {
                self.files.mark_maybe_changed()
            }
            _ => {}
        }
    }

    /// The source name of the side file at `path`. That name becomes the result's key, so it must be
    /// this call's alone, which a path that was scrubbed before publishing is not.
    fn side_file(&mut self, path: &str, call: &str) -> Option<String> {
        let mut parts = path.rsplit(['/', '\\']);
        let (file, folder, session) = (parts.next()?, parts.next()?, parts.next()?);
        let name = format!("{session}/{file}");
        let is_scrubbed =
            name.contains(['<', '[', '*']) || name.to_lowercase().contains("redacted");
        let is_taken = self.side_files.get(&name).is_some_and(|owner| owner != call);
        (folder == "tool-results" && !is_scrubbed && !is_taken).then(|| {
            self.side_files.insert(&name, call.into());
            name
        })
    }
}

pub(crate) fn outcome(row: &Json, block: &Json, output: &str) -> Outcome {
    let refusals =
        ["The user doesn't want to", "Claude requested permissions", "Permission to use"];
    match (row.str("toolCallEnded"), row.str("toolDenialKind")) {
        ("end_unknown", _) => Outcome::Unknown,
        ("stopped_during_run", _) | (_, "interrupted") => Outcome::Interrupted,
        _ if row.get("toolUseResult").flag("interrupted") => Outcome::Interrupted,
        _ if !block.flag("is_error") => Outcome::Ok,
        _ if output.starts_with("[Request interrupted") => Outcome::Interrupted,
        (_, "") if !refusals.iter().any(|refusal| output.starts_with(refusal)) => Outcome::Failed,
        _ => Outcome::Refused,
    }
}

/// Only a failed command states its exit code.
pub(crate) fn exit_code(outcome: Outcome, output: &str) -> Option<i64> {
    let rest = output.strip_prefix("Exit code ").filter(|_| outcome == Outcome::Failed)?;
    rest.lines().next()?.trim().parse().ok()
}

fn permission(row: &Json) -> Option<(bool, Decider)> {
    if row.flag("toolDenialByPerson") {
        return Some((false, Decider::Person));
    }
    let decision = row.get("permissionDecision");
    let by =
        if decision.str("source").starts_with("user") { Decider::Person } else { Decider::Rule };
    decision.non_empty("decision").map(|verdict| (verdict == "accept", by))
}

fn sub_agent_reported(row: &Row, call: &str, open: &OpenCall, sink: &mut Sink) {
    let details = row.json.get("toolUseResult");
    let named = details.non_empty("agentId").map(json::ident);
    let Some(sub_agent) = open.sub_agent.clone().or(named) else { return };
    let child = session_id(&row.owner.vendor_id, Some(&sub_agent));
    if open.sub_agent.is_none() {
        let fact = Fact::SubAgentStarted { child, call: Some(call.into()) };
        row.emit(call, fact, Content::subject(&open.subject), sink);
    }
    match usage::read(details.str("resolvedModel"), details.get("usage")) {
        Ok(Some(usage)) => {
            sink.describe(child, &row.id, Fact::ClosingUsageReported(usage), Content::default());
        }
        Ok(None) => {}
        Err(bad) => sink.problem(bad.to_string()),
    }
}

/// The path of the file that holds the whole output.
fn saved_to<'a>(details: &'a Json, output: &'a str) -> Option<&'a str> {
    details.non_empty("persistedOutputPath").or_else(|| {
        let notice = output.strip_prefix("<persisted-output>")?.trim_start().lines().next()?;
        Some(notice.split_once("saved to: ")?.1.trim_end())
    })
}
