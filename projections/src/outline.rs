//! A whole session without its content: enough to draw it, and to total it up to any step.

use annals_domain::{
    Accuracy, Fact, SessionId, Timestamp, Tokens, Usage,
    pricing::{ContextBand, Cost, PriceTable},
    test_runs::TestResult,
};
use annals_eventstore::{Result, Store};

use crate::{Standing, ledger::Entries, usage::RecentCalls};

/// One step, with what the session itself spent between it and the next.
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
    /// The tokens.
    pub tokens: Tokens,
    /// The cost of the tokens that have a price.
    pub cost: Cost,
    /// Whether some tokens have no price.
    pub unpriced: bool,
    /// How far the tokens can be trusted.
    pub accuracy: Accuracy,
}

/// The steps of `session`, starting at step 1.
pub async fn outline(
    store: &Store,
    session: SessionId,
    prices: &PriceTable,
) -> Result<Vec<OutlineStep>> {
    let known = crate::known_secrets(store).await?;
    let mut client = store.client().await?;
    let db = client.transaction().await?;
    let tests = crate::audit::test_results(&db, store.tenant(), &[session]).await?;
    let mut entries = Entries::of(&db, store.tenant(), &[session]).await?;
    let (mut steps, mut spent) = (Vec::new(), Vec::new());
    let mut recent = RecentCalls::<(Usage, ContextBand)>::default();
    while let Some(batch) = entries.next(&db).await? {
        for entry in batch {
            let (usage, band) = match entry.fact {
                fact if fact.is_step() => {
                    let (tokens, cost, unpriced, accuracy) = Default::default();
                    let (at, label, standing) =
                        (entry.at, known.mask(&entry.label).into(), entry.standing);
                    steps.push(OutlineStep {
                        at,
                        fact,
                        label,
                        standing,
                        tests: tests.get(&entry.position).copied(),
                        tokens,
                        cost,
                        unpriced,
                        accuracy,
                    });
                    continue;
                }
                _ if entry.standing != Standing::Own => continue,
                Fact::UsageReported(usage) => {
                    let band = ContextBand::of(usage.tokens.context());
                    recent.push((usage.clone(), band), usage.tokens);
                    (usage, band)
                }
                Fact::ClosingUsageReported(closing) => {
                    let Some(((call, band), output)) = recent.close(closing.tokens) else {
                        continue;
                    };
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
                _ => continue,
            };
            spent.push((
                steps.len().saturating_sub(1),
                usage.tokens,
                usage.accuracy,
                prices.price(&usage, band, entry.at),
            ));
        }
    }
    for (index, tokens, accuracy, cost) in spent {
        let Some(step) = steps.get_mut(index) else { break };
        step.tokens += tokens;
        step.accuracy = step.accuracy.max(accuracy);
        step.cost += cost.unwrap_or_default();
        step.unpriced |= cost.is_none() && tokens.total() > 0;
    }
    Ok(steps)
}
