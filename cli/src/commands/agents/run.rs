//! `annals run`.

use std::path::PathBuf;

use annals_agents::{Attendance, Choices, Sent};
use annals_domain::{TurnOutcome, gate::Mode};
use clap::Args;

use super::{
    keyboard::{self, Keyboard},
    runs, steer,
    view::View,
};
use crate::{
    app::{App, environment},
    args::one_of,
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The task. Without one, it is read from standard input; at a terminal, so are follow-ups
    prompt: Vec<String>,
    /// The agent, from `annals agents list`. By default agents.default, or the one that is installed
    #[arg(short, long, conflicts_with = "resume")]
    agent: Option<String>,
    /// What it is there to do. Only `build` changes files
    #[arg(long, value_parser = one_of(&Mode::ALL, Mode::name), ignore_case = true)]
    mode: Option<Mode>,
    /// The model, as the agent names it
    #[arg(short, long)]
    model: Option<String>,
    /// Continue a session that Annals started: its id, the start of it, or `last`
    #[arg(long, value_name = "SESSION")]
    resume: Option<String>,
    /// If that session is running, send this once its turn ends
    #[arg(long, requires = "resume")]
    queue: bool,
    /// The account to use, from `annals keys list`
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// The address to use in place of the provider's own
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The folder to work in, if not this one
    #[arg(short = 'C', long, conflicts_with = "resume")]
    folder: Option<PathBuf>,
    /// A further folder that it may work in. Can be repeated
    #[arg(long, value_name = "FOLDER")]
    add_dir: Vec<PathBuf>,
    /// Work in a temporary git worktree, on a branch of its own
    #[arg(long, conflicts_with = "resume")]
    worktree: bool,
    /// Stop it after this long, such as 90s, 20m or 2h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    timeout: Option<u64>,
    /// With no terminal, let questions wait for the pages or `annals agents answer`, not be denied
    #[arg(long)]
    wait: bool,
}

pub async fn run(app: &App, given: Arguments) -> Result {
    let (mut keyboard, is_attended) = (Keyboard::default(), keyboard::is_there());
    let mut prompt = given.prompt.join(" ");
    let is_conversation = given.prompt.is_empty() && is_attended;
    if prompt == "-" || given.prompt.is_empty() && !is_attended {
        prompt = keyboard::piped()?;
    }
    let mut choices = Choices {
        agent: given.agent,
        folder: given.folder,
        mode: given.mode,
        model: given.model.filter(|model| !model.trim().is_empty()),
        account: given.account.map(|name| name.trim().to_lowercase()),
        base_url: given.base_url,
        extra_folders: given
            .add_dir
            .into_iter()
            .map(|it| std::path::absolute(&it).unwrap_or(it))
            .collect(),
        worktree: given.worktree,
        timeout_seconds: given.timeout,
    };
    if is_attended && choices.agent.is_none() && given.resume.is_none() {
        choices.agent = pick_agent(app, &mut keyboard).await?;
    }
    let attendance =
        if is_attended || given.wait { Attendance::Attended } else { Attendance::Unattended };

    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    let mut session = match &given.resume {
        Some(name) => Some(steer::launched(app, &runs, name).await?),
        None => runs.recover().await.map(|_| None)?,
    };
    let (mut view, mut outcome) = (View::new(app, &runs, keyboard)?, TurnOutcome::Completed);
    loop {
        if is_conversation {
            let Some(typed) = view.next_prompt(session.is_some()).await else { break };
            prompt = typed;
        }
        let (choices, prompt) = (std::mem::take(&mut choices), std::mem::take(&mut prompt));
        let sent = match session {
            Some(session) => runs.send(session, choices, prompt, attendance, given.queue).await?,
            None => Sent::Started(runs.start(choices, prompt, attendance).await?),
        };
        match (sent, session) {
            (Sent::Started(watch), _) => (session, outcome) = view.follow(watch).await?,
            (Sent::Queued, session) => view.queued(session)?,
        }
        if !is_conversation {
            break;
        }
    }
    view.sum_up(session).await?;
    if outcome == TurnOutcome::Completed { Ok(()) } else { Err(Error::FaultFound) }
}

/// Asks only if several are installed and none is the default.
async fn pick_agent(app: &App, keyboard: &mut Keyboard) -> Result<Option<String>> {
    let (mut agents, environment) = (annals_agents::agents(&app.settings.agents)?, environment());
    agents.retain(|agent| agent.locate(&environment).is_some());
    if agents.len() < 2 || app.settings.agents.default.is_some() {
        return Ok(None);
    }
    agents
        .iter()
        .zip(1..)
        .for_each(|(agent, number)| tell(format_args!("{number:>2}  {}", agent.name)));
    let typed =
        keyboard.ask("Which agent? (--agent, or the setting agents.default, saves asking) ").await;
    let typed = typed
        .filter(|typed| !typed.is_empty())
        .ok_or(Error::Usage("no agent was chosen".into()))?;
    let numbered =
        typed.parse::<usize>().ok().and_then(|number| agents.get(number.checked_sub(1)?));
    Ok(Some(numbered.map_or(typed, |agent| agent.name.clone())))
}

fn seconds(text: &str) -> Result<u64, &'static str> {
    let text = text.trim().to_lowercase();
    let units = [("s", 1), ("m", 60), ("h", 3600), ("", 1)];
    let read = |(unit, size): (&str, u64)| {
        Some(u64::from(text.strip_suffix(unit)?.trim().parse::<u32>().ok()?) * size)
    };
    units
        .into_iter()
        .find_map(read)
        .filter(|seconds| *seconds > 0)
        .ok_or("write a time such as 90s, 20m or 2h")
}
