//! Decides which sessions may be stored. Forgotten sessions, sessions of excluded projects and the
//! sub-agents of either are left out.

use std::{
    collections::HashMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use annals_domain::{Event, Fact, Relation, SessionId, tombstones::Tombstones};
use annals_eventstore::{Result, Store, erase, import};
use annals_sources::Format;

use crate::ExcludedProjects;

/// Limits the walk up a chain of parents, which may contain a cycle.
const MAX_GENERATIONS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Admission {
    Admitted,
    Forgotten,
    Excluded,
    /// Its folder, or its parent's, is not known yet.
    Undecided,
}

pub(crate) struct SessionFilter {
    pub tombstones: Tombstones,
    exclusions: ExcludedProjects,
    sessions: Mutex<HashMap<SessionId, SessionInfo>>,
    /// Set once every file has been read, when waiting can reveal no more folders.
    is_final_round: AtomicBool,
}

#[derive(Default)]
struct SessionInfo {
    /// Whether an earlier import found it to be excluded.
    stored: Option<bool>,
    /// Whether the folder that it began in is excluded.
    folder: Option<bool>,
    parent: Option<SessionId>,
    /// Whether it has steps in a file that would name its folder, if it had one.
    stands_alone: bool,
}

impl SessionFilter {
    pub async fn load(store: &Store, exclusions: &ExcludedProjects) -> Result<Self> {
        let mut sessions = HashMap::new();
        if !exclusions.is_empty() {
            for (session, excluded) in
                import::exclusion_verdicts(store, exclusions.digest()).await?
            {
                sessions.insert(
                    session,
                    SessionInfo { stored: Some(excluded), ..SessionInfo::default() },
                );
            }
        }
        let mut tombstones = erase::tombstones(store).await?;
        annals_eventstore::import::add_withheld(store, &mut tombstones).await?;
        Ok(Self {
            tombstones,
            exclusions: exclusions.clone(),
            sessions: sessions.into(),
            is_final_round: false.into(),
        })
    }

    /// Stores the decisions, for later imports that lack the file that names a session's folder.
    pub async fn save(&self, store: &Store) -> Result<()> {
        let reached = {
            let sessions = self.sessions();
            let new = sessions.iter().filter(|(_, known)| known.stored.is_none());
            Vec::from_iter(new.filter_map(|(&id, _)| match self.decide(&sessions, id, 0) {
                Admission::Admitted => Some((id, false)),
                Admission::Excluded => Some((id, true)),
                Admission::Forgotten | Admission::Undecided => None,
            }))
        };
        if self.has_exclusions() && !reached.is_empty() {
            import::add_exclusion_verdicts(store, self.exclusions_digest(), &reached).await?;
        }
        Ok(())
    }

    pub fn exclusions_digest(&self) -> &str {
        self.exclusions.digest()
    }

    pub fn has_exclusions(&self) -> bool {
        !self.exclusions.is_empty()
    }

    /// Whether any session could be refused.
    pub fn is_active(&self) -> bool {
        self.has_exclusions() || !self.tombstones.sessions.is_empty()
    }

    pub fn start_final_round(&self) {
        self.is_final_round.store(true, Ordering::Relaxed);
    }

    pub fn is_final_round(&self) -> bool {
        self.is_final_round.load(Ordering::Relaxed)
    }

    pub fn learn(&self, format: &Format, events: &[Event]) {
        if !self.is_active() {
            return;
        }
        let mut sessions = self.sessions();
        for (index, event) in events.iter().enumerate() {
            let known = sessions.entry(event.session).or_default();
            known.stands_alone |= event.fact.is_step() && !format.folder_is_elsewhere;
            match event.fact {
                Fact::FolderEntered if known.folder.is_none() => {
                    let repository = events.get(index + 1).filter(|next| {
                        next.fact == Fact::RepositoryFound && next.session == event.session
                    });
                    let mut roots = [event].into_iter().chain(repository);
                    known.folder = Some(roots.any(|at| self.exclusions.cover(&at.content.subject)));
                }
                Fact::SessionLinked { parent, relation: Relation::SubAgent } => {
                    known.parent = Some(parent);
                }
                Fact::SubAgentStarted { child, .. } => {
                    sessions.entry(child).or_default().parent = Some(event.session);
                }
                _ => {}
            }
        }
    }

    pub fn admission(&self, session: SessionId) -> Admission {
        if self.is_active() {
            self.decide(&self.sessions(), session, 0)
        } else {
            Admission::Admitted
        }
    }

    fn decide(
        &self,
        sessions: &HashMap<SessionId, SessionInfo>,
        id: SessionId,
        depth: usize,
    ) -> Admission {
        use Admission::*;
        if self.tombstones.sessions.contains(&id) {
            return Forgotten;
        }
        let unknown = SessionInfo::default();
        let known = sessions.get(&id).unwrap_or(&unknown);
        let parent = known.parent.filter(|_| depth < MAX_GENERATIONS);
        match (parent.map(|id| self.decide(sessions, id, depth + 1)), known.stored.or(known.folder))
        {
            (Some(refused @ (Forgotten | Excluded)), _) => refused,
            (_, Some(true)) => Excluded,
            _ if !self.has_exclusions() || known.stored.is_some() => Admitted,
            (None, Some(false)) => Admitted,
            (Some(Admitted), Some(false)) => Admitted,
            (parent, folder)
                if self.is_final_round()
                    && (folder.is_some()
                        || parent.map_or(known.stands_alone, |it| it == Admitted)) =>
            {
                Admitted
            }
            _ => Undecided,
        }
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<SessionId, SessionInfo>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
