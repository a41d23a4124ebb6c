//! What a person shares from all of their machines together, and what a change to it ends.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use annals_domain::{
    SessionId, Tag, TenantId,
    team::{Access, Choice, Choices},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Grant;
use crate::secret;

/// The tag of a workspace's name, a project's name or a session's id. The server computes the same
/// in `tag_of`.
pub(crate) fn tag(person: TenantId, name: impl std::fmt::Display) -> Tag {
    let hash = secret::hash(&format!("{person}{name}"));
    Tag(Uuid::from_bytes(std::array::from_fn(|index| hash[index])))
}

/// The tags that withdraw a project. A clone that has lost its remote has only the name's last part.
pub fn project_tags(person: TenantId, project: &str) -> BTreeSet<Tag> {
    [project, last_part(project)].map(|name| tag(person, name)).into()
}

/// `shop` of `host/acme/shop`.
pub(crate) fn last_part(project: &str) -> &str {
    project.rsplit_once('/').map_or(project, |(_, last)| last)
}

/// What the server holds of one person's sessions for one organisation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    /// Whose it is.
    pub person: TenantId,
    /// What they last chose, on any device.
    pub choices: Choices,
    /// Their cards, the most recently active first.
    pub cards: Vec<OwnCard>,
    /// The open requests and grants for their sessions.
    pub grants: Vec<Grant>,
}

/// A card, as its owner sees it listed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnCard {
    /// The session.
    pub session: SessionId,
    /// Its title, unless that is withheld.
    pub title: Option<String>,
    /// Its project's name.
    pub project: String,
    /// How much of it teammates can have.
    pub access: Access,
    /// The name of the machine that sent it, which also says if that is signed out.
    pub machine: String,
    /// Whether the calling machine sent it.
    pub is_mine: bool,
    /// The workspace that let it out, if its machine said.
    pub workspace: Option<Tag>,
}

/// One project's cards.
#[derive(Debug, Serialize)]
pub struct ProjectCards<'a> {
    /// Its name.
    pub project: &'a str,
    /// The machines that sent them.
    pub machines: BTreeSet<&'a str>,
    /// The cards, which in JSON are only counted.
    #[serde(rename = "sessions", serialize_with = "count")]
    pub cards: Vec<&'a OwnCard>,
}

fn count<S: serde::Serializer>(cards: &[&OwnCard], serializer: S) -> Result<S::Ok, S::Error> {
    cards.len().serialize(serializer)
}

/// Groups cards by project, in the order of the names.
pub fn by_project(cards: &[OwnCard]) -> Vec<ProjectCards<'_>> {
    let mut groups = BTreeMap::<&str, Vec<&OwnCard>>::new();
    for card in cards {
        groups.entry(&card.project).or_default().push(card);
    }
    let projects = groups.into_iter().map(|(project, cards)| {
        let machines = cards.iter().map(|card| card.machine.as_str()).collect();
        ProjectCards { project, machines, cards }
    });
    projects.collect()
}

/// What teammates lose by a change.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LostAccess {
    /// The cards that are taken away.
    pub cards: Vec<OwnCard>,
    /// The cards that stay, but whose replay can no longer be asked for.
    pub replays: Vec<OwnCard>,
    /// The cards that stay, but without their title.
    pub titles: Vec<OwnCard>,
    /// The requests and grants that end.
    pub grants: Vec<Grant>,
}

impl LostAccess {
    /// Whether nothing is lost.
    pub fn is_empty(&self) -> bool {
        [&self.cards, &self.replays, &self.titles].into_iter().all(Vec::is_empty)
            && self.grants.is_empty()
    }

    /// Adds what was lost in another organisation.
    pub(crate) fn add(&mut self, Self { cards, replays, titles, grants }: Self) {
        self.cards.extend(cards);
        self.replays.extend(replays);
        self.titles.extend(titles);
        self.grants.extend(grants);
    }
}

impl Overview {
    /// What is left once `choice` has been made.
    pub fn after_choice(&self, choice: Choice) -> Self {
        let mut choices = self.choices.clone();
        choices.apply(choice);
        let mut after = self.limited(|card| choices.access_to(card.session));
        if !choices.titles {
            after.cards.iter_mut().for_each(|card| card.title = None);
        }
        Self { choices, ..after }
    }

    /// What is left once `tags` have been withdrawn.
    pub fn after_withdrawal(&self, tags: &BTreeSet<Tag>) -> Self {
        self.limited(|card| {
            let named = [tag(self.person, &card.project), tag(self.person, card.session)];
            let is_withdrawn = named.iter().chain(&card.workspace).any(|it| tags.contains(it));
            if is_withdrawn { Access::Off } else { card.access }
        })
    }

    /// What is left if no card has more access than `limit` gives it.
    pub(crate) fn limited(&self, limit: impl Fn(&OwnCard) -> Access) -> Self {
        let mut after = self.clone();
        after.cards.retain_mut(|card| {
            card.access = card.access.min(limit(card));
            card.access > Access::Off
        });
        let lowered = self.cards.iter().filter(|card| limit(card) < Access::FullReplay);
        let lowered = HashSet::<_>::from_iter(lowered.map(|card| card.session));
        after.grants.retain(|grant| !lowered.contains(&grant.session));
        after
    }

    /// What is in this, and not in `later`.
    pub fn lost_in(&self, later: &Self) -> LostAccess {
        let left = HashMap::<_, _>::from_iter(later.cards.iter().map(|card| (card.session, card)));
        let open = HashSet::<_>::from_iter(later.grants.iter().map(|grant| grant.id));
        let cards = |is_lost: fn(&OwnCard, Option<&OwnCard>) -> bool| {
            let lost = self.cards.iter().filter(|it| is_lost(it, left.get(&it.session).copied()));
            lost.cloned().collect()
        };
        LostAccess {
            cards: cards(|_, now| now.is_none()),
            replays: cards(|was, now| now.is_some_and(|now| now.access < was.access)),
            titles: cards(|was, now| {
                was.title.is_some() && now.is_some_and(|now| now.title.is_none())
            }),
            grants: self.grants.iter().filter(|it| !open.contains(&it.id)).cloned().collect(),
        }
    }
}
