//! The settings of the built-in agent, and of agents that work together.

use std::{collections::BTreeMap, path::PathBuf};

use annals_domain::agent::{Presence, PresenceLimits};

use super::{is_name, whole_path};
use crate::{Error, jsonc::Field};

/// Each field is named for its setting.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineSettings {
    /// `agents.model`: the model of an agent that names none.
    pub model: Option<String>,
    /// `agents.contextWindow`: its context in tokens, unless the agent gives that.
    pub context_window: Option<u64>,
    /// `agents.sandbox`: whether commands are confined where the kernel can.
    pub sandbox: bool,
    /// `agents.sandboxWritable`: further folders that confined commands may write to.
    pub sandbox_writable: Vec<PathBuf>,
    /// `agents.sandboxHosts`: further hosts that confined commands may reach.
    pub sandbox_hosts: Vec<String>,
    /// `agents.sandboxVariables`: variables that confined commands get although they are credentials.
    pub sandbox_variables: Vec<String>,
    /// `agents.maxCost`: what a run and its workers may spend.
    pub max_cost_cents: Option<u64>,
    /// `agents.maxDepth`: how long a chain of delegation may be.
    pub max_depth: u32,
    /// `agents.maxWorkers`: how many workers a run may start.
    pub max_workers: usize,
    /// `agents.maxMessages`: how many messages its agents may exchange.
    pub max_messages: usize,
    /// `agents.keepAwake`: whether the machine is kept from sleeping during a run.
    pub keep_awake: bool,
    /// `agents.projects`: the project workers, by name.
    pub projects: BTreeMap<String, ProjectWorker>,
    /// `agent.sde.…ByPresence`, in the order of [`Presence::ALL`].
    patience: [PresenceLimits; 3],
}

/// A CLI agent that a supervisor can set to work in one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectWorker {
    /// The project, as written.
    pub folder: PathBuf,
    /// The agent.
    pub agent: String,
    /// What the project is, by which work is routed to it.
    pub description: String,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            model: None,
            context_window: None,
            sandbox: true,
            sandbox_writable: Vec::new(),
            sandbox_hosts: Vec::new(),
            sandbox_variables: Vec::new(),
            max_cost_cents: None,
            max_depth: 3,
            max_workers: 32,
            max_messages: 200,
            keep_awake: false,
            projects: BTreeMap::new(),
            patience: Presence::ALL.map(Presence::patience),
        }
    }
}

/// An amount such as `2.50` or `$3`, in cents.
pub fn cents(dollars: &str) -> Result<u64, &'static str> {
    let amount = dollars.trim().trim_start_matches('$').parse::<f64>().ok();
    let amount = amount.filter(|amount| (0.01..=1e6).contains(amount));
    amount.map(|it| (it * 100.0).round() as u64).ok_or("write an amount in dollars, 0.01 or more")
}

/// One word or a list of them, each of letters, digits and `signs`.
fn words(field: Field, signs: &str, wanted: &'static str) -> Result<Vec<String>, Error> {
    let word = |field: Field| {
        let word: String = field.string(wanted)?;
        let is_sound = word.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
        if is_sound && !word.is_empty() {
            Ok(word)
        } else {
            Err(field.error(format!("write {wanted}")))
        }
    };
    field.one_or_many().into_iter().map(word).collect()
}

impl EngineSettings {
    /// The limits that hold under `presence`.
    pub fn patience(&self, presence: Presence) -> PresenceLimits {
        self.patience[presence as usize]
    }

    /// Says whether `field` is one of them.
    pub(super) fn take(&mut self, field: Field) -> Result<bool, Error> {
        const WHOLE: &str = "a whole number";
        match field.name {
            "agents.model" | "agents.maxCost" | "agents.contextWindow" if field.is_null() => {}
            "agents.model" => self.model = Some(field.string("a model's name, in quotes")?),
            "agents.contextWindow" => self.context_window = Some(field.number(WHOLE)?),
            "agents.sandbox" => self.sandbox = field.boolean()?,
            "agents.sandboxWritable" => {
                let paths = field.one_or_many().into_iter().map(whole_path);
                self.sandbox_writable = paths.collect::<Result<_, _>>()?;
            }
            "agents.sandboxHosts" => {
                self.sandbox_hosts = words(
                    field,
                    "-._:*[]",
                    "a host, such as \"*.example.com\" or \"10.0.0.5:5432\"",
                )?;
            }
            "agents.sandboxVariables" => {
                self.sandbox_variables =
                    words(field, "_", "a variable's name, such as \"PGPASSWORD\"")?;
            }
            "agents.maxCost" => {
                let dollars: String = field.number("an amount in dollars")?;
                self.max_cost_cents = Some(cents(&dollars).map_err(|fault| field.error(fault))?);
            }
            "agents.maxDepth" => self.max_depth = field.number(WHOLE)?,
            "agents.maxWorkers" => self.max_workers = field.number(WHOLE)?,
            "agents.maxMessages" => self.max_messages = field.number(WHOLE)?,
            "agents.keepAwake" => self.keep_awake = field.boolean()?,
            "agents.projects" => {
                self.projects =
                    field.fields()?.into_iter().map(project).collect::<Result<_, _>>()?;
            }
            "agent.sde.questionAutoSkipTimeoutByPresence" => {
                self.by_presence(field, 300, |it| &mut it.question_seconds)?;
            }
            "agent.sde.planAutoApproveTimeoutByPresence" => {
                self.by_presence(field, 3600, |it| &mut it.plan_seconds)?;
            }
            "agent.sde.goalMaxTurnsByPresence" => {
                self.by_presence(field, 100, |it| &mut it.goal_turns)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn by_presence(
        &mut self,
        limits: Field,
        most: u32,
        place: fn(&mut PresenceLimits) -> &mut u32,
    ) -> Result<(), Error> {
        for field in limits.fields()? {
            let presence =
                Presence::ALL.into_iter().find(|it| field.name.eq_ignore_ascii_case(it.name()));
            let presence = presence.ok_or_else(|| field.error("use online, invisible or away"))?;
            let expected = format!("a whole number from 0, for no limit, to {most}");
            let limit = Some(field.number(&expected)?).filter(|limit| *limit <= most);
            *place(&mut self.patience[presence as usize]) =
                limit.ok_or_else(|| field.error(format_args!("write {expected}")))?;
        }
        Ok(())
    }
}

fn project(entry: Field) -> Result<(String, ProjectWorker), Error> {
    if !is_name(entry.name) {
        return Err(entry.error("name it with lower-case letters, digits, `-`, `_` and `.`"));
    }
    let fields = entry.fields()?;
    let field = |name: &str| fields.iter().copied().find(|field| field.name == name);
    let needed = |name| field(name).ok_or_else(|| entry.error(format_args!("give its {name:?}")));
    let description = field("description").map(|it| it.string("text in quotes")).transpose()?;
    let worker = ProjectWorker {
        folder: whole_path(needed("folder")?)?,
        agent: needed("agent")?.string("an agent's name, in quotes")?,
        description: description.unwrap_or_default(),
    };
    Ok((entry.name.into(), worker))
}
