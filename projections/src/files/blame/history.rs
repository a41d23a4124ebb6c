//! Finds a file's touches under every path that it has had.

use std::collections::{BTreeSet, HashMap, HashSet};

use annals_domain::{
    Content, Fact, Outcome, Position, SessionId, StepNumber, Timestamp,
    files::{self, DiffLine, FileAction, FileOperation, SameAs, ShellCommand, path},
};
use annals_eventstore::{Result, Store, sql};
use annals_workspace::locate;

use super::checkout::{Checkout, PathMatch, Project};
use crate::{
    audit,
    files::{blocking, change_act, index},
};

/// Of the files that are gone, this many of the latest are compared with the one being blamed.
const MAX_CANDIDATES: usize = 200;

/// Where a touch is in the record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TouchLocation {
    pub session: SessionId,
    pub position: Position,
    pub at: Timestamp,
}

/// Touches in the order of time, each counted once.
#[derive(Default)]
pub(super) struct FileHistory {
    pub touches: Vec<FileOperation>,
    pub places: Vec<TouchLocation>,
    /// The commands that name the file and may have changed it in ways that they do not spell out.
    pub commands: Vec<UnseenChange>,
    pub paths: Vec<String>,
}

pub struct UnseenChange {
    pub place: TouchLocation,
    pub command: String,
    pub is_certain: bool,
}

pub async fn projects(store: &Store) -> Result<Vec<Project>> {
    let query = "select distinct coalesce(worktree, folder, project), project from sessions where tenant = $1 and project is not null";
    let rows = store.query(query, &[&store.tenant()]).await?;
    let project = |(root, repository)| Project {
        root: path::resolve("", root),
        repository: path::resolve("", repository),
    };
    Ok(rows.all()?.into_iter().map(project).collect())
}

pub(super) async fn of(store: &Store, file: Checkout) -> Result<(Checkout, FileHistory)> {
    let (file, same, possible) = namesakes(store, file).await?;
    let mut known: BTreeSet<_> = same.into_iter().chain([file.path.clone()]).collect();
    known.extend(resembling(store, &file, possible).await?);
    let mut history = with_moves(store, &mut known).await?;

    // If its creation was not recorded, it may have been renamed without git knowing.
    if !history.touches.iter().any(|touch| touch.action.creates()) {
        let former = resembling(store, &file, deleted(store, &file.root, &known).await?).await?;
        if !former.is_empty() {
            known.extend(former);
            history = with_moves(store, &mut known).await?;
        }
    }
    Ok((file, history))
}

/// The recorded paths that are `file`, and those that may be.
pub(super) async fn namesakes(
    store: &Store,
    file: Checkout,
) -> Result<(Checkout, Vec<String>, Vec<String>)> {
    // `0` is the character after `/`, so each range holds the paths that end in `/NAME`.
    let same_name = "select path from unnest($2::text[]) name, lateral (
            select path, position from file_touches where tenant = $1 and is_change
                and reverse(path) >= reverse(name) || '/' and reverse(path) < reverse(name) || '0' offset 0) t
        group by path order by max(position) desc";
    let same_name =
        paths(store, same_name, &[&store.tenant(), &Vec::from_iter(&file.names)]).await?;
    Ok(blocking(move || {
        let kin = same_name.into_iter().filter_map(|path| Some((file.path_match(&path)?, path)));
        let kin: (Vec<_>, Vec<_>) = kin.partition(|(path_match, _)| *path_match == PathMatch::Same);
        let [same, possible] =
            <[_; 2]>::from(kin).map(|kin| Vec::from_iter(kin.into_iter().map(|(_, path)| path)));
        (file, same, possible)
    })
    .await)
}

/// The latest changed files under `root` that no longer exist, other than those `known`.
async fn deleted(store: &Store, root: &str, known: &BTreeSet<String>) -> Result<Vec<String>> {
    let neighbours = "select path from file_touches
        where tenant = $1 and is_change and path >= $2::text || '/' and path < $2::text || '0'
        group by path order by max(position) desc";
    let mut all = paths(store, neighbours, &[&store.tenant(), &root]).await?;
    all.retain(|path| !known.contains(path));
    let gone = all.into_iter().filter(|path| locate(path).is_err()).take(MAX_CANDIDATES);
    Ok(blocking(move || gone.collect()).await)
}

/// The lines, trimmed, that were written to the [`deleted`] files under `root`.
pub(super) async fn lines_of_deleted_files(store: &Store, root: &str) -> Result<HashSet<String>> {
    let history = load(store, &deleted(store, root, &BTreeSet::new()).await?, true).await?;
    let mut lines = HashSet::new();
    for diff in history.touches.iter().filter_map(|touch| touch.action.diff()) {
        let written = DiffLine::all(&diff).filter(|it| it.sign == '+' && it.content().is_some());
        lines.extend(written.map(|line| line.text.trim().to_owned()));
    }
    Ok(lines)
}

async fn paths(store: &Store, query: &str, values: sql::Values<'_>) -> Result<Vec<String>> {
    store.query(query, values).await?.column()
}

/// Those of `candidates` whose changes are mostly found in `file`.
pub(super) async fn resembling(
    store: &Store,
    file: &Checkout,
    mut candidates: Vec<String>,
) -> Result<Vec<String>> {
    candidates.truncate(MAX_CANDIDATES);
    let FileHistory { touches, paths, .. } = load(store, &candidates, true).await?;
    let mut by_path = HashMap::<_, Vec<_>>::new();
    for (touch, path) in touches.into_iter().zip(paths) {
        by_path.entry(path).or_default().push(touch);
    }
    let mut likeness = files::RenameDetector::to(&file.text);
    Ok(by_path
        .into_iter()
        .filter(|(_, touches)| likeness.is_shown_by(touches))
        .map(|(path, _)| path)
        .collect())
}

/// The touches of `known`, once it has the paths that tools moved those files from.
pub(super) async fn with_moves(store: &Store, known: &mut BTreeSet<String>) -> Result<FileHistory> {
    let former = "with recursive names (path) as (
            select unnest($2::text[]) collate \"C\"
            union
            select t.moved_from from names n, lateral (
                select moved_from from file_touches where tenant = $1 and path = n.path and moved_from is not null offset 0) t)
        select path from names";
    let all = paths(store, former, &[&store.tenant(), &Vec::from_iter(known.iter())]).await?;
    known.extend(all.iter().cloned());
    load(store, &all, false).await
}

async fn load(store: &Store, paths: &[String], only_changes: bool) -> Result<FileHistory> {
    let query = "select t.position, coalesce(l.stand_in, t.position), t.path from unnest($2::text[]) wanted,
        lateral (select distinct position, path from file_touches
            where tenant = $1 and path = wanted and (is_change or not $3) offset 0) t,
        lateral (select * from ledger where tenant = $1 and position = t.position limit 1) l
        where l.standing = 0 order by l.clock, l.session, l.line, l.position";
    let (tenant, db) = (store.tenant(), store.client().await?);
    let rows = sql::query(&db, query, &[&tenant, &paths, &only_changes]).await?;
    let rows = rows.all::<(Position, Position, String)>()?;
    let events =
        store.read_at(&db, &Vec::from_iter(rows.iter().map(|(_, content, _)| *content))).await?;
    let (mut commands, mut reported) = (Vec::new(), HashSet::new());
    for it in &events {
        match &it.event.fact {
            Fact::ToolCalled { .. } => commands.push((it.event.session, it.position)),
            Fact::FileChanged { call, .. } => _ = reported.insert((it.event.session, call.clone())),
            _ => {}
        }
    }
    let outcomes = audit::command_outcomes(&db, tenant, &commands).await?;
    let folders = index::folders(&db, tenant, commands.iter().map(|it| it.0).collect()).await?;
    let events: HashMap<_, _> = events.into_iter().map(|it| (it.position, it.event)).collect();

    // Blame needs steps only to tell which touches are of one call.
    let (mut history, mut step, mut last_call) =
        (FileHistory::default(), StepNumber::ZERO, String::new());
    for (position, content_position, path) in rows {
        let Some(mut event) = events.get(&content_position).cloned() else { continue };
        store.load_whole(&db, content_position, &mut event.content).await?;
        let call = event.fact.call().unwrap_or_default().to_owned();
        step += i64::from(std::mem::replace(&mut last_call, call.clone()) != call);
        let place = TouchLocation { session: event.session, position, at: event.at };
        let acts = match (event.fact, SameAs::of(&event.content.input)) {
            (Fact::FileChanged { change, .. }, _) => vec![change_act(change, event.content)],
            (Fact::FileSeen { moment, .. }, None) => {
                vec![FileAction::Seen(moment, Some(event.content.text))]
            }
            (Fact::FileSeen { moment, .. }, Some(SameAs::Last)) => {
                vec![FileAction::Seen(moment, None)]
            }
            // A report of what a command really changed is better than its text.
            (Fact::ToolCalled { .. }, _) if !reported.contains(&(event.session, call)) => {
                let outcome = outcomes.get(&content_position).copied().unwrap_or(Outcome::Unknown);
                let folder = folders.at(event.session, position);
                history.command(place, event.content, (&path, folder), outcome)
            }
            _ => continue,
        };
        for action in acts {
            history.touches.push(FileOperation { session: event.session, step, action });
            history.places.push(place);
            history.paths.push(path.clone());
        }
    }
    Ok(history)
}

impl FileHistory {
    /// Returns what a command plainly wrote to `file`, and notes the command if it may have done more.
    fn command(
        &mut self,
        place: TouchLocation,
        content: Content,
        (file, folder): (&str, &str),
        outcome: Outcome,
    ) -> Vec<FileAction> {
        if outcome == Outcome::Refused {
            return Vec::new();
        }
        let folder = path::resolve(folder, ShellCommand::folder(&content.input).unwrap_or("."));
        let mut acts = ShellCommand::parse(&content.subject).actions_on(file, &folder, outcome);
        let writes = acts.iter().any(FileAction::writes_unseen);
        acts.retain(|act| matches!(act, FileAction::Wrote(_)));
        if writes || acts.is_empty() {
            let is_certain = writes && outcome == Outcome::Ok;
            self.commands.push(UnseenChange { place, command: content.subject, is_certain });
        }
        acts
    }
}
