//! Replaces the cards of the sessions that were folded.

use std::collections::HashMap;

use annals_domain::{SessionId, TenantId};
use annals_eventstore::{
    Result, row_struct,
    sql::{self, CopyIn, Transaction},
};
use uuid::Uuid;

use super::{Card, projects::share_projects};

row_struct! {
    /// What a session's project, and those of others, are worked out from.
    #[derive(Clone, PartialEq)]
    pub(super) struct Placement {
        pub own_project: Option<String>,
        pub repository_name: Option<String>,
        pub parent: Option<SessionId>,
        pub relation: Option<i16>,
    }
}

row_struct! {
    struct PreviousCard {
        session: SessionId,
        fold_id: Option<Uuid>,
        project: Option<String>,
    }
}

pub(crate) struct CardWriter {
    tenant: TenantId,
    previous: HashMap<SessionId, (PreviousCard, Placement)>,
    new: Vec<(SessionId, Uuid, Card)>,
}

impl CardWriter {
    /// Deletes the cards of `sessions`.
    pub async fn replacing(
        db: &Transaction<'_>,
        tenant: TenantId,
        sessions: &[SessionId],
    ) -> Result<Self> {
        let delete = "delete from sessions where tenant = $1 and session = any($2)
            returning session, fold_id, project, own_project, repository_name, parent, relation";
        let rows = sql::query(db, delete, &[&tenant, &sessions]).await?;
        let previous = rows.all::<PreviousCard>()?.into_iter().zip(rows.all()?);
        let previous =
            previous.map(|(card, placement)| (card.session, (card, placement))).collect();
        Ok(Self { tenant, previous, new: Vec::new() })
    }

    /// The id that [`Self::add`] returned when `session` was last folded.
    pub fn previous_fold(&self, session: SessionId) -> Option<Uuid> {
        self.previous.get(&session)?.0.fold_id
    }

    /// Adds a card, and returns a new id for the fold that gave it.
    pub fn add(&mut self, session: SessionId, card: Card) -> Uuid {
        let fold = Uuid::new_v4();
        self.new.push((session, fold, card));
        fold
    }

    pub async fn write(mut self, db: &Transaction<'_>) -> Result<()> {
        let mut copy = CopyIn::start(db, "sessions", Card::COLUMNS).await?;
        let mut moved = Vec::new();
        for (session, fold, card) in self.new.iter().filter(|(.., card)| card.has_started()) {
            let placement = card.placement();
            let project = match self.previous.remove(session) {
                Some((previous, was)) if was == placement => previous.project,
                _ => {
                    moved.push(*session);
                    placement.own_project
                }
            };
            card.write(&mut copy, &[&self.tenant, session, fold, &project]).await?;
        }
        copy.finish().await?;
        moved.extend(self.previous.into_keys());
        if moved.is_empty() { Ok(()) } else { share_projects(db, self.tenant, moved).await }
    }
}
