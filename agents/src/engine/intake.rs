//! What is said to the model: prompts, steering and letters.

use annals_domain::{Content, Fact};
use serde::Deserialize;
use serde_json::json;

use super::{Engine, EngineResult};
use crate::{journal::RunOptions, skills::Skill, teamwork::AgentMessage};

impl Engine<'_> {
    pub(super) fn take_prompt(&mut self, prompt: &str) {
        self.record.add(Fact::PromptSubmitted, Content::text(prompt));
        let skills = &self.defined.skills;
        let called =
            prompt.strip_prefix('/').and_then(|rest| skills.get(rest.split_whitespace().next()?));
        match called {
            Some(skill) => self.inline(skill),
            None => self.start_prefetch(),
        }
    }

    /// Puts `skill` in the context, unless it is there.
    pub(super) fn inline(&mut self, skill: &Skill) {
        if self.has_skill(skill) {
            return;
        }
        match skill.instructions() {
            Ok(text) => {
                _ = self
                    .record
                    .add(Fact::SkillLoaded, Content { text, ..Content::subject(&skill.name) })
            }
            Err(cause) => {
                self.record.note(format!("The skill {} could not be read: {cause}", skill.name))
            }
        }
    }

    pub(super) fn has_skill(&self, skill: &Skill) -> bool {
        skill.is_always_on || self.record.conversation.inlined.contains(&skill.name)
    }

    /// Takes all that has come, and says whether anything had.
    pub(super) fn take_in(&mut self) -> bool {
        let letters = self.family.take(self.name, |_| true);
        let mut has_news = !letters.is_empty();
        for AgentMessage { id, from, text, resets, .. } in letters {
            if resets {
                self.record.add(
                    Fact::ContextCompacted,
                    Content::text("Your earlier work was cleared, for a new task."),
                );
            }
            self.record.add(
                Fact::MessageReceived,
                Content { text, input: json!({"letters": [id]}), ..Content::subject(from) },
            );
            if self.role.is_worker && self.prefetch.is_none() {
                self.start_prefetch();
            }
        }
        self.ear.held.extend(std::iter::from_fn(|| self.ear.messages.try_recv().ok()));
        while self.can_take_steering()
            && let Some(message) = self.ear.held.pop_front()
        {
            self.record.add(Fact::RequestsHeard { through: message.version }, Content::default());
            self.take_prompt(&message.event.content.text);
            has_news = true;
        }
        has_news
    }

    /// A message that changes the mode, the model or the like waits for a run of its own.
    fn can_take_steering(&self) -> bool {
        self.ear.held.front().is_some_and(|message| {
            let now = RunOptions { mode: Some(self.mode), ..self.plan.choices.clone() };
            RunOptions::deserialize(&message.event.content.input)
                .unwrap_or_default()
                .after(now.clone())
                == now
        })
    }

    /// Waits while others work for it, and says whether there may be something to take in.
    pub(super) async fn await_news(&mut self) -> EngineResult<bool> {
        if self.family.is_work_below(self.name) {
            self.record.commit().await?;
        }
        let news = async {
            tokio::select! {
                has_mail = self.family.await_mail(self.name) => has_mail,
                Some(message) = self.ear.messages.recv() => {
                    self.ear.held.push_back(message);
                    true
                }
            }
        };
        let has_news = self.ear.stop.or(news).await?;
        self.check_limits().map(|()| has_news)
    }
}
