//! A session's card, and finding one by name.

use std::collections::HashMap;

use annals_domain::{
    Place, Relation, SessionId, Timestamp, WaitingFor, curation::Curation, pricing::PriceTable,
    text,
};
use annals_eventstore::{
    Error, Result, Store, sql,
    sql::{Fields, FromRow},
};
use chrono::Utc;

use super::{Waiting, cards::Activity};
use crate::usage::{self, Totals};

const CANDIDATES_NAMED: i64 = 5;

/// A session's card.
#[derive(Clone, Debug)]
pub struct Session {
    /// Annals' id.
    pub id: SessionId,
    /// The vendor's id.
    pub source_id: String,
    /// The agent.
    pub agent: String,
    /// The version of the agent's program.
    pub agent_version: Option<String>,
    /// The title that a person or model gave it, or else its first prompt.
    pub title: String,
    /// Its repository, or else its folder. A sub-agent has its parent's.
    pub project: Option<String>,
    /// Its project by its own record alone, ignoring its parent's.
    pub own_project: Option<String>,
    /// The folder in which it began.
    pub folder: Option<String>,
    /// The top of that folder's git worktree, unless the folder is the repository.
    pub worktree: Option<String>,
    /// The git branch it was last on.
    pub branch: Option<String>,
    /// The models it called.
    pub models: Vec<String>,
    /// The session it came out of, and how.
    pub parent: Option<(SessionId, Relation)>,
    /// What a person did to it.
    pub marks: Curation,
    /// Whether its content was erased.
    pub forgotten: bool,
    /// When the vendor shortened or edited its file.
    pub rewrites: Vec<Timestamp>,
    /// The length of its timeline.
    pub steps: i64,
    /// Its first own step.
    pub started_at: Timestamp,
    /// Its last.
    pub updated_at: Timestamp,
    /// Whether either of those is only the time of its file.
    pub times_approximate: bool,
    /// What it used itself, leaving out sub-agents and what it inherited.
    pub totals: Totals,
    /// That together with what its sub-agents used, at any depth, if they used anything.
    pub with_sub_agents: Option<Totals>,
    /// When it was last given something to do.
    pub turn_started_at: Option<Timestamp>,
    pub(super) activity: Activity,
    pub(super) waiting: Option<Waiting>,
    pub(super) unanswered: Option<WaitingFor>,
}

impl Session {
    /// What it used, with any sub-agents.
    pub fn whole(&self) -> &Totals {
        self.with_sub_agents.as_ref().unwrap_or(&self.totals)
    }

    /// The top of the tree of files that it worked on.
    pub fn root(&self) -> Option<&str> {
        self.worktree.as_deref().or(self.folder.as_deref())
    }
}

/// Why a name does not lead to one session.
#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    /// No session has that name.
    #[error("no session matches `{0}`. `annals list` shows the ids")]
    Unknown(String),
    /// Several sessions do.
    #[error("`{name}` matches several sessions. Give more of one of these ids:\n{}", .candidates.join("\n"))]
    Ambiguous {
        /// The name given.
        name: String,
        /// Some of them, a line each.
        candidates: Vec<String>,
    },
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// The cards of those of `ids` that have one, with empty totals.
pub async fn cards(store: &Store, ids: &[SessionId]) -> Result<Vec<Session>> {
    let query = "select * from sessions where tenant = $1 and session = any($2)";
    store.query(query, &[&store.tenant(), &ids]).await?.all()
}

/// The latest star, archiving or title of `session` that is dated `now` or later, by a clock that
/// was ahead on any machine. A new one must be placed after it.
pub async fn last_change_since(
    store: &Store,
    session: SessionId,
    now: Timestamp,
) -> Result<Option<Place>> {
    let query =
        "select clock, line from log_events where tenant = $1 and session = $2 and clock >= $3
        and facts->>'kind' in ('session_starred', 'session_archived', 'session_titled')
        order by clock desc, line desc limit 1";
    let last = store.query(query, &[&store.tenant(), &session, &now]).await?.first()?;
    Ok(last.map(|(clock, line)| Place { clock, line }))
}

/// One session, with its totals.
pub async fn get(
    store: &Store,
    id: SessionId,
    prices: &PriceTable,
) -> Result<Session, LookupError> {
    let mut found = with_totals(store, cards(store, &[id]).await?, prices).await?;
    found.pop().ok_or_else(|| LookupError::Unknown(id.to_string()))
}

/// Whether `name` stands for the latest session, and so means another when new history comes.
pub fn is_last(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case("last")
}

/// The session that `name` means: Annals' id, the vendor's, the start of either, or `last`.
pub async fn find(store: &Store, name: &str) -> Result<SessionId, LookupError> {
    let (tenant, db, wanted) = (store.tenant(), store.client().await?, name.trim().to_lowercase());
    let rows = if is_last(name) {
        // A time in the future is ignored, unless it is only a little ahead and no file says when
        // the session was written.
        let last = "select session, true, agent, title from sessions s where tenant = $1
            order by relation is not distinct from $2, case when updated_at <= $3 then updated_at else coalesce(
                (select max(modified) from log_sources c where c.tenant = $1 and c.session = s.session and modified <= $3),
                case when updated_at <= $3 + interval '1 minute' then updated_at when started_at <= $3 then started_at end)
            end desc nulls last, session limit 1";
        sql::query(&db, last, &[&tenant, &(Relation::SubAgent as i16), &Utc::now()]).await?
    } else {
        let named = "select session, $2 in (session::text, lower(source_id)) exact, agent, title from sessions
            where tenant = $1 and $2 <> '' and (starts_with(session::text, $2) or starts_with(lower(source_id), $2))
            order by exact desc, updated_at desc limit $3";
        sql::query(&db, named, &[&tenant, &wanted, &CANDIDATES_NAMED]).await?
    };
    match rows.all::<(SessionId, bool, &str, &str)>()?.as_slice() {
        [] => Err(LookupError::Unknown(name.into())),
        // The only match, or the only exact one.
        [(session, ..)] | [(session, true, ..), (_, false, ..), ..] => Ok(*session),
        several => {
            let describe = |(session, _, agent, title): &(_, _, _, &str)| {
                format!("  {session}  {agent}  {}", text::one_line(title, 50))
            };
            Err(LookupError::Ambiguous {
                name: name.into(),
                candidates: several.iter().map(describe).collect(),
            })
        }
    }
}

pub(crate) async fn with_totals(
    store: &Store,
    mut sessions: Vec<Session>,
    prices: &PriceTable,
) -> Result<Vec<Session>> {
    let mut ids: Vec<_> = sessions.iter().map(|session| session.id).collect();
    let sub_agents = usage::sub_agents(store, &ids).await?;
    ids.extend(sub_agents.iter().map(|(_, sub_agent)| *sub_agent));
    let mut totals = usage::by_session(store, &ids, prices).await?;
    let mut sums = HashMap::<SessionId, Totals>::new();
    for (top, sub_agent) in sub_agents {
        if let Some(used) = totals.get(&sub_agent) {
            sums.entry(top).or_default().merge(used);
        }
    }
    for session in &mut sessions {
        session.totals = totals.remove(&session.id).unwrap_or_default();
        session.with_sub_agents = sums.remove(&session.id);
        session.with_sub_agents.iter_mut().for_each(|sum| sum.merge(&session.totals));
    }
    Ok(sessions)
}

impl FromRow<'_> for Session {
    fn from_row(row: &mut Fields) -> Result<Self> {
        let (title, relation): (String, Option<i16>) =
            (row.named("title")?, row.named("relation")?);
        let relations = [Relation::Continuation, Relation::Fork, Relation::SubAgent];
        let relation = relations.into_iter().find(|it| Some(*it as i16) == relation);
        let kind = |column| row.named::<Option<String>>(column).map(|it| WaitingFor::named(&it?));
        let (waiting_for, unanswered) = (kind("waiting_for")?, kind("unanswered")?);
        let (since, until) = (row.named("waiting_since")?, row.named("waiting_until")?);
        Ok(Self {
            waiting: waiting_for.zip(since).map(|(kind, since)| Waiting { kind, since, until }),
            unanswered,
            turn_started_at: row.named("turn_started_at")?,
            id: row.named("session")?,
            source_id: row.named("source_id")?,
            agent: row.named("agent")?,
            agent_version: row.named("agent_version")?,
            project: row.named("project")?,
            own_project: row.named("own_project")?,
            folder: row.named("folder")?,
            worktree: row.named("worktree")?,
            forgotten: row.named("forgotten")?,
            branch: row.named::<Vec<String>>("branches")?.pop(),
            models: row.named("models")?,
            parent: row.named::<Option<SessionId>>("parent")?.zip(relation),
            marks: Curation {
                starred: row.named("starred")?,
                archived: row.named("archived")?,
                title: row.named::<bool>("title_is_own")?.then(|| title.clone()),
            },
            title,
            rewrites: row.named("rewrites")?,
            steps: row.named("steps")?,
            started_at: row.named("started_at")?,
            updated_at: row.named("updated_at")?,
            times_approximate: row.named("times_approximate")?,
            totals: Totals::default(),
            with_sub_agents: None,
            activity: Activity::from_stored(row.named("activity")?),
        })
    }
}
