//! Starting and steering runs. A run goes on whether or not anyone is looking.

mod choices;

use annals_agents::{
    Answer, Attendance, Error as RunError, FollowUp, Installation, Question, RunOptions,
    RunRegistry,
};
use annals_config::Settings;
use annals_domain::{RecordKey, SessionId, TurnOutcome};
use annals_projections::sessions;
use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::Path,
    http::StatusCode,
    routing::{get, post},
};
use serde::{Deserialize, Serialize};
use utoipa::{OpenApi, ToSchema};

pub(super) use self::choices::{Manner, Placing};
use super::{sessions::read_only, to_the_end};
use crate::{
    Server, Shared,
    error::{Error, Result},
    format, params,
};

#[derive(OpenApi)]
#[openapi(paths(agents, start, fork, state, send, answer, cancel))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/agents", get(agents))
        .route("/runs", post(start))
        .route("/sessions/{session}/forks", post(fork))
        .route("/sessions/{session}/run", get(state))
        .route("/sessions/{session}/messages", post(send))
        .route("/sessions/{session}/answers", post(answer))
        .route("/sessions/{session}/cancel", post(cancel))
}

/// The agents that can be launched, and whether each is installed.
#[utoipa::path(get, path = "/agents", operation_id = "list_agents",
    responses((status = OK, body = Vec<Object>), (status = "4XX", body = Error)))]
async fn agents(server: Shared, runs: Extension<RunRegistry>) -> Result<Json<Vec<Installation>>> {
    let agents = annals_agents::cli_agents(&Settings::load(&server.paths)?.agents)?;
    Ok(Json(annals_agents::find_installations(&agents, &runs.host().environment).await))
}

/// A new session.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Launch {
    /// The prompt.
    text: String,
    #[serde(flatten)]
    placing: Placing,
    #[serde(flatten)]
    manner: Manner,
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
    responses((status = OK, body = Accepted), (status = "4XX", body = Error)))]
async fn start(
    server: Shared,
    Extension(runs): Extension<RunRegistry>,
    Json(launch): Json<Launch>,
) -> Result<Json<Accepted>> {
    refuse_demo(&server)?;
    let (choices, text) = (launch.placing.choices(launch.manner)?, launch.text);
    let sent = to_the_end(async move { runs.start(choices, text, Attendance::Attended).await });
    let session = sent.await??.session().await?;
    accepted(&server, session, false).await
}

/// A new session that knows what another knew.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Fork {
    /// The prompt.
    text: String,
    /// The last step that it knows of; by default the session's last.
    step: Option<i64>,
    #[serde(flatten)]
    placing: Placing,
    #[serde(flatten)]
    manner: Manner,
}

/// Starts an agent of Annals' own from a step of any session. Files stay as they are.
#[utoipa::path(post, path = "/sessions/{session}/forks", operation_id = "fork_session", params(("session" = String, Path)), request_body = Fork,
    responses((status = OK, body = Accepted), (status = "4XX", body = Error)))]
async fn fork(
    server: Shared,
    Extension(runs): Extension<RunRegistry>,
    Path(name): Path<String>,
    Json(Fork { text, step, placing, manner }): Json<Fork>,
) -> Result<Json<Accepted>> {
    refuse_demo(&server)?;
    let (origin, choices) = (server.session(&name).await?, placing.loose_choices(manner)?);
    // It would otherwise work wherever this server happened to be started.
    let has_folder = origin.folder.as_ref().is_some_and(|it| std::path::Path::new(it).is_dir());
    if choices.folder.is_none() && !has_folder && runs.state(origin.id).await.is_err() {
        let refusal = "That session's folder is not here. Give a `folder`.";
        return Err(Error::new(StatusCode::CONFLICT, refusal));
    }
    if choices.org.is_some() {
        return Err(Error::bad_request("A fork cannot found an org. Leave out `org`."));
    }
    let sent =
        to_the_end(
            async move { runs.fork(origin.id, step, choices, text, Attendance::Attended).await },
        );
    let session = sent.await??.session().await?;
    accepted(&server, session, false).await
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
    /// Whether a message with no `text` would have it go on where it stopped.
    can_continue: bool,
}

/// What a session is doing; null unless it was launched on this machine.
#[utoipa::path(get, path = "/sessions/{session}/run", operation_id = "get_run", params(("session" = String, Path)),
    responses((status = OK, body = Option<Run>), (status = "4XX", body = Error)))]
async fn state(server: Shared, Path(name): Path<String>) -> Result<Json<Option<Run>>> {
    let session = params::session(&server, &name).await?;
    let state = annals_agents::state(&server.store, server.device, session).await?;
    let masker = server.masker(false).await?;
    let masked = |text: &String| masker.text(text).into_owned();
    Ok(Json(state.map(|state| Run {
        can_continue: state.outcome.is_some() && state.can_continue(),
        outcome: state.outcome,
        choices: state.choices,
        question: state.question.map(|it| format::masked_question(it, &masker)),
        queued: state.queued.iter().map(masked).collect(),
    })))
}

/// A follow-up. What is left out stays as it was.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    /// Without it, an agent of Annals' own that stopped short carries on.
    #[serde(default)]
    text: String,
    #[serde(flatten)]
    manner: Manner,
}

/// Continues a session that was launched on this machine. Any other is read-only, and the refusal
/// says how to continue it.
#[utoipa::path(post, path = "/sessions/{session}/messages", operation_id = "send_message", params(("session" = String, Path)), request_body = Message,
    responses((status = OK, body = Accepted), (status = CONFLICT, body = Error), (status = "4XX", body = Error)))]
async fn send(
    server: Shared,
    Extension(runs): Extension<RunRegistry>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<Json<Accepted>> {
    let session = launched(&server, &runs, &name).await?;
    let Json(Message { text, manner }) = Json::from_bytes(&body).map_err(Error::bad_request)?;
    let choices = manner.choices()?;
    let sent =
        to_the_end(
            async move { runs.send(session, choices, text, Attendance::Attended, true).await },
        );
    match sent.await?? {
        FollowUp::Started(watch) => accepted(&server, watch.session().await?, false).await,
        FollowUp::Queued => accepted(&server, session, true).await,
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Answered {
    /// The question's `id`.
    #[schema(value_type = Uuid)]
    question: RecordKey,
    answer: Word,
    /// With `always`, a rule to store in place of the one on offer.
    rule: Option<String>,
    /// With `reply`: the answer, what to change in a plan, or the secret. With `deny`, or `allow`
    /// on a plan: words for the agent.
    text: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Word {
    Allow,
    Always,
    Deny,
    Reply,
}

/// Answers the question that a run is waiting on.
#[utoipa::path(post, path = "/sessions/{session}/answers", operation_id = "answer_question", params(("session" = String, Path)), request_body = Answered,
    responses((status = NO_CONTENT), (status = "4XX", body = Error)))]
async fn answer(
    server: Shared,
    runs: Extension<RunRegistry>,
    Path(name): Path<String>,
    Json(given): Json<Answered>,
) -> Result<StatusCode> {
    let session = launched(&server, &runs, &name).await?;
    if given.rule.is_some() && !matches!(given.answer, Word::Always) {
        return Err(Error::bad_request("`rule` goes only with the answer `always`."));
    }
    let answer = match (given.answer, given.text) {
        (Word::Reply, Some(text)) => Answer::reply(text),
        (Word::Allow, Some(text)) => Answer::ApproveWith(text),
        (Word::Deny, Some(text)) => Answer::DenyWith(text),
        (Word::Reply, None) => {
            return Err(Error::bad_request("The answer `reply` needs a `text`."));
        }
        (Word::Always, Some(_)) => {
            return Err(Error::bad_request("The answer `always` takes no `text`."));
        }
        (Word::Allow, _) => Answer::Allow,
        (Word::Always, _) => Answer::Always(
            given.rule.map(|rule| rule.parse()).transpose().map_err(Error::bad_request)?,
        ),
        (Word::Deny, _) => Answer::Deny,
    };
    runs.answer(session, Some(given.question), answer).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Asks a run to stop, and drops the prompts queued behind it.
#[utoipa::path(post, path = "/sessions/{session}/cancel", operation_id = "cancel_run", params(("session" = String, Path)),
    responses((status = NO_CONTENT), (status = "4XX", body = Error)))]
async fn cancel(
    server: Shared,
    runs: Extension<RunRegistry>,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    runs.cancel(launched(&server, &runs, &name).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) fn refuse_demo(server: &Server) -> Result<()> {
    match server.is_demo {
        true => Err(Error::new(
            StatusCode::CONFLICT,
            "The demo starts no agents. Run `annals` for that.",
        )),
        false => Ok(()),
    }
}

pub(super) async fn launched(server: &Server, runs: &RunRegistry, name: &str) -> Result<SessionId> {
    let session = params::session(server, name).await?;
    match runs.state(session).await {
        Err(RunError::ReadOnly) => {
            Err(read_only(&sessions::get(&server.store, session, &server.prices).await?))
        }
        state => Ok(state?.session),
    }
}

async fn accepted(server: &Server, session: SessionId, queued: bool) -> Result<Json<Accepted>> {
    annals_projections::catch_up(&server.store).await?;
    Ok(Json(Accepted { session, queued }))
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        let status = match error {
            RunError::Store(error) => return error.into(),
            RunError::Invalid(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        let mut message = error.to_string();
        message.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        Self::new(status, message + ".")
    }
}
