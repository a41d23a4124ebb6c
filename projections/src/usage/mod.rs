//! Tokens, prompts and tool calls, rolled up by quarter hour and priced when asked for.

mod blocks;
mod certainty;
mod named_models;
mod quarter;
mod report;
mod rollups;
mod sql_prices;
mod sub_agents;
mod totals;

pub use blocks::{Block, current_blocks};
pub use certainty::Certainty;
pub(crate) use named_models::NamedModels;
pub use report::{Dimension, Group, Report, report, reports};
pub use rollups::quarter_of;
pub(crate) use rollups::{RecentCalls, UsageFold};
pub use sql_prices::store_prices;
pub(crate) use sub_agents::sub_agents;
pub(crate) use totals::by_session;
pub use totals::{Totals, model_of};
