//! Puts prompts, follow-ups and other agents' messages into the conversation.

use annals_domain::{Content, Fact};

use super::{agent::RunningAgent, halt::EngineResult, prefetch::Prefetch};
use crate::{
    journal::RunOptions,
    payload::{DeliveredMessages, Payload},
    teamwork::AgentMessage,
    tools::images,
    util::off_thread,
};

/// Takes in what is said to the agent, and picks the skills and memories that go with it.
#[derive(Default)]
pub(super) struct Intake {
    prefetch: Option<Prefetch>,
}

impl Intake {
    pub async fn take_prompt(&mut self, agent: &mut RunningAgent<'_>, prompt: &str) {
        let (context, mode, named) =
            (agent.tool_context.clone(), agent.mode, images::named_in(prompt));
        let (images, faults) = match named.is_empty() {
            true => Default::default(),
            false => off_thread(move || images::attach(&context, mode, named))
                .await
                .unwrap_or_else(|fault| (Vec::new(), vec![fault])),
        };
        agent.transcript.add(Fact::PromptSubmitted, Content { images, ..Content::text(prompt) });
        faults.into_iter().for_each(|fault| agent.transcript.note(fault));
        let skills = &agent.built_in.skills;
        match prompt.strip_prefix('/').and_then(|rest| skills.get(rest.split_whitespace().next()?))
        {
            Some(skill) => agent.load_skill(skill),
            None => self.prefetch = Prefetch::start(agent).or(self.prefetch.take()),
        }
    }

    /// Takes every message that has arrived, and says whether there was any.
    pub async fn take_messages(&mut self, agent: &mut RunningAgent<'_>) -> bool {
        let messages = agent.group.take(agent.name, |_| true);
        let mut has_any = !messages.is_empty();
        for AgentMessage { id, from, text, resets, .. } in messages {
            if resets {
                let summary = Content::text("Your earlier work was cleared, for a new task.");
                agent.transcript.add(Fact::ContextCompacted, summary);
            }
            let content =
                DeliveredMessages::mark(Content { text, ..Content::subject(from) }, vec![id]);
            agent.transcript.add(Fact::MessageReceived, content);
            if agent.role.is_worker && self.prefetch.is_none() {
                self.prefetch = Prefetch::start(agent);
            }
        }
        agent.inbox.held.extend(std::iter::from_fn(|| agent.inbox.messages.try_recv().ok()));
        while can_take_follow_up(agent)
            && let Some(message) = agent.inbox.held.pop_front()
        {
            agent
                .transcript
                .add(Fact::RequestsHeard { through: message.version }, Content::default());
            self.take_prompt(agent, &message.event.content.text).await;
            has_any = true;
        }
        has_any
    }

    /// If the prefetch has ended, counts its usage, and loads what it chose if that `is_wanted`.
    pub async fn finish_prefetch(&mut self, agent: &mut RunningAgent<'_>, is_wanted: bool) {
        if let Some(prefetch) = self.prefetch.take_if(|it| it.is_finished()) {
            prefetch.finish(agent, is_wanted).await;
        }
    }
}

/// A follow-up that changes the mode, the model or another option waits for a run of its own.
fn can_take_follow_up(agent: &RunningAgent) -> bool {
    agent.inbox.held.front().is_some_and(|message| {
        let current = RunOptions { mode: Some(agent.mode), ..agent.config.options.clone() };
        let asked = RunOptions::decode(&message.event.content);
        asked.is_ok_and(|asked| asked.unwrap_or_default().after(current.clone()) == current)
    })
}

/// Waits while other agents work for this one, and says whether a message may have arrived.
pub(super) async fn await_message(agent: &mut RunningAgent<'_>) -> EngineResult<bool> {
    if agent.group.is_work_below(agent.name) {
        agent.transcript.commit().await?;
    }
    let arrival = async {
        tokio::select! {
            has_message = agent.group.await_message(agent.name) => has_message,
            Some(message) = agent.inbox.messages.recv() => {
                agent.inbox.held.push_back(message);
                true
            }
        }
    };
    let has_message = agent.inbox.stop.or(arrival).await?;
    agent.check_limits().map(|()| has_message)
}
