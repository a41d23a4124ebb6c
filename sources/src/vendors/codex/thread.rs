//! Which thread and turn a line belongs to, and the keys that follow from that.
//!
//! A fork may replay its parent's lines under new timestamps. They keep their turn ids, so keys
//! made of the first ancestor and the turn come out the same in both files, and are counted once.

use std::collections::BTreeMap;

use annals_domain::{Content, Fact, Relation, Timestamp, TitleOrigin};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{AGENT, session_id};
use crate::{
    json::{self, Fields, Json},
    session_tracker::SessionTracker,
    sink::Sink,
};

/// A replay is written in one go; nobody types a prompt this soon after.
const REPLAY_GAP: TimeDelta = TimeDelta::milliseconds(500);
const UUID_CHARS: usize = 36;

#[derive(Serialize, Deserialize)]
pub(super) struct Thread {
    #[serde(rename = "described")]
    pub tracker: SessionTracker,
    pub is_sub_agent: bool,
    /// Whether running totals start from a parent's whose lines are not here.
    pub continues_totals: bool,
    id: String,
    first_ancestor: String,
    /// Lines with a lower ordinal are a sub-agent's copy of its parent's context.
    first_own_ordinal: u64,
    /// While a parent's lines are being replayed, when the last one was written.
    replaying: Option<Timestamp>,
    /// Whether the file's head was cut off, and no turn has begun since.
    is_mid_turn: bool,
    turn: Option<String>,
    /// The scope of `counts`: the turn, or else the timestamp.
    scope: String,
    counts: BTreeMap<String, u64>,
}

impl Thread {
    /// Starts from the first `session_meta`, or from the file's name if that is missing.
    pub fn start(meta: &Json, sink: &mut Sink) -> Self {
        let stem = sink.origin.source_name.trim_end_matches(".jsonl");
        let in_name = stem.get(stem.len().saturating_sub(UUID_CHARS)..).unwrap_or(stem);
        let id = json::ident(meta.non_empty("id").unwrap_or(in_name));
        let mut tracker = SessionTracker::new(session_id(&id));
        tracker.start(AGENT, &id, meta.non_empty("cli_version"), sink);
        tracker.enter(meta.str("cwd"), meta.get("git").str("branch"), sink);

        // A sub-agent's task is encrypted, but the last part of its path is the task's name.
        let task = meta.str("agent_path").rsplit('/').next().unwrap_or_default();
        tracker.title(task, TitleOrigin::Generated, sink);

        let sub_agent = meta.get("source").get("subagent");
        let spawner = sub_agent.get("thread_spawn").non_empty("parent_thread_id");
        let forked_from = meta.non_empty("forked_from_id");
        let parents = [
            (forked_from, Relation::Fork),
            (spawner.or(meta.non_empty("parent_thread_id")), Relation::SubAgent),
        ];
        for (parent, relation) in parents {
            if let Some(parent) = parent {
                tracker.link(session_id(parent), relation, sink);
            }
        }
        Self {
            tracker,
            is_sub_agent: !sub_agent.is_null(),
            continues_totals: meta.get("history_base").is_object(),
            first_ancestor: forked_from.map_or_else(|| id.clone(), json::ident),
            id,
            first_own_ordinal: meta.get("subagent_history_start_ordinal").as_u64().unwrap_or(0),
            replaying: None,
            is_mid_turn: meta.is_null() && sink.origin.line == 1,
            turn: None,
            scope: String::new(),
            counts: BTreeMap::new(),
        }
    }

    /// A later `session_meta` belongs to an ancestor, and starts the replay of its lines.
    pub fn begin_ancestor_replay(&mut self, meta: &Json, sink: &Sink) {
        if let Some(ancestor) = meta.non_empty("id").filter(|id| *id != self.id) {
            self.first_ancestor = json::ident(meta.non_empty("forked_from_id").unwrap_or(ancestor));
            self.replaying = sink.stated;
        }
    }

    /// Advances to `line`. Returns whether it is a copy that cannot be matched to its original.
    pub fn is_untraceable_copy(&mut self, line: &Json, sink: &mut Sink) -> bool {
        let payload = line.get("payload");
        if line.str("type") == "turn_context"
            || matches!(payload.str("type"), "task_started" | "turn_started")
        {
            self.turn = payload.non_empty("turn_id").map(json::ident).or(self.turn.take());
            self.is_mid_turn = false;
        }
        if self.is_mid_turn {
            if sink.origin.line == 1 {
                sink.problem("the file starts in the middle of a turn, whose remaining lines are kept but not counted");
            }
            return true;
        }
        let in_burst = |last: Timestamp| sink.stated.filter(|at| *at - last < REPLAY_GAP);
        self.replaying = self.replaying.and_then(in_burst);
        match line.get("ordinal").as_u64() {
            Some(ordinal) => ordinal < self.first_own_ordinal,
            None => self.replaying.is_some() && self.turn.is_none(),
        }
    }

    /// Adds an event that the vendor has an id for.
    pub fn emit(&self, id: &str, fact: Fact, content: Content, sink: &mut Sink) {
        let lineage = if self.turn.is_some() { &self.first_ancestor } else { &self.id };
        sink.emit(self.tracker.id, &[AGENT, lineage, fact.kind(), id], fact, content);
    }

    /// Emits an event that has no id, keyed by its number among those of its kind.
    pub fn emit_next(&mut self, fact: Fact, content: Content, sink: &mut Sink) {
        let id = self.next_id(fact.kind(), sink);
        self.emit(&id, fact, content, sink);
    }

    /// The current turn, or else the current time.
    pub fn current_scope(&self, sink: &Sink) -> String {
        match (&self.turn, sink.stated) {
            (Some(turn), _) => turn.clone(),
            (None, Some(at)) => at.timestamp_micros().to_string(),
            (None, None) => format!("line {}", sink.origin.line),
        }
    }

    /// An id for a record that has none, the same wherever the turn is replayed.
    pub fn next_id(&mut self, kind: &str, sink: &Sink) -> String {
        let scope = self.current_scope(sink);
        if scope != self.scope {
            self.scope = scope;
            self.counts.clear();
        }
        let count = self.counts.entry(kind.into()).or_default();
        *count += 1;
        format!("{} {count}", self.scope)
    }
}
