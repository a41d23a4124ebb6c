//! A whole session without its content: enough to draw it, and to total it up to any step.

use std::collections::HashMap;

use annals_domain::{
    Accuracy, Fact, SessionId, Timestamp, Tokens, Usage,
    pricing::{ContextBand, Cost, PriceTable},
    test_runs::TestResult,
};
use annals_eventstore::{Result, Store};

use crate::{
    Standing,
    files::{family, written_by_commands},
    timeline::ShownEntries,
    usage::RecentCalls,
};

/// One step, with what happened between it and the next.
#[derive(Clone, Debug)]
pub struct OutlineStep {
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    pub fact: Fact,
    /// The start of a prompt, or the path of a changed file.
    pub label: String,
    /// Whether it is the session's own.
    pub standing: Standing,
    /// On the result of a command that ran tests, how they ended.
    pub tests: Option<TestResult>,
    /// On a command, the files whose text it spelt out.
    pub written: Vec<String>,
    /// What the session itself spent.
    pub spent: Spent,
    /// What its sub-agents spent, at any depth.
    pub sub_agents_spent: Spent,
    /// The path of each change that they made to a file.
    pub sub_agents_changed: Vec<String>,
}

/// What some calls to a model used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// The tokens.
    pub tokens: Tokens,
    /// The cost of the tokens that have a price.
    pub cost: Cost,
    /// Whether some tokens have no price.
    pub unpriced: bool,
    /// How far the tokens can be trusted.
    pub accuracy: Accuracy,
}

impl Spent {
    fn add(&mut self, other: Self) {
        self.tokens += other.tokens;
        self.cost += other.cost;
        self.unpriced |= other.unpriced;
        self.accuracy = self.accuracy.max(other.accuracy);
    }
}

/// The steps of `session`, starting at step 1.
pub async fn outline(
    store: &Store,
    session: SessionId,
    prices: &PriceTable,
) -> Result<Vec<OutlineStep>> {
    let (known, family) = (crate::known_secrets(store).await?, family(store, session).await?);
    let written = written_by_commands(store, session, &family).await?;
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    let tests = crate::audit::test_results(&db, store.tenant(), &[session]).await?;
    let mut entries = ShownEntries::of(&db, store.tenant(), &family).await?;
    let (mut steps, mut own) = (Vec::new(), Vec::new());
    let (mut delegated, mut changes) = (Vec::new(), Vec::new());
    let mut meters = HashMap::<SessionId, Meter>::new();
    while let Some(batch) = entries.next(&db).await? {
        for entry in batch {
            let (at, standing, is_top) = (entry.at, entry.standing, entry.session == session);
            let label = || String::from(known.mask(&entry.label));
            match entry.fact {
                fact if is_top && fact.is_step() => steps.push(OutlineStep {
                    at,
                    fact,
                    label: label(),
                    standing,
                    tests: tests.get(&entry.position).copied(),
                    written: Vec::new(),
                    spent: Spent::default(),
                    sub_agents_spent: Spent::default(),
                    sub_agents_changed: Vec::new(),
                }),
                _ if standing != Standing::Own => {}
                Fact::FileChanged { .. } if !is_top && !entry.label.is_empty() => {
                    changes.push((at, label()))
                }
                fact => match meters.entry(entry.session).or_default().read(fact, at, prices) {
                    Some(spent) if is_top => own.push((steps.len().saturating_sub(1), spent)),
                    Some(spent) => delegated.push((at, spent)),
                    None => {}
                },
            }
        }
    }
    if steps.is_empty() {
        return Ok(steps);
    }
    let unknown = Spent { accuracy: Accuracy::Incomplete, ..Spent::default() };
    if meters.remove(&session).is_some_and(|meter| meter.awaited.is_some()) {
        own.push((steps.len() - 1, unknown));
    }
    delegated.extend(meters.values().filter_map(|meter| Some((meter.uncounted()?, unknown))));
    let is_missing = |step: &&OutlineStep| {
        step.standing == Standing::Own
            && matches!(step.fact, Fact::SubAgentStarted { child, .. } if !family.contains(&child))
    };
    delegated.extend(steps.iter().filter(is_missing).map(|step| (step.at, unknown)));

    // A sub-agent's work goes with the last step that the session had taken by then.
    let clocks = Vec::from_iter(steps.iter().scan(Timestamp::MIN_UTC, |clock, step| {
        *clock = step.at.max(*clock);
        Some(*clock)
    }));
    let step_at = |at: Timestamp| clocks.partition_point(|clock| *clock <= at).saturating_sub(1);
    own.into_iter().for_each(|(index, spent)| steps[index].spent.add(spent));
    delegated.into_iter().for_each(|(at, spent)| steps[step_at(at)].sub_agents_spent.add(spent));
    changes.into_iter().for_each(|(at, path)| steps[step_at(at)].sub_agents_changed.push(path));
    for (writer, step, path) in written {
        let Some(step) = steps.get_mut((step.0 as usize).saturating_sub(1)) else { continue };
        let paths =
            if writer == session { &mut step.written } else { &mut step.sub_agents_changed };
        paths.push(known.mask(&path).into());
    }
    Ok(steps)
}

/// Prices the calls of one session, in order.
#[derive(Default)]
struct Meter {
    recent: RecentCalls<(Usage, ContextBand)>,
    answered: Option<Timestamp>,
    awaited: Option<Timestamp>,
    has_tokens: bool,
}

impl Meter {
    /// What `fact` adds to the session's use.
    fn read(&mut self, fact: Fact, at: Timestamp, prices: &PriceTable) -> Option<Spent> {
        let (usage, band) = match fact {
            Fact::UsageReported(usage) => {
                let band = ContextBand::of(usage.tokens.context());
                self.recent.push((usage.clone(), band), usage.tokens);
                self.awaited = None;
                (usage, band)
            }
            Fact::ClosingUsageReported(closing) => {
                let ((call, band), output) = self.recent.close(closing.tokens)?;
                let tokens = Tokens { output, ..Tokens::default() };
                (
                    Usage {
                        model: call.model.clone(),
                        tokens,
                        fast: call.fast,
                        ..Usage::default()
                    },
                    *band,
                )
            }
            Fact::AssistantSpoke | Fact::ReasoningNoted | Fact::ToolCalled { .. } => {
                self.answered.get_or_insert(at);
                return None;
            }
            Fact::UsageAwaited => {
                self.awaited = Some(at);
                return None;
            }
            _ => return None,
        };
        let (cost, has_tokens) = (prices.price(&usage, band, at), usage.tokens.total() > 0);
        self.has_tokens |= has_tokens;
        Some(Spent {
            tokens: usage.tokens,
            cost: cost.unwrap_or_default(),
            unpriced: cost.is_none() && has_tokens,
            accuracy: usage.accuracy,
        })
    }

    /// When a call was made whose tokens were not recorded, if any was.
    fn uncounted(&self) -> Option<Timestamp> {
        self.answered.filter(|_| !self.has_tokens).or(self.awaited)
    }
}
