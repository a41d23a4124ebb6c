//! `annals run`.

use annals_agents::{Attendance, FollowUp, RunOptions};
use annals_app::{
    App, environment,
    runs::{self, Target},
};
use annals_config::agents::Keys;
use annals_domain::{StepNumber, TurnOutcome};
use clap::{Args, builder::TypedValueParser};

use super::{
    keyboard::{self, Keyboard},
    options::SessionOptions,
    view::View,
};
use crate::{
    context::Cli,
    error::{Error, Result},
    term::tell,
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The task. If left out, it is read from standard input, and a terminal then asks for follow-ups
    prompt: Vec<String>,
    /// Continue a session that Annals started: its id, the start of it, or `last`. With no prompt,
    /// an interrupted built-in agent continues
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["agent", "team", "org", "folder", "worktree"])]
    resume: Option<String>,
    /// If that session is running, queue the prompt for it
    #[arg(long, requires = "resume")]
    queue: bool,
    /// Hand any recorded session to the agent: its conversation, or to a vendor's CLI a brief of it
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["resume", "org"])]
    fork: Option<String>,
    /// Fork at this step instead of the last one
    #[arg(long, value_name = "N", requires = "fork", value_parser = clap::value_parser!(i64).range(1..).map(StepNumber))]
    step: Option<StepNumber>,
    /// Attach a PNG, JPEG, GIF or WebP image, as `@FILE` in the prompt does. Can be repeated
    #[arg(short, long, value_name = "FILE", value_parser = image_mention)]
    image: Vec<String>,
    #[command(flatten)]
    options: SessionOptions,
    /// With no terminal, wait for answers from the pages or `annals agents answer` instead of denying
    #[arg(long)]
    wait: bool,
}

pub async fn run(cli: &Cli, given: Arguments) -> Result {
    let (mut keyboard, mut choices) = (Keyboard::default(), RunOptions::from(given.options));
    let prompt = match (prompt(&given.prompt)?, &given.image[..]) {
        (prompt, []) => prompt,
        (Some(prompt), images) => Some(format!("{prompt}\n\n{}", images.join(" "))),
        (None, _) => return Err(Error::Usage("give a prompt with --image".into())),
    };
    let is_open = [&choices.agent, &choices.team, &choices.org, &given.resume, &given.fork]
        .iter()
        .all(|it| it.is_none());
    if is_open && keyboard::is_there() && !prompt.as_ref().is_some_and(|it| it.starts_with('@')) {
        choices.agent = pick_agent(cli, &choices, &mut keyboard).await?;
    }
    let app = &cli.open().await?;
    app.runs()?.recover().await?;
    let target = match (&given.resume, &given.fork) {
        (Some(name), _) => {
            Target::Resume { session: runs::launched(app, name).await?, may_queue: given.queue }
        }
        (_, Some(name)) => {
            Target::Fork { origin: runs::fork_origin(app, name).await?.id, step: given.step }
        }
        _ => Target::New,
    };
    let _budgets =
        tokio::task::JoinSet::from_iter([annals_app::budgets::keep_enforcing(app.clone())]);
    converse(View::new(cli, app, keyboard).await?, app, target, choices, prompt, given.wait).await
}

fn image_mention(file: &str) -> Result<String, String> {
    let file = std::fs::canonicalize(file).map_err(|cause| cause.to_string())?;
    annals_agents::image_mention(&file)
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
    app: &App,
    mut target: Target,
    mut choices: RunOptions,
    mut prompt: Option<String>,
    waits: bool,
) -> Result {
    let attendance =
        if keyboard::is_there() || waits { Attendance::Attended } else { Attendance::Unattended };
    let (is_conversation, mut session, mut outcome) =
        (prompt.is_none(), None, TurnOutcome::Completed);
    if let Target::Resume { session: resumed, .. } = target {
        let state = app.runs()?.state(resumed).await?;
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
            match runs::send(app, target, choices, prompt, attendance).await? {
                FollowUp::Started(watch) => (session, outcome) = view.follow(watch).await?,
                FollowUp::Queued => view.queued(session)?,
            }
            if let Some(session) = session {
                let may_queue = matches!(target, Target::Resume { may_queue: true, .. });
                target = Target::Resume { session, may_queue };
            }
        }
    };
    match talked.await {
        // A second Ctrl-C, which is to end it at once.
        Err(Error::AlreadyReported) => return Err(Error::AlreadyReported),
        talked => {
            view.settle().await;
            talked?;
        }
    }
    view.sum_up(session).await?;
    if outcome == TurnOutcome::Completed { Ok(()) } else { Err(Error::AlreadyReported) }
}

/// Asks only if there is no default and no model for the built-in agent, and several are installed.
async fn pick_agent(
    cli: &Cli,
    choices: &RunOptions,
    keyboard: &mut Keyboard,
) -> Result<Option<String>> {
    let (settings, environment) = (&cli.home.settings.agents, environment());
    let mut agents = annals_agents::cli_agents(settings)?;
    agents.retain(|agent| agent.locate(&environment).is_some());
    if agents.len() < 2
        || settings.default.is_some()
        || annals_agents::has_model(settings, &Keys(&cli.home.paths).load()?, &environment, choices)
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
