//! Everything that a session and its sub-agents did to files, in one order.

use std::collections::{BTreeSet, HashMap};

use annals_domain::{
    Action, ChangeKind, Content, Fact, Moment, Outcome, Position, Relation, SessionId, StepNumber,
    Timestamp,
    files::{FileAction, FileOperation, SameAs, ShellCommand, path},
};
use annals_eventstore::{Result, Store, sql};

use super::{FileError, change_act};
use crate::{Standing, ledger::Entry, timeline::ShownEntries};

pub(super) struct FileActivity {
    /// The folder in which the session began.
    pub folder: String,
    pub steps: StepNumber,
    pub events: Vec<FileEvent>,
}

pub(super) struct FileEvent {
    pub session: SessionId,
    /// The step of the top session by which it had happened.
    pub step: StepNumber,
    pub is_own: bool,
    /// The file; for a command, the folder.
    pub path: String,
    pub kind: FileEventKind,
    /// The event that has its content.
    position: Position,
}

pub(super) enum FileEventKind {
    /// With the file's old path, if it was moved.
    Changed(ChangeKind, Option<String>),
    /// With the position of its call's output.
    Seen(Moment, Option<Position>),
    Read,
    Ran(String, ShellCommand, Outcome),
    Erased,
}

/// Everything that touched one file, each with the event that it came from.
pub(super) struct FileTouches<'a> {
    pub all: Vec<FileOperation>,
    pub events: Vec<&'a FileEvent>,
    /// How many had happened by the step in question.
    pub count: usize,
}

/// `session` and its sub-agents at any depth.
pub async fn family(store: &Store, session: SessionId) -> Result<Vec<SessionId>> {
    let query = "with recursive family (session) as (
            select $2::uuid
            union
            select s.session from family f join sessions s on s.tenant = $1 and s.parent = f.session and s.relation = $3)
        select session from family";
    let values: sql::Values = &[&store.tenant(), &session, &(Relation::SubAgent as i16)];
    store.query(query, values).await?.column()
}

/// The entries of the family, interleaved by time.
async fn entries(store: &Store, session: SessionId, family: &[SessionId]) -> Result<Vec<Entry>> {
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    let mut batches = ShownEntries::of(&db, store.tenant(), family).await?;
    let (mut entries, mut clocks) = (Vec::new(), HashMap::<_, Timestamp>::new());
    while let Some(batch) = batches.next(&db).await? {
        for entry in
            batch.into_iter().filter(|it| it.session == session || it.standing == Standing::Own)
        {
            let clock = clocks.entry(entry.session).or_default();
            // Other entries may be dated by a side file's modification.
            if entry.fact.is_step() {
                *clock = entry.at.max(*clock);
            }
            entries.push((*clock, entry));
        }
    }
    entries.sort_by_key(|(clock, entry)| (*clock, entry.session != session));
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

/// Each file whose text a command of `family` spelt out, with who wrote it and the step of the top
/// `session`.
pub(crate) async fn written_by_commands(
    store: &Store,
    session: SessionId,
    family: &[SessionId],
) -> Result<Vec<(SessionId, StepNumber, String)>> {
    let query = "select distinct position from file_touches t
        where tenant = $1 and session = any($2) and is_change
            and (select kind from ledger where tenant = $1 and position = t.position) = 'tool_called'";
    let commands = store.query(query, &[&store.tenant(), &family]).await?.column::<Position>()?;
    if commands.is_empty() {
        return Ok(Vec::new());
    }
    let commands = BTreeSet::from_iter(commands);
    let mut activity = FileActivity::with_unread_calls(store, session, family).await?;
    activity.events.retain(|event| event.is_own && commands.contains(&event.position));
    activity.read_calls(store).await?;
    let written = activity.events.iter().flat_map(|event| {
        event.written_files().into_iter().map(|path| (event.session, event.step, path))
    });
    Ok(written.collect())
}

impl FileActivity {
    pub async fn of(store: &Store, session: SessionId) -> Result<Self> {
        let family = family(store, session).await?;
        let mut activity = Self::with_unread_calls(store, session, &family).await?;
        activity.read_calls(store).await?;
        Ok(activity)
    }

    async fn with_unread_calls(
        store: &Store,
        session: SessionId,
        family: &[SessionId],
    ) -> Result<Self> {
        let entries = entries(store, session, family).await?;
        let indexed = "select position, path, moved_from from file_touches where tenant = $1 and session = any($2)";
        let rows = store.query(indexed, &[&store.tenant(), &family]).await?;
        let paths: HashMap<Position, (String, Option<String>)> = rows
            .all()?
            .into_iter()
            .map(|(position, path, from)| (position, (path, from)))
            .collect();

        let folder =
            entries.iter().find(|it| it.session == session && it.fact == Fact::FolderEntered);
        let folder = path::resolve("", folder.map_or("", |entry| &entry.label));
        let (mut events, mut steps) = (Vec::<Option<FileEvent>>::new(), StepNumber::ZERO);
        let (mut folders, mut calls, mut outputs) =
            (HashMap::new(), HashMap::new(), HashMap::new());
        for entry in &entries {
            steps += i64::from(entry.session == session && entry.fact.is_step());
            let (position, here) =
                (entry.stand_in.unwrap_or(entry.position), folders.get(&entry.session));
            let (path, kind) = match (&entry.fact, paths.get(&position).cloned()) {
                _ if entry.standing == Standing::Revised => continue,
                (Fact::FolderEntered, _) => {
                    folders.insert(entry.session, entry.label.clone());
                    continue;
                }
                (Fact::ToolFinished { call, outcome, .. }, _) => {
                    outputs.insert((entry.session, call), position);
                    let Some(&(index, action)) = calls.get(&(entry.session, call)) else {
                        continue;
                    };
                    if *outcome == Outcome::Refused
                        || action == Action::Read && *outcome == Outcome::Failed
                    {
                        events[index] = None;
                    } else if let Some(FileEvent { kind: FileEventKind::Ran(.., ended), .. }) =
                        &mut events[index]
                    {
                        *ended = *outcome;
                    }
                    continue;
                }
                (
                    Fact::ChangesWatched { call }
                    | Fact::PermissionDecided { call, allowed: false, .. },
                    _,
                ) => {
                    calls
                        .get(&(entry.session, call))
                        .into_iter()
                        .for_each(|it| events[it.0] = None);
                    continue;
                }
                (Fact::FileChanged { change, .. }, Some((path, from))) => {
                    (path, FileEventKind::Changed(*change, from))
                }
                (Fact::FileChanged { .. }, None) => (String::new(), FileEventKind::Erased),
                (Fact::FileSeen { call, moment }, Some((path, _))) => (
                    path,
                    FileEventKind::Seen(*moment, outputs.get(&(entry.session, call)).copied()),
                ),
                (
                    Fact::ToolCalled {
                        call,
                        action: action @ (Action::Read | Action::RunCommand),
                        ..
                    },
                    _,
                ) => {
                    calls.insert((entry.session, call), (events.len(), *action));
                    (
                        here.unwrap_or(&folder).clone(),
                        if *action == Action::Read {
                            FileEventKind::Read
                        } else {
                            FileEventKind::unread_command()
                        },
                    )
                }
                (Fact::CommandTyped, _) if entry.label.starts_with('!') => {
                    (here.unwrap_or(&folder).clone(), FileEventKind::unread_command())
                }
                _ => continue,
            };
            let (step, is_own) =
                (steps + i64::from(entry.session != session), entry.standing == Standing::Own);
            events.push(Some(FileEvent {
                session: entry.session,
                step,
                is_own,
                path,
                kind,
                position,
            }));
        }
        let events = events
            .into_iter()
            .flatten()
            .map(|event| FileEvent { step: event.step.min(steps), ..event });
        Ok(Self { folder, steps, events: events.collect() })
    }

    /// Fills in what each read and each command was about.
    async fn read_calls(&mut self, store: &Store) -> Result<()> {
        let is_call =
            |event: &FileEvent| matches!(event.kind, FileEventKind::Read | FileEventKind::Ran(..));
        let positions =
            self.events.iter().filter(|event| is_call(event)).map(|event| event.position);
        let contents = contents(store, positions.collect()).await?;
        for event in self.events.iter_mut().filter(|event| is_call(event)) {
            let content = contents.get(&event.position);
            let subject = content.map_or("", |content| &content.subject);
            let FileEventKind::Ran(line, shell, _) = &mut event.kind else {
                event.path = path::resolve(&event.path, subject);
                continue;
            };
            *line = subject.trim_start_matches('!').into();
            *shell = ShellCommand::parse(line);
            if let Some(folder) = content.and_then(|it| ShellCommand::folder(&it.input)) {
                event.path = path::resolve(&event.path, folder);
            }
        }
        Ok(())
    }

    /// `step`, or else the last, if the session has it.
    pub fn step(&self, step: Option<StepNumber>) -> Result<StepNumber, FileError> {
        let (step, steps) = (step.unwrap_or(self.steps), self.steps);
        (StepNumber::ZERO..=steps)
            .contains(&step)
            .then_some(step)
            .ok_or(FileError::NoStep { step, steps })
    }

    /// `file` relative to the session's folder, if it is inside that.
    pub fn name(&self, file: &str) -> String {
        path::within(&self.folder, file).filter(|_| !self.folder.is_empty()).unwrap_or(file).into()
    }

    /// Every file that a tool read or changed, or whose text a command spelt out.
    pub fn paths(&self) -> BTreeSet<String> {
        let paths = self.events.iter().flat_map(|event| match &event.kind {
            FileEventKind::Changed(_, from) => [Some(&event.path), from.as_ref()],
            FileEventKind::Seen(..) | FileEventKind::Read => [Some(&event.path), None],
            FileEventKind::Ran(..) | FileEventKind::Erased => [None, None],
        });
        paths
            .flatten()
            .cloned()
            .chain(self.events.iter().flat_map(FileEvent::written_files))
            .collect()
    }

    /// The touches of the file that is at `path` after `step`, under whatever names it had before.
    pub async fn touches<'a>(
        &'a self,
        store: &Store,
        path: &str,
        step: StepNumber,
    ) -> Result<FileTouches<'a>> {
        let (past, future) =
            self.events.split_at(self.events.iter().take_while(|it| it.step <= step).count());
        let (mut name, mut found) = (path, Vec::new());
        for event in past.iter().rev() {
            found.extend(event.effects_on(name).rev());
            if let FileEventKind::Changed(_, Some(from)) = &event.kind
                && event.path == name
            {
                name = from;
            }
        }
        found.reverse();
        let count = found.len();
        let is_moved_onto = |event: &FileEvent| {
            event.path == path && matches!(event.kind, FileEventKind::Changed(_, Some(_)))
        };
        found.extend(
            future.iter().take_while(|it| !is_moved_onto(it)).flat_map(|it| it.effects_on(path)),
        );

        let unread =
            found.iter().filter(|(_, act)| act.is_none()).flat_map(|(event, _)| match event.kind {
                FileEventKind::Seen(_, output) => [Some(event.position), output],
                _ => [Some(event.position), None],
            });
        let mut contents = contents(store, unread.flatten().collect()).await?;
        let mut take = |position| contents.remove(&position).unwrap_or_default();
        let touches = found.into_iter().map(|(event, act)| {
            let act = act.unwrap_or_else(|| match (&event.kind, take(event.position)) {
                (FileEventKind::Changed(change, _), content) => change_act(*change, content),
                (FileEventKind::Seen(moment, output), content) => {
                    match (SameAs::of(&content.input), output) {
                        (None, _) => FileAction::Seen(*moment, Some(content.text)),
                        (Some(SameAs::Last), _) => FileAction::Seen(*moment, None),
                        (Some(SameAs::Output), Some(output)) => {
                            FileAction::Seen(*moment, Some(take(*output).text))
                        }
                        (Some(SameAs::Output), None) => FileAction::PartlyRead,
                    }
                }
                _ => FileAction::PartlyRead,
            });
            (FileOperation { session: event.session, step: event.step, action: act }, event)
        });
        let (all, events) = touches.unzip();
        Ok(FileTouches { all, events, count })
    }
}

impl FileEventKind {
    fn unread_command() -> Self {
        Self::Ran(String::new(), ShellCommand::default(), Outcome::Unknown)
    }
}

impl FileEvent {
    /// The files whose text this event spells out, if it is a command.
    pub fn written_files(&self) -> BTreeSet<String> {
        let FileEventKind::Ran(_, shell, outcome) = &self.kind else { return BTreeSet::new() };
        let is_written = |file: &String| {
            shell.actions_on(file, &self.path, *outcome).iter().any(|it| it.diff().is_some())
        };
        shell.written_files(&self.path).filter(is_written).collect()
    }

    /// This event with each of its effects on `file`. An effect is `None` if only the event's
    /// content can tell.
    fn effects_on(&self, file: &str) -> std::vec::IntoIter<(&Self, Option<FileAction>)> {
        let acts = match &self.kind {
            FileEventKind::Ran(_, shell, outcome) => {
                shell.actions_on(file, &self.path, *outcome).into_iter().map(Some).collect()
            }
            FileEventKind::Erased => vec![Some(FileAction::Erased)],
            FileEventKind::Read if self.path == file => vec![Some(FileAction::PartlyRead)],
            _ if self.path == file => vec![None],
            FileEventKind::Changed(_, Some(from)) if from == file => {
                vec![Some(FileAction::DELETED)]
            }
            _ => Vec::new(),
        };
        Vec::from_iter(acts.into_iter().map(|act| (self, act))).into_iter()
    }
}

/// The whole content of the events at `positions`.
pub(super) async fn contents(
    store: &Store,
    positions: Vec<Position>,
) -> Result<HashMap<Position, Content>> {
    let events = store.read_whole(&positions).await?;
    Ok(events.into_iter().map(|it| (it.position, it.event.content)).collect())
}
