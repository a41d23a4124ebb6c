//! Usage, by group and by project.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::Timestamp;
use annals_projections::{
    sessions,
    usage::{self, Certainty},
};
use chrono::NaiveDate;
use serde::Serialize;
use utoipa::ToSchema;

use super::Tokens;
use crate::format;

/// What some sessions used.
#[derive(Serialize, ToSchema)]
pub struct Totals {
    sessions: usize,
    prompts: i64,
    tool_calls: i64,
    model_calls: i64,
    tokens: Tokens,
    /// Of the tokens and cost: `exact`, `estimated`, `incomplete` (too low) or `unknown`.
    #[schema(value_type = String)]
    accuracy: Certainty,
    /// The sessions whose vendor recorded no usage.
    sessions_unknown: usize,
    /// Those whose vendor recorded part of it.
    sessions_incomplete: usize,
    /// Those whose vendor rounded or estimated it.
    sessions_estimated: usize,
    /// Of the use that is known and has a price; null if none is.
    cost_usd: Option<f64>,
    unpriced_models: BTreeSet<String>,
}

impl From<&usage::Totals> for Totals {
    fn from(totals: &usage::Totals) -> Self {
        Self {
            sessions: totals.sessions(),
            prompts: totals.prompts,
            tool_calls: totals.tool_calls,
            model_calls: totals.model_calls,
            tokens: totals.tokens.into(),
            accuracy: totals.certainty(),
            sessions_unknown: totals.sessions_with(Certainty::Unknown),
            sessions_incomplete: totals.sessions_with(Certainty::Incomplete),
            sessions_estimated: totals.sessions_with(Certainty::Estimated),
            cost_usd: totals.cost_usd(),
            unpriced_models: totals.unpriced_models.clone(),
        }
    }
}

/// A repository with its worktrees, or a folder that is in none.
#[derive(Serialize, ToSchema)]
pub struct Project {
    name: String,
    /// Its name, with as many of the folders above as tell it from other projects.
    unique_name: String,
    /// Its folder, or only its name if no more is known.
    path: String,
    /// The linked worktrees that sessions began in.
    worktrees: Vec<String>,
    agents: Vec<String>,
    #[schema(value_type = String, format = DateTime)]
    updated_at: Timestamp,
    #[serde(flatten)]
    totals: Totals,
}

impl Project {
    /// The JSON of `project`.
    pub fn new(project: &sessions::Project, names: &format::ProjectNames) -> Self {
        Self {
            name: format::folder_name(&project.path).into(),
            unique_name: names.of(&project.path).into(),
            path: project.path.clone(),
            worktrees: project.worktrees.clone(),
            agents: project.agents.clone(),
            updated_at: project.updated_at,
            totals: Totals { sessions: project.sessions as usize, ..(&project.totals).into() },
        }
    }
}

/// A usage report.
#[derive(Serialize, ToSchema)]
pub struct Usage {
    rows: Vec<UsageRow>,
    totals: Totals,
    prices_as_of: NaiveDate,
}

/// One group: a field for each dimension asked for, and its totals.
#[derive(Serialize, ToSchema)]
struct UsageRow {
    #[serde(flatten)]
    #[schema(value_type = Object)]
    keys: BTreeMap<&'static str, Option<String>>,
    #[serde(flatten)]
    totals: Totals,
    /// Only by session: the cost with that of its sub-agents, which also have rows of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    total_cost_usd: Option<Option<f64>>,
}

impl Usage {
    /// The JSON of `usage`.
    pub fn new(
        crate::usage::Usage { report, dimensions, prices_as_of, .. }: &crate::usage::Usage,
    ) -> Self {
        let row = |group| {
            let keys = report.named_keys(dimensions, Some(group)).into_iter();
            let keys = keys.map(|(name, key)| (name, (!key.is_empty()).then(|| key.to_owned())));
            let is_session = dimensions.contains(&usage::Dimension::Session);
            UsageRow {
                keys: keys.collect(),
                totals: (&group.totals).into(),
                total_cost_usd: is_session.then(|| group.whole().cost_usd()),
            }
        };
        Self {
            rows: report.groups.iter().map(row).collect(),
            totals: (&report.totals).into(),
            prices_as_of: *prices_as_of,
        }
    }
}
