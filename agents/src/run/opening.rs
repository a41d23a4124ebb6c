//! How a run begins: its first events, its session, and its ear for requests.

use std::{sync::Arc, time::Duration};

use annals_domain::{Content, Fact, NoticeKind, Relation, SessionId};
use annals_sources::live::Live;
use serde_json::json;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{Context, Input, Recorder};
use crate::{
    Gating, Result,
    invocation::Invocation,
    journal::{Journal, OWN_ID_PREFIX, Started},
    plan::Plan,
    runs::Shared,
};

/// Listening for every append would wake each run for the events of all the others.
const LOOK_FOR_REQUESTS_EVERY: Duration = Duration::from_millis(200);
/// There can be many workers, and few are ever spoken to.
const WORKERS_LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) fn begin(plan: &Plan, heard: i64, recorder: &mut Recorder) {
    let worktree = plan.worktree.as_ref().map(|(name, _)| name.clone());
    let (choices, seat, is_built_in) =
        (plan.choices.clone(), plan.seat.clone(), plan.defined.is_some());
    let input = serde_json::to_value(Started { choices, worktree, seat, is_built_in });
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

pub(super) fn record(plan: &Plan, heard: i64, recorder: &mut Recorder) {
    begin(plan, heard, recorder);
    let input = (!plan.letters.is_empty()).then(|| json!({"letters": plan.letters})).into();
    recorder.add(Fact::PromptSubmitted, Content { input, ..Content::text(&plan.prompt) });
    if let Some(instruction) = plan.instruction {
        let told =
            Content { text: instruction.into(), ..Content::subject(format!("{} mode", plan.mode)) };
        recorder.add(Fact::NoticeGiven { notice: NoticeKind::Supervisor }, told);
    }
}

pub(crate) fn note_place(plan: &Plan, recorder: &mut Recorder) {
    if let Some((_, worktree)) = plan.worktree.as_ref().filter(|_| plan.session.is_none()) {
        recorder.note(format!(
            "It works in {}, on the branch {}.",
            worktree.root.display(),
            worktree.branch
        ));
    }
    plan.warnings.iter().for_each(|warning| recorder.note(warning));
}

pub(super) fn warn(plan: &Plan, invocation: &Invocation, recorder: &mut Recorder) {
    note_place(plan, recorder);
    if plan.agent.gating == Gating::PreApproved && invocation.program.is_absolute() {
        recorder.note(format!(
            "{} can only run with its calls approved beforehand. They are recorded, but no policy or rule can stop one.",
            plan.agent.title
        ));
    }
}

pub(super) fn reader(plan: &Plan) -> Live {
    let model = plan.choices.model.as_deref().unwrap_or_default();
    Live::new(plan.agent.dialect, &plan.folder.to_string_lossy(), model, plan.spent)
}

/// Settles the session. A new one has the id that the CLI's history file will give it, or else one
/// of its own.
pub(crate) async fn identify(
    plan: &Plan,
    context: &Context,
    (vendor_id, version): (Option<&str>, Option<&str>),
    recorder: &mut Recorder,
) -> Result<Journal> {
    if let Some(session) = plan.session {
        return Ok(recorder.open(session).await?);
    }
    let (agent, mut vendor_id) = (&plan.agent.recorded_as(), vendor_id.map(String::from));
    loop {
        let source_id =
            vendor_id.take().unwrap_or_else(|| format!("{OWN_ID_PREFIX}{}", Uuid::new_v4()));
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
    context: &Context,
    journal: Journal,
    inputs: mpsc::Sender<Input>,
) -> impl Future<Output = ()> + use<> {
    let (shared, mut heard): (Arc<Shared>, _) = (context.shared.clone(), context.heard);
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
                let _ = inputs.send(Input::Request(request.into())).await;
            }
            let _ = tokio::time::timeout(pause, requested).await;
        }
    }
}
