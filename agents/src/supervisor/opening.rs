//! How a run begins: its first events, its session, and its ear for requests.

use std::{sync::Arc, time::Duration};

use annals_domain::{Content, Fact, Relation, SessionId};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{RunContext, recorder::Recorder};
use crate::{
    error::Result,
    journal::{GENERATED_ID_PREFIX, Journal, RunStartedPayload},
    launch::CliInput,
    run_config::RunConfig,
    runtime::Runtime,
};

/// Listening for every append would wake each run for the events of all the others.
const LOOK_FOR_REQUESTS_EVERY: Duration = Duration::from_millis(200);
/// There can be many workers, and few are ever spoken to.
const WORKERS_LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) fn begin(plan: &RunConfig, heard: i64, recorder: &mut Recorder) {
    let worktree = plan.worktree.as_ref().map(|(name, _)| name.clone());
    let (choices, seat, is_built_in) =
        (plan.choices.clone(), plan.seat.clone(), plan.defined.is_some());
    let input = serde_json::to_value(RunStartedPayload { choices, worktree, seat, is_built_in });
    let started = Fact::RunStarted { agent: plan.agent.name.clone(), mode: plan.mode, heard };
    recorder.add(started, Content { input: input.unwrap_or_default(), ..Content::default() });
    if let Some(id) = &plan.resume {
        recorder.add(Fact::RunIdentified, Content::subject(id));
    }
    recorder.add(Fact::FolderEntered, Content::subject(plan.folder.to_string_lossy()));
    if let Some(branch) = &plan.branch {
        recorder.add(Fact::BranchEntered, Content::subject(branch));
    }
}

pub(crate) fn note_place(plan: &RunConfig, recorder: &mut Recorder) {
    if let Some((_, worktree)) = plan.worktree.as_ref().filter(|_| plan.session.is_none()) {
        recorder.note(format!(
            "It works in {}, on the branch {}.",
            worktree.root.display(),
            worktree.branch
        ));
    }
    plan.warnings.iter().for_each(|warning| recorder.note(warning));
}

/// Settles the session. A new one has the id that the CLI's history file will give it, or else one
/// of its own.
pub(crate) async fn identify(
    plan: &RunConfig,
    context: &RunContext,
    (vendor_id, version): (Option<&str>, Option<&str>),
    recorder: &mut Recorder,
) -> Result<Journal> {
    if let Some(session) = plan.session {
        return Ok(recorder.open(session).await?);
    }
    let (agent, mut vendor_id) = (&plan.agent.recorded_as(), vendor_id.map(String::from));
    loop {
        let source_id =
            vendor_id.take().unwrap_or_else(|| format!("{GENERATED_ID_PREFIX}{}", Uuid::new_v4()));
        let session = SessionId::derive(agent, &source_id, None);
        // A CLI that gives two sessions one id must not have them written over each other.
        if context.shared.locks.take(session).await? {
            let agent_version = version.map(Into::into);
            recorder.add(
                Fact::SessionStarted { agent: agent.into(), source_id, agent_version },
                Content::default(),
            );
            if let Some(parent) = plan.seat.parent {
                recorder.add(
                    Fact::SessionLinked { parent, relation: Relation::SubAgent },
                    Content::default(),
                );
            }
            if let Some((org, name)) = &plan.seat.org {
                recorder.add(Fact::OrgJoined { org: *org, root: false }, Content::subject(name));
            }
            return Ok(recorder.open(session).await?);
        }
    }
}

pub(crate) fn listen(
    context: &RunContext,
    journal: Journal,
    inputs: mpsc::Sender<CliInput>,
) -> impl Future<Output = ()> + use<> {
    let (shared, mut heard): (Arc<Runtime>, _) = (context.shared.clone(), context.heard);
    let pause = if context.family.is_some() { WORKERS_LOOK_EVERY } else { LOOK_FOR_REQUESTS_EVERY };
    async move {
        loop {
            let requested = shared.requested.notified();
            // A database that is away is the recorder's to report.
            let _ = shared.locks.renew().await;
            for request in
                journal.requests_after(&shared.host.store, heard).await.unwrap_or_default()
            {
                heard = request.version;
                let _ = inputs.send(CliInput::Request(request.into())).await;
            }
            let _ = tokio::time::timeout(pause, requested).await;
        }
    }
}
