//! Which thread and turn a line belongs to, and the keys that follow from that.
//!
//! A fork may replay its parent's lines under new timestamps. They keep their turn ids, so keys
//! made of the first ancestor and the turn come out the same in both files, and are counted once.

use std::collections::BTreeMap;

use annals_domain::{Content, Fact, Relation, SessionId, Timestamp, TitleOrigin, pricing};
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{AGENT, imported, session_id};
use crate::{
    json::{self, Fields, Json},
    session_tracker::SessionTracker,
    sink::Sink,
};

/// A replay is written in one go; nobody types a prompt this soon after.
const REPLAY_GAP: TimeDelta = TimeDelta::milliseconds(500);
const UUID_CHARS: usize = 36;
const APPROVAL_REVIEW: &str = "Approval review";
/// The line of an approval review's task that names its parent. Older versions name it only there.
const REVIEWED_THREAD: &str = "\nReviewed Codex session id: ";

#[derive(Serialize, Deserialize)]
pub(super) struct Thread {
    #[serde(rename = "described")]
    pub tracker: SessionTracker,
    pub is_sub_agent: bool,
    /// Whether `/review` is running. Its sub-agent's task and findings are copied here.
    pub is_reviewing: bool,
    /// Whether running totals start from a parent's whose lines are not here.
    pub continues_totals: bool,
    id: String,
    /// The provider of its models.
    #[serde(default)]
    provider: String,
    /// Whether this is an approval review whose parent is not known yet.
    lacks_parent: bool,
    first_ancestor: String,
    /// Lines with a lower ordinal are a sub-agent's copy of its parent's context.
    first_own_ordinal: u64,
    /// While a parent's lines are being replayed, when the last one was written.
    replaying: Option<Timestamp>,
    /// Whether the file's head was cut off, and no turn has begun since.
    is_mid_turn: bool,
    turn: Option<String>,
    /// If the turn was imported, when it really began.
    imported_at: Option<Timestamp>,
    /// The scope of `counts`: the turn, or else the timestamp.
    scope: String,
    counts: BTreeMap<String, u64>,
}

impl Thread {
    /// Starts from the first `session_meta`, or from the file's name if that is missing.
    pub fn start(meta: &Json, sink: &mut Sink) -> Self {
        let id = json::ident(meta.non_empty("id").unwrap_or(id_in_name(sink.origin.source_name)));
        let mut tracker = SessionTracker::new(session_id(&id));
        tracker.start(AGENT, &id, meta.non_empty("cli_version"), sink);
        tracker.enter(meta.str("cwd"), meta.get("git").str("branch"), sink);

        let sub_agent = meta.get("source").get("subagent");
        let spawn = sub_agent.get("thread_spawn");
        let chore = chore(meta);
        // A sub-agent's task is encrypted, but the last part of its path is the task's name.
        let path = meta.non_empty("agent_path").unwrap_or(spawn.str("agent_path"));
        let task = chore.or(path.rsplit('/').next()).unwrap_or_default();
        tracker.title(task, TitleOrigin::Generated, sink);

        let is_sub_agent =
            !sub_agent.is_null() || chore.is_some() || meta.str("thread_source") == "subagent";
        let root = meta.non_empty("session_id").filter(|root| is_sub_agent && *root != id);
        let spawner =
            spawn.non_empty("parent_thread_id").or(meta.non_empty("parent_thread_id")).or(root);
        let forked_from = meta.non_empty("forked_from_id");
        let parents = [
            (forked_from.map(session_id).or(imported::original(sink)), Relation::Fork),
            (
                spawner.map(session_id).or(is_sub_agent.then_some(SessionId::UNNAMED)),
                Relation::SubAgent,
            ),
        ];
        for (parent, relation) in parents {
            if let Some(parent) = parent {
                tracker.link(parent, relation, sink);
            }
        }
        Self {
            tracker,
            is_sub_agent,
            is_reviewing: false,
            lacks_parent: spawner.is_none() && chore == Some(APPROVAL_REVIEW),
            continues_totals: meta.get("history_base").is_object(),
            first_ancestor: forked_from.map_or_else(|| id.clone(), json::ident),
            id,
            provider: json::ident(meta.str("model_provider")),
            first_own_ordinal: meta.get("subagent_history_start_ordinal").as_u64().unwrap_or(0),
            replaying: None,
            is_mid_turn: meta.is_null() && sink.origin.line == 1,
            turn: None,
            imported_at: None,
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

    /// Links an approval review to the thread that its `task` names.
    pub fn find_parent_in(&mut self, task: &str, sink: &mut Sink) {
        if self.lacks_parent
            && let Some((_, rest)) = task.rsplit_once(REVIEWED_THREAD)
            && let Some(parent) = rest.split_whitespace().next()
        {
            self.lacks_parent = false;
            self.tracker.link(session_id(parent), Relation::SubAgent, sink);
        }
    }

    /// The name to record for `model`.
    pub fn model_name(&self, model: &str) -> String {
        json::ident(&pricing::served_by(&self.provider, model))
    }

    /// Whether the thread's turns have ids, as they do from about version 0.100 on.
    pub fn has_turn_ids(&self) -> bool {
        self.turn.is_some()
    }

    /// Whether `line` leaves the current turn for another.
    pub fn is_left_by(&self, line: &Json) -> bool {
        opens_turn(line) && {
            let next = line.get("payload").non_empty("turn_id");
            self.turn.is_none() || next.is_some() && next != self.turn.as_deref()
        }
    }

    /// Whether the current turn is a copy from another agent's session.
    pub fn is_in_imported_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.starts_with(imported::TURN_PREFIX))
    }

    /// Whether the current turn began before this fork did. A sub-agent gets its task too soon after
    /// the replay for the lines' times to tell, but UUIDs of version 7 sort by time.
    pub fn is_in_ancestors_turn(&self) -> bool {
        let is_dated = |id: &str| id.len() == UUID_CHARS && id.as_bytes()[14] == b'7';
        let is_older = |turn: &String| is_dated(turn) && is_dated(&self.id) && *turn < self.id;
        self.first_ancestor != self.id && self.turn.as_ref().is_some_and(is_older)
    }

    /// Whether the current line is a copy of an ancestor's, under a new time.
    pub fn is_replaying(&self) -> bool {
        self.replaying.is_some() || self.is_in_ancestors_turn()
    }

    /// Advances to `line`. Returns whether it is a copy that cannot be matched to its original.
    pub fn is_untraceable_copy(&mut self, line: &Json, sink: &mut Sink) -> bool {
        let payload = line.get("payload");
        if opens_turn(line) {
            self.turn = payload.non_empty("turn_id").map(json::ident).or(self.turn.take());
            self.is_mid_turn = false;
            self.imported_at =
                json::time(payload.get("started_at")).filter(|_| self.is_in_imported_turn());
        }
        if let Some(at) = self.imported_at {
            sink.date(at);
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

    /// The id that [`Self::next_id`] will give next.
    pub fn peek_id(&self, kind: &str, sink: &Sink) -> String {
        let scope = self.current_scope(sink);
        let count = self.counts.get(kind).filter(|_| scope == self.scope);
        format!("{scope} {}", count.map_or(1, |count| count + 1))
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

/// The thread's id in the name of its file.
pub(super) fn id_in_name(name: &str) -> &str {
    let stem = name.trim_end_matches(".jsonl");
    stem.get(stem.len().saturating_sub(UUID_CHARS)..).unwrap_or(stem)
}

fn opens_turn(line: &Json) -> bool {
    line.str("type") == "turn_context"
        || matches!(line.get("payload").str("type"), "task_started" | "turn_started")
}

/// A title for a thread that Codex started for its own purposes. Their tasks all begin alike.
fn chore(meta: &Json) -> Option<&'static str> {
    let source = meta.get("source");
    let purposes = [
        source.str("subagent"),
        source.get("subagent").str("other"),
        source.str("internal"),
        meta.str("thread_source"),
    ];
    purposes.into_iter().find_map(|purpose| match purpose {
        "guardian" | "guardian_review" => Some(APPROVAL_REVIEW),
        "memory_consolidation" => Some("Memory consolidation"),
        "compact" => Some("Compaction"),
        _ => None,
    })
}
