//! The setting `budgets`.

use std::{path::PathBuf, str::FromStr};

use serde::Serialize;
use serde_json::{Value, json};

use super::parse;
use crate::{Error, jsonc::Field};

/// The setting's key.
pub const BUDGETS: &str = "budgets";
pub(super) const EXAMPLE: &str =
    r#"[{"per": "day", "dollars": 20, "project": "~/shop", "stop": true}]"#;

/// A threshold for spending.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    /// What it is counted over.
    pub per: BudgetPeriod,
    /// The amount.
    pub cents: u64,
    /// The folder whose sessions count, as written; `None` for all sessions.
    pub project: Option<PathBuf>,
    /// Whether sessions are stopped once it is spent.
    pub stop: bool,
}

/// What a budget is counted over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum BudgetPeriod {
    /// Each session, with its sub-agents.
    Session,
    /// A calendar day.
    Day,
    /// A week from Monday.
    Week,
    /// A calendar month.
    Month,
}

impl BudgetPeriod {
    /// As it is typed.
    pub fn name(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
        }
    }
}

impl FromStr for BudgetPeriod {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::Session, Self::Day, Self::Week, Self::Month].into_iter();
        all.find(|it| it.name().eq_ignore_ascii_case(typed.trim()))
            .ok_or("write session, day, week or month")
    }
}

impl Budget {
    /// The amount in dollars.
    pub fn dollars(&self) -> f64 {
        self.cents as f64 / 100.0
    }

    /// As the file has it.
    pub fn to_json(&self) -> Value {
        let mut written = json!({"per": self.per, "dollars": self.dollars()});
        if let Some(project) = &self.project {
            written["project"] = json!(project.to_string_lossy());
        }
        if self.stop {
            written["stop"] = true.into();
        }
        written
    }

    pub(super) fn parse(entry: Field) -> Result<Self, Error> {
        let (mut per, mut cents, mut project, mut stop) = (None, None, None, false);
        for field in entry.fields()? {
            match field.name {
                "per" => per = Some(field.string("session, day, week or month, in quotes")?),
                "dollars" => cents = Some(parse::dollars_as_cents(field)?),
                "project" => {
                    project = Some(parse::path(field, |it| it.starts_with('/'), "~/shop")?)
                }
                "stop" => stop = field.boolean()?,
                // A misspelt `stop` would leave spending unchecked.
                _ => return Err(field.error(format_args!("unknown field; write {EXAMPLE}"))),
            }
        }
        let incomplete =
            || entry.error(format_args!(r#"give "per" and "dollars", as in {EXAMPLE}"#));
        let (per, cents) = per.zip(cents).ok_or_else(incomplete)?;
        Ok(Self { per, cents, project, stop })
    }
}
