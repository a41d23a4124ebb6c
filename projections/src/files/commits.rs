//! The commits that sessions made.
//!
//! Git usually prints a new commit's hash. One that was made quietly, or rebased since, is known
//! by its time, which falls within the command's, and its subject, which the command contains.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use annals_domain::{
    Fact, Outcome, Position, SessionId, StepNumber, Timestamp, files::reported_commits,
};
use annals_eventstore::{Result, Store, row_struct, sql};
use annals_workspace::{Commit, Repository};
use chrono::TimeDelta;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Masker, activity, blame::TouchLocation, blocking};
use crate::{ledger::decode_fact, sessions, timeline};

/// Git counts whole seconds, and a vendor notes a call a little after it begins.
const SLACK: TimeDelta = TimeDelta::seconds(2);
/// A command may wait this long for approval, tests and hooks before it commits.
const LONGEST_CALL: TimeDelta = TimeDelta::minutes(30);

/// A commit that a session made.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SessionCommit {
    /// Its hash: whole if git still has the commit, and otherwise as git printed it.
    pub hash: String,
    /// The first line of its message.
    pub subject: String,
    /// The branch, if git printed it.
    pub branch: Option<String>,
    /// The session that ran the command, which may be a sub-agent.
    #[schema(value_type = String)]
    pub session: SessionId,
    /// The step of that session.
    #[schema(value_type = i64)]
    pub step: StepNumber,
    /// When.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
}

/// A command that asked git to commit, and was allowed to run.
pub(super) struct CommitAttempt {
    pub session: SessionId,
    pub position: Position,
    began: Timestamp,
    ended: Timestamp,
    pub command: String,
    pub output: String,
}

impl CommitAttempt {
    pub fn place(&self) -> TouchLocation {
        TouchLocation { session: self.session, position: self.position, at: self.began }
    }

    /// Whether `commit` was made or rewritten while the command ran.
    pub fn was_running_for(&self, commit: &Commit) -> bool {
        let span = self.began - SLACK..=self.ended + SLACK;
        span.contains(&commit.authored_at) || span.contains(&commit.committed_at)
    }

    pub fn made(&self, commit: &Commit) -> bool {
        let letters =
            |text: &str| -> String { text.chars().filter(|c| c.is_alphanumeric()).collect() };
        let names_it = || {
            let subject = letters(&commit.subject);
            !subject.is_empty()
                && [&self.command, &self.output].iter().any(|it| letters(it).contains(&subject))
        };
        reported_commits(&self.output).any(|reported| commit.hash.starts_with(reported.hash))
            || self.was_running_for(commit) && names_it()
    }
}

row_struct! {
    struct CallRow {
        session: SessionId,
        position: Position,
        content_position: Position,
        at: Timestamp,
        call: String,
    }
}

/// The attempts of `sessions`, and any that may have been under way at one of `times`, oldest first.
pub(super) async fn attempts(
    store: &Store,
    sessions: &[SessionId],
    times: &[Timestamp],
) -> Result<Vec<CommitAttempt>> {
    let calls = "select c.session, c.position, coalesce(l.stand_in, c.position) content_position, c.at, l.facts::json ->> 'call' as call
        from (
            select * from commit_calls where tenant = $1 and session = any($2)
            union
            select c.* from unnest($3::timestamptz[], $4::timestamptz[]) span (first, last), lateral (
                select * from commit_calls where tenant = $1 and at between span.first and span.last offset 0) c) c,
        lateral (select * from ledger where tenant = $1 and position = c.position limit 1) l
        where l.standing = 0 order by c.at, c.position";
    let (firsts, lasts): (Vec<_>, Vec<_>) =
        times.iter().map(|at| (*at - LONGEST_CALL, *at + SLACK)).unzip();
    finished_calls(store, calls, &[&store.tenant(), &sessions, &firsts, &lasts]).await
}

/// The commands that `query` gives as [`CallRow`]s and that were allowed to run, with their output.
pub(super) async fn finished_calls(
    store: &Store,
    query: &str,
    values: sql::Values<'_>,
) -> Result<Vec<CommitAttempt>> {
    let (tenant, db) = (store.tenant(), store.client().await?);
    let calls = sql::query(&db, query, values).await?.all::<CallRow>()?;
    let (callers, ids): (Vec<_>, Vec<_>) = calls.iter().map(|row| (row.session, &row.call)).unzip();
    let ends = "select wanted.session, l.* from (select distinct unnest($2::uuid[])) wanted (session), lateral (
        select coalesce(stand_in, position), at, facts from ledger
        where tenant = $1 and session = wanted.session and standing = 0
            and case when kind = 'tool_finished' then facts::json ->> 'call' = any($3) end
        order by clock, line) l";
    let mut endings = HashMap::<_, Vec<(Position, Timestamp, Outcome)>>::new();
    for (session, output, at, facts) in
        sql::query(&db, ends, &[&tenant, &callers, &ids]).await?.all::<(SessionId, _, _, _)>()?
    {
        if let Fact::ToolFinished { call, outcome, .. } = decode_fact(facts) {
            endings.entry((session, call)).or_default().push((output, at, outcome));
        }
    }
    drop(db);

    let ended = calls.iter().filter_map(|row| {
        let endings = endings.get(&(row.session, row.call.clone()))?;
        // Some providers use an id again.
        let &(output, ended, outcome) =
            endings.iter().find(|(_, at, _)| *at >= row.at).or(endings.last())?;
        (outcome != Outcome::Refused).then_some((row, output, ended))
    });
    let ended: Vec<_> = ended.collect();
    let positions =
        ended.iter().flat_map(|(row, output, _)| [row.content_position, *output]).collect();
    let mut contents = activity::contents(store, positions).await?;
    let mut take = |position: Position| contents.remove(&position).unwrap_or_default();
    let attempts = ended.into_iter().map(|(row, output, ended)| CommitAttempt {
        session: row.session,
        position: row.position,
        began: row.at,
        ended,
        command: take(row.content_position).subject,
        output: take(output).text,
    });
    Ok(attempts.collect())
}

/// The commits that `session` and its sub-agents made, oldest first.
pub async fn commits(
    store: &Store,
    session: SessionId,
    reveal: bool,
) -> Result<Vec<SessionCommit>> {
    let family = activity::family(store, session).await?;
    let attempts = attempts(store, &family, &[]).await?;
    let Some(since) = attempts.first().map(|first| first.began - SLACK) else {
        return Ok(Vec::new());
    };
    let card = sessions::cards(store, &[session]).await?.pop();
    // A recorded path must not make a server look into its own folders.
    let card = card.filter(|_| !store.is_on_server());
    let folders = card.map(|card| [card.folder, card.project]).unwrap_or_default();
    let logged = blocking(move || {
        let repository =
            folders.iter().flatten().find_map(|folder| Repository::around(Path::new(folder)));
        repository.map(|repository| repository.commits_since(since)).unwrap_or_default()
    })
    .await;

    let positions: Vec<_> = attempts.iter().map(|attempt| attempt.position).collect();
    let steps =
        timeline::locate(&store.client().await?, store.tenant(), &positions, Some(&family)).await?;
    let (mut made, mut masker) = (Vec::<SessionCommit>::new(), Masker::new(store, reveal).await?);
    for attempt in &attempts {
        let Some(&(session, step)) = steps.get(&attempt.position) else { continue };
        let reported = reported_commits(&attempt.output).map(|it| {
            let whole = logged.iter().find(|commit| commit.hash.starts_with(it.hash));
            (whole.map_or(it.hash, |commit| &commit.hash), it.subject, Some(it.branch))
        });
        let mut found: Vec<_> = reported.collect();
        if found.is_empty() {
            let quiet = logged.iter().rev().filter(|commit| attempt.made(commit));
            found.extend(quiet.map(|commit| (commit.hash.as_str(), commit.subject.as_str(), None)));
        }
        for (hash, subject, branch) in found {
            if made.iter().all(|earlier| earlier.hash != hash) {
                let (subject, branch) = (masker.show(subject), branch.map(Into::into));
                made.push(SessionCommit {
                    hash: hash.into(),
                    subject,
                    branch,
                    session,
                    step,
                    at: attempt.began,
                });
            }
        }
    }
    Ok(made)
}

/// The files around `folders` that differ from their last commit. A server looks into none of its own.
pub async fn uncommitted(store: &Store, mut folders: Vec<PathBuf>) -> HashSet<PathBuf> {
    folders.retain(|_| !store.is_on_server());
    let changed_around = |folder: &PathBuf| Some(Repository::around(folder)?.uncommitted());
    blocking(move || folders.iter().filter_map(changed_around).flatten().collect()).await
}
