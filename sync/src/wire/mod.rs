//! What passes between a machine or a browser and the server. docs/protocol.md lists the routes.

mod account;
mod overview;
mod sharing;
mod sign_in;

use std::collections::BTreeSet;

pub use account::*;
use annals_domain::{OrganisationId, SessionId, Tag, TenantId, team::Choice};
use annals_eventstore::verify::Seal;
pub use overview::*;
use serde::{Deserialize, Serialize};
pub use sharing::*;
pub use sign_in::*;
use uuid::Uuid;

/// The header in which a machine gives its signature on an upload.
pub const SIGNATURE_HEADER: &str = "annals-signature";

/// What that signature is on.
pub fn upload_digest(packed: &[u8]) -> blake3::Hash {
    blake3::Hasher::new_derive_key("annals upload 1").update(packed).finalize()
}

/// Something for the server to do in the caller's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the fields are ids and plain values")]
pub enum Action {
    /// Makes a link that signs another device of the caller's in.
    LinkDevice,
    /// Ends a device's access.
    RevokeDevice { device: Uuid },
    /// Removes the caller's synced history from the server.
    EraseHistory,
    /// Accepts an invite.
    Join { invite: String },
    /// Makes an invite, and mails it if it is for one address and the server can.
    Invite {
        organisation: OrganisationId,
        role: Role,
        email: Option<String>,
        uses: i32,
        hours: i32,
    },
    /// Ends an invite.
    RevokeInvite { organisation: OrganisationId, invite: Uuid },
    /// Changes a member's role.
    SetRole { organisation: OrganisationId, person: TenantId, role: Role },
    /// Removes a member, who may be the caller.
    RemoveMember { organisation: OrganisationId, person: TenantId },
    /// Notes a choice, and withdraws whatever it no longer allows.
    Choose { organisation: OrganisationId, choice: Choice },
    /// Withdraws the workspaces, projects and sessions that have these tags, whoever sent the cards.
    Withdraw { organisation: OrganisationId, tags: BTreeSet<Tag> },
    /// Stores some cards and takes others away. A card stays out if a change after the one numbered
    /// `heard` has withdrawn it.
    Publish {
        organisation: OrganisationId,
        cards: Vec<Card>,
        withdrawn: Vec<SessionId>,
        #[serde(default)]
        heard: i64,
    },
    /// Asks a session's owner for its replay.
    Request {
        organisation: OrganisationId,
        owner: TenantId,
        session: SessionId,
        note: Option<String>,
    },
    /// Approves a request for one of the caller's sessions, or offers it unasked.
    Approve {
        organisation: OrganisationId,
        session: SessionId,
        reader: TenantId,
        hours: Option<i32>,
    },
    /// Approves one request, and fails if that is no longer waiting.
    ApproveRequest { request: Uuid, hours: Option<i32> },
    /// Makes room for an approved replay.
    BeginCopy { grant: Uuid, parts: Vec<SessionId> },
    /// Lets the reader have an uploaded replay.
    FinishCopy { copy: TenantId, certificate: Certificate },
    /// Denies a request, revokes a grant, or gives either up.
    End { grant: Uuid },
}

/// What came of an [`Action`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ActionResult {
    /// What was made or joined.
    pub id: Option<Uuid>,
    /// A link to hand over. It cannot be shown again.
    pub link: Option<String>,
    /// Whether the link was also sent by mail.
    pub mailed: bool,
}

/// A machine's seal over its own streams, for the server to keep.
#[derive(Serialize, Deserialize)]
pub struct SealSubmission {
    /// The seal.
    pub seal: Seal,
    /// Whether the machine found that it disagrees with the server.
    pub is_forked: bool,
}

/// The server's answer to a seal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SealVerdict {
    /// It agrees with everything that came before.
    Kept,
    /// The server lacks some of the events that it covers, as after a restore.
    Lacking,
    /// It contradicts what the machine sent before.
    Rewritten(String),
}
