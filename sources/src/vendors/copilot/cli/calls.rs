//! Tool calls, the permissions they needed, and their results, which do not name the tool.

use annals_domain::{
    Action, ChangeKind, Content, Decider, Fact, Moment, NoticeKind, Outcome, SessionId,
    TitleOrigin, text,
};
use serde::{Deserialize, Serialize};

use crate::{
    change::Change,
    json::{self, Fields, Json},
    path::absolute,
    recent_map::RecentMap,
    record::Record,
    session_tracker::SessionTracker,
    sink::Sink,
    vendors::copilot::tools,
};

const MAX_SUBJECT_BYTES: usize = 4096;
/// A larger edit is not remembered; its result almost always has the diff too.
const MAX_EDIT_BYTES: usize = 1 << 16;
const MAX_FILES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OpenCalls(RecentMap<OpenCall, 64>);

#[derive(Serialize, Deserialize)]
struct OpenCall {
    session: SessionId,
    action: Action,
    subject: String,
    changes: Vec<Change>,
    reads_whole_file: bool,
}

fn call_id(data: &Json) -> String {
    json::ident(data.str("toolCallId"))
}

impl OpenCalls {
    pub fn session_of(&self, data: &Json) -> Option<SessionId> {
        self.0.get(&call_id(data)).map(|open| open.session)
    }

    pub fn called(&mut self, tool: &str, request: &Json, record: &Record, sink: &mut Sink) {
        let (call, input) = (call_id(request), request.get("arguments"));
        let action = tools::action(tool, input);
        let mut changes = if action == Action::Edit { tools::changes(input) } else { Vec::new() };
        let subject = tools::subject(action, input, &changes).to_owned();
        changes.retain(|change| change.path.len() <= MAX_SUBJECT_BYTES);
        changes.truncate(MAX_FILES);
        if changes.iter().map(|change| change.diff.len()).sum::<usize>() > MAX_EDIT_BYTES {
            changes.iter_mut().for_each(|change| change.diff.clear());
        }
        let open = OpenCall {
            session: record.session,
            action,
            subject: text::clip(&subject, MAX_SUBJECT_BYTES).into(),
            changes,
            reads_whole_file: action == Action::Read && input.get("view_range").is_null(),
        };
        self.0.insert(&call, open);

        let fact = Fact::ToolCalled {
            call: call.clone(),
            name: json::ident(tool),
            action,
            within: None,
            response: Some(record.id.clone()),
        };
        record.emit(
            &call,
            fact,
            Content { input: input.into(), ..Content::subject(subject) },
            sink,
        );
    }

    /// The start of a call repeats its request, where that was recorded.
    pub fn started(&mut self, data: &Json, record: &Record, sink: &mut Sink) {
        if self.session_of(data).is_none() {
            self.called(data.str("toolName"), data, record, sink);
        }
    }

    /// A command that the user ran with `!`.
    pub fn typed(&mut self, data: &Json, record: &Record, sink: &mut Sink) {
        let command = data.get("arguments").non_empty("command").unwrap_or(data.str("toolName"));
        record.emit("", Fact::CommandTyped, Content::subject(format!("!{command}")), sink);
        let open = OpenCall {
            session: record.session,
            action: Action::RunCommand,
            subject: String::new(),
            changes: Vec::new(),
            reads_whole_file: false,
        };
        self.0.insert(call_id(data), open);
    }

    pub fn delegated(
        &self,
        data: &Json,
        record: &Record,
        main: SessionId,
        child: &mut SessionTracker,
        sink: &mut Sink,
    ) {
        let call = call_id(data);
        let open = self.0.get(&call);
        let task = open.map(|open| &open.subject[..]).filter(|task| !task.is_empty());
        let task = task.unwrap_or(data.str("agentDisplayName"));
        child.title(task, TitleOrigin::Generated, sink);
        let in_parent =
            Record { session: open.map_or(main, |open| open.session), ..record.clone() };
        let fact = Fact::SubAgentStarted { child: child.id, call: Some(call) };
        in_parent.emit("", fact, Content::subject(task), sink);
    }

    pub fn finished(&mut self, data: &Json, record: &Record, folder: &str, sink: &mut Sink) {
        let call = call_id(data);
        let open = self.0.remove(&call);
        let (result, error) = (data.get("result"), data.get("error"));
        let mut text =
            error.non_empty("message").or(error.as_str()).unwrap_or(result.str("content"));
        let mut exit_code = data.get("shellExecution").get("exitCode").as_i64();
        if open.as_ref().is_some_and(|open| open.action == Action::RunCommand)
            && let Some((printed, code)) = without_exit_line(text)
        {
            (text, exit_code) = (printed, exit_code.or(Some(code)));
        }
        if data.flag("isUserRequested") {
            return record.notice(NoticeKind::CommandOutput, text, sink);
        }
        let outcome = match error.str("code") {
            "denied" | "rejected" => Outcome::Refused,
            "aborted" | "cancelled" | "timeout" => Outcome::Interrupted,
            _ if data.flag("success") && exit_code.is_none_or(|code| code == 0) => Outcome::Ok,
            _ => Outcome::Failed,
        };
        let images = super::images(result.get("binaryResultsForLlm").items());
        let fact = Fact::ToolFinished { call: call.clone(), outcome, exit_code };
        record.emit("", fact, Content { images, ..Content::text(text) }, sink);

        let Some(open) = open.filter(|_| outcome == Outcome::Ok) else { return };
        let shown = result.str("detailedContent");
        if open.reads_whole_file && is_whole_file(text, shown) {
            record.file_seen(&call, Moment::After, &absolute(folder, &open.subject), text, sink);
        }
        for (index, mut change) in open.changes.into_iter().enumerate() {
            change.path = absolute(folder, &change.path);
            change.from = change.from.map(|from| absolute(folder, &from));
            if change.kind != ChangeKind::Created || change.diff.is_empty() {
                change.diff = hunks(shown, &change.path).unwrap_or(change.diff);
            }
            let fact = Fact::FileChanged { call: call.clone(), change: change.kind };
            record.emit(&index.to_string(), fact, change.into_content(), sink);
        }
    }
}

/// A request to write a file holds the file as it stands.
pub(super) fn asked(data: &Json, record: &Record, sink: &mut Sink) {
    let request = data.get("permissionRequest");
    if let [edit] = request.get("fileEdits").items()
        && let Some(text) = edit.get("before").get("content").as_str()
    {
        record.file_seen(
            &call_id(request),
            Moment::Before,
            edit.get("before").str("path"),
            text,
            sink,
        );
    }
}

pub(super) fn decided(data: &Json, record: &Record, sink: &mut Sink) {
    let verdict = data.get("result").str("kind");
    let by = match (data.str("decisionSource"), verdict) {
        (_, "" | "cancelled") => return,
        ("human_response", _) | (_, "denied-interactively-by-user") => Decider::Person,
        ("", "approved-for-session" | "approved-for-location") => Decider::Person,
        // Older versions do not say whether a plain approval was the user's.
        ("", "approved") => return,
        _ => Decider::Rule,
    };
    let allowed = verdict.starts_with("approved");
    let fact = Fact::PermissionDecided { call: call_id(data), allowed, by };
    record.emit("", fact, Content::default(), sink);
}

/// Output that ends in a line such as `<exited with exit code 3>`, and that code.
fn without_exit_line(output: &str) -> Option<(&str, i64)> {
    let (printed, last) = output.rsplit_once('\n').unwrap_or(("", output));
    let (_, code) = last.strip_prefix('<')?.strip_suffix('>')?.rsplit_once(" with exit code ")?;
    Some((printed, code.parse().ok()?))
}

/// A viewed file is also shown as a diff that changes nothing. Numbered or cut output differs.
fn is_whole_file(output: &str, shown: &str) -> bool {
    let Some((_, hunk)) = shown.split_once("\n@@ -1,") else { return false };
    let lines = hunk.split_terminator('\n').skip(1).map(|line| line.get(1..).unwrap_or_default());
    lines.eq(output.split('\n'))
}

/// The hunks for `path` in a git-style diff, whose paths lack their leading slash.
fn hunks(diff: &str, path: &str) -> Option<String> {
    let tail = path.trim_start_matches('/');
    let is_about = |file: &&str| file.lines().next().is_some_and(|head| head.ends_with(tail));
    let diff = diff.strip_prefix("diff --git ").unwrap_or(diff);
    let (_, hunks) = diff.split("\ndiff --git ").find(is_about)?.split_once("\n@@")?;
    let hunks = format!("@@{}\n", hunks.trim_end_matches('\n'));
    Some(without_last_blank(&hunks).unwrap_or(hunks))
}

/// Copilot counts the empty text after a file's last newline as a line. No hunk needs its last line
/// of context, so a blank one is always dropped.
fn without_last_blank(hunks: &str) -> Option<String> {
    let hunks = hunks.strip_suffix("\n \n")?;
    let start = hunks.rfind("\n@@ -").map_or(0, |index| index + 1);
    let (ranges, body) = hunks[start..].strip_prefix("@@ -")?.split_once(" @@")?;
    let shorter = |range: &str| {
        let (first, length) = range.split_once(',')?;
        Some(format!("{first},{}", length.parse::<u64>().ok()?.checked_sub(1)?))
    };
    let (old, new) = ranges.split_once(" +")?;
    Some(format!("{}@@ -{} +{} @@{body}\n", &hunks[..start], shorter(old)?, shorter(new)?))
}
