//! What the rows of one replay are rendered with, and the addresses of its further pieces.

use annals_api::Result;
use annals_app::{App, Zone, sessions::Session, steps::Replay};
use annals_domain::{SessionId, StepNumber};

use super::{Options, Row};
use crate::address::url;

pub(super) struct Context {
    pub replay: Replay,
    /// The folder from which paths are shown.
    pub root: Option<String>,
    pub zone: Zone,
    /// Who gave the prompts, if this is a shared copy.
    pub owner: Option<String>,
    /// Inside another session's replay, whose steps have the same numbers.
    pub embedded: bool,
    pub reveal: bool,
    /// The step to be on screen from the first paint, before any script has run.
    pub current: StepNumber,
}

impl Context {
    pub async fn load(app: &App, id: SessionId, options: &Options) -> Result<Self> {
        let replay = Replay::open(app, id, options.reveal).await?;
        let grant = app.visitor.as_ref().and_then(|visitor| visitor.grant.as_ref());
        Ok(Self {
            root: replay.session.as_ref().and_then(Session::root).map(Into::into),
            replay,
            zone: app.zone(),
            owner: grant.map(|grant| grant.owner_name.clone()),
            embedded: options.embedded,
            reveal: options.reveal,
            current: StepNumber(options.step.into()),
        })
    }

    pub fn rows_address(&self, session: SessionId, page: i64, embedded: bool) -> String {
        let query =
            [format!("page={page}"), flag("embedded", embedded), flag("reveal", self.reveal)];
        url(&format!("/ui/sessions/{session}/steps"), &query)
    }

    pub fn detail_address(&self, row: &Row, whole: bool) -> String {
        let path = format!("/ui/sessions/{}/steps/{}", self.replay.id, row.lead.place.step);
        url(&path, &[flag("whole", whole), flag("reveal", self.reveal)])
    }
}

fn flag(name: &str, is_set: bool) -> String {
    if is_set { format!("{name}=true") } else { String::new() }
}
