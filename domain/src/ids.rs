//! Typed ids. Those that two machines must agree on are derived from names, not random.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(
            feature = "sql",
            derive(postgres_types::ToSql, postgres_types::FromSql),
            postgres(transparent)
        )]
        pub struct $name(pub Uuid);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

id!(
    /// The person whose log it is.
    TenantId
);
id!(
    /// An organisation on a team server.
    OrganisationId
);
id!(
    /// One installation of Annals.
    DeviceId
);
id!(
    /// Something events come from, such as a vendor's file, wherever that file has moved.
    SourceId
);
id!(
    /// One revision of one source on one device. It has a single writer.
    StreamId
);
id!(
    /// A conversation with an agent, the same on every machine that saw it.
    SessionId
);
id!(
    /// Names one prompt, call or response, the same in every copy of it.
    RecordKey
);
id!(
    /// A hash of the name of a workspace, a project or a session. It lets a person's machines tell
    /// each other what was withdrawn without telling the server the name.
    Tag
);

impl SourceId {
    /// The source that `reader` knows by `name`.
    pub fn derive(reader: &str, name: &str) -> Self {
        Self(derive("source", [reader.as_bytes(), name.as_bytes()]))
    }
}

impl StreamId {
    /// The stream in which `device` records this revision of `source`.
    pub fn derive(device: DeviceId, source: SourceId, revision: i32) -> Self {
        let revision = revision.to_be_bytes();
        Self(derive("stream", [&device.0.as_bytes()[..], source.0.as_bytes(), &revision]))
    }
}

impl SessionId {
    /// The parent of a session that an agent started for itself, without saying for which other.
    pub const UNNAMED: Self = Self(Uuid::max());

    /// The session that `agent` calls `vendor_id`, or one of its sub-agents.
    pub fn derive(agent: &str, vendor_id: &str, sub_agent: Option<&str>) -> Self {
        let parts = [agent, vendor_id].into_iter().chain(sub_agent);
        Self(derive("session", parts.map(str::as_bytes)))
    }
}

impl RecordKey {
    /// The key for the record that `parts` identify.
    pub fn derive(parts: &[&str]) -> Self {
        Self(derive("record", parts.iter().map(|part| part.as_bytes())))
    }
}

/// Each part is preceded by its length, so that `["ab", "c"]` and `["a", "bc"]` differ.
fn derive<'a>(purpose: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> Uuid {
    let mut input = Vec::with_capacity(2 * blake3::BLOCK_LEN);
    for part in [purpose.as_bytes()].into_iter().chain(parts) {
        input.extend((part.len() as u64).to_le_bytes());
        input.extend(part);
    }
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&blake3::hash(&input).as_bytes()[..16]);
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moving_a_boundary_between_parts_changes_the_key() {
        assert_ne!(RecordKey::derive(&["ab", "c"]), RecordKey::derive(&["a", "bc"]));
    }

    #[test]
    fn a_sub_agent_is_not_its_parent() {
        let parent = SessionId::derive("claude-code", "s1", None);
        assert_ne!(parent, SessionId::derive("claude-code", "s1", Some("")));
        assert_ne!(parent, SessionId::derive("codex", "s1", None));
    }

    /// Stored logs hold these ids, so the derivation may never change.
    #[test]
    fn derivation_is_pinned() {
        assert_eq!(
            SessionId::derive("claude-code", "s1", None).to_string(),
            "9a7bfe8f-eec5-8abb-83cd-c56c1838c415"
        );
    }
}
