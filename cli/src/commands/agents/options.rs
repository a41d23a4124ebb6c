//! The options of a run, whether it starts now or on a schedule.

use std::path::PathBuf;

use annals_agents::{RunOptions, definitions::Effort};
use annals_config::agents::cents;
use annals_domain::gate::Mode;
use clap::Args;

use crate::args::one_of;

#[derive(Debug, Default, Args)]
pub struct SessionOptions {
    /// The agent, from `annals agents list`. The default is the setting agents.default, then
    /// the built-in agent if it has a model, then the only CLI that is installed
    #[arg(short, long)]
    agent: Option<String>,
    /// Give the task to this team's coordinator; see `annals teams`
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    team: Option<String>,
    /// Start an org with this name, or continue the one that has it
    #[arg(long, value_name = "NAME")]
    org: Option<String>,
    /// The folder to work in, if not this one
    #[arg(short = 'C', long)]
    folder: Option<PathBuf>,
    /// Work in a temporary git worktree, on a branch of its own
    #[arg(long)]
    worktree: bool,
    #[command(flatten)]
    run_options: PromptOptions,
}

/// The options that can differ from one prompt of a session to the next.
#[derive(Debug, Default, Args)]
pub struct PromptOptions {
    /// The mode to work in. Only `build` changes files
    #[arg(long, value_parser = one_of(&Mode::ALL, Mode::name), ignore_case = true)]
    mode: Option<Mode>,
    /// The model, as the agent names it. Built-in agents also take PROVIDER/MODEL
    #[arg(short, long)]
    model: Option<String>,
    /// How much the model thinks. Only for built-in agents
    #[arg(long, value_parser = one_of(&Effort::ALL, Effort::name), ignore_case = true)]
    effort: Option<Effort>,
    /// Stop once it and its workers have spent this much. Only for built-in agents
    #[arg(long, value_name = "DOLLARS", value_parser = cents)]
    max_cost: Option<u64>,
    /// The account to use, from `annals keys list`
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// The address to use in place of the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Another folder that it may work in. Can be repeated
    #[arg(long, value_name = "FOLDER")]
    add_dir: Vec<PathBuf>,
    /// Stop it after this long, such as 90s, 20m or 2h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<u64>,
}

impl From<SessionOptions> for RunOptions {
    fn from(
        SessionOptions { agent, team, org, folder, worktree, run_options }: SessionOptions,
    ) -> Self {
        Self { agent, team, org, folder, worktree, ..run_options.into() }
    }
}

impl From<PromptOptions> for RunOptions {
    fn from(given: PromptOptions) -> Self {
        let whole = |folder: PathBuf| std::path::absolute(&folder).unwrap_or(folder);
        Self {
            mode: given.mode,
            model: given.model.filter(|model| !model.trim().is_empty()),
            effort: given.effort,
            max_cost_cents: given.max_cost,
            account: given.account.map(|name| name.trim().to_lowercase()),
            base_url: given.base_url,
            extra_folders: given.add_dir.into_iter().map(whole).collect(),
            timeout_seconds: given.timeout,
            ..Self::default()
        }
    }
}

pub fn seconds(text: &str) -> Result<u64, &'static str> {
    let bare_seconds = text.trim().parse::<u32>().ok().map(u64::from);
    let seconds = bare_seconds.or_else(|| Some(annals_domain::duration::parse(text)?.as_secs()));
    seconds.filter(|seconds| *seconds > 0).ok_or("write a time such as 90s, 20m or 2h")
}
