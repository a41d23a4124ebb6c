//! Skills, to-dos, memory, STATE.md and schedules.

use chrono::TimeDelta;
use serde::Deserialize;

use super::words;
use crate::{
    conversation::ToolCall,
    engine::Engine,
    journal::RunOptions,
    memory::{MemoryEntry, MemorySource},
    run_registry::RunRegistry,
    schedules::{Routine, ScheduleTiming},
    tools::{ToolOutput, ToolResult, arguments},
};

const NO_MEMORY: &str = "This agent has no memory.";

#[derive(Deserialize)]
pub(super) struct TodoArgs {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Todo {
    content: String,
    status: TodoStatus,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

#[derive(Deserialize)]
struct ScheduleArgs {
    prompt: String,
    in_minutes: Option<u32>,
    cron: Option<String>,
    zone: Option<String>,
    name: Option<String>,
}

impl TodoArgs {
    pub fn listed(self) -> ToolOutput {
        let lines = self
            .todos
            .iter()
            .map(|it| format!("[{}] {}\n", [' ', '>', 'x'][it.status as usize], it.content));
        ToolOutput::ok(String::from_iter(lines))
    }
}

impl Engine<'_> {
    pub(super) fn load_skill(&mut self, call: &ToolCall) -> ToolResult {
        let (name, skills) = (words(call, "name")?, &self.defined.skills);
        let skill = skills
            .get(&name)
            .filter(|it| !it.is_manual)
            .ok_or_else(|| format!("There is no skill {name}."))?;
        if self.has_skill(skill) {
            return Ok(ToolOutput::ok("You have its instructions already."));
        }
        self.inline(skill);
        Ok(if self.has_skill(skill) {
            ToolOutput::ok("Its instructions follow.")
        } else {
            ToolOutput::failed("It could not be read.")
        })
    }

    pub(super) async fn remember(&mut self, call: &ToolCall) -> ToolResult {
        self.record.commit().await.map_err(|fault| fault.to_string())?;
        let store = &self.context.shared.host.store;
        let version = self
            .journal
            .version_of_call(store, &call.id)
            .await
            .map_err(|fault| fault.to_string())?;
        let source =
            MemorySource { session: self.journal.session, stream: self.journal.runs.id(), version };
        let entry = MemoryEntry::new(&words(call, "text")?, vec![source])
            .ok_or("That cannot be kept: it is empty, or holds a secret.".to_owned())?;
        self.memory
            .as_ref()
            .ok_or(NO_MEMORY.to_owned())?
            .revise(&[], &[entry])
            .map_err(|fault| fault.to_string())?;
        Ok(ToolOutput::ok("Kept."))
    }

    pub(super) fn update_state(&self, call: &ToolCall) -> ToolResult {
        let memory = self.memory.as_ref().ok_or(NO_MEMORY.to_owned())?;
        memory
            .set_state(&words(call, "state")?, self.journal.session)
            .map_err(|fault| fault.to_string())?;
        Ok(ToolOutput::ok("Saved."))
    }

    pub(super) async fn schedule(&mut self, call: &ToolCall) -> ToolResult {
        let (ScheduleArgs { prompt, in_minutes, cron, zone, name }, runs) =
            (arguments(call)?, RunRegistry(self.context.shared.clone()));
        let (timing, choices, session) = match (in_minutes, cron) {
            (Some(minutes), None) => (
                ScheduleTiming::Once(runs.0.now() + TimeDelta::minutes(minutes.max(1).into())),
                RunOptions::default(),
                Some(self.journal.session),
            ),
            (None, Some(line)) => {
                let choices =
                    RunOptions { org: None, mode: Some(self.mode), ..self.plan.choices.clone() };
                (ScheduleTiming::Cron { line, zone: zone.unwrap_or("UTC".into()) }, choices, None)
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
        Ok(ToolOutput::ok(format!(
            "Scheduled, for while Annals is running.{}",
            next.unwrap_or_default()
        )))
    }
}
