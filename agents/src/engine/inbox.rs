//! What reaches a run from outside: messages, answers, and every reason to stop.

use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
    time::Duration,
};

use annals_domain::{Event, Fact, TurnOutcome};
use annals_eventstore::RecordedEvent;
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::halt::{EngineResult, Halt};
use crate::{
    journal::Journal,
    run_config::RunConfig,
    supervisor::{RunContext, opening},
    teamwork::AgentGroup,
};

pub(super) struct RunInbox {
    pub stop: StopSignal,
    pub messages: mpsc::UnboundedReceiver<Box<RecordedEvent>>,
    /// Follow-ups that have arrived and wait to be taken.
    pub held: VecDeque<Box<RecordedEvent>>,
    pub answers: mpsc::UnboundedReceiver<Event>,
    _tasks: JoinSet<()>,
}

#[derive(Clone, Default)]
pub(super) struct StopSignal {
    pub token: CancellationToken,
    reason: Arc<OnceLock<(TurnOutcome, String)>>,
}

impl RunInbox {
    pub fn open(
        config: &RunConfig,
        context: &RunContext,
        journal: Journal,
        group: Arc<AgentGroup>,
    ) -> Self {
        let ((sender, mut requests), mut tasks, stop) =
            (mpsc::channel(16), JoinSet::new(), StopSignal::default());
        let ((to_messages, messages), (to_answers, answers)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (mut cancelled, seconds, its_stop) =
            (context.cancelled.clone(), config.options.timeout_seconds, stop.clone());
        tasks.spawn(opening::listen(context, journal, sender));
        tasks.spawn(async move {
            let mut timeout = std::pin::pin!(tokio::time::sleep(Duration::from_secs(seconds.unwrap_or_default())));
            let cancel = (TurnOutcome::Interrupted, "It was cancelled.".to_owned());
            let reason = loop {
                tokio::select! {
                    biased;
                    reason = group.budget.halted() => break (TurnOutcome::Failed, reason.into()),
                    // This branch is disabled, not taken, if the watcher has been dropped.
                    true = async { cancelled.wait_for(|it| *it).await.is_ok() } => break cancel,
                    () = &mut timeout, if seconds.is_some() => {
                        break (TurnOutcome::Failed, format!("It ran out of time after {} s.", seconds.unwrap_or_default()));
                    }
                    Some(request) = requests.recv() => match request.event.fact {
                        Fact::CancelRequested if request.event.content.text.is_empty() => break cancel,
                        Fact::CancelRequested => break (TurnOutcome::Failed, request.event.content.text),
                        Fact::MessageQueued => _ = to_messages.send(request),
                        _ => _ = to_answers.send(request.event),
                    },
                }
            };
            its_stop.reason.get_or_init(|| reason);
            its_stop.token.cancel();
        });
        Self { stop, messages, held: VecDeque::new(), answers, _tasks: tasks }
    }
}

impl StopSignal {
    pub fn check(&self) -> EngineResult {
        self.reason.get().map_or(Ok(()), |(outcome, why)| Err(Halt::Ended(*outcome, why.clone())))
    }

    /// Drops `work` if the run is stopped first.
    pub async fn or<T>(&self, work: impl Future<Output = T>) -> EngineResult<T> {
        match self.token.run_until_cancelled(work).await {
            Some(done) => Ok(done),
            None => Err(self
                .check()
                .err()
                .unwrap_or(Halt::Ended(TurnOutcome::Interrupted, String::new()))),
        }
    }
}
