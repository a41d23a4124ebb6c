//! What a request may choose about a run. It cannot name an address, to which a key would go.

use std::path::PathBuf;

use annals_agents::{RunOptions, definitions::Effort};
use annals_config::agents::cents;
use annals_domain::gate::Mode;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::error::{Error, Result};

/// Which agent works, and where. These are fixed when a session starts.
#[derive(Default, PartialEq, Deserialize, ToSchema)]
pub(in crate::v1) struct SessionOptions {
    /// The whole path of the folder to work in.
    #[schema(value_type = Option<String>)]
    folder: Option<PathBuf>,
    agent: Option<String>,
    /// The team whose coordinator is to lead, in place of `agent`.
    team: Option<String>,
    /// The name of the org to found, or to go on with.
    org: Option<String>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    extra_folders: Vec<PathBuf>,
    #[serde(default)]
    worktree: bool,
}

/// The options of one prompt. Any that is left out stays as it was.
#[derive(Default, PartialEq, Deserialize, ToSchema)]
pub(in crate::v1) struct PromptOptions {
    /// `build`, `ask`, `plan` or `debug`.
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    model: Option<String>,
    /// The name of a stored account.
    account: Option<String>,
    /// `low`, `medium`, `high`, `xhigh` or `max`.
    #[schema(value_type = Option<String>)]
    effort: Option<Effort>,
    /// What the run and its workers may spend.
    max_cost_usd: Option<f64>,
    timeout_seconds: Option<u64>,
}

impl PromptOptions {
    pub fn choices(self) -> Result<RunOptions> {
        let Self { mode, model, account, effort, max_cost_usd, timeout_seconds } = self;
        let max_cost_cents = max_cost_usd.map(|usd| cents(&usd.to_string())).transpose();
        let max_cost_cents = max_cost_cents
            .map_err(|fault| Error::bad_request(format_args!("For the cost limit, {fault}.")))?;
        Ok(RunOptions {
            mode,
            model,
            account,
            effort,
            max_cost_cents,
            timeout_seconds,
            ..RunOptions::default()
        })
    }
}

impl SessionOptions {
    /// For a fork, which by default works where its origin did.
    pub fn fork_choices(self, options: PromptOptions) -> Result<RunOptions> {
        let Self { folder, agent, team, org, extra_folders, worktree } = self;
        if extra_folders.iter().chain(&folder).any(|it| !it.is_absolute() && !it.starts_with("~")) {
            return Err(no_folder());
        }
        if agent.is_some() && team.is_some() {
            return Err(Error::bad_request(
                "A team has its own coordinator. Give `agent` or `team`.",
            ));
        }
        Ok(RunOptions { folder, agent, team, org, extra_folders, worktree, ..options.choices()? })
    }

    /// For a new session.
    pub fn choices(self, options: PromptOptions) -> Result<RunOptions> {
        Some(self.fork_choices(options)?).filter(|it| it.folder.is_some()).ok_or_else(no_folder)
    }
}

fn no_folder() -> Error {
    Error::bad_request("Give a `folder` by its whole path, such as `~/code/shop`.")
}
