//! The first steps of a session, which identify it when it has no id.

use annals_domain::{Event, Fact, RecordKey, Timestamp, text};
use annals_eventstore::RecordedEvent;

/// Shorter than the preview that the log keeps of a long text.
const BYTES_COMPARED: usize = 1000;

#[derive(Default)]
pub(super) struct SessionPrefix {
    steps: Vec<Step>,
    is_erased: bool,
}

struct Step {
    key: RecordKey,
    at: Timestamp,
    kind: &'static str,
    line: i64,
    tokens: u64,
    is_reply: bool,
    /// A digest of the text of a prompt or reply. It is never stored.
    words: Option<blake3::Hash>,
}

impl SessionPrefix {
    pub fn of_recorded(events: &[RecordedEvent]) -> Self {
        let mut opening = Self::default();
        for RecordedEvent { event, erased, .. } in events {
            opening.add(event);
            opening.is_erased |= *erased && event.fact.is_step();
        }
        opening
    }

    /// Adds the session's next event, which may amend an earlier one.
    pub fn add(&mut self, Event { key, at, place, fact, content, .. }: &Event) {
        use Fact::{AssistantSpoke, CommandTyped, MessageReceived, PromptSubmitted};
        let tokens = match fact {
            Fact::UsageReported(usage) if !usage.is_unrecorded() => usage.tokens.total(),
            _ if fact.is_step() => 0,
            _ => return,
        };
        let said = if content.text.is_empty() { &content.subject } else { &content.text };
        let is_said =
            matches!(fact, PromptSubmitted | MessageReceived | CommandTyped | AssistantSpoke);
        let step = Step {
            key: *key,
            at: *at,
            kind: fact.kind(),
            line: place.line,
            tokens,
            is_reply: *fact == AssistantSpoke,
            words: is_said.then(|| blake3::hash(text::clip(said, BYTES_COMPARED).as_bytes())),
        };
        match self.steps.iter_mut().find(|earlier| earlier.key == *key) {
            Some(earlier) => *earlier = step,
            None => self.steps.push(step),
        }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_erased(&self) -> bool {
        self.is_erased
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.steps.first().map(|step| step.at)
    }

    /// How many prompts and replies it has.
    pub fn messages(&self) -> usize {
        self.said().count()
    }

    /// Whether the prompts and replies match, up to the end of the shorter prefix. Many sessions
    /// start with the same prompt, so if there is no reply, `prompts_suffice` decides.
    pub fn has_same_messages(&self, other: &Self, prompts_suffice: impl FnOnce() -> bool) -> bool {
        let pairs = Vec::from_iter(self.said().zip(other.said()));
        !pairs.is_empty()
            && pairs.iter().all(|(one, other)| one.words == other.words)
            && (pairs.iter().any(|(one, _)| one.is_reply) || prompts_suffice())
    }

    /// Whether they match in what survives erasure: each step's kind, tokens and relative line.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let (mut shorter, mut longer) = (self.shape(), other.shape());
        if shorter.len() > longer.len() {
            std::mem::swap(&mut shorter, &mut longer);
        }
        !shorter.is_empty() && shorter.iter().all(|step| longer.contains(step))
    }

    fn said(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.words.is_some())
    }

    fn shape(&self) -> Vec<(&'static str, i64, u64)> {
        let first = self.steps.first().map_or(0, |step| step.line);
        self.steps.iter().map(|step| (step.kind, step.line - first, step.tokens)).collect()
    }
}
