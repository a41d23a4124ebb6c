//! People, devices, members and invites, as the server lists them.
#![expect(missing_docs, reason = "the fields are the columns that the commands print")]

use annals_domain::{OrganisationId, SessionId, TenantId, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Error, Result};

/// A member's rank. No rank gives access to anyone's history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Member,
    /// Invites and removes members.
    Admin,
    /// Also appoints and removes admins and owners.
    Owner,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Member, Self::Admin, Self::Owner];

    pub fn name(self) -> &'static str {
        match self {
            Self::Member => "member",
            Self::Admin => "admin",
            Self::Owner => "owner",
        }
    }

    /// Whether this rank may appoint, invite or remove someone of the `other`.
    pub fn can_manage(self, other: Self) -> bool {
        self == Self::Owner || self > other
    }
}

/// The caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Me {
    pub person: TenantId,
    pub email: String,
    pub name: String,
    /// The device that is calling.
    pub device: Uuid,
    /// Never empty: whoever belongs nowhere is not signed in.
    pub organisations: Vec<Membership>,
    /// The requests for replays that await the caller's answer.
    pub waiting: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Membership {
    pub organisation: OrganisationId,
    pub name: String,
    pub role: Role,
}

impl Me {
    /// The organisation that has this name or id; without one, the only one.
    pub fn organisation(&self, name: Option<&str>) -> Result<&Membership> {
        let all = self.organisations.iter().map(|it| (it.organisation, it.name.as_str(), it));
        pick_organisation(all.collect(), name)
    }
}

pub(crate) fn pick_organisation<T>(
    mut all: Vec<(OrganisationId, &str, T)>,
    name: Option<&str>,
) -> Result<T> {
    let known = Vec::from_iter(all.iter().map(|(_, name, _)| *name)).join(", ");
    if let Some(name) = name.map(|name| name.trim().to_lowercase()) {
        all.retain(|(id, known, _)| known.to_lowercase() == name || id.to_string() == name);
    }
    match (all.pop(), name) {
        (Some((.., only)), _) if all.is_empty() => Ok(only),
        (_, Some(name)) => Err(Error::Refused(
            404,
            format!("You belong to no organisation called {name}. Yours: {known}"),
        )),
        (_, None) => {
            Err(Error::invalid(format!("Say which organisation with --organisation: {known}")))
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub device: Uuid,
    pub name: String,
    /// False for a browser.
    pub is_machine: bool,
    pub is_current: bool,
    pub public_key: Option<String>,
    pub created_at: Timestamp,
    pub seen_at: Timestamp,
    /// When the server last kept a seal of its history.
    pub sealed_at: Option<Timestamp>,
    /// Set if that history was ever found rewritten.
    pub fault: Option<String>,
    pub fault_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub person: TenantId,
    pub name: String,
    pub email: String,
    pub role: Role,
    pub joined_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invite {
    pub invite: Uuid,
    pub role: Role,
    pub email: Option<String>,
    pub uses: i32,
    pub max_uses: i32,
    pub expires_at: Timestamp,
    /// `open`, `used`, `expired` or `revoked`.
    pub state: String,
}

/// An event of an organisation's log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OrganisationEvent {
    pub position: i64,
    pub at: Timestamp,
    /// Such as `member_joined` or `replay_viewed`.
    pub kind: String,
    /// An address; none for the operator, or the passing of time.
    pub actor: Option<String>,
    /// The other person concerned.
    pub subject: Option<String>,
    pub role: Option<Role>,
    pub session: Option<SessionId>,
    /// That session's title, while it is shared.
    pub title: Option<String>,
}

impl OrganisationEvent {
    /// The event as a sentence, without its session.
    pub fn describe(&self) -> String {
        let actor = self.actor.as_deref().unwrap_or("The operator");
        let subject = self.subject.as_deref().unwrap_or_default();
        let role = self.role.map_or("", Role::name);
        match self.kind.as_str() {
            "organisation_created" => "The organisation was created".into(),
            "member_joined" => format!("{actor} joined as {role}"),
            "member_left" => format!("{actor} left"),
            "member_removed" => format!("{actor} removed {subject}"),
            "role_changed" => format!("{actor} made {subject} {role}"),
            "invite_created" => format!("{actor} made an invite for the role {role}"),
            "invite_revoked" => format!("{actor} revoked an invite"),
            "replay_requested" => format!("{actor} asked {subject} for a replay"),
            "replay_approved" => format!("{actor} approved the request of {subject}"),
            "replay_offered" => format!("{actor} offered {subject} a replay"),
            "replay_denied" => format!("{actor} denied the request of {subject}"),
            "replay_revoked" => format!("{actor} revoked the grant to {subject}"),
            "replay_replaced" => format!("{actor} replaced the grant to {subject}"),
            "replay_withdrawn" => format!("{actor} ended a request or grant with {subject}"),
            "replay_expired" => format!("The grant to {subject} expired"),
            "replay_viewed" => format!("{actor} viewed a replay of {subject}"),
            other => format!("{actor}: {other}"),
        }
    }
}
