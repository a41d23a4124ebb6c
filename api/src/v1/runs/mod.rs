//! Starting and steering runs. A run goes on whether or not anyone is looking.

mod choices;

use annals_agents::{Attendance, FollowUp, Installation, Question, RunOptions};
use annals_app::{
    App, environment, questions,
    runs::{self, AnswerKind, Target},
    sessions,
};
use annals_config::Settings;
use annals_domain::{RecordKey, SessionId, StepNumber, TurnOutcome};
use axum::{Json, body::Bytes, extract::Path, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    RequestApp,
    error::{Error, Result},
};

pub(super) use self::choices::{PromptOptions, SessionOptions};

pub(super) fn local() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(agents))
        .routes(routes!(start))
        .routes(routes!(fork))
        .routes(routes!(state))
        .routes(routes!(send))
        .routes(routes!(answer))
        .routes(routes!(cancel))
}

/// The agents that can be launched, and whether each is installed.
#[utoipa::path(get, path = "/agents", operation_id = "list_agents",
    responses((status = OK, body = Vec<Object>)))]
async fn agents(app: RequestApp) -> Result<Json<Vec<Installation>>> {
    let agents = annals_agents::cli_agents(&Settings::load(&app.home.paths)?.agents)?;
    Ok(Json(annals_agents::find_installations(&agents, &environment()).await))
}

/// A new session.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Launch {
    /// The prompt.
    text: String,
    #[serde(flatten)]
    session_options: SessionOptions,
    #[serde(flatten)]
    options: PromptOptions,
}

#[derive(Serialize, ToSchema)]
struct Accepted {
    #[schema(value_type = Uuid)]
    session: SessionId,
    /// Whether the prompt waits for the turn to end.
    queued: bool,
}

/// Starts an agent, and answers once its session is recorded.
#[utoipa::path(post, path = "/runs", operation_id = "start_run", request_body = Launch,
    responses((status = OK, body = Accepted)))]
async fn start(app: RequestApp, Json(launch): Json<Launch>) -> Result<Json<Accepted>> {
    accept(&app, Target::New, launch.session_options.choices(launch.options)?, launch.text).await
}

/// A new session that knows what another knew.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Fork {
    /// The prompt.
    text: String,
    /// The last step that it knows of; by default the session's last.
    #[schema(value_type = Option<i64>)]
    step: Option<StepNumber>,
    #[serde(flatten)]
    session_options: SessionOptions,
    #[serde(flatten)]
    options: PromptOptions,
}

/// Starts a built-in agent from a step of any session. Files stay as they are.
#[utoipa::path(post, path = "/sessions/{session}/forks", operation_id = "fork_session", params(("session" = String, Path)), request_body = Fork,
    responses((status = OK, body = Accepted)))]
async fn fork(
    app: RequestApp,
    Path(name): Path<String>,
    Json(Fork { text, step, session_options, options }): Json<Fork>,
) -> Result<Json<Accepted>> {
    let (origin, choices) =
        (runs::fork_origin(&app, &name).await?, session_options.fork_choices(options)?);
    // It would otherwise work wherever this server happened to be started.
    let has_folder = origin.folder.as_ref().is_some_and(|it| std::path::Path::new(it).is_dir());
    if choices.folder.is_none() && !has_folder && !runs::is_launched(&app, origin.id).await? {
        let refusal = "That session's folder is not here. Give a `folder`.";
        return Err(Error::new(StatusCode::CONFLICT, refusal));
    }
    if choices.org.is_some() {
        return Err(Error::bad_request("A fork cannot found an org. Leave out `org`."));
    }
    accept(&app, Target::Fork { origin: origin.id, step }, choices, text).await
}

/// What a launched session is doing.
#[derive(Serialize, ToSchema)]
struct Run {
    /// How its last run ended; null while it runs.
    #[schema(value_type = Option<String>)]
    outcome: Option<TurnOutcome>,
    /// What that run was started with.
    #[schema(value_type = Object)]
    choices: RunOptions,
    /// What waits for a person: `{id, wants, tool, subject, reasons, options, rule, until}`.
    #[schema(value_type = Option<Object>)]
    question: Option<Question>,
    /// The prompts that wait for the turn to end.
    queued: Vec<String>,
    /// Whether a message with no `text` would continue it from where it stopped.
    can_carry_on: bool,
}

/// What a session is doing; null unless it was launched on this machine.
#[utoipa::path(get, path = "/sessions/{session}/run", operation_id = "get_run", params(("session" = String, Path)),
    responses((status = OK, body = Option<Run>)))]
async fn state(app: RequestApp, Path(name): Path<String>) -> Result<Json<Option<Run>>> {
    let state = runs::state(&app, sessions::find(&app, &name).await?).await?;
    Ok(Json(state.map(|state| Run {
        can_carry_on: state.outcome.is_some() && state.can_continue(),
        outcome: state.outcome,
        choices: state.options,
        question: state.question,
        queued: state.queued,
    })))
}

/// A follow-up. What is left out stays as it was.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    /// Without it, an interrupted built-in agent continues.
    #[serde(default)]
    text: String,
    #[serde(flatten)]
    options: PromptOptions,
}

/// Continues a session that was launched on this machine. Any other is read-only, and the refusal
/// says how to continue it.
#[utoipa::path(post, path = "/sessions/{session}/messages", operation_id = "send_message", params(("session" = String, Path)), request_body = Message,
    responses((status = OK, body = Accepted), (status = CONFLICT, body = Error)))]
async fn send(app: RequestApp, Path(name): Path<String>, body: Bytes) -> Result<Json<Accepted>> {
    let session = runs::launched(&app, &name).await?;
    let Json(Message { text, options }) = Json::from_bytes(&body).map_err(Error::bad_request)?;
    accept(&app, Target::Resume { session, may_queue: true }, options.choices()?, text).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct AnswerRequest {
    /// The question's `id`.
    #[schema(value_type = Uuid)]
    question: RecordKey,
    answer: AnswerKind,
    /// With `always`, a rule to store in place of the one on offer.
    rule: Option<String>,
    /// With `reply`: the answer, what to change in a plan, or the secret. With `deny`, or `allow`
    /// on a plan: words for the agent.
    text: Option<String>,
}

/// Answers a question that a session is waiting on.
#[utoipa::path(post, path = "/sessions/{session}/answers", operation_id = "answer_question", params(("session" = String, Path)), request_body = AnswerRequest,
    responses((status = NO_CONTENT)))]
async fn answer(
    app: RequestApp,
    Path(name): Path<String>,
    Json(given): Json<AnswerRequest>,
) -> Result<StatusCode> {
    let session = questions::answerable(&app, &name).await?;
    let rule = given.rule.map(|rule| rule.parse()).transpose().map_err(Error::bad_request)?;
    questions::answer(&app, session, given.question, given.answer.with(rule, given.text)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Asks a run to stop, and drops the prompts queued behind it.
#[utoipa::path(post, path = "/sessions/{session}/cancel", operation_id = "cancel_run", params(("session" = String, Path)),
    responses((status = NO_CONTENT)))]
async fn cancel(app: RequestApp, Path(name): Path<String>) -> Result<StatusCode> {
    app.runs()?.cancel(runs::launched(&app, &name).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn accept(
    app: &App,
    target: Target,
    choices: RunOptions,
    text: String,
) -> Result<Json<Accepted>> {
    Ok(Json(match (runs::send(app, target, choices, text, Attendance::Attended).await?, target) {
        (FollowUp::Started(watch), _) => {
            Accepted { session: runs::session_of(app, watch).await?, queued: false }
        }
        (FollowUp::Queued, Target::Resume { session, .. }) => Accepted { session, queued: true },
        (FollowUp::Queued, _) => {
            return Err(Error::new(StatusCode::CONFLICT, "That agent is busy. Try again later."));
        }
    }))
}
