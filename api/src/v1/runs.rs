//! Starting and steering runs. A run goes on whether or not anyone is looking.

use std::path::PathBuf;

use annals_agents::{
    Answer, Attendance, Choices, Error as RunError, Installation, Question, Runs, Sent,
};
use annals_config::Settings;
use annals_domain::{RecordKey, SessionId, TurnOutcome, gate::Mode, secrets};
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

use super::sessions::read_only;
use crate::{
    Server, Shared,
    error::{Error, Result},
    params,
};

#[derive(OpenApi)]
#[openapi(paths(agents, start, state, send, answer, cancel))]
pub(super) struct Document;

pub(super) fn routes() -> Router {
    Router::new()
        .route("/agents", get(agents))
        .route("/runs", post(start))
        .route("/sessions/{session}/run", get(state))
        .route("/sessions/{session}/messages", post(send))
        .route("/sessions/{session}/answers", post(answer))
        .route("/sessions/{session}/cancel", post(cancel))
}

/// The agents that can be launched, and whether each is installed.
#[utoipa::path(get, path = "/agents", operation_id = "list_agents",
    responses((status = OK, body = Vec<Object>), (status = "4XX", body = Error)))]
async fn agents(server: Shared, runs: Extension<Runs>) -> Result<Json<Vec<Installation>>> {
    let agents = annals_agents::agents(&Settings::load(&server.paths)?.agents)?;
    Ok(Json(annals_agents::survey(&agents, &runs.host().environment).await))
}

/// A new session.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Launch {
    /// The prompt.
    text: String,
    /// The whole path of the folder to work in.
    #[schema(value_type = String)]
    folder: PathBuf,
    agent: Option<String>,
    /// `build`, `ask`, `plan` or `debug`.
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    model: Option<String>,
    /// The name of a stored account.
    account: Option<String>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    extra_folders: Vec<PathBuf>,
    #[serde(default)]
    worktree: bool,
    timeout_seconds: Option<u64>,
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
    Extension(runs): Extension<Runs>,
    Json(launch): Json<Launch>,
) -> Result<Json<Accepted>> {
    if server.is_demo {
        return Err(Error::new(
            StatusCode::CONFLICT,
            "The demo starts no agents. Run `annals` for that.",
        ));
    }
    let Launch {
        text,
        folder,
        agent,
        mode,
        model,
        account,
        extra_folders,
        worktree,
        timeout_seconds,
    } = launch;
    if extra_folders.iter().chain([&folder]).any(|it| !it.is_absolute() && !it.starts_with("~")) {
        return Err(Error::bad_request("Give a folder by its whole path, such as `~/code/shop`."));
    }
    let (folder, base_url) = (Some(folder), None);
    let choices = Choices {
        agent,
        folder,
        mode,
        model,
        account,
        base_url,
        extra_folders,
        worktree,
        timeout_seconds,
    };
    let sent = to_the_end(async move { runs.start(choices, text, Attendance::Attended).await });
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
    choices: Choices,
    /// The call that waits for a person: `{id, tool, subject, reasons, rule, until}`.
    #[schema(value_type = Option<Object>)]
    question: Option<Question>,
    /// The prompts that wait for the turn to end.
    queued: Vec<String>,
}

/// What a session is doing; null unless it was launched on this machine.
#[utoipa::path(get, path = "/sessions/{session}/run", operation_id = "get_run", params(("session" = String, Path)),
    responses((status = OK, body = Option<Run>), (status = "4XX", body = Error)))]
async fn state(server: Shared, Path(name): Path<String>) -> Result<Json<Option<Run>>> {
    let session = params::session(&server, &name).await?;
    let state = annals_agents::state(&server.store, server.device, session).await?;
    let masked = |text: &String| secrets::mask(text).into_owned();
    Ok(Json(state.map(|state| Run {
        outcome: state.outcome,
        choices: state.choices,
        question: state.question.map(|it| Question { subject: masked(&it.subject), ..it }),
        queued: state.queued.iter().map(masked).collect(),
    })))
}

/// A follow-up. What is left out stays as it was.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    text: String,
    #[schema(value_type = Option<String>)]
    mode: Option<Mode>,
    model: Option<String>,
    account: Option<String>,
}

/// Continues a session that was launched on this machine. Any other is read-only, and the refusal
/// says how to continue it.
#[utoipa::path(post, path = "/sessions/{session}/messages", operation_id = "send_message", params(("session" = String, Path)), request_body = Message,
    responses((status = OK, body = Accepted), (status = CONFLICT, body = Error), (status = "4XX", body = Error)))]
async fn send(
    server: Shared,
    Extension(runs): Extension<Runs>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<Json<Accepted>> {
    let session = launched(&server, &runs, &name).await?;
    let Json(Message { text, mode, model, account }) =
        Json::from_bytes(&body).map_err(Error::bad_request)?;
    let choices = Choices { mode, model, account, ..Choices::default() };
    let sent =
        to_the_end(
            async move { runs.send(session, choices, text, Attendance::Attended, true).await },
        );
    match sent.await?? {
        Sent::Started(watch) => accepted(&server, watch.session().await?, false).await,
        Sent::Queued => accepted(&server, session, true).await,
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
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Word {
    Allow,
    Always,
    Deny,
}

/// Answers the question that a run is waiting on.
#[utoipa::path(post, path = "/sessions/{session}/answers", operation_id = "answer_question", params(("session" = String, Path)), request_body = Answered,
    responses((status = NO_CONTENT), (status = "4XX", body = Error)))]
async fn answer(
    server: Shared,
    runs: Extension<Runs>,
    Path(name): Path<String>,
    Json(given): Json<Answered>,
) -> Result<StatusCode> {
    let session = launched(&server, &runs, &name).await?;
    let answer = match given.answer {
        Word::Allow => Answer::Allow,
        Word::Always => Answer::Always(
            given.rule.map(|rule| rule.parse()).transpose().map_err(Error::bad_request)?,
        ),
        Word::Deny => Answer::Deny,
    };
    runs.answer(session, Some(given.question), answer).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Asks a run to stop, and drops the prompts queued behind it.
#[utoipa::path(post, path = "/sessions/{session}/cancel", operation_id = "cancel_run", params(("session" = String, Path)),
    responses((status = NO_CONTENT), (status = "4XX", body = Error)))]
async fn cancel(
    server: Shared,
    runs: Extension<Runs>,
    Path(name): Path<String>,
) -> Result<StatusCode> {
    runs.cancel(launched(&server, &runs, &name).await?).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn launched(server: &Server, runs: &Runs, name: &str) -> Result<SessionId> {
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

/// In a task of its own, so that closing the page does not leave a session locked.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))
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
