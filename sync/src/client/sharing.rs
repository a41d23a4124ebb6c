//! Brings what an organisation has of this machine into line with the sharing plan.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use annals_config::{
    Paths,
    team::{Account, Approval, Sharing},
};
use annals_domain::{
    OrganisationId, Relation, SessionId, TenantId,
    team::{Access, Choice, Release},
};
use annals_projections::sessions;
use serde::Serialize;
use uuid::Uuid;

use super::{
    Client, Effort, Outgoing, Pending, Remote, Round, account,
    cards::{Planned, resolve_links},
    change_account,
};
use crate::{
    Error, Result,
    wire::{
        Action, Card, Grant, GrantState, MAX_CARDS, Me, Published, TeamQuery, pick_organisation,
    },
};

/// Everything that may leave this machine without a further approval.
#[derive(Serialize)]
pub struct Preview {
    /// The events that go to the person's own history, which nobody else can read; none if that is off.
    pub history: Option<Vec<Pending>>,
    /// The cards that each organisation gets, by its name.
    pub cards: std::collections::BTreeMap<String, Vec<Card>>,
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

impl Client {
    /// Changes what this machine shares with an organisation. The next round acts on it.
    pub fn change_sharing<T>(
        &self,
        organisation: OrganisationId,
        change: impl FnOnce(&mut Sharing) -> T,
    ) -> Result<T> {
        let changed = change_account(&self.paths, |account| {
            account.organisations.get_mut(&organisation).map(change)
        })?;
        changed.ok_or_else(|| Error::Refused(404, "You belong to no such organisation".into()))
    }

    /// Makes a choice. It holds here at once, and elsewhere once a round has told the server.
    pub fn choose(&self, organisation: OrganisationId, choice: Choice) -> Result<()> {
        self.change_sharing(organisation, |sharing| {
            sharing.policy.choices.apply(choice);
            sharing.policy.ceiling.apply(choice);
            sharing.unsent.push(choice);
        })
    }

    /// Adds an allowed workspace, and returns it as it is stored.
    pub fn allow(&self, organisation: OrganisationId, folder: &str) -> Result<String> {
        let resolved = workspace(folder)?;
        if !Path::new(&resolved).is_dir() {
            return Err(Error::invalid(format!(
                "there is no folder {resolved}. Give one that exists on this machine"
            )));
        }
        self.change_sharing(organisation, |Sharing { policy, .. }| {
            if !policy.workspaces.contains(&resolved) {
                policy.workspaces.push(resolved.clone());
            }
        })?;
        Ok(resolved)
    }

    /// Removes one.
    pub fn disallow(&self, organisation: OrganisationId, folder: &str) -> Result<String> {
        let resolved = workspace(folder)?;
        self.change_sharing(organisation, |Sharing { policy, .. }| {
            let known = policy.workspaces.iter().position(|it| *it == resolved || it == folder);
            known.map(|index| policy.workspaces.remove(index)).ok_or_else(|| Error::invalid(format!(
                "{resolved} is not itself an allowed workspace. `annals share` lists them, and `annals share session` holds one session back"
            )))
        })?
    }

    /// Does the part of a round that is about organisations.
    pub async fn share_now(&self) -> Result<Round> {
        let (_turn, remote, mut round) =
            (self.turn().await?, Remote::of(&self.paths)?, Round::default());
        let me = remote.get("me", &()).await?;
        for organisation in note_organisations(&self.paths, &me)?.organisations.into_keys() {
            self.share(&remote, organisation, Effort::Sharing, &mut round).await?;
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

    /// What would leave. It needs no connection.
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
        through: Option<i64>,
    ) -> Result<Outgoing> {
        let head = self.store.head().await?;
        let Sharing { name, policy, .. } =
            self.change_sharing(organisation, |sharing| sharing.clone())?;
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
                "{name} may have no replay of session {short}. `annals share session {short} full_replay` allows one"
            )),
            None => refusal(format!(
                "Session {short} is in no allowed workspace. `annals share allow FOLDER` adds one"
            )),
        }
    }

    /// Lets `reader` have `outgoing`, which its owner has seen, for some hours or for good. Returns
    /// the grant, and the id under which it can be replayed on the server.
    pub async fn approve(
        &self,
        organisation: OrganisationId,
        outgoing: Outgoing,
        reader: TenantId,
        hours: Option<i32>,
    ) -> Result<(Uuid, SessionId)> {
        let (_turn, remote, session) =
            (self.turn().await?, Remote::of(&self.paths)?, outgoing.parts[0]);
        // An offer may be the first that the server hears of the session.
        self.share(&remote, organisation, Effort::Sharing, &mut Round::default()).await?;
        let approved =
            remote.act(&Action::Approve { organisation, session, reader, hours }).await?;
        let grant = approved.id.unwrap_or_default();
        let approval = Approval {
            session,
            parts: outgoing.parts.clone(),
            through: outgoing.through,
            digest: outgoing.digest.clone(),
            checked: 0,
            withheld: outgoing.withheld.clone(),
        };
        self.change_sharing(organisation, |sharing| sharing.approvals.insert(grant, approval))?;
        Ok((grant, self.upload_copy(&remote, grant, outgoing).await?))
    }

    pub(super) async fn share(
        &self,
        remote: &Remote,
        organisation: OrganisationId,
        effort: Effort,
        round: &mut Round,
    ) -> Result<()> {
        while let Some(choice) =
            self.change_sharing(organisation, |it| it.unsent.first().copied())?
        {
            remote.act(&Action::Choose { organisation, choice }).await?;
            self.change_sharing(organisation, |it| {
                it.unsent.drain(..it.unsent.len().min(1)).count()
            })?;
        }
        let query =
            TeamQuery { organisation: Some(organisation.to_string()), ..TeamQuery::default() };
        let Published { choices, cards: published } = remote.get("published", &query).await?;
        let sharing = self.change_sharing(organisation, |sharing| {
            sharing.policy.ceiling = choices;
            sharing.unsent.iter().for_each(|choice| sharing.policy.ceiling.apply(*choice));
            sharing.clone()
        })?;
        if sharing.policy.workspaces.is_empty()
            && published.is_empty()
            && sharing.approvals.is_empty()
        {
            return Ok(());
        }

        let planned = self.plan(&sharing.policy).await?;
        let mut cards = self.cards(&planned).await?;
        let released = HashSet::<_>::from_iter(cards.iter().map(|card| card.session));
        // What another of the person's machines sent is that one's to keep up, unless we know better.
        let is_forgotten = |session| planned.sessions.get(session).is_some_and(|it| it.forgotten);
        let gone = published.iter().filter(|it| {
            !released.contains(&it.session) && (it.is_mine || is_forgotten(&it.session))
        });
        let withdrawn = Vec::from_iter(gone.map(|it| it.session));
        let published = HashMap::<_, _>::from_iter(published.iter().map(|it| (it.session, it)));
        cards.retain(|card| {
            published.get(&card.session).is_none_or(|old| {
                old.digest != card.digest
                    && (old.is_mine || old.digest.is_empty() || old.steps < card.steps)
            })
        });

        (round.published, round.withdrawn) =
            (round.published + cards.len(), round.withdrawn + withdrawn.len());
        if !withdrawn.is_empty() {
            remote.act(&Action::Publish { organisation, cards: Vec::new(), withdrawn }).await?;
        }
        for cards in cards.chunks(MAX_CARDS) {
            remote
                .act(&Action::Publish { organisation, cards: cards.into(), withdrawn: Vec::new() })
                .await?;
        }
        self.keep_copies(remote, organisation, &sharing, &planned, effort).await
    }

    /// Ends the grants that the plan no longer allows, and replaces the copies that an erasure has
    /// changed or that never arrived.
    async fn keep_copies(
        &self,
        remote: &Remote,
        organisation: OrganisationId,
        sharing: &Sharing,
        planned: &Planned,
        effort: Effort,
    ) -> Result<()> {
        if sharing.approvals.is_empty() {
            return Ok(());
        }
        let grants = remote.get::<Vec<Grant>>("grants", &()).await?;
        // A copy may hold a value that has only now been recognised as a secret.
        let last_secret = annals_projections::last_secret_learned(&self.store).await?;
        let last_erasure = self.store.last_erasure().await?.max(last_secret);
        for (&grant, approval) in &sharing.approvals {
            let state = grants
                .iter()
                .find(|it| it.id == grant)
                .map(|it| it.state)
                .filter(|state| state.is_open());
            let kept = match (state, planned.replayable(approval.session)) {
                (None, _) => None,
                (Some(_), None) => remote.act(&Action::End { grant }).await.map(|_| None)?,
                (Some(state), Some(release)) => {
                    let mut release = release.clone();
                    release.parts.retain(|part| approval.parts.contains(part));
                    let is_there = state == GrantState::Granted;
                    if is_there
                        && release.parts == approval.parts
                        && approval.checked == last_erasure
                        && effort < Effort::Everything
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
            self.change_sharing(organisation, |sharing| match kept {
                Some(approval) => sharing.approvals.insert(grant, approval),
                None => sharing.approvals.remove(&grant),
            })?;
        }
        Ok(())
    }
}

fn workspace(folder: &str) -> Result<String> {
    let given = Path::new(folder.trim());
    let in_home =
        given.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let whole = std::path::absolute(in_home.as_deref().unwrap_or(given))
        .map_err(|_| Error::invalid("name a folder"))?;
    Ok(resolve_links(&whole).to_string_lossy().into())
}

impl Planned {
    fn replayable(&self, session: SessionId) -> Option<&Release> {
        self.releases.iter().find(|it| it.session() == session && it.access == Access::FullReplay)
    }
}
