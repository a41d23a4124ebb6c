//! Sessions that the person started themselves, seen through their agents' hooks.
//!
//! A hook needs no other part of Annals to be running. It judges a call from the files in Annals'
//! home, and leaves what it did in an inbox there, which a [`Collector`] moves into the log.

mod agent_process;
mod collect;
mod folder;
mod handler;
mod inbox;
mod open_question;
mod rules;
mod signals;

pub use self::{
    collect::{Collector, answer, has_reported, open_questions},
    handler::handle,
    rules::remember_rules,
    signals::{Away, Spending, SpendingStop, set_stops},
};
