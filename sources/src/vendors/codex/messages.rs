//! Prompts, replies and reasoning. Codex writes most of them twice, in either order.

use annals_domain::{Content, Fact, NoticeKind, RecordKey};
use serde::{Deserialize, Serialize};

use super::{imported, thread::Thread};
use crate::{
    json::{Fields, Json, image_in_url, tagged},
    prompt_tags::PromptTags,
    sink::Sink,
};

/// What Codex itself sends as the user, besides what any front end may add.
const PROMPT_TAGS: PromptTags = PromptTags {
    added: &[
        "codex_internal_context",
        "goal_context",
        "heartbeat",
        "subagent_notification",
        "turn_aborted",
    ],
    typed: "",
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Messages {
    prompt: DuplicateFilter,
    reply: DuplicateFilter,
    /// Only the model's copy of a prompt has its pictures, and it comes before the prompt.
    images: Vec<String>,
}

/// Recognises the second copy of a message: the same text, next, through the other channel.
#[derive(Default, Serialize, Deserialize)]
struct DuplicateFilter(Option<(RecordKey, bool)>);

impl DuplicateFilter {
    fn is_first_copy(&mut self, text: &str, channel: bool) -> bool {
        let digest = RecordKey::derive(&[text.trim()]);
        let is_echo = self.0 == Some((digest, !channel));
        self.0 = (!is_echo).then_some((digest, channel));
        !is_echo
    }
}

impl Messages {
    pub fn prompted(&mut self, text: String, as_item: bool, thread: &mut Thread, sink: &mut Sink) {
        let images = Vec::from_iter(self.images.drain(..).filter_map(|url| image_in_url(&url)));
        if !self.prompt.is_first_copy(&text, as_item) {
            return;
        }
        self.reply = DuplicateFilter::default();
        let fact = if thread.is_sub_agent { Fact::MessageReceived } else { Fact::PromptSubmitted };
        let id = thread.next_id(fact.kind(), sink);
        // The parent's prompts are not this sub-agent's task.
        if thread.is_sub_agent && thread.is_in_ancestors_turn() {
            return;
        }
        thread.find_parent_in(&text, sink);
        let (added, typed) = match PROMPT_TAGS.split(&text) {
            _ if thread.is_reviewing => (text.clone(), ""),
            (added, _) if added.is_empty() => (added, text.as_str()),
            both => both,
        };
        let is_only_added = !added.is_empty() && typed.is_empty() && images.is_empty();
        if !added.is_empty() {
            let notice = Fact::NoticeGiven { notice: NoticeKind::Injected };
            thread.emit(&format!("prompt {id}"), notice, Content::text(added), sink);
        }
        if !is_only_added {
            thread.emit(&id, fact, Content { images, ..Content::text(typed) }, sink);
        }
    }

    pub fn replied(&mut self, text: String, as_event: bool, thread: &mut Thread, sink: &mut Sink) {
        let is_marker = thread.is_in_imported_turn() && text == imported::END_MARKER;
        if !is_marker && !text.trim().is_empty() && self.reply.is_first_copy(&text, as_event) {
            self.prompt = DuplicateFilter::default();
            let fact =
                if thread.is_reviewing { Fact::MessageReceived } else { Fact::AssistantSpoke };
            thread.emit_next(fact, Content::text(text), sink);
        }
    }

    /// A message as the model saw or wrote it. The role `user` also carries instructions and
    /// context, so prompts are taken from events instead.
    pub fn model_facing(&mut self, message: &Json, thread: &mut Thread, sink: &mut Sink) {
        let content = message.get("content");
        match message.str("role") {
            "assistant" => self.replied(parts(content).text, false, thread, sink),
            "user" => {
                let urls = content.items().iter().filter_map(|part| part.non_empty("image_url"));
                self.images = urls.map(Into::into).collect();
                let text = content.get(0).str("text");
                if text.starts_with("<skill>") {
                    let name = tagged(text, "name").unwrap_or_default();
                    thread.emit_next(
                        Fact::SkillLoaded,
                        Content { text: text.into(), ..Content::subject(name) },
                        sink,
                    );
                }
            }
            _ => {}
        }
    }
}

pub(super) fn reasoning(item: &Json, thread: &mut Thread, sink: &mut Sink) {
    let paragraphs = ["summary", "content"].into_iter().flat_map(|field| item.get(field).items());
    let text =
        paragraphs.filter_map(|part| part.non_empty("text")).collect::<Vec<_>>().join("\n\n");
    if !text.is_empty() {
        thread.emit_next(Fact::ReasoningNoted, Content::text(text), sink);
    }
}

/// The text and images of a string or a list of parts.
pub(super) fn parts(content: &Json) -> Content {
    let images =
        content.items().iter().filter_map(|part| image_in_url(part.str("image_url"))).collect();
    Content { images, ..Content::text(texts(content).join("\n")) }
}

pub(super) fn texts<'a>(content: &'a Json) -> Vec<&'a str> {
    let in_parts = content.items().iter().filter_map(|part| part.non_empty("text"));
    content.as_str().into_iter().chain(in_parts).collect()
}
