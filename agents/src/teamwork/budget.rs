//! What a run and its workers have spent, and stopping them all when a limit is passed.

use std::sync::{Arc, OnceLock};

use annals_domain::{
    Tokens, Usage,
    pricing::{ContextBand, Cost, PriceTable},
};
use tokio_util::sync::CancellationToken;

use crate::{
    error::Result,
    run_config::{limit_reached, unpriced},
    runtime::Runtime,
    util::UnpoisonedMutex,
};

/// The cost limit of a group, and the switch that stops all its work.
pub(crate) struct Budget {
    runtime: Arc<Runtime>,
    prices: PriceTable,
    limit_cents: Option<u64>,
    spent: UnpoisonedMutex<Cost>,
    halted: CancellationToken,
    halt_reason: OnceLock<String>,
}

impl Budget {
    pub fn new(runtime: Arc<Runtime>, limit_cents: Option<u64>) -> Result<Self> {
        let prices = annals_config::load_prices(&runtime.host.paths)?;
        let (spent, halted, halt_reason) = Default::default();
        Ok(Self { runtime, prices, limit_cents, spent, halted, halt_reason })
    }

    /// Adds the cost of `usage`. Under a limit, usage that has no price stops all work.
    pub fn spend(&self, usage: &Usage) {
        match self.price(usage) {
            Some(cost) => *self.spent.lock() += cost,
            None if self.limit_cents.is_none() => {}
            None => self.halt(format!("Stopped: {}", unpriced(&self.runtime.host, &usage.model))),
        }
    }

    /// Under a limit, a response without token counts stops all work, unless `model` is free.
    pub fn spend_unknown(&self, model: &str) {
        let tokens = Tokens { input: 1000, output: 1000, ..Tokens::default() };
        let price = self.price(&Usage { model: model.into(), tokens, ..Usage::default() });
        if self.limit_cents.is_some() && price.is_none_or(|it| it.usd() > 0.0) {
            self.halt(format!("Stopped: the provider reported no tokens for {model}, so the cost limit (--max-cost, agents.maxCost) cannot be enforced."));
        }
    }

    /// Stops all work if the limit has been reached.
    pub fn enforce_limit(&self) {
        let spent = self.spent.lock().usd();
        if let Some(reason) = self.limit_cents.and_then(|cents| limit_reached(cents, spent)) {
            self.halt(reason);
        }
    }

    /// Stops all work. The first reason is kept.
    pub fn halt(&self, reason: String) {
        self.halt_reason.get_or_init(|| reason);
        self.halted.cancel();
    }

    /// Why work was stopped, if it was.
    pub fn halt_reason(&self) -> Option<&str> {
        self.halt_reason.get().map(String::as_str)
    }

    /// Waits until work is stopped, and returns the reason.
    pub async fn halted(&self) -> &str {
        self.halted.cancelled().await;
        self.halt_reason().unwrap_or_default()
    }

    fn price(&self, usage: &Usage) -> Option<Cost> {
        self.prices.price(usage, ContextBand::of(usage.tokens.context()), self.runtime.now())
    }
}
