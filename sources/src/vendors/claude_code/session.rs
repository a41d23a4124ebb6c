//! Which session a row belongs to. One file can hold several, and their sub-agents.

use annals_domain::{Relation, SessionId};
use serde::{Deserialize, Serialize};

use super::{AGENT, session_id};
use crate::{
    described::Described,
    json::{self, Fields, Json},
    recent::Recent,
    sink::Sink,
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sessions {
    described: Recent<Described, 32>,
    /// The vendor's id for the session of the last row that named one.
    vendor_id: String,
    /// The id of the last row of the main conversation, and its session.
    last_row: Option<(String, SessionId)>,
    /// The first sub-agents had no ids: row ids lead back to the row that opened each.
    chains: Recent<String, 128>,
}

/// Whose row this is.
pub(super) struct Owner {
    pub vendor_id: String,
    pub sub_agent: Option<String>,
    pub described: Described,
}

impl Sessions {
    /// Takes the row's session out, to be [put back](Self::put_back) once the row is read.
    pub fn take(&mut self, row: &Json, sink: &Sink) -> Owner {
        match row.filled("sessionId") {
            Some(id) => self.vendor_id = json::ident(id),
            None if self.vendor_id.is_empty() => {
                let name = sink.origin.source_name;
                self.vendor_id = name.split(['/', '.']).next().unwrap_or(name).into();
            }
            None => {}
        }
        let sub_agent = row.flag("isSidechain").then(|| self.sub_agent(row));
        let id = session_id(&self.vendor_id, sub_agent.as_deref());
        let described =
            self.described.remove(&id.to_string()).unwrap_or_else(|| Described::new(id));
        Owner { vendor_id: self.vendor_id.clone(), sub_agent, described }
    }

    pub fn put_back(&mut self, owner: Owner) {
        self.described.insert(owner.described.id.to_string(), owner.described);
    }

    /// Notes what a row of the conversation says about its session.
    pub fn describe(&mut self, row: &Json, owner: &mut Owner, sink: &mut Sink) {
        let Owner { vendor_id, sub_agent, described } = owner;
        let source_id = sub_agent.as_deref().unwrap_or(vendor_id);
        described.start(AGENT, source_id, row.filled("version"), sink);
        described.enter(row.str("cwd"), row.str("gitBranch"), sink);

        let copied_from =
            row.filled("requestSessionId").or(row.get("forkedFrom").filled("sessionId"));
        if let Some(origin) = copied_from {
            described.link(session_id(origin, sub_agent.as_deref()), Relation::Fork, sink);
        }
        if sub_agent.is_some() {
            return described.link(session_id(vendor_id, None), Relation::SubAgent, sink);
        }
        // After `/clear` this spelling of the id still names the session before.
        if let Some(previous) = row.filled("session_id") {
            described.link(session_id(previous, None), Relation::Continuation, sink);
        }
        let this_row = (json::ident(row.str("uuid")), described.id);
        if let Some((id, previous)) = self.last_row.replace(this_row)
            && row.filled("parentUuid") == Some(&id)
        {
            described.link(previous, Relation::Continuation, sink);
        }
    }

    pub fn last_row_is(&self, row_id: &str) -> bool {
        self.last_row.as_ref().is_some_and(|(id, _)| id == row_id)
    }

    fn sub_agent(&mut self, row: &Json) -> String {
        if let Some(id) = row.filled("agentId") {
            return json::ident(id);
        }
        let row_id = json::ident(row.str("uuid"));
        let opener = row.filled("parentUuid").and_then(|parent| {
            let known = self.chains.get(parent).cloned();
            known.or_else(|| self.chains.iter_mut().next_back().map(|(_, opener)| opener.clone()))
        });
        let opener = opener.unwrap_or_else(|| row_id.clone());
        self.chains.insert(row_id, opener.clone());
        opener
    }
}
