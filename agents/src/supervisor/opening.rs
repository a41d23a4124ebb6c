//! How a run begins: its first events, its session, and listening for requests.

use std::{sync::Arc, time::Duration};

use annals_domain::{Content, Fact, Relation, SessionId, StreamVersion};
use annals_eventstore::RecordedEvent;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{RunContext, recorder::Recorder};
use crate::{
    error::Result,
    journal::{GENERATED_ID_PREFIX, Journal, RunStartedPayload},
    payload::Payload,
    run_config::RunConfig,
    runtime::Runtime,
};

/// Requests are polled, since listening for appends would wake each run for the events of all
/// others.
const REQUEST_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// There can be many workers, and the user rarely sends them requests.
const WORKER_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn begin(config: &RunConfig, heard: StreamVersion, recorder: &mut Recorder) {
    let worktree = config.workspace.worktree.as_ref().map(|(name, _)| name.clone());
    let (options, placement, is_built_in) =
        (config.options.clone(), config.placement.clone(), config.built_in.is_some());
    let payload = RunStartedPayload { options, worktree, placement, is_built_in };
    let started = Fact::RunStarted { agent: config.agent.name.clone(), mode: config.mode, heard };
    recorder.add(started, payload.attach_to(Content::default()));
    if let Some(id) = &config.previous.vendor_id {
        recorder.add(Fact::RunIdentified, Content::subject(id));
    }
    recorder.add(Fact::FolderEntered, Content::subject(config.workspace.folder.to_string_lossy()));
    if let Some(branch) = &config.workspace.branch {
        recorder.add(Fact::BranchEntered, Content::subject(branch));
    }
}

pub(crate) fn note_workspace(config: &RunConfig, recorder: &mut Recorder) {
    if let Some((_, worktree)) =
        config.workspace.worktree.as_ref().filter(|_| config.previous.session.is_none())
    {
        recorder.note(format!(
            "It works in {}, on the branch {}.",
            worktree.root.display(),
            worktree.branch
        ));
    }
    config.input.warnings.iter().for_each(|warning| recorder.note(warning));
}

/// Opens the session. A new one gets the id that the CLI's history file will give it, or else a
/// generated one.
pub(crate) async fn identify(
    config: &RunConfig,
    context: &RunContext,
    (vendor_id, version): (Option<&str>, Option<&str>),
    recorder: &mut Recorder,
) -> Result<Journal> {
    if let Some(session) = config.previous.session {
        return Ok(recorder.open(session).await?);
    }
    let (agent, mut vendor_id) = (&config.agent.recorded_as(), vendor_id.map(String::from));
    loop {
        let source_id =
            vendor_id.take().unwrap_or_else(|| format!("{GENERATED_ID_PREFIX}{}", Uuid::new_v4()));
        let session = SessionId::derive(agent, &source_id, None);
        // If a CLI gives two sessions the same id, the second gets a generated one.
        if context.runtime.locks.take(session).await? {
            let agent_version = version.map(Into::into);
            recorder.add(
                Fact::SessionStarted { agent: agent.into(), source_id, agent_version },
                Content::default(),
            );
            if let Some(parent) = config.placement.parent {
                recorder.add(
                    Fact::SessionLinked { parent, relation: Relation::SubAgent },
                    Content::default(),
                );
            }
            if let Some((org, name)) = &config.placement.org {
                recorder.add(Fact::OrgJoined { org: *org, root: false }, Content::subject(name));
            }
            return Ok(recorder.open(session).await?);
        }
    }
}

pub(crate) fn listen(
    context: &RunContext,
    journal: Journal,
    requests: mpsc::Sender<Box<RecordedEvent>>,
) -> impl Future<Output = ()> + use<> {
    let (runtime, mut heard): (Arc<Runtime>, _) =
        (context.runtime.clone(), context.handled_requests);
    let interval = if context.is_worker { WORKER_POLL_INTERVAL } else { REQUEST_POLL_INTERVAL };
    async move {
        loop {
            let requested = runtime.requested.notified();
            // The recorder reports an unavailable database.
            let _ = runtime.locks.renew().await;
            for request in
                journal.requests_after(&runtime.host.store, heard).await.unwrap_or_default()
            {
                heard = request.version;
                let _ = requests.send(request.into()).await;
            }
            let _ = tokio::time::timeout(interval, requested).await;
        }
    }
}
