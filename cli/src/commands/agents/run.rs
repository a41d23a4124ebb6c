//! `annals run`.

use annals_agents::{Attendance, FollowUp, RunOptions, RunRegistry};
use annals_config::agents::Keys;
use annals_domain::{SessionId, TurnOutcome};
use annals_projections::sessions;
use clap::Args;

use super::{
    choosing::Choosing,
    keyboard::{self, Keyboard},
    runs, steer,
    view::View,
};
use crate::{
    app::{App, environment},
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The task. Without one, it is read from standard input; at a terminal, so are follow-ups
    prompt: Vec<String>,
    /// Continue a session that Annals started: its id, the start of it, or `last`. With no prompt,
    /// an agent of Annals' own that stopped short carries on
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["agent", "team", "org", "folder", "worktree"])]
    resume: Option<String>,
    /// If that session is running, send this to it all the same
    #[arg(long, requires = "resume")]
    queue: bool,
    /// Start an agent of Annals' own from what any recorded session knew. Files stay as they are
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["resume", "org"])]
    fork: Option<String>,
    /// The last step that the fork knows of, if not the session's last
    #[arg(long, value_name = "N", requires = "fork", value_parser = clap::value_parser!(i64).range(1..))]
    step: Option<i64>,
    #[command(flatten)]
    choosing: Choosing,
    /// With no terminal, let questions wait for the pages or `annals agents answer`, not be denied
    #[arg(long)]
    wait: bool,
}

/// Where the first prompt goes.
#[derive(Clone, Copy)]
pub enum Start {
    Afresh,
    Resume { session: SessionId, may_queue: bool },
    Fork { origin: SessionId, step: Option<i64> },
}

pub async fn run(app: &App, given: Arguments) -> Result {
    let (mut keyboard, mut choices) = (Keyboard::default(), RunOptions::from(given.choosing));
    let prompt = prompt(&given.prompt)?;
    let is_open = [&choices.agent, &choices.team, &choices.org, &given.resume, &given.fork]
        .iter()
        .all(|it| it.is_none());
    if is_open && keyboard::is_there() && !prompt.as_ref().is_some_and(|it| it.starts_with('@')) {
        choices.agent = pick_agent(app, &choices, &mut keyboard).await?;
    }
    let database = app.open().await?;
    let runs = runs(app, &database.store)?;
    runs.recover().await?;
    let start = match (&given.resume, &given.fork) {
        (Some(name), _) => Start::Resume {
            session: steer::launched(app, &runs, name).await?,
            may_queue: given.queue,
        },
        (_, Some(name)) => {
            crate::commands::import::before_change(app, &database.store).await?;
            Start::Fork { origin: sessions::find(&database.store, name).await?, step: given.step }
        }
        _ => Start::Afresh,
    };
    converse(View::new(app, &runs, keyboard).await?, &runs, start, choices, prompt, given.wait)
        .await
}

/// The task; `None` if it is to be asked for, and follow-ups after it.
pub fn prompt(words: &[String]) -> Result<Option<String>> {
    match words {
        [] if keyboard::is_there() => Ok(None),
        [] => keyboard::piped().map(Some),
        [only] if only == "-" => keyboard::piped().map(Some),
        _ => Ok(Some(words.join(" "))),
    }
}

/// Sends `prompt`, or else all that is typed, and shows what comes of it.
pub async fn converse(
    mut view: View<'_>,
    runs: &RunRegistry,
    mut start: Start,
    mut choices: RunOptions,
    mut prompt: Option<String>,
    waits: bool,
) -> Result {
    let attendance =
        if keyboard::is_there() || waits { Attendance::Attended } else { Attendance::Unattended };
    let (is_conversation, mut session, mut outcome) =
        (prompt.is_none(), None, TurnOutcome::Completed);
    if let Start::Resume { session: resumed, .. } = start {
        let state = runs.state(resumed).await?;
        prompt = prompt.or((state.outcome.is_some() && state.can_continue()).then(String::new));
        session = Some(resumed);
    }
    let talked = async {
        loop {
            if prompt.is_none() && is_conversation {
                prompt = view.next_prompt(session.is_some()).await;
            }
            let (Some(prompt), choices) = (prompt.take(), std::mem::take(&mut choices)) else {
                return Ok::<_, Error>(());
            };
            let sent = match start {
                Start::Afresh => FollowUp::Started(runs.start(choices, prompt, attendance).await?),
                Start::Resume { session, may_queue } => {
                    runs.send(session, choices, prompt, attendance, may_queue).await?
                }
                Start::Fork { origin, step } => {
                    FollowUp::Started(runs.fork(origin, step, choices, prompt, attendance).await?)
                }
            };
            match sent {
                FollowUp::Started(watch) => (session, outcome) = view.follow(watch).await?,
                FollowUp::Queued => view.queued(session)?,
            }
            if let Some(session) = session {
                let may_queue = matches!(start, Start::Resume { may_queue: true, .. });
                start = Start::Resume { session, may_queue };
            }
        }
    };
    match talked.await {
        // A second Ctrl-C, which is to end it at once.
        Err(Error::FaultFound) => return Err(Error::FaultFound),
        talked => {
            view.settle().await;
            talked?;
        }
    }
    view.sum_up(session).await?;
    if outcome == TurnOutcome::Completed { Ok(()) } else { Err(Error::FaultFound) }
}

/// Asks only if there is no default and no model for Annals' own, and several are installed.
async fn pick_agent(
    app: &App,
    choices: &RunOptions,
    keyboard: &mut Keyboard,
) -> Result<Option<String>> {
    let (settings, environment) = (&app.settings.agents, environment());
    let mut agents = annals_agents::cli_agents(settings)?;
    agents.retain(|agent| agent.locate(&environment).is_some());
    if agents.len() < 2
        || settings.default.is_some()
        || annals_agents::has_model(settings, &Keys(&app.paths).load()?, &environment, choices)
    {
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
