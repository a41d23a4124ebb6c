//! What sessions ask the person, and answering them, whoever started the agent.

use annals_agents::{Answer, Question, hooks};
use annals_domain::{RecordKey, SessionId};
use annals_projections::{agents, sessions::cards};
use chrono::Utc;
use serde::Serialize;

use crate::{
    App, Result,
    context::Freshness,
    runs,
    sessions::{self, Status},
};

/// An open question, with its secrets masked.
#[derive(Clone, Serialize)]
pub struct Asked {
    /// The session that asks.
    pub session: SessionId,
    /// The name under which it works for another agent, if it does.
    pub worker: Option<String>,
    /// The question.
    #[serde(flatten)]
    pub question: Question,
}

/// The session called `name`, which must be one that can be answered on this machine.
pub async fn answerable(app: &App, name: &str) -> Result<SessionId> {
    let session = sessions::find_in(app, Freshness::Recent, name).await?;
    match hooks::has_reported(app.runs()?.host(), session).await? {
        true => Ok(session),
        false => runs::launched(app, &session.to_string()).await,
    }
}

/// What `session` itself is asking on this machine, the oldest question first.
pub async fn of(app: &App, session: SessionId) -> Result<Vec<Asked>> {
    if !app.is_local() {
        return Ok(Vec::new());
    }
    let masker = runs::masker(app).await?;
    let mut from_hooks = hooks::open_questions(app.runs()?.host(), session).await?;
    // The history file can show that a question is over before any hook does.
    if !from_hooks.is_empty()
        && cards(&app.log, &[session])
            .await?
            .pop()
            .is_some_and(|it| it.waiting(Utc::now()).is_none())
    {
        from_hooks.clear();
    }
    let mut all = Vec::from_iter(from_hooks.into_iter().map(|question| Asked {
        session,
        worker: None,
        question: runs::masked_question(question, &masker),
    }));
    if let Some(run) = runs::state(app, session).await?.filter(|run| !run.is_erased) {
        let worker = run.worker_name().map(Into::into);
        all.extend(run.question.map(|question| Asked { session, worker, question }));
    }
    Ok(all)
}

/// What `root` and its workers are asking, the root first.
pub async fn under(app: &App, root: SessionId) -> Result<Vec<Asked>> {
    let store = app.store(Freshness::Recorded).await?;
    let mut workers = cards(store, &agents::family(store, root).await?).await?;
    workers.retain(|it| it.id != root && it.status(Utc::now()) == Status::Waiting);
    workers.sort_by_key(|it| it.started_at);
    let mut all = of(app, root).await?;
    for worker in workers {
        all.extend(of(app, worker.id).await?);
    }
    Ok(all)
}

/// Answers `question`, unless it has been answered already, here or in the agent's terminal.
pub async fn answer(app: &App, session: SessionId, question: RecordKey, answer: Answer) -> Result {
    let runs = app.runs()?;
    let is_from_run = runs::state(app, session).await?.and_then(|run| run.question);
    match is_from_run.is_some_and(|open| open.id == question) {
        true => runs.answer(session, Some(question), answer).await?,
        false => hooks::answer(runs.host(), session, question, answer).await?,
    }
    app.catch_up().await
}
