//! A chat in VS Code: a list of requests, each with its response.

mod calls;
mod edits;
mod log;
mod request;
#[cfg(test)]
mod tests;
mod usage;

use annals_domain::{Content, Fact, TitleOrigin, pricing::LOCAL_SERVERS, text};
pub(super) use log::Log;
use serde::{Deserialize, Serialize};

use super::{AGENT, EDITOR, chosen_model, session_id};
use crate::{
    json::{self, Fields, Json},
    parser::Parser,
    path::of_uri,
    record::Record,
    session_tracker::SessionTracker,
    sink::Sink,
};

const MAX_NAME_BYTES: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat {
    vendor_id: String,
    title: String,
    has_folder: bool,
    /// The folder that the chat itself names, which few do.
    #[serde(default)]
    folder: String,
    /// Set by the first request: VS Code also saves every chat that was only opened.
    #[serde(rename = "described")]
    tracker: Option<SessionTracker>,
}

impl Parser for Chat {
    const TIME: &'static str = "creationDate";

    fn record(&mut self, chat: &Json, sink: &mut Sink) {
        self.introduce(chat, sink);
        for (index, request) in chat.get("requests").items().iter().enumerate() {
            self.request(index, request, sink);
        }
    }
}

impl Chat {
    fn introduce(&mut self, chat: &Json, sink: &mut Sink) {
        let file = sink.origin.source_name;
        let stem = file.split('.').next().unwrap_or(file);
        self.vendor_id = json::ident(chat.non_empty("sessionId").unwrap_or(stem));
        if let Some(created) = json::time(chat.get("creationDate")) {
            sink.date(created);
        }
        self.enter(chat.str("workingDirectory"), sink);
        self.title(chat.non_empty("customTitle").unwrap_or(chat.str("computedTitle")), sink);
    }

    fn enter(&mut self, uri: &str, sink: &mut Sink) {
        self.folder = of_uri(text::clip(uri, MAX_NAME_BYTES));
        if let Some(tracker) = &mut self.tracker {
            tracker.enter(&self.folder, "", sink);
        }
    }

    /// A model's title and the user's are kept in the same field.
    fn title(&mut self, title: &str, sink: &mut Sink) {
        self.title = text::clip(title, MAX_NAME_BYTES).into();
        if let Some(tracker) = &mut self.tracker {
            tracker.title(&self.title, TitleOrigin::Generated, sink);
        }
    }

    fn request(&mut self, index: usize, request: &Json, sink: &mut Sink) {
        let session = self.started(request, sink).id;
        let position = format!("request {index}");
        let record =
            Record::new(session, request.non_empty("requestId").unwrap_or(&position), sink);
        if sink.context("folder").is_empty() && self.folder.is_empty() && !self.has_folder {
            // Links in a reply are relative to the workspace.
            let mut bases = request.get("response").items().iter().map(|it| it.get("baseUri"));
            if let Some(base) = bases.find(|base| base.str("path").len() > 1).map(path_of) {
                let folder = Content::subject(base.trim_end_matches(['/', '\\']));
                sink.describe(session, "", Fact::FolderEntered, folder);
                self.has_folder = true;
            }
        }
        request::begin(request, index, sink);
        self.started(request, sink).model(model(request), sink);
        request::read(request, &record, sink);
    }

    fn started(&mut self, request: &Json, sink: &mut Sink) -> &mut SessionTracker {
        self.tracker.get_or_insert_with(|| {
            let mut tracker = SessionTracker::new(session_id(&self.vendor_id, None));
            let version = request.get("agent").str("extensionVersion");
            tracker.start(AGENT, &self.vendor_id, Some(&format!("{EDITOR} {version}")), sink);
            tracker.title(&self.title, TitleOrigin::Generated, sink);
            let folder = if self.folder.is_empty() { sink.context("folder") } else { &self.folder };
            tracker.enter(folder, "", sink);
            tracker
        })
    }
}

fn model<'a>(request: &'a Json) -> &'a str {
    let resolved = request.get("result").get("metadata").non_empty("resolvedModel");
    let chosen = request.str("modelId");
    // Only the chosen name says that a local server ran the model.
    let is_local =
        chosen.split_once('/').is_some_and(|(server, _)| LOCAL_SERVERS.contains(&server));
    chosen_model(resolved.filter(|_| !is_local).unwrap_or(chosen))
}

/// The path in a serialised URI, or in a location that has one.
fn path_of(uri: &Json) -> String {
    let uri = [uri.get("location").get("uri"), uri.get("uri"), uri];
    native(uri.iter().find_map(|uri| uri.non_empty("path")).unwrap_or_default())
}

/// The decoded path of a URI, as its system writes it.
fn native(path: &str) -> String {
    of_uri(&format!("file://{}", path.replace('%', "%25")))
}

/// A string, or the string in a piece of Markdown.
fn markdown<'a>(value: &'a Json) -> &'a str {
    value.as_str().unwrap_or(value.str("value"))
}
