//! Everything that a session and its sub-agents did that bears on files, in one order.

use std::collections::{BTreeSet, HashMap};

use annals_domain::{
    Action, ChangeKind, Content, Fact, Moment, Outcome, Relation, SessionId, Timestamp,
    files::{Act, SameAs, Shell, Touch, path},
};
use annals_eventstore::{Result, Store, sql};

use super::{FileError, change_act};
use crate::{
    Standing,
    ledger::{Entries, Entry},
};

pub(super) struct Trail {
    /// The folder in which the session began.
    pub folder: String,
    pub steps: i64,
    pub marks: Vec<Mark>,
}

pub(super) struct Mark {
    pub session: SessionId,
    /// The step of the session itself by which it had happened.
    pub step: i64,
    pub is_own: bool,
    /// The file; for a command, the folder.
    pub path: String,
    pub kind: Kind,
    /// The event that has its content.
    position: i64,
}

pub(super) enum Kind {
    /// With the file's old path, if it was moved.
    Changed(ChangeKind, Option<String>),
    /// With the position of its call's output.
    Seen(Moment, Option<i64>),
    Read,
    Ran(String, Shell),
    Erased,
}

/// A file's touches, with the mark that each came from.
pub(super) struct Touches<'a> {
    pub all: Vec<Touch>,
    pub marks: Vec<&'a Mark>,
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
    Ok(sql::query(&store.client().await?, query, values)
        .await?
        .iter()
        .map(|row| row.get(0))
        .collect())
}

/// The entries of the family, interleaved by time.
async fn entries(store: &Store, session: SessionId, family: &[SessionId]) -> Result<Vec<Entry>> {
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    let mut batches = Entries::of(&db, store.tenant(), family).await?;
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

impl Trail {
    pub async fn of(store: &Store, session: SessionId) -> Result<Self> {
        let family = family(store, session).await?;
        let entries = entries(store, session, &family).await?;
        let db = store.client().await?;
        let indexed = "select position, path, moved_from from file_touches where tenant = $1 and session = any($2)";
        let rows = sql::query(&db, indexed, &[&store.tenant(), &family]).await?;
        let paths: HashMap<i64, (String, Option<String>)> =
            rows.iter().map(|row| (row.get(0), (row.get(1), row.get(2)))).collect();
        drop(db);

        let folder =
            entries.iter().find(|it| it.session == session && it.fact == Fact::FolderEntered);
        let folder = path::resolve("", folder.map_or("", |entry| &entry.label));
        let (mut marks, mut steps) = (Vec::<Option<Mark>>::new(), 0);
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
                    if let Some(&(index, action)) = calls.get(&(entry.session, call))
                        && (*outcome == Outcome::Refused
                            || action == Action::Read && *outcome == Outcome::Failed)
                    {
                        marks[index] = None;
                    }
                    continue;
                }
                (Fact::ChangesWatched { call }, _) => {
                    calls.get(&(entry.session, call)).into_iter().for_each(|it| marks[it.0] = None);
                    continue;
                }
                (Fact::FileChanged { change, .. }, Some((path, from))) => {
                    (path, Kind::Changed(*change, from))
                }
                (Fact::FileChanged { .. }, None) => (String::new(), Kind::Erased),
                (Fact::FileSeen { call, moment }, Some((path, _))) => {
                    (path, Kind::Seen(*moment, outputs.get(&(entry.session, call)).copied()))
                }
                (
                    Fact::ToolCalled {
                        call,
                        action: action @ (Action::Read | Action::RunCommand),
                        ..
                    },
                    _,
                ) => {
                    calls.insert((entry.session, call), (marks.len(), *action));
                    (
                        here.unwrap_or(&folder).clone(),
                        if *action == Action::Read { Kind::Read } else { Kind::ran("") },
                    )
                }
                (Fact::CommandTyped, _) if entry.label.starts_with('!') => {
                    (here.unwrap_or(&folder).clone(), Kind::ran(""))
                }
                _ => continue,
            };
            let (step, is_own) =
                (steps + i64::from(entry.session != session), entry.standing == Standing::Own);
            marks.push(Some(Mark { session: entry.session, step, is_own, path, kind, position }));
        }
        let marks =
            marks.into_iter().flatten().map(|mark| Mark { step: mark.step.min(steps), ..mark });
        let mut trail = Self { folder, steps, marks: marks.collect() };
        trail.read_calls(store).await?;
        Ok(trail)
    }

    /// Fills in what each read and each command was about.
    async fn read_calls(&mut self, store: &Store) -> Result<()> {
        let is_call = |mark: &Mark| matches!(mark.kind, Kind::Read | Kind::Ran(..));
        let positions = self.marks.iter().filter(|mark| is_call(mark)).map(|mark| mark.position);
        let contents = contents(store, positions.collect()).await?;
        for mark in self.marks.iter_mut().filter(|mark| is_call(mark)) {
            let subject = contents.get(&mark.position).map_or("", |content| &content.subject);
            match mark.kind {
                Kind::Read => mark.path = path::resolve(&mark.path, subject),
                _ => mark.kind = Kind::ran(subject.trim_start_matches('!')),
            }
        }
        Ok(())
    }

    /// `step`, or else the last, if the session has it.
    pub fn step(&self, step: Option<i64>) -> Result<i64, FileError> {
        let (step, steps) = (step.unwrap_or(self.steps), self.steps);
        (0..=steps).contains(&step).then_some(step).ok_or(FileError::NoStep { step, steps })
    }

    /// `file` from the session's folder, if it is inside.
    pub fn name(&self, file: &str) -> String {
        path::within(&self.folder, file).filter(|_| !self.folder.is_empty()).unwrap_or(file).into()
    }

    /// Every file that a tool read or changed.
    pub fn paths(&self) -> BTreeSet<&str> {
        let paths = self.marks.iter().flat_map(|mark| match &mark.kind {
            Kind::Changed(_, from) => [Some(&mark.path), from.as_ref()],
            Kind::Seen(..) | Kind::Read => [Some(&mark.path), None],
            Kind::Ran(..) | Kind::Erased => [None, None],
        });
        paths.flatten().map(String::as_str).collect()
    }

    /// The touches of the file that is at `path` after `step`, under whatever names it had before.
    pub async fn touches<'a>(
        &'a self,
        store: &Store,
        path: &str,
        step: i64,
    ) -> Result<Touches<'a>> {
        let (past, future) =
            self.marks.split_at(self.marks.iter().take_while(|it| it.step <= step).count());
        let (mut name, mut found) = (path, Vec::new());
        for mark in past.iter().rev() {
            found.extend(mark.bearing_on(name));
            if let Kind::Changed(_, Some(from)) = &mark.kind
                && mark.path == name
            {
                name = from;
            }
        }
        found.reverse();
        let count = found.len();
        let is_moved_onto =
            |mark: &Mark| mark.path == path && matches!(mark.kind, Kind::Changed(_, Some(_)));
        found.extend(
            future.iter().take_while(|it| !is_moved_onto(it)).filter_map(|it| it.bearing_on(path)),
        );

        let unread =
            found.iter().filter(|(_, act)| act.is_none()).flat_map(|(mark, _)| match mark.kind {
                Kind::Seen(_, output) => [Some(mark.position), output],
                _ => [Some(mark.position), None],
            });
        let mut contents = contents(store, unread.flatten().collect()).await?;
        let mut take = |position| contents.remove(&position).unwrap_or_default();
        let touches = found.into_iter().map(|(mark, act)| {
            let act = act.unwrap_or_else(|| match (&mark.kind, take(mark.position)) {
                (Kind::Changed(change, _), content) => change_act(*change, content),
                (Kind::Seen(moment, output), content) => match (SameAs::of(&content.input), output)
                {
                    (None, _) => Act::Seen(*moment, Some(content.text)),
                    (Some(SameAs::Last), _) => Act::Seen(*moment, None),
                    (Some(SameAs::Output), Some(output)) => {
                        Act::Seen(*moment, Some(take(*output).text))
                    }
                    (Some(SameAs::Output), None) => Act::Glimpsed,
                },
                _ => Act::Glimpsed,
            });
            (Touch { session: mark.session, step: mark.step, act }, mark)
        });
        let (all, marks) = touches.unzip();
        Ok(Touches { all, marks, count })
    }
}

impl Kind {
    fn ran(command: &str) -> Self {
        Self::Ran(command.into(), Shell::parse(command))
    }
}

impl Mark {
    /// Itself if it bears on `file`, with what it does to it unless only its content can say.
    fn bearing_on(&self, file: &str) -> Option<(&Self, Option<Act>)> {
        let act = match &self.kind {
            Kind::Ran(_, shell) => Some(Act::Ran(shell.effect_on(file, &self.path)?)),
            Kind::Erased => Some(Act::Erased),
            Kind::Read if self.path == file => Some(Act::Glimpsed),
            _ if self.path == file => None,
            Kind::Changed(_, Some(from)) if from == file => Some(Act::Changed {
                change: ChangeKind::Deleted,
                diff: String::new(),
                reworded: false,
            }),
            _ => return None,
        };
        Some((self, act))
    }
}

/// The whole content of the events at `positions`.
pub(super) async fn contents(store: &Store, positions: Vec<i64>) -> Result<HashMap<i64, Content>> {
    let (db, mut contents) = (store.client().await?, HashMap::new());
    for mut recorded in store.read_at(&db, &positions).await? {
        store.load_whole(&db, recorded.position, &mut recorded.event.content).await?;
        contents.insert(recorded.position, recorded.event.content);
    }
    Ok(contents)
}
