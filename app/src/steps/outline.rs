//! A session's steps without their content, for the scrubber and the side panel.

use std::collections::{HashMap, HashSet};

use annals_domain::{
    Accuracy, Fact, NoticeKind, Outcome, StepNumber, Timestamp, TurnOutcome, test_runs::TestResult,
};
use annals_projections::outline;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Result, json, sessions, steps::Standing};

/// A step without its content. Fields that do not apply are left out.
#[derive(Serialize, ToSchema)]
pub struct OutlineStep {
    kind: &'static str,
    /// Milliseconds since 1970.
    at: i64,
    /// The step in whose row the pages show this one.
    #[schema(value_type = i64)]
    row: StepNumber,
    /// The start of a prompt, or the path of a changed file.
    #[serde(skip_serializing_if = "String::is_empty")]
    label: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    failed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    inherited: bool,
    /// On a result: the tool, and how long it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool: Option<ToolTime>,
    /// On a command: the files whose text it spelt out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    written: Vec<String>,
    /// What the session itself spent between this step and the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    spent: Option<Spent>,
    /// What its sub-agents spent in that time.
    #[serde(skip_serializing_if = "Option::is_none")]
    sub_agents_spent: Option<Spent>,
    /// The path of each change that they made to a file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sub_agents_changed: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct ToolTime {
    name: String,
    ms: i64,
}

#[derive(Serialize, ToSchema)]
struct Spent {
    tokens: json::Tokens,
    cost_usd: f64,
    /// Whether some of the tokens have no price.
    unpriced: bool,
    /// `estimated` or `incomplete`; left out if exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    accuracy: Option<Accuracy>,
}

impl Spent {
    fn if_any(spent: outline::Spent) -> Option<Self> {
        let outline::Spent { tokens, cost, unpriced, accuracy } = spent;
        let accuracy = Some(accuracy).filter(|accuracy| *accuracy != Accuracy::Exact);
        (tokens.total() > 0 || accuracy.is_some()).then(|| Self {
            tokens: tokens.into(),
            cost_usd: cost.usd(),
            unpriced,
            accuracy,
        })
    }
}

/// Every step of a session without its content: enough to draw it, and to total it up to any step.
pub async fn outline(app: &App, name: &str) -> Result<Vec<OutlineStep>> {
    let session = sessions::find(app, name).await?;
    let steps = outline::outline(&app.log, session, app.prices()?).await?;
    let rows = super::rows::leads((1..).map(StepNumber).zip(steps.iter().map(|step| &step.fact)));
    let mut scripts = HashSet::new();
    let mut calls = HashMap::<&str, (&str, Timestamp)>::new();
    Ok(Vec::from_iter(steps.iter().zip(rows).map(|(step, row)| {
        let tool = match &step.fact {
            Fact::ToolCalled { call, name, within, .. } => {
                scripts.extend(within.as_deref());
                calls.insert(call, (name, step.at));
                None
            }
            Fact::ToolFinished { call, .. } => calls.remove(call.as_str()),
            _ => None,
        };
        // A script's time and failure are those of the calls it made.
        let ends_script =
            matches!(&step.fact, Fact::ToolFinished { call, .. } if scripts.remove(call.as_str()));
        let tool = tool.filter(|_| !ends_script);
        OutlineStep {
            kind: step.fact.kind(),
            at: step.at.timestamp_millis(),
            row,
            label: step.label.clone(),
            failed: step.tests == Some(TestResult::Failed)
                || !ends_script
                    && matches!(
                        step.fact,
                        Fact::ToolFinished { outcome: Outcome::Failed | Outcome::Refused, .. }
                            | Fact::TurnEnded { outcome: TurnOutcome::Failed }
                            | Fact::NoticeGiven { notice: NoticeKind::ApiError }
                    ),
            inherited: step.standing == Standing::Inherited,
            tool: tool.map(|(name, called)| ToolTime {
                name: name.into(),
                ms: (step.at - called).num_milliseconds().max(0),
            }),
            written: step.written.clone(),
            spent: Spent::if_any(step.spent),
            sub_agents_spent: Spent::if_any(step.sub_agents_spent),
            sub_agents_changed: step.sub_agents_changed.clone(),
        }
    })))
}
