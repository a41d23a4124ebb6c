//! Skills, to-dos, memory, STATE.md and schedules.

use annals_domain::agent::conversation::ToolCall;
use chrono::TimeDelta;
use serde::Deserialize;

use super::words;
use crate::{
    Choices, Runs,
    engine::Engine,
    memory::{Entry, Source},
    schedules::{Routine, Timing},
    tools::{Attempt, Output, arguments},
};

const NO_MEMORY: &str = "This agent has no memory.";

#[derive(Deserialize)]
pub(super) struct Todos {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Todo {
    content: String,
    status: Status,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Pending,
    InProgress,
    Completed,
}

#[derive(Deserialize)]
struct Later {
    prompt: String,
    in_minutes: Option<u32>,
    cron: Option<String>,
    zone: Option<String>,
    name: Option<String>,
}

impl Todos {
    pub fn listed(self) -> Output {
        let lines = self
            .todos
            .iter()
            .map(|it| format!("[{}] {}\n", [' ', '>', 'x'][it.status as usize], it.content));
        Output::ok(String::from_iter(lines))
    }
}

impl Engine<'_> {
    pub(super) fn load_skill(&mut self, call: &ToolCall) -> Attempt {
        let (name, skills) = (words(call, "name")?, &self.defined.skills);
        let skill = skills
            .get(&name)
            .filter(|it| !it.is_manual)
            .ok_or_else(|| format!("There is no skill {name}."))?;
        if self.has_skill(skill) {
            return Ok(Output::ok("You have its instructions already."));
        }
        self.inline(skill);
        Ok(if self.has_skill(skill) {
            Output::ok("Its instructions follow.")
        } else {
            Output::failed("It could not be read.")
        })
    }

    pub(super) async fn remember(&mut self, call: &ToolCall) -> Attempt {
        self.record.commit().await.map_err(|fault| fault.to_string())?;
        let store = &self.context.shared.host.store;
        let version = self
            .journal
            .version_of_call(store, &call.id)
            .await
            .map_err(|fault| fault.to_string())?;
        let source =
            Source { session: self.journal.session, stream: self.journal.runs.id(), version };
        let entry = Entry::new(&words(call, "text")?, vec![source])
            .ok_or("That cannot be kept: it is empty, or holds a secret.".to_owned())?;
        self.memory
            .as_ref()
            .ok_or(NO_MEMORY.to_owned())?
            .revise(&[], &[entry])
            .map_err(|fault| fault.to_string())?;
        Ok(Output::ok("Kept."))
    }

    pub(super) fn update_state(&self, call: &ToolCall) -> Attempt {
        let memory = self.memory.as_ref().ok_or(NO_MEMORY.to_owned())?;
        memory
            .set_state(&words(call, "state")?, self.journal.session)
            .map_err(|fault| fault.to_string())?;
        Ok(Output::ok("Saved."))
    }

    pub(super) async fn schedule(&mut self, call: &ToolCall) -> Attempt {
        let (Later { prompt, in_minutes, cron, zone, name }, runs) =
            (arguments(call)?, Runs(self.context.shared.clone()));
        let (timing, choices, session) = match (in_minutes, cron) {
            (Some(minutes), None) => (
                Timing::Once(runs.0.now() + TimeDelta::minutes(minutes.max(1).into())),
                Choices::default(),
                Some(self.journal.session),
            ),
            (None, Some(line)) => {
                let choices =
                    Choices { org: None, mode: Some(self.mode), ..self.plan.choices.clone() };
                (Timing::Cron { line, zone: zone.unwrap_or("UTC".into()) }, choices, None)
            }
            _ => return Err("Give either in_minutes or cron.".to_owned().into()),
        };
        let id = self.id_of(call);
        let name = name.unwrap_or_else(|| format!("follow-up-{:.8}", id.to_string()));
        self.record.commit().await.map_err(|fault| fault.to_string())?;
        let stored = runs
            .schedule_as(
                id.0,
                Some(self.journal.session),
                Routine { name, prompt, timing, choices, session },
            )
            .await
            .map_err(|fault| fault.to_string())?;
        let next = stored.next.map(|at| at.format(" It is next due at %F %H:%M UTC.").to_string());
        Ok(Output::ok(format!(
            "Scheduled, for while Annals is running.{}",
            next.unwrap_or_default()
        )))
    }
}
