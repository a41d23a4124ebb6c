//! Decides which sessions may be stored: not those that were forgotten, nor those of an excluded
//! project, nor their sub-agents.

use std::{
    collections::HashMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use annals_domain::{Event, Fact, Relation, SessionId, tombstones::Tombstones};
use annals_eventstore::{Result, Store};
use annals_sources::Format;

use crate::Exclusions;

/// A circle of parents must end somewhere.
const MAX_GENERATIONS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admitted,
    Forgotten,
    Excluded,
    /// Its folder, or its parent's, is not known yet.
    Undecided,
}

pub(crate) struct Screen {
    pub tombstones: Tombstones,
    exclusions: Exclusions,
    sessions: Mutex<HashMap<SessionId, Known>>,
    /// Set once every file has had its say, so that nothing more is to be learnt by waiting.
    is_last_call: AtomicBool,
}

#[derive(Default)]
struct Known {
    /// Whether it is excluded, as an earlier import found.
    stored: Option<bool>,
    /// Whether the folder that it began in is excluded.
    folder: Option<bool>,
    parent: Option<SessionId>,
    /// Whether it has steps in a file that would name its folder, if it had one.
    stands_alone: bool,
}

impl Screen {
    pub async fn load(store: &Store, exclusions: &Exclusions) -> Result<Self> {
        let mut sessions = HashMap::new();
        if !exclusions.is_empty() {
            for (session, excluded) in store.screenings(exclusions.digest()).await? {
                sessions.insert(session, Known { stored: Some(excluded), ..Known::default() });
            }
        }
        let mut tombstones = store.tombstones().await?;
        crate::withheld::add_withheld(store, &mut tombstones).await?;
        Ok(Self {
            tombstones,
            exclusions: exclusions.clone(),
            sessions: sessions.into(),
            is_last_call: false.into(),
        })
    }

    /// Stores the verdicts reached, for files that come without the one that names the folder.
    pub async fn save(&self, store: &Store) -> Result<()> {
        let reached = {
            let sessions = self.sessions();
            let new = sessions.iter().filter(|(_, known)| known.stored.is_none());
            Vec::from_iter(new.filter_map(|(&id, _)| match self.judge(&sessions, id, 0) {
                Verdict::Admitted => Some((id, false)),
                Verdict::Excluded => Some((id, true)),
                Verdict::Forgotten | Verdict::Undecided => None,
            }))
        };
        if self.has_exclusions() && !reached.is_empty() {
            store.add_screenings(self.rules(), &reached).await?;
        }
        Ok(())
    }

    pub fn rules(&self) -> &str {
        self.exclusions.digest()
    }

    pub fn has_exclusions(&self) -> bool {
        !self.exclusions.is_empty()
    }

    /// Whether any session could be refused.
    pub fn is_active(&self) -> bool {
        self.has_exclusions() || !self.tombstones.sessions.is_empty()
    }

    pub fn call_last(&self) {
        self.is_last_call.store(true, Ordering::Relaxed);
    }

    pub fn is_last_call(&self) -> bool {
        self.is_last_call.load(Ordering::Relaxed)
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
                    let mut places = [event].into_iter().chain(repository);
                    known.folder =
                        Some(places.any(|at| self.exclusions.cover(&at.content.subject)));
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

    pub fn verdict(&self, session: SessionId) -> Verdict {
        if self.is_active() { self.judge(&self.sessions(), session, 0) } else { Verdict::Admitted }
    }

    fn judge(&self, sessions: &HashMap<SessionId, Known>, id: SessionId, depth: usize) -> Verdict {
        use Verdict::*;
        if self.tombstones.sessions.contains(&id) {
            return Forgotten;
        }
        let unknown = Known::default();
        let known = sessions.get(&id).unwrap_or(&unknown);
        let parent = known.parent.filter(|_| depth < MAX_GENERATIONS);
        match (parent.map(|id| self.judge(sessions, id, depth + 1)), known.stored.or(known.folder))
        {
            (Some(refused @ (Forgotten | Excluded)), _) => refused,
            (_, Some(true)) => Excluded,
            _ if !self.has_exclusions() || known.stored.is_some() => Admitted,
            (None, Some(false)) => Admitted,
            (Some(Admitted), Some(false)) => Admitted,
            (parent, folder)
                if self.is_last_call()
                    && (folder.is_some()
                        || parent.map_or(known.stands_alone, |it| it == Admitted)) =>
            {
                Admitted
            }
            _ => Undecided,
        }
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<SessionId, Known>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
