//! Search: an index that proposes runs of events, and a regular expression that confirms.
//!
//! The index is a Bloom filter of every four bytes in a run's case-folded text. It has no notion
//! of words, so identifiers, paths, flags and Chinese need no special case, and it cannot miss.

mod candidates;
mod excerpt;
mod grams;
mod index;
mod pattern;
mod query;

use std::borrow::Cow;

use annals_domain::{Content, Fact, NoticeKind, text};

pub(crate) use candidates::spans_that_may_hold;
pub use excerpt::Excerpt;
pub(crate) use index::filters;
pub use pattern::{Pattern, PatternError};
pub use query::{Hit, HitKey, Query, SearchResults, search};

/// A part of the record to search in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// What people typed, and what agents asked of sub-agents.
    Prompts,
    /// What models said.
    Replies,
    /// What models reasoned.
    Reasoning,
    /// The arguments of tool calls, and the changes they made.
    Input,
    /// What tools returned.
    Output,
    /// Errors, summaries, skills and injected context.
    Notices,
}

impl Scope {
    /// All of them.
    pub const ALL: [Self; 6] =
        [Self::Prompts, Self::Replies, Self::Reasoning, Self::Input, Self::Output, Self::Notices];

    /// Its name in commands and results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prompts => "prompts",
            Self::Replies => "replies",
            Self::Reasoning => "reasoning",
            Self::Input => "input",
            Self::Output => "output",
            Self::Notices => "notices",
        }
    }

    /// `None` for events that are not searched.
    fn of(fact: &Fact) -> Option<Self> {
        match fact {
            Fact::PromptSubmitted | Fact::MessageReceived | Fact::CommandTyped => {
                Some(Self::Prompts)
            }
            Fact::AssistantSpoke => Some(Self::Replies),
            Fact::ReasoningNoted => Some(Self::Reasoning),
            Fact::ToolCalled { .. } | Fact::FileChanged { .. } => Some(Self::Input),
            Fact::ToolFinished { .. } | Fact::OutputSpilled { .. } => Some(Self::Output),
            // They are much the same in every session, and would be found in each.
            Fact::NoticeGiven { notice: NoticeKind::Instructions } => None,
            other => other.is_step().then_some(Self::Notices),
        }
    }
}

/// The text of an event as it is shown, the same for indexing and for confirming.
fn searchable<'a>(fact: &'a Fact, content: &'a Content) -> impl Iterator<Item = Cow<'a, str>> {
    let mut strings = content.strings();
    if let Fact::ToolCalled { name, .. } = fact {
        strings.push(name);
    }
    strings.into_iter().map(text::without_colour)
}
