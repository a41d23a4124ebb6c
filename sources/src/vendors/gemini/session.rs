//! Which session a chat file holds, and the folder it worked in.

use annals_domain::{NoticeKind, Relation, text};
use serde::{Deserialize, Serialize};

use super::{AGENT, session_id};
use crate::{
    digest::sha256,
    json::{self, Fields, Json},
    record::Record,
    session_tracker::SessionTracker,
    sink::Sink,
};

const MAX_PATH_BYTES: usize = 4096;
/// How many of a call's paths are tried as the way to the folder. Each takes several hashes.
const MAX_PATHS_TRIED: usize = 16;
const MAX_CONTEXT_BYTES: usize = 1 << 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Session {
    vendor_id: String,
    pub is_sub_agent: bool,
    /// SHA-256 of the folder, which is all that the oldest files say of it.
    project_hash: String,
    pub folder: String,
    /// The opening context. It is held back, so that an empty launch is not a session.
    context: String,
    #[serde(rename = "described")]
    tracker: Option<SessionTracker>,
}

impl Session {
    pub fn introduce(&mut self, header: &Json) {
        let vendor_id = json::ident(header.str("sessionId"));
        if vendor_id != self.vendor_id {
            let folder = header.get("directories").items().first().and_then(Json::as_str);
            let is_sub_agent = header.str("kind") == "subagent";
            *self = Self {
                vendor_id,
                is_sub_agent,
                project_hash: json::ident(header.str("projectHash")),
                // A main session lists only the folders that were added to it.
                folder: path(folder.filter(|_| is_sub_agent).unwrap_or_default()),
                ..Self::default()
            };
        }
    }

    /// Takes note of the `<session_context>` that the model is given first.
    pub fn set_context(&mut self, context: &str) {
        if self.tracker.is_some() {
            return;
        }
        self.context = text::clip(context, MAX_CONTEXT_BYTES).into();
        let line_after = |label| context.split_once(label)?.1.trim_start().lines().next();
        let listed = line_after("**Workspace Directories:**").and_then(|l| l.strip_prefix("- "));
        if let Some(folder) = listed.or(line_after("I'm currently working in the directory:")) {
            self.folder = path(folder);
        }
    }

    /// Finds the folder, if that is still unknown, among the ancestors of the paths in a tool call.
    /// Its arguments are often relative, and then only its result has them in full.
    pub fn learn_folder_from(&mut self, call: &Json, sink: &mut Sink) {
        if !self.folder.is_empty() {
            return;
        }
        let mut used = Vec::new();
        for field in ["args", "resultDisplay", "description", "result"] {
            collect_paths(call.get(field), &mut used);
        }
        let mut folders = used.into_iter().flat_map(|used| {
            let ends = used.match_indices(['/', '\\', ' ', '"', '\'', ']', ')']);
            ends.map(|(end, _)| &used[..end]).chain([used])
        });
        if let Some(folder) = folders.find(|folder| sha256(folder) == self.project_hash) {
            self.folder = folder.into();
            self.started(sink).enter(folder, "", sink);
        }
    }

    /// The session, which is started by the first call of this.
    pub fn started(&mut self, sink: &mut Sink) -> &mut SessionTracker {
        let tracker = self.tracker.take().unwrap_or_else(|| self.start(sink));
        self.tracker.insert(tracker)
    }

    fn start(&mut self, sink: &mut Sink) -> SessionTracker {
        let name = sink.origin.source_name;
        let (parent, file) = name.rsplit_once('/').map_or((None, name), |(a, b)| (Some(a), b));
        if self.vendor_id.is_empty() {
            self.vendor_id = json::ident(file.split('.').next().unwrap_or(file));
        }
        let mut tracker = SessionTracker::new(session_id(&self.vendor_id));
        tracker.start(AGENT, &self.vendor_id, None, sink);
        if let Some(parent) = parent {
            self.is_sub_agent = true;
            tracker.link(session_id(parent), Relation::SubAgent, sink);
        }
        if self.folder.is_empty() {
            self.folder = path(sink.context("folder"));
        }
        tracker.enter(&self.folder, "", sink);
        let context = std::mem::take(&mut self.context);
        Record::new(tracker.id, "context", sink).notice(NoticeKind::Injected, &context, sink);
        tracker
    }
}

/// Adds each line of text in `value` that has an absolute path, from the start of that path on.
fn collect_paths<'a>(value: &'a Json, paths: &mut Vec<&'a str>) {
    let from_path = |line: &'a str| {
        let starts = line.match_indices([' ', '"', '\'']).map(|(before, _)| &line[before + 1..]);
        let is_path = |rest: &&str| rest.starts_with('/') || rest.get(1..3) == Some(":\\");
        [line].into_iter().chain(starts).find(is_path)
    };
    let lines = text::clip(value.as_str().unwrap_or_default(), MAX_PATH_BYTES).lines();
    paths.extend(lines.filter_map(from_path).take(MAX_PATHS_TRIED - paths.len()));
    let fields = value.iter_object().into_iter().flatten().map(|(_, field)| field);
    fields.chain(value.items()).for_each(|inner| collect_paths(inner, paths));
}

fn path(text: &str) -> String {
    text::clip(text.trim(), MAX_PATH_BYTES).into()
}
