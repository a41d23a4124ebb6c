//! Starting and steering agents.

use std::time::Duration;

use annals_agents::{
    Answer, Attendance, Error as RunError, FollowUp, Question, QuestionDetails, RunOptions,
    RunState, RunWatcher, gate::PermissionRule,
};
use annals_domain::{SessionId, StepNumber, secrets::Masker};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    App, Error, Home, Result, budgets,
    context::Freshness,
    detached, format,
    sessions::{self, Session},
};

/// Where a prompt goes.
#[derive(Clone, Copy)]
pub enum Target {
    /// To a new session.
    New,
    /// To a session that was started on this machine.
    Resume {
        /// The session.
        session: SessionId,
        /// Whether the prompt may wait if the session is running.
        may_queue: bool,
    },
    /// To a new session that starts out knowing what another knew.
    Fork {
        /// The other session.
        origin: SessionId,
        /// The last of its steps to know of; by default, all.
        step: Option<StepNumber>,
    },
}

/// Sends `prompt` to `target`. The run goes on whether or not anyone watches it.
pub async fn send(
    app: &App,
    target: Target,
    choices: RunOptions,
    prompt: String,
    attendance: Attendance,
) -> Result<FollowUp> {
    refuse_in_demo(app)?;
    let resumed = if let Target::Resume { session, .. } = target { Some(session) } else { None };
    budgets::check(app, resumed, choices.folder.as_deref()).await?;
    let runs = app.runs()?.clone();
    let sent = detached(async move {
        match target {
            Target::New => runs.start(choices, prompt, attendance).await.map(FollowUp::Started),
            Target::Resume { session, may_queue } => {
                runs.send(session, choices, prompt, attendance, may_queue).await
            }
            Target::Fork { origin, step } => {
                runs.fork(origin, step, choices, prompt, attendance).await.map(FollowUp::Started)
            }
        }
    });
    Ok(sent.await?)
}

/// The session of a run that has just started, once the read models show it.
pub async fn session_of(app: &App, watch: RunWatcher) -> Result<SessionId> {
    let session = watch.session().await?;
    app.catch_up().await?;
    Ok(session)
}

pub(crate) fn refuse_in_demo(app: &App) -> Result {
    match app.home.is_demo() {
        true => Err(Error::conflict("the demo starts no agents. Run `annals` for that")),
        false => Ok(()),
    }
}

/// The session called `name`, as the origin of a fork.
pub async fn fork_origin(app: &App, name: &str) -> Result<Session> {
    sessions::get_in(app, Freshness::Current, name).await
}

/// The session called `name`, which must be one that was started on this machine.
pub async fn launched(app: &App, name: &str) -> Result<SessionId> {
    if app.live.is_none() {
        app.runs()?.recover().await?;
    }
    let session = sessions::get_in(app, Freshness::Recorded, name).await?;
    match app.runs()?.state(session.id).await {
        Err(RunError::ReadOnly) => Err(read_only(&session)),
        state => Ok(state?.session),
    }
}

pub(crate) fn read_only(session: &Session) -> Error {
    Error::conflict(format!("{}. {}", RunError::ReadOnly, format::how_to_continue(session)))
}

/// What a session is doing, with its secrets masked; `None` unless it was started on this machine.
pub async fn state(app: &App, session: SessionId) -> Result<Option<RunState>> {
    if !app.is_local() {
        return Ok(None);
    }
    let Some(mut state) = annals_agents::state(&app.log, app.device, session).await? else {
        return Ok(None);
    };
    let masker = masker(app).await?;
    state.question = state.question.map(|question| masked_question(question, &masker));
    state.queued.iter_mut().for_each(|prompt| *prompt = masker.text(prompt).into_owned());
    Ok(Some(state))
}

/// Whether `session` was started on this machine.
pub async fn is_launched(app: &App, session: SessionId) -> Result<bool> {
    Ok(app.is_local() && annals_agents::is_launched(&app.log, app.device, session).await?)
}

/// What masks the events of a run that is watched as it happens.
pub async fn masker(app: &App) -> Result<Masker> {
    app.store(Freshness::Recorded).await?;
    app.masker(false).await
}

/// `question` with its secrets masked.
pub fn masked_question(mut question: Question, masker: &Masker) -> Question {
    let texts = [&mut question.subject, &mut question.reasons];
    let QuestionDetails { options, parts, .. } = &mut question.details;
    let of_parts =
        parts.iter_mut().flat_map(|part| [&mut part.text].into_iter().chain(&mut part.options));
    for text in texts.into_iter().chain(options).chain(of_parts) {
        *text = masker.text(text).into_owned();
    }
    question
}

/// How a person answers a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum AnswerKind {
    /// Allow the call, or approve the plan
    Allow,
    /// Allow the call, and store a rule that allows its like
    Always,
    /// Deny the call, reject the plan or skip the question
    Deny,
    /// Answer in words
    #[value(skip)]
    Reply,
}

impl AnswerKind {
    /// The whole answer, with the `rule` to store and the `text` to send along.
    pub fn with(self, rule: Option<PermissionRule>, text: Option<String>) -> Result<Answer> {
        match (self, rule, text) {
            (Self::Always, rule, None) => Ok(Answer::Always(rule)),
            (Self::Always, _, Some(_)) => Err(Error::invalid("the answer `always` takes no text")),
            (_, Some(_), _) => Err(Error::invalid("a rule goes only with the answer `always`")),
            (Self::Allow, _, text) => Ok(text.map_or(Answer::Allow, Answer::ApproveWith)),
            (Self::Deny, _, text) => Ok(text.map_or(Answer::Deny, Answer::DenyWith)),
            (Self::Reply, _, Some(text)) => Ok(Answer::reply(text)),
            (Self::Reply, _, None) => Err(Error::invalid("the answer `reply` needs a `text`")),
        }
    }
}

/// Closes the run whose supervisor has just died. Its lock goes a moment after it does.
pub async fn record_abandonment(home: &Home) -> Result {
    // A database that was stopped on purpose, as at shutdown, stays stopped.
    let Some(app) = App::connect_if_running(home).await? else { return Ok(()) };
    for _ in 0..10 {
        if app.runs()?.recover().await? > 0 {
            break;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    Ok(())
}
