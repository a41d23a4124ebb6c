//! A cost limit holds only if all that is spent can be counted.

use annals_domain::{Usage, pricing::ContextBand};
use chrono::Utc;

use super::config::RunConfig;
use crate::{
    clis::AgentKind,
    error::{Error, Result},
    runtime::Host,
};

/// What to tell a person whose cost limit cannot count `model`.
pub(crate) fn unpriced(host: &Host, model: &str) -> String {
    let name = serde_json::Value::from(model);
    format!(
        r#"no price is known for {name}, so the cost limit (--max-cost, agents.maxCost) cannot hold. Add its price in dollars per million tokens to {}, with 0 for a free model: {{"models": {{{name}: {{"input": 3, "output": 15, "cache_read": 0.3}}}}}}"#,
        host.paths.prices_file().display()
    )
}

/// Refuses a run that could use a model whose cost cannot be counted.
pub(crate) fn check_prices(config: &RunConfig, host: &Host) -> Result<()> {
    if matches!(config.agent.kind, AgentKind::Cursor | AgentKind::Kimi | AgentKind::Kiro) {
        return Err(Error::Refused(format!(
            "{} reports no tokens, so the cost limit (--max-cost, agents.maxCost) cannot hold. Choose another agent, or take the limit off",
            config.agent.title
        )));
    }
    let models = match &config.built_in {
        Some(it) => {
            let all = [&it.model, &it.helper_model].into_iter().chain(&it.fallbacks);
            Vec::from_iter(all.map(|model| model.name.clone()))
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
