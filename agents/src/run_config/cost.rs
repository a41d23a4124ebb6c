//! A cost limit can be enforced only if every model that a run may use has a price.

use annals_domain::{Usage, pricing::ContextBand};
use chrono::Utc;

use super::config::RunConfig;
use crate::{
    clis::AgentKind,
    error::{Error, Result},
    runtime::Host,
};

/// The message for a cost limit that cannot be enforced because `model` has no price.
pub(crate) fn unpriced(host: &Host, model: &str) -> String {
    let name = serde_json::Value::from(model);
    format!(
        r#"no price is known for {name}, so the cost limit (--max-cost, agents.maxCost) cannot be enforced. Add its price in dollars per million tokens to {}, with 0 for a free model: {{"models": {{{name}: {{"input": 3, "output": 15, "cache_read": 0.3}}}}}}"#,
        host.paths.prices_file().display()
    )
}

/// The message for a run that has `spent` these dollars, if that reaches its limit.
pub(crate) fn limit_reached(limit_cents: u64, spent: f64) -> Option<String> {
    let limit = limit_cents as f64 / 100.0;
    (spent >= limit).then(|| {
        format!("The cost limit of ${limit:.2} was reached: ${spent:.2} is spent (--max-cost, agents.maxCost).")
    })
}

/// Refuses a run that could use a model whose cost cannot be counted.
pub(crate) fn check_prices(config: &RunConfig, host: &Host) -> Result<()> {
    if matches!(config.agent.kind, AgentKind::Cursor | AgentKind::Kimi | AgentKind::Kiro) {
        return Err(Error::Refused(format!(
            "{} reports no tokens, so the cost limit (--max-cost, agents.maxCost) cannot be enforced. Choose another agent, or remove the limit",
            config.agent.title
        )));
    }
    let models = match &config.built_in {
        Some(it) => {
            let all = [&it.model, &it.helper_model].into_iter().chain(&it.fallbacks);
            // Each response of a router is priced as it comes, and stops the run if it cannot be.
            Vec::from_iter(
                all.filter(|model| !model.is_router()).map(|model| model.recorded_name()),
            )
        }
        None => Vec::from_iter(config.options.model.clone()),
    };
    let prices = annals_config::load_prices(&host.paths)?;
    for model in models {
        let usage = Usage { model, ..Usage::default() };
        if prices.price(&usage, ContextBand::default(), Utc::now()).is_none() {
            return Err(Error::Refused(unpriced(host, &usage.model)));
        }
    }
    Ok(())
}
