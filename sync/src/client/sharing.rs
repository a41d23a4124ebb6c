//! Makes what the server holds for an organisation match this machine's sharing plan.

use std::collections::{BTreeSet, HashMap, HashSet};

use annals_config::{
    Paths,
    team::{Account, Approval, Sharing},
};
use annals_domain::{
    OrganisationId, Position, Relation, SessionId, TenantId,
    team::{Access, SharedSession},
};
use annals_eventstore::erase;
use annals_projections::sessions;
use serde::Serialize;
use uuid::Uuid;

use super::{
    Client, Remote, ReplayCopy, SyncReport, SyncScope, UnsentSession, account, cards::SharingPlan,
    change_account, remote_changes,
};
use crate::{
    Error, Result,
    wire::{
        Action, Card, Grant, GrantState, MAX_CARDS, Me, Overview, PublishedCard, pick_organisation,
        tag,
    },
};

/// Everything that may leave this machine without a further approval.
#[derive(Serialize)]
pub struct Preview {
    /// The events that go to the person's own history, which nobody else can read; none if that is off.
    pub history: Option<Vec<UnsentSession>>,
    /// The cards that each organisation gets, by its name.
    pub cards: std::collections::BTreeMap<String, Vec<Card>>,
}

/// Who is to get a replay.
#[derive(Clone, Copy, Debug)]
pub struct Recipient {
    /// The teammate.
    pub reader: TenantId,
    /// Their request, unless this is an offer.
    pub request: Option<Uuid>,
}

/// The organisation that has this name or id, or the only one, as this machine last knew it.
pub fn organisation(paths: &Paths, name: Option<&str>) -> Result<(OrganisationId, Sharing)> {
    let all = account(paths)?.organisations;
    pick_organisation(
        all.iter().map(|(id, it)| (*id, it.name.as_str(), (*id, it.clone()))).collect(),
        name,
    )
}

/// Brings the account's list of organisations up to date, and returns the account.
pub fn note_organisations(paths: &Paths, me: &Me) -> Result<Account> {
    change_account(paths, |account| {
        account
            .organisations
            .retain(|known, _| me.organisations.iter().any(|it| it.organisation == *known));
        for membership in &me.organisations {
            account
                .organisations
                .entry(membership.organisation)
                .or_default()
                .name
                .clone_from(&membership.name);
        }
        account.clone()
    })
}

/// Changes what this machine shares with an organisation. The next round acts on it.
pub(super) fn change_sharing<T>(
    paths: &Paths,
    organisation: OrganisationId,
    change: impl FnOnce(&mut Sharing) -> T,
) -> Result<T> {
    change_account(paths, |account| account.organisations.get_mut(&organisation).map(change))?
        .ok_or_else(|| Error::Refused(404, "You belong to no such organisation".into()))
}

/// Sends the actions that could take access away. Before the first one it saves the overview, so
/// that the round can report what was lost.
struct LossTracker<'a> {
    remote: &'a Remote,
    organisation: OrganisationId,
    before: Option<Overview>,
}

impl LossTracker<'_> {
    async fn act(&mut self, action: &Action) -> Result<()> {
        if self.before.is_none() {
            self.before = Some(self.remote.overview(self.organisation).await?);
        }
        self.remote.act(action).await.map(drop)
    }
}

impl Client {
    pub(super) fn sharing(&self, organisation: OrganisationId) -> Result<Sharing> {
        change_sharing(&self.paths, organisation, |sharing| sharing.clone())
    }

    /// Does the part of a round that is about organisations.
    pub async fn share_now(&self) -> Result<SyncReport> {
        let (_lock, remote, mut round) =
            (self.lock_sync().await?, Remote::of(&self.paths)?, SyncReport::default());
        let me = remote.get("me", &()).await?;
        for organisation in note_organisations(&self.paths, &me)?.organisations.into_keys() {
            self.share(&remote, organisation, SyncScope::Sharing, &mut round).await?;
        }
        Ok(round)
    }

    /// `session`, or if it is a sub-agent the session that it is shared with.
    pub async fn shared_as(&self, mut session: SessionId) -> Result<SessionId> {
        let mut seen = HashSet::new();
        while let Some(card) = sessions::cards(&self.store, &[session]).await?.pop()
            && let Some((parent, Relation::SubAgent)) = card.parent.filter(|_| seen.insert(session))
        {
            session = parent;
        }
        Ok(session)
    }

    /// What would leave this machine. It needs no connection.
    pub async fn preview(&self) -> Result<Preview> {
        let (account, mut cards) = (account(&self.paths)?, std::collections::BTreeMap::new());
        for sharing in account.organisations.into_values() {
            cards.insert(sharing.name, self.cards(&self.plan(&sharing.policy).await?).await?);
        }
        let history = if account.syncs_history { Some(self.pending().await?) } else { None };
        Ok(Preview { history, cards })
    }

    /// What approving a replay of `session` would send, if the policy allows one.
    pub async fn outgoing(
        &self,
        organisation: OrganisationId,
        session: SessionId,
        through: Option<Position>,
    ) -> Result<ReplayCopy> {
        let head = self.store.head().await?;
        let Sharing { name, policy, .. } = self.sharing(organisation)?;
        let planned = self.plan(&policy).await?;
        let (short, refusal) =
            (&session.to_string()[..8], |why: String| Err(Error::Refused(403, why)));
        match planned.replayable(session) {
            Some(release) => {
                self.copy_of(release, through.unwrap_or(head).min(head), Vec::new()).await
            }
            None if planned.sessions.get(&session).is_none_or(|it| it.forgotten) => {
                refusal(format!(
                    "Session {short} is not on this machine. Answer on the one that recorded it"
                ))
            }
            None if policy.access_to(session) < Access::FullReplay => refusal(format!(
                "{name} is not allowed a replay of session {short}. `annals share session {short} full_replay` allows one"
            )),
            None => refusal(format!(
                "Session {short} is not in an allowed workspace. `annals share allow FOLDER` adds one"
            )),
        }
    }

    /// Lets a teammate have `outgoing`, which its owner has seen, for some hours or for good. Returns
    /// the grant, and the id under which it can be replayed on the server.
    pub async fn approve(
        &self,
        organisation: OrganisationId,
        outgoing: ReplayCopy,
        Recipient { reader, request }: Recipient,
        hours: Option<i32>,
    ) -> Result<(Uuid, SessionId)> {
        let (_lock, remote, session) =
            (self.lock_sync().await?, Remote::of(&self.paths)?, outgoing.parts[0]);
        // An offer may be the first that the server hears of the session.
        self.share(&remote, organisation, SyncScope::Sharing, &mut SyncReport::default()).await?;
        let planned = self.plan(&self.sharing(organisation)?.policy).await?;
        let is_whole =
            |it: &SharedSession| outgoing.parts.iter().all(|part| it.parts.contains(part));
        if !planned.replayable(session).is_some_and(is_whole) {
            let reason = "That replay was withdrawn meanwhile, so nothing was sent. `annals share` shows what you share now";
            return Err(Error::Refused(409, reason.into()));
        }
        let action = match request {
            None => Action::Approve { organisation, session, reader, hours },
            Some(request) => {
                let grants: Vec<Grant> = remote.get("grants", &()).await?;
                let shown = (request, session, reader);
                if !grants.iter().any(|it| (it.id, it.session, it.reader) == shown) {
                    let reason = "There is no such request for that session, so nothing was sent";
                    return Err(Error::Refused(404, reason.into()));
                }
                Action::ApproveRequest { request, hours }
            }
        };
        let grant = remote.act(&action).await?.id.unwrap_or_default();
        let approval = Approval {
            session,
            parts: outgoing.parts.clone(),
            through: outgoing.through,
            digest: outgoing.digest.clone(),
            checked: Position::ZERO,
            withheld: outgoing.withheld.clone(),
        };
        change_sharing(&self.paths, organisation, |sharing| {
            sharing.approvals.insert(grant, approval)
        })?;
        Ok((grant, self.upload_copy(&remote, grant, outgoing).await?))
    }

    pub(super) async fn share(
        &self,
        remote: &Remote,
        organisation: OrganisationId,
        scope: SyncScope,
        round: &mut SyncReport,
    ) -> Result<()> {
        let mut tracker = LossTracker { remote, organisation, before: None };
        // First, so that a choice made here while offline cannot undo a withdrawal made elsewhere.
        let (mut sharing, mut published) =
            remote_changes::catch_up(&self.paths, remote, organisation).await?;
        if sharing.has_unsent() {
            self.send_changes(&mut tracker, &sharing).await?;
            (sharing, published) =
                remote_changes::catch_up(&self.paths, remote, organisation).await?;
        }
        if !(sharing.policy.workspaces.is_empty()
            && published.is_empty()
            && sharing.approvals.is_empty())
        {
            let planned = self.plan(&sharing.policy).await?;
            let heard = sharing.heard.unwrap_or(0);
            self.update_cards(&mut tracker, &planned, &published, heard, round).await?;
            self.update_copies(&mut tracker, &sharing, &planned, scope).await?;
        }
        if let Some(before) = tracker.before {
            let ended = before.lost_in(&remote.overview(organisation).await?);
            round.withdrawn += ended.cards.len();
            round.ended.add(ended);
        }
        Ok(())
    }

    /// Tells the server of the choices and withdrawals that were made here.
    async fn send_changes(&self, tracker: &mut LossTracker<'_>, sharing: &Sharing) -> Result<()> {
        let (organisation, tags) = (tracker.organisation, &sharing.unsent_withdrawals);
        if !tags.is_empty() {
            tracker.act(&Action::Withdraw { organisation, tags: tags.clone() }).await?;
            change_sharing(&self.paths, organisation, |it| {
                it.unsent_withdrawals.retain(|tag| !tags.contains(tag));
            })?;
        }
        while let Some(&choice) = self.sharing(organisation)?.unsent.first() {
            tracker.act(&Action::Choose { organisation, choice }).await?;
            change_sharing(&self.paths, organisation, |it| {
                if it.unsent.first() == Some(&choice) {
                    it.unsent.remove(0);
                }
            })?;
        }
        Ok(())
    }

    /// Withdraws the cards that the plan no longer allows, and sends those that are new or changed.
    async fn update_cards(
        &self,
        tracker: &mut LossTracker<'_>,
        planned: &SharingPlan,
        published: &[PublishedCard],
        heard: i64,
        round: &mut SyncReport,
    ) -> Result<()> {
        let (organisation, mut cards) = (tracker.organisation, self.cards(planned).await?);
        // By tag, so that another machine that still has the session does not send its card again.
        let sessions = published.iter().map(|it| it.session);
        let forgotten =
            sessions.filter(|id| planned.sessions.get(id).is_some_and(|it| it.forgotten));
        let tags = BTreeSet::from_iter(forgotten.map(|session| tag(planned.person, session)));
        if !tags.is_empty() {
            tracker.act(&Action::Withdraw { organisation, tags }).await?;
        }
        let released = HashSet::<_>::from_iter(cards.iter().map(|card| card.session));
        let gone = published.iter().filter(|it| it.is_mine && !released.contains(&it.session));
        let withdrawn = Vec::from_iter(gone.map(|it| it.session));
        if !withdrawn.is_empty() {
            tracker
                .act(&Action::Publish { organisation, cards: Vec::new(), withdrawn, heard })
                .await?;
        }

        // A card that another of the person's machines sent is left to that machine, unless ours
        // has more.
        let published = HashMap::<_, _>::from_iter(published.iter().map(|it| (it.session, it)));
        cards.retain(|card| {
            published.get(&card.session).is_none_or(|old| {
                let is_better = (old.access, old.steps) < (card.access, card.steps);
                old.digest != card.digest && (old.is_mine || old.digest.is_empty() || is_better)
            })
        });
        round.published += cards.len();
        for cards in cards.chunks(MAX_CARDS) {
            let (cards, withdrawn) = (cards.into(), Vec::new());
            tracker.remote.act(&Action::Publish { organisation, cards, withdrawn, heard }).await?;
        }
        Ok(())
    }

    /// Ends the grants that the plan no longer allows, and replaces the copies that an erasure has
    /// changed or that never arrived.
    async fn update_copies(
        &self,
        tracker: &mut LossTracker<'_>,
        sharing: &Sharing,
        planned: &SharingPlan,
        scope: SyncScope,
    ) -> Result<()> {
        if sharing.approvals.is_empty() {
            return Ok(());
        }
        let (remote, organisation) = (tracker.remote, tracker.organisation);
        let grants = remote.get::<Vec<Grant>>("grants", &()).await?;
        // A copy may hold a value that has only now been recognised as a secret.
        let last_secret = annals_projections::last_secret_learned(&self.store).await?;
        let last_erasure = erase::last_position(&self.store).await?.max(last_secret);
        for (&grant, approval) in &sharing.approvals {
            let state = grants
                .iter()
                .find(|it| it.id == grant)
                .map(|it| it.state)
                .filter(|state| state.is_open());
            let kept = match (state, planned.replayable(approval.session)) {
                (None, _) => None,
                (Some(_), None) => tracker.act(&Action::End { grant }).await.map(|()| None)?,
                (Some(state), Some(release)) => {
                    let mut release = release.clone();
                    release.parts.retain(|part| approval.parts.contains(part));
                    let is_there = state == GrantState::Granted;
                    if is_there
                        && release.parts == approval.parts
                        && approval.checked == last_erasure
                        && scope < SyncScope::Everything
                    {
                        continue;
                    }
                    let outgoing =
                        self.copy_of(&release, approval.through, approval.withheld.clone()).await?;
                    let kept = Approval {
                        parts: release.parts,
                        digest: outgoing.digest.clone(),
                        checked: last_erasure,
                        withheld: outgoing.withheld.clone(),
                        ..approval.clone()
                    };
                    if !is_there || kept.digest != approval.digest {
                        self.upload_copy(remote, grant, outgoing).await?;
                    }
                    Some(kept)
                }
            };
            change_sharing(&self.paths, organisation, |sharing| match kept {
                Some(approval) => sharing.approvals.insert(grant, approval),
                None => sharing.approvals.remove(&grant),
            })?;
        }
        Ok(())
    }
}

impl SharingPlan {
    fn replayable(&self, session: SessionId) -> Option<&SharedSession> {
        self.releases.iter().find(|it| it.session() == session && it.access == Access::FullReplay)
    }
}
