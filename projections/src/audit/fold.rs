//! Folds a session's entries into its commands and file uses.

use std::collections::{HashMap, VecDeque};

use annals_domain::{
    Action, ChangeKind, Decider, Fact, Outcome, Position, StepNumber, Timestamp, paths,
};
use annals_eventstore::sql::Values;

use super::{
    Access, AuditedCall, DECIDERS, OUTCOMES, stored,
    test_runs::{TEST_RUNS, TestRunFold},
};
use crate::{
    Standing,
    ledger::Entry,
    recompute::{SessionFold, SessionRows, Table},
};

/// A call that is still unanswered this many calls later is taken to have no answer.
const OPEN_CALLS: usize = 1024;
const COMMANDS: Table = Table {
    name: "audit_commands",
    part: "step",
    columns: "at, position, prompt_step, outcome, decider, exit_code, risky, is_cut, command, programs",
};
const FILES: Table = Table {
    name: "audit_files",
    part: "step",
    columns: "at, prompt_step, outcome, decider, access, by_command, outside, scratch, sensitive, path",
};
const PROMPTS: Table = Table { name: "audit_prompts", part: "step", columns: "prompt" };

#[derive(Clone)]
struct Call {
    id: String,
    at: Timestamp,
    step: StepNumber,
    position: Position,
    prompt_step: Option<StepNumber>,
    outcome: Outcome,
    exit_code: Option<i64>,
    decider: Option<Decider>,
    command: Option<AuditedCall>,
    touched: Vec<FileAccess>,
}

#[derive(Clone)]
struct FileAccess {
    step: StepNumber,
    access: Access,
    path: String,
    outside: bool,
    scratch: Option<&'static str>,
    /// Whether the call only named this path. A report of what really changed replaces it.
    is_named: bool,
}

/// What later entries are read against.
#[derive(Clone, Default)]
struct SessionState {
    step: StepNumber,
    prompt: Option<(StepNumber, String)>,
    is_prompt_kept: bool,
    folder: String,
    /// The folder in which it began, and that folder's worktree and repository.
    workspace: Vec<String>,
    open: VecDeque<Call>,
    closed: usize,
    /// The number of each open call, counting those closed.
    numbers: HashMap<String, usize>,
}

#[derive(Clone, Default)]
pub(crate) struct AuditFold {
    current: SessionState,
    closed: Vec<Call>,
    tests: TestRunFold,
    prompts: Vec<(StepNumber, String)>,
}

impl SessionState {
    fn call(&mut self, id: &str) -> Option<&mut Call> {
        self.open.get_mut(self.numbers.get(id)?.checked_sub(self.closed)?)
    }

    fn touch(&self, access: Access, path: &str, is_named: bool) -> FileAccess {
        let path = paths::resolve(&self.folder, path);
        let path = paths::guess_home(&self.folder, &path).unwrap_or(path);
        let is_inside = self.workspace.iter().any(|folder| paths::is_within(&path, folder));
        let is_elsewhere = !self.workspace.is_empty() && !is_inside;
        let scratch = is_elsewhere.then(|| self.scratch(&path, access)).flatten();
        let outside = is_elsewhere && scratch.is_none();
        FileAccess { step: self.step, access, path, outside, scratch, is_named }
    }

    /// The kind of folder that `path` is in, if agents use that as a matter of course.
    fn scratch(&self, path: &str, access: Access) -> Option<&'static str> {
        // The neighbours of a project in a temporary folder may be other projects.
        let works_there = || self.workspace.iter().any(|it| paths::is_temporary(it));
        if paths::is_temporary(path) && !works_there() {
            Some("temporary")
        } else {
            paths::is_agents_own(path, access != Access::Read).then_some("agent")
        }
    }
}

impl AuditFold {
    fn open(
        &mut self,
        entry: &Entry,
        id: &str,
        command: Option<AuditedCall>,
        touched: Vec<FileAccess>,
    ) {
        let session = &mut self.current;
        if !std::mem::replace(&mut session.is_prompt_kept, true) {
            self.prompts.extend(session.prompt.clone());
        }
        session.numbers.insert(id.into(), session.closed + session.open.len());
        session.open.push_back(Call {
            id: id.into(),
            at: entry.at,
            step: session.step,
            position: entry.stand_in.unwrap_or(entry.position),
            prompt_step: session.prompt.as_ref().map(|(step, _)| *step),
            outcome: Outcome::Unknown,
            exit_code: None,
            decider: None,
            command,
            touched,
        });
        if session.open.len() > OPEN_CALLS
            && let Some(oldest) = session.open.pop_front()
        {
            if session.numbers.get(&oldest.id) == Some(&session.closed) {
                session.numbers.remove(&oldest.id);
            }
            session.closed += 1;
            self.closed.push(oldest);
        }
    }

    fn called(&mut self, entry: &Entry, id: &str, action: Action) {
        let Some(audited) = entry.audited.as_deref().and_then(AuditedCall::decode) else {
            self.current.numbers.remove(id);
            return;
        };
        let named = |access, path: &String| self.current.touch(access, path, true);
        if action == Action::RunCommand {
            let reads = audited.reads.iter().map(|path| named(Access::Read, path));
            let writes = audited.writes.iter().map(|path| named(Access::Write, path));
            let deletes = audited.deletes.iter().map(|path| named(Access::Delete, path));
            let touched = reads.chain(writes).chain(deletes).collect();
            self.open(entry, id, Some(audited), touched);
        } else {
            let access = if action == Action::Read { Access::Read } else { Access::Write };
            self.open(entry, id, None, vec![named(access, &audited.subject)]);
        }
    }

    fn changed(&mut self, entry: &Entry, id: &str, change: ChangeKind) {
        let access = match change {
            ChangeKind::Created => Access::Create,
            ChangeKind::Modified => Access::Write,
            ChangeKind::Deleted => Access::Delete,
        };
        let touch = self.current.touch(access, &entry.label, false);
        if self.current.call(id).is_none() {
            self.open(entry, id, None, Vec::new());
        }
        let Some(call) = self.current.call(id) else { return };
        call.touched.retain(|named| !named.is_named || named.access == Access::Read);
        call.touched.push(touch);
    }
}

impl SessionFold for AuditFold {
    const TABLES: &[Table] = &[COMMANDS, FILES, PROMPTS, TEST_RUNS];

    fn apply(&mut self, entry: &Entry) {
        let Entry { fact, label, .. } = entry;
        let session = &mut self.current;
        session.step += i64::from(fact.is_step());
        self.tests.apply(entry, session.step);
        match fact {
            Fact::PromptSubmitted | Fact::MessageReceived => {
                (session.prompt, session.is_prompt_kept) =
                    (Some((session.step, label.clone())), false);
            }
            Fact::FolderEntered if !label.is_empty() => {
                if session.folder.is_empty() {
                    session.workspace.push(label.clone());
                }
                session.folder.clone_from(label);
            }
            Fact::RepositoryFound => {
                session.workspace.extend(label.lines().filter(|it| !it.is_empty()).map(Into::into));
            }
            Fact::ToolFinished { call, outcome, exit_code } => {
                // Some vendors report a call that was not allowed as one that failed.
                if let Some(call) = session.call(call)
                    && (call.outcome, *outcome) != (Outcome::Refused, Outcome::Failed)
                {
                    (call.outcome, call.exit_code) = (*outcome, *exit_code);
                }
            }
            Fact::PermissionDecided { call, allowed, by } => {
                if let Some(call) = session.call(call) {
                    // A vendor credits its hook with what the person decided in Annals.
                    call.decider = call.decider.filter(|it| *it == Decider::Person).or(Some(*by));
                    call.outcome = if *allowed { call.outcome } else { Outcome::Refused };
                }
            }
            _ if entry.standing == Standing::Inherited => {}
            Fact::ToolCalled { call, action, .. } => self.called(entry, call, *action),
            Fact::FileChanged { call, change } if !label.is_empty() => {
                self.changed(entry, call, *change);
            }
            _ => {}
        }
    }

    fn take_settled(&mut self, rows: &mut SessionRows) {
        self.closed.drain(..).for_each(|call| call.add_to(rows));
        self.prompts.drain(..).for_each(|(step, prompt)| rows.add(&PROMPTS, step.0, &[&prompt]));
        self.tests.take_settled(rows);
    }

    fn finish(self, rows: &mut SessionRows) {
        self.current.open.iter().for_each(|call| call.add_to(rows));
    }
}

impl Call {
    fn add_to(&self, rows: &mut SessionRows) {
        let Self { at, step, position, prompt_step, exit_code, .. } = self;
        let decider = self.decider.map(|by| stored(&DECIDERS, by));
        if let Some(AuditedCall { subject, is_cut, risky, programs, .. }) = &self.command {
            let outcome = stored(&OUTCOMES, self.outcome);
            let values: Values = &[
                at,
                position,
                prompt_step,
                &outcome,
                &decider,
                exit_code,
                risky,
                is_cut,
                subject,
                programs,
            ];
            rows.add(&COMMANDS, step.0, values);
        }
        for FileAccess { step, access, path, outside, scratch, is_named } in &self.touched {
            let outcome = stored(&OUTCOMES, if *is_named { self.outcome } else { Outcome::Ok });
            let (access, sensitive) = (stored(&Access::ALL, *access), paths::sensitivity(path));
            let by_command = self.command.is_some();
            let values: Values = &[
                at,
                prompt_step,
                &outcome,
                &decider,
                &access,
                &by_command,
                outside,
                scratch,
                &sensitive,
                path,
            ];
            rows.add(&FILES, step.0, values);
        }
    }
}
