//! Which session a row belongs to. One file can hold several, and their sub-agents.

use annals_domain::{Relation, SessionId};
use serde::{Deserialize, Serialize};

use super::{AGENT, desktop, session_id};
use crate::{
    json::{self, Fields, Json},
    recent_map::RecentMap,
    session_tracker::SessionTracker,
    sink::Sink,
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sessions {
    #[serde(rename = "described")]
    tracker: RecentMap<SessionTracker, 32>,
    /// The vendor's id for the session of the last row that named one.
    vendor_id: String,
    /// The id of the last row of the main conversation, and its session.
    last_row: Option<(String, SessionId)>,
    /// The first sub-agents had no ids: row ids lead back to the row that opened each.
    chains: RecentMap<String, 128>,
}

/// The session that a row belongs to.
pub(super) struct RowSession {
    pub vendor_id: String,
    pub sub_agent: Option<String>,
    pub tracker: SessionTracker,
}

impl Sessions {
    /// Removes the row's session, which must be [put back](Self::put_back) after the row is read.
    /// That is the sub-agent `relayed`, if the row relays one of its rows.
    pub fn take(&mut self, row: &Json, relayed: Option<&str>, sink: &Sink) -> RowSession {
        match row.non_empty("sessionId") {
            Some(id) => self.vendor_id = json::ident(id),
            None if self.vendor_id.is_empty() => {
                let name = sink.origin.source_name;
                self.vendor_id = name.split(['/', '.']).next().unwrap_or(name).into();
            }
            None => {}
        }
        let sub_agent = relayed
            .map(json::ident)
            .or_else(|| row.flag("isSidechain").then(|| self.sub_agent(row)));
        let id = session_id(&self.vendor_id, sub_agent.as_deref());
        let tracker =
            self.tracker.remove(&id.to_string()).unwrap_or_else(|| SessionTracker::new(id));
        RowSession { vendor_id: self.vendor_id.clone(), sub_agent, tracker }
    }

    pub fn put_back(&mut self, owner: RowSession) {
        self.tracker.insert(owner.tracker.id.to_string(), owner.tracker);
    }

    /// Notes what a row of the conversation says about its session.
    pub fn describe(&mut self, row: &Json, owner: &mut RowSession, sink: &mut Sink) {
        let RowSession { vendor_id, sub_agent, tracker } = owner;
        let source_id = sub_agent.as_deref().unwrap_or(vendor_id);
        tracker.start(AGENT, source_id, desktop::version(row, sink).as_deref(), sink);
        tracker.enter(row.str("cwd"), row.str("gitBranch"), sink);

        let copied_from =
            row.non_empty("requestSessionId").or(row.get("forkedFrom").non_empty("sessionId"));
        if let Some(origin) = copied_from {
            tracker.link(session_id(origin, sub_agent.as_deref()), Relation::Fork, sink);
        }
        if sub_agent.is_some() {
            return tracker.link(session_id(vendor_id, None), Relation::SubAgent, sink);
        }
        // After `/clear` this spelling of the id still names the session before.
        if let Some(previous) = row.non_empty("session_id") {
            tracker.link(session_id(previous, None), Relation::Continuation, sink);
        }
        let this_row = (json::ident(row.str("uuid")), tracker.id);
        if let Some((id, previous)) = self.last_row.replace(this_row)
            && row.non_empty("parentUuid") == Some(&id)
        {
            tracker.link(previous, Relation::Continuation, sink);
        }
    }

    pub fn last_row_is(&self, row_id: &str) -> bool {
        self.last_row.as_ref().is_some_and(|(id, _)| id == row_id)
    }

    fn sub_agent(&mut self, row: &Json) -> String {
        if let Some(id) = row.non_empty("agentId") {
            return json::ident(id);
        }
        let row_id = json::ident(row.str("uuid"));
        let opener = row.non_empty("parentUuid").and_then(|parent| {
            let known = self.chains.get(parent).cloned();
            known.or_else(|| self.chains.iter_mut().next_back().map(|(_, opener)| opener.clone()))
        });
        let opener = opener.unwrap_or_else(|| row_id.clone());
        self.chains.insert(row_id, opener.clone());
        opener
    }
}
