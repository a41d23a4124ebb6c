//! Sessions worth a look, each with the step to start at.

use std::{cmp::Reverse, collections::HashMap};

use annals_domain::{Relation, SessionId, StepNumber, Timestamp};
use annals_eventstore::{Result, Store, row_struct};
use serde::Serialize;
use utoipa::ToSchema;

use super::{
    data::{DiagnosticData, QuarterSpan, ROW_MATCHES},
    sample::SampleKind,
};
use crate::{
    Filter,
    filter::{SESSION_MATCHES, overlaps},
    sessions::Session,
    usage::{self, quarter_of},
};

/// With fewer sessions there is no telling what is usual.
const SESSIONS_TO_COMPARE: usize = 5;
/// A cheaper session is not worth a look, however unusual it is.
const LEAST_OUTLIER_USD: f64 = 1.0;

/// Why a session is worth a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// The same command failed three times or more without succeeding in between.
    RepeatedFailure = 0,
    /// Edits to a file were undone twice or more.
    BackAndForth = 1,
    /// The session cost far more than the others.
    CostOutlier = 2,
    /// The last that happened in it was an error.
    EndedOnError = 3,
}

impl FindingKind {
    /// All of them.
    pub const ALL: [Self; 4] =
        [Self::RepeatedFailure, Self::BackAndForth, Self::CostOutlier, Self::EndedOnError];

    /// A heading for those of this kind.
    pub fn title(self) -> &'static str {
        match self {
            Self::RepeatedFailure => "The same command kept failing",
            Self::BackAndForth => "A file was edited back and forth",
            Self::CostOutlier => "Cost far more than most",
            Self::EndedOnError => "Ended on an error",
        }
    }
}

/// A step that is worth a look.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = DiagnosticFinding)]
pub struct Finding {
    /// Why.
    pub kind: FindingKind,
    /// The session.
    #[schema(value_type = Uuid)]
    pub session: SessionId,
    /// The vendor's id for it.
    pub source_id: String,
    /// Its agent.
    pub agent: String,
    /// Its title.
    pub title: String,
    /// The first failure, the first undoing, the prompt of the costliest turn, or the error.
    #[schema(value_type = i64)]
    pub step: StepNumber,
    /// When that was; for a turn, to the quarter hour.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The command or the error, with secrets masked, or the file from the session's folder on.
    pub subject: Option<String>,
    /// How often it failed or was undone, or how many median sessions the cost would pay for.
    pub times: i32,
    /// What an outlier cost by itself.
    pub cost_usd: Option<f64>,
    /// What it cost with its sub-agents, which is what makes it an outlier.
    pub total_cost_usd: Option<f64>,
}

impl Finding {
    fn new(
        kind: FindingKind,
        session: &Session,
        step: StepNumber,
        at: Timestamp,
        times: i32,
    ) -> Self {
        let Session { source_id, agent, title, .. } = session.clone();
        let (session, subject, cost_usd, total_cost_usd) = (session.id, None, None, None);
        Self {
            kind,
            session,
            source_id,
            agent,
            title,
            step,
            at,
            subject,
            times,
            cost_usd,
            total_cost_usd,
        }
    }
}

row_struct! {
    struct FindingRow<'a> {
        kind: i16,
        session: SessionId,
        step: StepNumber,
        at: Timestamp,
        times: i32,
        subject: &'a str,
    }
}

/// The findings by kind; within each, the worst and then the newest first. `used` is grouped by
/// session, with sub-agents added.
pub(super) async fn find(
    store: &Store,
    filter: &Filter,
    data: &DiagnosticData,
    used: &usage::Report,
) -> Result<Vec<Finding>> {
    let query = format!(
        "select d.kind, d.session, d.step, d.at, d.times, d.subject
        from diagnostic_findings d join sessions s using (tenant, session)
        where {SESSION_MATCHES} and {} and {ROW_MATCHES}",
        overlaps("d.at", "d.at")
    );
    let filter = Filter { since: filter.since.map(quarter_of), ..filter.clone() };
    let rows = store.query(&query, &filter.values(&store.tenant(), &[])).await?;
    let stored = rows.all()?.into_iter().filter_map(|row| {
        let FindingRow { kind, session, step, at, times, subject } = row;
        let kind = FindingKind::ALL.into_iter().find(|it| *it as i16 == kind)?;
        let session = data.cards.get(&session)?;
        let root = session.root().filter(|_| kind == FindingKind::BackAndForth);
        let within = root.and_then(|root| subject.strip_prefix(root)?.strip_prefix(['/', '\\']));
        let subject = (!subject.is_empty()).then(|| within.unwrap_or(subject).into());
        Some(Finding { subject, ..Finding::new(kind, session, step, at, times) })
    });
    let mut findings = Vec::from_iter(stored.chain(outliers(data, QuarterSpan::of(&filter), used)));
    findings.sort_by_key(|it| (it.kind, Reverse((it.times, it.at)), it.session, it.step));
    Ok(findings)
}

fn outliers(data: &DiagnosticData, span: QuarterSpan, used: &usage::Report) -> Vec<Finding> {
    let priced = used.groups.iter().filter_map(|group| {
        let session = data.cards.get(&group.keys[0].parse().ok()?)?;
        let is_in_parents_cost =
            matches!(session.parent, Some((parent, Relation::SubAgent)) if data.cards.contains_key(&parent));
        let cost = group.whole().cost_usd().filter(|cost| *cost > 0.0 && !is_in_parents_cost)?;
        Some((session.id, (cost, group.totals.cost_usd())))
    });
    let mut costs: HashMap<_, _> = priced.collect();
    let Some((median, fence)) = median_and_fence(costs.values().map(|(cost, _)| *cost).collect())
    else {
        return Vec::new();
    };
    costs.retain(|_, (cost, _)| *cost > fence);

    let mut heaviest = HashMap::new();
    for samples in data.samples().filter(|samples| costs.contains_key(&samples.session.id)) {
        for sample in samples.within(span) {
            if let SampleKind::Turn { step, weight, .. } = sample.kind {
                let turn = (weight, Reverse(step), sample.quarter);
                let known = heaviest.entry(samples.session.id).or_insert(turn);
                *known = turn.max(*known);
            }
        }
    }
    let finding = |(id, (cost, own)): (SessionId, (f64, _))| {
        let (session, times) = (data.cards.get(&id)?, (cost / median).round() as i32);
        let turn = heaviest
            .get(&id)
            .map(|(_, step, quarter)| (StepNumber(step.0.into()), quarter.start()));
        let (step, at) = turn.unwrap_or((StepNumber(1), session.started_at));
        let finding = Finding::new(FindingKind::CostOutlier, session, step, at, times);
        Some(Finding { cost_usd: own, total_cost_usd: Some(cost), ..finding })
    };
    costs.into_iter().filter_map(finding).collect()
}

/// The median, and the cost above which a session is an outlier. That is Tukey's outer fence, but
/// at least three times the median, since the fence is too close when most sessions cost the same.
pub(super) fn median_and_fence(mut costs: Vec<f64>) -> Option<(f64, f64)> {
    if costs.len() < SESSIONS_TO_COMPARE {
        return None;
    }
    costs.sort_by(f64::total_cmp);
    let [lower, median, upper] = [1, 2, 3].map(|quartile| costs[(costs.len() - 1) * quartile / 4]);
    Some((median, (upper + 3.0 * (upper - lower)).max(3.0 * median).max(LEAST_OUTLIER_USD)))
}
