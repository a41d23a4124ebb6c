//! The tools for skills, to-do lists, memory, STATE.md and schedules.

use chrono::TimeDelta;
use serde::Deserialize;

use crate::{
    conversation::ToolCall,
    engine::agent::RunningAgent,
    journal::RunOptions,
    memory::{MemoryEntry, MemorySource},
    schedules::{Routine, ScheduleTiming},
    tools::{RequiredText, ToolOutput, ToolResult, arguments},
};

const NO_MEMORY: &str = "This agent has no memory.";

#[derive(Deserialize)]
struct SkillArgs {
    name: RequiredText,
}

#[derive(Deserialize)]
struct RememberArgs {
    text: RequiredText,
}

#[derive(Deserialize)]
struct StateArgs {
    state: RequiredText,
}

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
pub(super) struct ScheduleArgs {
    prompt: String,
    in_minutes: Option<u32>,
    pub cron: Option<String>,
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

pub(super) fn load_skill(agent: &mut RunningAgent<'_>, call: &ToolCall) -> ToolResult {
    let (name, skills) = (arguments::<SkillArgs>(call)?.name.0, &agent.built_in.skills);
    let skill = skills
        .get(&name)
        .filter(|it| !it.is_manual)
        .ok_or_else(|| format!("There is no skill {name}."))?;
    if agent.has_skill(skill) {
        return Ok(ToolOutput::ok("That skill is already loaded."));
    }
    agent.load_skill(skill);
    Ok(if agent.has_skill(skill) {
        ToolOutput::ok("Its instructions follow.")
    } else {
        ToolOutput::failed("The skill could not be read.")
    })
}

pub(super) async fn remember(agent: &mut RunningAgent<'_>, call: &ToolCall) -> ToolResult {
    agent.transcript.commit().await.map_err(|error| error.to_string())?;
    let store = &agent.host().store;
    let version =
        agent.journal.version_of_call(store, &call.id).await.map_err(|error| error.to_string())?;
    let source =
        MemorySource { session: agent.journal.session, stream: agent.journal.runs.id(), version };
    let entry = MemoryEntry::new(&arguments::<RememberArgs>(call)?.text.0, vec![source])
        .ok_or("That cannot be remembered: it is empty, or it holds a secret.".to_owned())?;
    agent
        .memory
        .as_ref()
        .ok_or(NO_MEMORY.to_owned())?
        .revise(&[], &[entry])
        .map_err(|error| error.to_string())?;
    Ok(ToolOutput::ok("Remembered."))
}

pub(super) fn update_state(agent: &RunningAgent<'_>, call: &ToolCall) -> ToolResult {
    let memory = agent.memory.as_ref().ok_or(NO_MEMORY.to_owned())?;
    memory
        .set_state(&arguments::<StateArgs>(call)?.state.0, agent.journal.session)
        .map_err(|error| error.to_string())?;
    Ok(ToolOutput::ok("Saved."))
}

pub(super) async fn schedule(agent: &mut RunningAgent<'_>, call: &ToolCall) -> ToolResult {
    let ScheduleArgs { prompt, in_minutes, cron, zone, name } = arguments(call)?;
    let (timing, options, session) = match (in_minutes, cron) {
        (Some(minutes), None) => (
            ScheduleTiming::Once(
                agent.context.runtime.now() + TimeDelta::minutes(minutes.max(1).into()),
            ),
            RunOptions::default(),
            Some(agent.journal.session),
        ),
        (None, Some(line)) => {
            let options =
                RunOptions { org: None, mode: Some(agent.mode), ..agent.config.options.clone() };
            (ScheduleTiming::Cron { line, zone: zone.unwrap_or("UTC".into()) }, options, None)
        }
        _ => return Err("Give either in_minutes or cron.".to_owned().into()),
    };
    let id = agent.effect_id(call);
    let name = name.unwrap_or_else(|| format!("follow-up-{:.8}", id.to_string()));
    agent.transcript.commit().await.map_err(|error| error.to_string())?;
    let stored = agent
        .scheduler
        .add_schedule(
            id.0,
            Some(agent.journal.session),
            Routine { name, prompt, timing, options, session },
        )
        .await
        .map_err(|error| error.to_string())?;
    let next = stored.next.map(|at| at.format(" It is next due at %F %H:%M UTC.").to_string());
    Ok(ToolOutput::ok(format!(
        "Scheduled. It runs only while Annals is running.{}",
        next.unwrap_or_default()
    )))
}
