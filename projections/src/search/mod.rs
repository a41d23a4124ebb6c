//! Search: an index that proposes runs of events, and a regular expression that confirms.
//!
//! The index is a Bloom filter of every four bytes in a run's case-folded text. It has no notion
//! of words, so identifiers, paths, flags and Chinese need no special case, and it cannot miss.
//!
//! A ranked search adds an index of each session's words. It too only proposes: whatever is shown
//! was confirmed by reading.

mod candidates;
mod excerpt;
mod grams;
mod index;
mod pattern;
mod query;
mod ranked;
mod reader;
mod score;
mod snippets;
mod terms;
mod word_index;
mod words;

use std::borrow::Cow;

use annals_domain::{Action, Content, Fact, NoticeKind, text};

pub(crate) use candidates::spans_that_may_hold;
pub use excerpt::Excerpt;
pub(crate) use index::filters;
pub use pattern::{Pattern, PatternError};
pub use query::{Hit, HitKey, Query, SearchResults, search};
pub use ranked::{Rank, RankedQuery, rank};
pub use terms::Words;
pub(crate) use word_index::word_rows;

/// In SQL, the session whose steps show the text of the index row `r`.
const OWNER: &str = "coalesce(case when r.spilled then (
    select l.session from log_events e, lateral (
        select session, standing from ledger where (tenant, key) = (e.tenant, e.key) and stand_in = r.first offset 0) l
    where (e.tenant, e.position) = (r.tenant, r.first) order by l.standing, l.session limit 1) end, r.session)";

/// A part of the record to search in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// The session's title, where only a ranked search looks.
    Title,
}

impl Scope {
    /// Those that steps are in.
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
            Self::Title => "title",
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

/// Whether this is a search of the record: by MCP, by the built-in agent or in a shell.
fn is_own_search(fact: &Fact, content: &Content) -> bool {
    match fact {
        Fact::CommandTyped | Fact::ToolCalled { action: Action::RunCommand, .. } => {
            runs_a_search(&content.subject)
        }
        Fact::ToolCalled { name, .. } => {
            name == "search_sessions" || name.contains("annals") && name.ends_with("search")
        }
        _ => false,
    }
}

fn runs_a_search(command: &str) -> bool {
    command.match_indices("annals").any(|(start, name)| {
        let rest = command[start + name.len()..].trim_start_matches(".exe");
        let mut words = rest.trim_start_matches(['"', '\'']).split_whitespace();
        words.find(|word| !word.starts_with("--")) == Some("search")
    })
}
