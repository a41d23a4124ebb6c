//! Where agents waste time and money: outcomes, durations, errors, and sessions worth a look.
//!
//! Each session is folded into [`sample`]s, one for each thing that is counted. A report reads the
//! samples that pass its filter, so its percentiles are exact. Tokens and cost come from `usage`.

mod analyzer;
mod data;
mod figures;
mod findings;
mod fold;
mod pages;
mod profile;
mod report;
mod sample;
mod symptoms;
#[cfg(test)]
mod tests;

pub use figures::{Durations, Figures, SessionCounts, ToolCalls, Turns};
pub use findings::{Finding, FindingKind};
pub(crate) use fold::DiagnosticsFold;
pub use profile::{Profile, SessionProfile, local_backend, profile};
pub use report::{Change, Day, Named, Period, Report, ToolRow, report};
pub(crate) use symptoms::edit_digest;
