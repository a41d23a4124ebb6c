//! What rows are rendered for, and the addresses of the pieces that carry that on.

use annals_domain::SessionId;
use annals_projections::{
    calendar::Zone,
    sessions::{self, Session},
};

use super::{Options, Row};
use crate::{Server, error::Result, params::url, settled::Settled};

pub(super) struct Context {
    pub session: SessionId,
    /// The folder from which paths are shown.
    pub root: Option<String>,
    pub zone: Zone,
    /// Who gave the prompts, if this is a shared copy.
    pub owner: Option<String>,
    /// Inside another session's replay, whose steps have the same numbers.
    pub embedded: bool,
    pub reveal: bool,
    /// The step to be on screen from the first paint, before any script has run.
    pub current: i64,
    pub settled: Settled,
}

impl Context {
    pub async fn new(
        server: &Server,
        id: SessionId,
        card: Option<&Session>,
        options: &Options,
    ) -> Result<Self> {
        let settled = match card {
            Some(card) => Settled::load(&server.store, card).await?,
            None => Settled::default(),
        };
        let grant = server.visitor.as_ref().and_then(|visitor| visitor.grant.as_ref());
        Ok(Self {
            settled,
            session: id,
            root: card.and_then(Session::root).map(Into::into),
            zone: server.zone,
            owner: grant.map(|grant| grant.owner_name.clone()),
            embedded: options.embedded,
            reveal: options.reveal,
            current: options.step.into(),
        })
    }

    /// A sub-agent that was only mentioned has no card.
    pub async fn load(server: &Server, id: SessionId, options: &Options) -> Result<Self> {
        Self::new(server, id, sessions::cards(&server.store, &[id]).await?.first(), options).await
    }

    pub fn rows_address(&self, session: SessionId, page: i64, embedded: bool) -> String {
        let query =
            [format!("page={page}"), flag("embedded", embedded), flag("reveal", self.reveal)];
        url(&format!("/ui/sessions/{session}/steps"), &query)
    }

    pub fn detail_address(&self, row: &Row, whole: bool) -> String {
        let path = format!("/ui/sessions/{}/steps/{}", self.session, row.lead.place.step);
        url(&path, &[flag("whole", whole), flag("reveal", self.reveal)])
    }
}

fn flag(name: &str, is_set: bool) -> String {
    if is_set { format!("{name}=true") } else { String::new() }
}
