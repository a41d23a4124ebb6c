//! The hooks of sessions that the person started themselves.

use annals_agents::hooks::{self, Collector};
use annals_config::Paths;
use annals_sources::hooks::HookInput;

use crate::{App, Error, HomeKind, Result, environment, history};

pub use annals_sources::hooks::HookedAgent;

/// Acts on what `agent` wrote to its hook, and returns the JSON to print. It needs no database.
pub fn run(agent: HookedAgent, payload: &[u8]) -> Result<serde_json::Value> {
    let input = HookInput::read(agent, payload).ok_or_else(|| {
        Error::failed(
            "no rule was applied: standard input is not the JSON that an agent gives its hook",
        )
    })?;
    Ok(hooks::handle(&Paths::from_env()?, &environment(), &input))
}

/// Has hooks fall back on the rules as they are now, should the person's files later be broken.
pub use hooks::remember_rules;

/// What moves the hooks' reports into the log. Only a person's own home has any.
pub(crate) fn collector(app: &App) -> Result<Option<Collector>> {
    if app.home.kind != HomeKind::Personal {
        return Ok(None);
    }
    let reads_vendors_files = app.live.is_some() || history::is_automatic();
    Ok(Some(Collector::new(app.runs()?.host().clone(), reads_vendors_files)))
}

/// Records what the hooks have reported so far.
pub(crate) async fn collect(app: &App) -> Result {
    match collector(app)? {
        Some(mut collector) => Ok(collector.collect().await?),
        None => Ok(()),
    }
}
