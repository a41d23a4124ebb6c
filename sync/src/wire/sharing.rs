//! Cards, grants, copies and the team's reports.
#![expect(missing_docs, reason = "the fields are the columns that the commands print")]

use std::collections::BTreeSet;

use annals_domain::{
    OrganisationId, SessionId, StepNumber, Tag, TenantId, Timestamp, Tokens,
    team::{Access, Choice, Choices},
};
use annals_eventstore::{DeviceKey, is_signed, replica::StreamHead};
use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A machine sends its cards in parts of this many.
pub(crate) const MAX_CARDS: usize = 500;

/// All that teammates learn of a session and its sub-agents without a grant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Card {
    pub session: SessionId,
    /// Of the other fields.
    pub digest: String,
    pub access: Access,
    pub agent: String,
    pub title: Option<String>,
    pub project: String,
    pub branch: Option<String>,
    pub models: Vec<String>,
    pub status: String,
    pub steps: i64,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub days: Vec<Day>,
    /// The allowed workspace that admits it. Only its owner gets this back.
    pub workspace: Option<Tag>,
}

/// A session's use of one model on one day, by UTC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Day {
    pub day: NaiveDate,
    pub model: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// A session counts on its first day, under the model that it used most then.
    pub sessions: i64,
    pub prompts: i64,
    pub tool_calls: i64,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// By the default policy.
    pub risky_commands: i64,
    /// At the prices that the member's machine knows.
    pub cost_usd: f64,
    /// Whether the cost leaves out use that has no price, or was not recorded.
    pub is_partial: bool,
}

/// What the server holds of a member's sharing, for their machine to compare with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Published {
    pub choices: Choices,
    pub cards: Vec<PublishedCard>,
    /// What their other devices have changed since the machine last asked, in order.
    pub changes: Vec<SharingChange>,
    /// The number of the latest change, after which to ask the next time.
    pub heard: i64,
}

/// A choice, or else a withdrawal of whatever has one of the tags.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharingChange {
    pub number: i64,
    pub choice: Option<Choice>,
    pub tags: BTreeSet<Tag>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublishedCard {
    pub session: SessionId,
    pub digest: String,
    pub access: Access,
    pub steps: i64,
    /// Whether the calling machine sent it.
    pub is_mine: bool,
}

/// Narrows a team report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TeamQuery {
    /// Its name or id.
    pub organisation: Option<String>,
    /// A member's address or name.
    pub person: Option<String>,
    /// A project's whole name, or its last part.
    pub project: Option<String>,
    /// Part of a model's name.
    pub model: Option<String>,
    /// `7d`, `2026-03-01` and so on. Days are those of UTC.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The start of a session's id.
    pub session: Option<String>,
    /// What to search for.
    pub q: Option<String>,
    /// 0 means as many as the server gives at once.
    pub limit: Option<u32>,
    pub skip: Option<u32>,
}

/// A teammate's session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedSession {
    pub owner: TenantId,
    pub owner_name: String,
    pub session: SessionId,
    pub access: Access,
    pub agent: String,
    pub title: Option<String>,
    pub project: String,
    pub branch: Option<String>,
    pub models: Vec<String>,
    pub status: String,
    pub steps: i64,
    pub started_at: Timestamp,
    pub updated_at: Timestamp,
    pub figures: Figures,
    /// How the caller's latest request or grant stands.
    pub grant: Option<GrantState>,
    /// The id under which the caller can replay it on the server.
    pub replay: Option<SessionId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SharedSessions {
    /// The most recently active first.
    pub items: Vec<SharedSession>,
    pub more: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TeamUsage {
    pub totals: Figures,
    /// By day for up to three months, and otherwise by month; the earliest first.
    pub periods: Vec<UsageGroup>,
    /// These three have the costliest first.
    pub people: Vec<UsageGroup>,
    pub projects: Vec<UsageGroup>,
    pub models: Vec<UsageGroup>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageGroup {
    /// What filters take: for a person, their address.
    pub key: String,
    pub label: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TeamSearch {
    /// Those whose title, project or branch matches.
    pub sessions: Vec<SharedSession>,
    /// Steps of the replays that the caller may read, the newest first.
    pub hits: Vec<TeamHit>,
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TeamHit {
    pub owner_name: String,
    pub title: String,
    pub replay: SessionId,
    pub step: StepNumber,
    pub at: Timestamp,
    pub snippet: String,
    /// The bytes of the snippet that match.
    pub matched: std::ops::Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GrantState {
    Requested,
    /// The owner's machine has yet to upload the copy, or a cleaned one.
    Approved,
    Granted,
    Denied,
    Revoked,
    Expired,
    /// The reader gave it up, or the session is no longer shared.
    Withdrawn,
    /// By a later copy.
    Replaced,
}

impl GrantState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Requested | Self::Approved | Self::Granted)
    }
}

/// A request for a replay or an offer of one, and what became of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub id: Uuid,
    pub organisation: OrganisationId,
    pub owner: TenantId,
    pub owner_name: String,
    pub reader: TenantId,
    pub reader_name: String,
    pub reader_email: String,
    /// Whether the caller is the owner.
    pub is_incoming: bool,
    pub session: SessionId,
    pub title: Option<String>,
    pub note: String,
    pub state: GrantState,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// While it is granted: the log that holds the copy, and the session's id there.
    pub copy: Option<TenantId>,
    pub replay: Option<SessionId>,
    pub certificate: Option<Certificate>,
}

/// An owner's signed statement of what a copy holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Certificate {
    /// A [`CopyStatement`], as the JSON that was signed.
    statement: String,
    pub public_key: String,
    signature: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CopyStatement {
    pub grant: Uuid,
    /// The owner's session, and its id in the copy.
    pub session: SessionId,
    pub replay: SessionId,
    pub at: Timestamp,
    /// How many different secrets were taken out.
    pub secrets: usize,
    /// The copy's streams.
    pub heads: Vec<StreamHead>,
    /// The owner's streams that they were made from.
    pub cites: Vec<StreamHead>,
}

impl Certificate {
    pub(crate) fn sign(statement: &CopyStatement, key: &DeviceKey) -> Self {
        let statement = serde_json::json!(statement).to_string();
        Self { signature: key.sign(&digest(&statement)), public_key: key.public(), statement }
    }

    /// What it says, if its signature holds.
    pub fn statement(&self) -> Option<CopyStatement> {
        let is_intact = is_signed(&self.public_key, &digest(&self.statement), &self.signature);
        serde_json::from_str(&self.statement).ok().filter(|_| is_intact)
    }
}

fn digest(statement: &str) -> blake3::Hash {
    blake3::Hasher::new_derive_key("annals shared copy 1").update(statement.as_bytes()).finalize()
}

/// A copy whose signature and chain hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VerifiedCopy {
    pub events: usize,
    pub secrets_redacted: usize,
    pub signed_at: Timestamp,
    /// Only the owner can tell whether it is theirs: `annals devices` shows it to them.
    pub public_key: String,
}
