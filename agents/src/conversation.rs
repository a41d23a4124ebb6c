//! What the model is shown, as the fold of a session's events.
//!
//! A run applies each event as it records it, and a resumed one applies those in the log, so both
//! send the same request.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{Content, Fact, Image, NoticeKind, Outcome, Timestamp, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    gate::Tool,
    payload::{Compacted, Payload},
};

/// The most of a tool's output that the model is shown. The record keeps more.
pub const MAX_RESULT_BYTES: usize = 50_000;
/// The subject of the notice that reminds an agent of its goal.
pub const GOAL: &str = "goal";
const BYTES_PER_TOKEN: usize = 4;
const TOKENS_PER_IMAGE: u64 = 2000;

/// One message, or one response with the results of its calls.
#[derive(Clone, Debug, PartialEq)]
pub enum ConversationItem {
    /// A message to the model.
    User {
        /// What it says.
        text: String,
        /// The images that go with it.
        images: Vec<Image>,
    },
    /// The model's response.
    Response {
        /// The provider and model that gave it. Provider state is sent back only to that model.
        origin: String,
        /// Its parts, in order.
        parts: Vec<ResponsePart>,
        /// Whether the items before it are unchanged. Providers sign reasoning over those items.
        has_valid_reasoning: bool,
    },
}

/// One part of a response.
#[derive(Clone, Debug, PartialEq)]
pub struct ResponsePart {
    /// Its kind and content.
    pub kind: PartKind,
    /// What the provider wants back with it, such as a signature.
    pub provider_state: Value,
}

/// The kinds of [`ResponsePart`].
#[derive(Clone, Debug, PartialEq)]
pub enum PartKind {
    /// Reasoning, which may be hidden and so empty.
    Reasoning(String),
    /// Text addressed to the user.
    Text(String),
    /// A tool call.
    Call(ToolCall),
}

/// A tool call and its progress.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolCall {
    /// Its id.
    pub id: String,
    /// The name of the tool.
    pub name: String,
    /// Its arguments; a string if they were not JSON.
    pub input: Value,
    /// Whether it was allowed to run.
    pub is_started: bool,
    /// When it first asked the user a question.
    pub asked_at: Option<Timestamp>,
    /// How it ended, and its output as the model gets it.
    pub result: Option<(Outcome, String)>,
    /// The images in its output.
    pub images: Vec<Image>,
}

/// One entry of the `input` of a [`Fact::ModelResponded`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ProviderState {
    /// Whether the part is hidden reasoning, which has no event of its own.
    pub hidden: bool,
    /// Its [`ResponsePart::provider_state`].
    pub state: Value,
}

/// The conversation of a session so far.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// What is still in the context.
    pub items: Vec<ConversationItem>,
    /// The sections of the system prompt, by name.
    pub instructions: BTreeMap<String, String>,
    /// Increases whenever earlier items change, so that their cached encoding is dropped.
    pub generation: u64,
    /// The estimated size of the next request.
    pub tokens: u64,
    /// The latest prompt.
    pub request: String,
    /// The to-do list.
    pub todos: String,
    /// The skills and memories that are in the context.
    pub inlined: BTreeSet<String>,
    /// The files that tools have read or changed.
    pub touched: BTreeSet<String>,
    /// Calls that were running when Annals died, and may have taken effect.
    pub unfinished_calls: Vec<(String, Value)>,
    /// The id and the name of the org that the session belongs to.
    pub org: Option<(uuid::Uuid, String)>,
    /// The id of every call so far.
    pub call_ids: BTreeSet<String>,
    /// How often the agent was reminded of its goal since the last prompt.
    pub goal_turns: u32,
    /// Whether it has called no tool since the last reminder.
    pub is_idle_since_reminder: bool,
    /// How many runs it has scheduled.
    pub scheduled: u32,
    is_responding: bool,
}

/// Estimates the tokens in `bytes` of text.
pub fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// `text` with its middle cut out, if it is longer than `max_bytes`.
pub fn shortened(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    let head = text::clip(text, max_bytes / 2);
    let tail = &text[text.ceil_char_boundary(text.len() - max_bytes / 2)..];
    format!("{head}\n[… {} bytes left out …]\n{tail}", text.len() - head.len() - tail.len())
}

impl ConversationItem {
    /// A message to the model that has only text.
    pub fn user(text: String) -> Self {
        Self::User { text, images: Vec::new() }
    }

    /// The images in the message, or in the results of the response's calls.
    pub fn images(&self) -> impl Iterator<Item = &Image> {
        let own = if let Self::User { images, .. } = self { &images[..] } else { &[] };
        own.iter().chain(self.calls().flat_map(|call| &call.images))
    }

    /// Its calls.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        let parts = if let Self::Response { parts, .. } = self { &parts[..] } else { &[] };
        parts
            .iter()
            .filter_map(|part| if let PartKind::Call(it) = &part.kind { Some(it) } else { None })
    }

    /// As plain text, with no output longer than `max_bytes`.
    pub fn transcript(&self, max_bytes: usize) -> String {
        let parts = match self {
            Self::User { text, .. } => return format!("User: {text}\n"),
            Self::Response { parts, .. } => parts,
        };
        let line = |part: &ResponsePart| match &part.kind {
            PartKind::Reasoning(_) => String::new(),
            PartKind::Text(text) => format!("Assistant: {text}\n"),
            PartKind::Call(ToolCall { name, input, result, .. }) => {
                let output = result.as_ref().map_or("", |(_, output)| output);
                let [input, output] =
                    [&input.to_string(), output].map(|it| shortened(it, max_bytes));
                format!("Call: {name} {input}\nResult: {output}\n")
            }
        };
        parts.iter().map(line).collect()
    }

    fn tokens(&self) -> u64 {
        tokens_in(self.transcript(usize::MAX).len())
            + TOKENS_PER_IMAGE * self.images().count() as u64
    }
}

impl Conversation {
    /// Applies one event.
    pub fn apply(&mut self, fact: &Fact, content: &Content, at: Timestamp) {
        let Content { subject, text, input, .. } = content;
        match fact {
            Fact::PromptSubmitted => {
                (self.goal_turns, self.is_idle_since_reminder) = (0, false);
                self.request.clone_from(text);
                self.push_user_message(text.clone());
                let taken = self.take_images(content);
                if let Some(ConversationItem::User { images, .. }) = self.items.last_mut() {
                    *images = taken;
                }
            }
            Fact::MessageReceived => {
                if self.request.is_empty() {
                    self.request.clone_from(text);
                }
                self.push_user_message(format!("<message from={subject:?}>\n{text}\n</message>"));
            }
            Fact::SkillLoaded => {
                self.inlined.insert(subject.clone());
                self.push_user_message(format!("<skill name={subject:?}>\n{text}\n</skill>"));
            }
            Fact::NoticeGiven { notice: NoticeKind::Injected } => {
                self.goal_turns += u32::from(subject == GOAL);
                self.is_idle_since_reminder |= subject == GOAL;
                self.inlined.insert(subject.clone());
                self.push_user_message(format!("<notice about={subject:?}>\n{text}\n</notice>"));
            }
            Fact::NoticeGiven { notice: NoticeKind::Instructions } => {
                let before = self.instructions.insert(subject.clone(), text.clone());
                self.tokens =
                    self.tokens.saturating_sub(tokens_in(before.map_or(0, |it| it.len())));
                self.tokens += tokens_in(text.len());
                self.invalidate_reasoning();
            }
            Fact::ReasoningNoted => self.push_part(PartKind::Reasoning(text.clone())),
            Fact::AssistantSpoke => self.push_part(PartKind::Text(text.clone())),
            Fact::ToolCalled { call, name, within: None, .. } => {
                self.call_ids.insert(call.clone());
                self.is_idle_since_reminder = false;
                let (id, name, input) = (call.clone(), name.clone(), input.clone());
                self.push_part(PartKind::Call(ToolCall { id, name, input, ..ToolCall::default() }));
            }
            Fact::ModelResponded { context } => self.close_response(*context, content),
            Fact::PermissionDecided { call, allowed, .. } => {
                if let Some(call) = self.call(call) {
                    call.is_started = *allowed;
                }
            }
            Fact::QuestionAsked { call } => {
                if let Some(call) = self.call(call) {
                    call.asked_at.get_or_insert(at);
                }
            }
            Fact::ToolFinished { call, outcome, .. } => {
                self.finish(call, *outcome, text);
                let images = self.take_images(content);
                if let Some(call) = self.call(call) {
                    call.images = images;
                }
            }
            Fact::FileChanged { .. } | Fact::FileSeen { .. } => {
                self.touched.insert(subject.clone());
            }
            Fact::ContextCompacted if !text.is_empty() => {
                self.compact(text, Compacted::decode_or_skip(content).map_or(0, |it| it.kept));
            }
            Fact::OrgJoined { org, .. } => self.org = Some((*org, subject.clone())),
            _ => {}
        }
    }

    /// The calls of the last response that have no result.
    pub fn open_calls(&self) -> Vec<ToolCall> {
        let last =
            self.items.iter().rfind(|item| matches!(item, ConversationItem::Response { .. }));
        last.into_iter()
            .flat_map(ConversationItem::calls)
            .filter(|it| it.result.is_none())
            .cloned()
            .collect()
    }

    /// Whether the model has yet to respond to something.
    pub fn awaits_response(&self) -> bool {
        self.items
            .last()
            .is_some_and(|it| matches!(it, ConversationItem::User { .. }) || it.calls().count() > 0)
    }

    /// How many of the latest items fit in `share` of the total size. The first item is never
    /// counted.
    pub fn items_within_share(&self, share: f64) -> usize {
        let sizes = Vec::from_iter(self.items.iter().map(ConversationItem::tokens));
        let mut room = sizes.iter().sum::<u64>() as f64 * share;
        let fits = |size: &&u64| {
            room -= **size as f64;
            room >= 0.0
        };
        sizes.iter().skip(1).rev().take_while(fits).count()
    }

    /// Stops earlier reasoning from being sent to the model.
    pub fn invalidate_reasoning(&mut self) {
        self.generation += 1;
        for item in &mut self.items {
            if let ConversationItem::Response { has_valid_reasoning, .. } = item {
                *has_valid_reasoning = false;
            }
        }
    }

    fn push_user_message(&mut self, text: String) {
        self.is_responding = false;
        self.tokens += tokens_in(text.len());
        self.items.push(ConversationItem::user(if text.trim().is_empty() {
            "(erased)".into()
        } else {
            text
        }));
    }

    /// The images of `content` that have not been erased, counted toward the context.
    fn take_images(&mut self, content: &Content) -> Vec<Image> {
        let images =
            Vec::from_iter(content.images.iter().filter(|it| !it.bytes.is_empty()).cloned());
        self.tokens += TOKENS_PER_IMAGE * images.len() as u64;
        images
    }

    fn push_part(&mut self, kind: PartKind) {
        self.tokens += tokens_in(match &kind {
            PartKind::Reasoning(text) | PartKind::Text(text) => text.len(),
            PartKind::Call(call) => call.input.to_string().len(),
        });
        let part = ResponsePart { kind, provider_state: Value::Null };
        match self.items.last_mut().filter(|_| self.is_responding) {
            Some(ConversationItem::Response { parts, .. }) => parts.push(part),
            _ => {
                let (origin, parts) = (String::new(), vec![part]);
                self.items.push(ConversationItem::Response {
                    origin,
                    parts,
                    has_valid_reasoning: true,
                });
            }
        }
        self.is_responding = true;
    }

    fn close_response(&mut self, context: u64, content: &Content) {
        self.tokens = if context > 0 { context } else { self.tokens };
        let is_responding = std::mem::take(&mut self.is_responding);
        let last = self.items.last_mut().filter(|_| is_responding);
        let Some(ConversationItem::Response { origin, parts, .. }) = last else { return };
        origin.clone_from(&content.subject);
        let carried = Vec::<ProviderState>::decode_or_skip(content).unwrap_or_default();
        for (index, ProviderState { hidden, state }) in carried.into_iter().enumerate() {
            if hidden && index <= parts.len() {
                parts.insert(
                    index,
                    ResponsePart {
                        kind: PartKind::Reasoning(String::new()),
                        provider_state: state,
                    },
                );
            } else if let Some(part) = parts.get_mut(index) {
                part.provider_state = state;
            }
        }
    }

    fn call(&mut self, id: &str) -> Option<&mut ToolCall> {
        let responses = self.items.iter_mut().rev().filter_map(|item| match item {
            ConversationItem::Response { parts, .. } => Some(parts),
            ConversationItem::User { .. } => None,
        });
        // A vendor may record a result some responses after its call.
        responses.take(16).flatten().find_map(|part| match &mut part.kind {
            PartKind::Call(call) if call.id == id => Some(call),
            _ => None,
        })
    }

    fn finish(&mut self, id: &str, outcome: Outcome, output: &str) {
        self.is_responding = false;
        let output = shortened(output, MAX_RESULT_BYTES);
        let Some(call) = self.call(id) else { return };
        call.result = Some((outcome, output.clone()));
        let made = (call.name.clone(), call.input.clone());
        self.tokens += tokens_in(output.len());
        match outcome {
            Outcome::Ok if made.0 == Tool::ManageTodo.name() => self.todos = output,
            Outcome::Ok if made.0 == Tool::Schedule.name() => self.scheduled += 1,
            Outcome::Unknown => self.unfinished_calls.push(made),
            Outcome::Ok | Outcome::Failed => {
                self.unfinished_calls.retain(|doubted| *doubted != made)
            }
            Outcome::Refused | Outcome::Interrupted => {}
        }
    }

    fn compact(&mut self, summary: &str, kept: usize) {
        let summary = format!("<summary of=\"the conversation so far\">\n{summary}\n</summary>");
        self.items
            .splice(..self.items.len().saturating_sub(kept), [ConversationItem::user(summary)]);
        let instructions = self.instructions.values().map(|text| tokens_in(text.len()));
        self.tokens = self.items.iter().map(ConversationItem::tokens).chain(instructions).sum();
        self.inlined.clear();
        self.invalidate_reasoning();
    }
}

impl Payload for Vec<ProviderState> {
    const NAME: &'static str = "provider state";
}

#[cfg(test)]
mod tests {
    use annals_domain::Action;
    use serde_json::json;

    use super::*;
    use crate::definitions::Compaction;

    #[test]
    fn compaction_never_parts_a_call_from_its_result() {
        let mut talk = Conversation::default();
        let mut apply = |fact, content| talk.apply(&fact, &content, Timestamp::UNIX_EPOCH);
        apply(Fact::PromptSubmitted, Content::text("Go"));
        for call in ["a", "b", "c", "d"].map(String::from) {
            let (name, action) = ("read_file".into(), Action::Read);
            apply(
                Fact::ToolCalled { call: call.clone(), name, action, within: None, response: None },
                Content::default(),
            );
            apply(
                Fact::ToolFinished { call, outcome: Outcome::Ok, exit_code: None },
                Content::text("x".repeat(4000)),
            );
        }
        assert_eq!([0.0, 0.4, 0.6, 1.0].map(|share| talk.items_within_share(share)), [0, 1, 2, 4]);
        let summary = Content { input: json!({"kept": 1}), ..Content::text("So far") };
        talk.apply(&Fact::ContextCompacted, &summary, Timestamp::UNIX_EPOCH);
        let calls = Vec::from_iter(talk.items.iter().flat_map(ConversationItem::calls));
        assert_eq!(
            (talk.items.len(), calls[0].id.as_str(), calls[0].result.is_some()),
            (2, "d", true)
        );
        assert!(talk.tokens < 1100);
        assert_eq!(
            [200_000, 32_000].map(|it| Compaction::default().threshold(it)),
            [133_600, 16_000]
        );
    }
}
