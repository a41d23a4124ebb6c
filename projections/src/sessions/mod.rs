//! The list of sessions: a card for each.

mod card_writer;
mod cards;
mod listing;
mod outgoing;
mod projects;
mod query;
mod status;
mod waiting;

pub(crate) use card_writer::CardWriter;
pub(crate) use cards::Card;
pub use listing::{
    Facet, Level, Listing, Selection, count, facet, list, models, nested_counts, nesting,
    start_before,
};
pub use outgoing::{OwnEvent, all_cards, own_events, risky_commands_by_day};
pub use projects::{Project, project_paths, projects};
pub(crate) use query::with_totals;
pub use query::{LookupError, Session, cards, find, get, is_last, last_change_since};
pub use status::Status;
pub use waiting::Waiting;
