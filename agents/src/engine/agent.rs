//! The state of the built-in agent that all parts of the engine work on.

use std::sync::Arc;

use annals_domain::{Content, Event, Fact, RecordKey, Usage, gate::Mode};

use super::{
    halt::{EngineResult, Halt},
    inbox::RunInbox,
    transcript::Transcript,
};
use crate::{
    conversation::{Conversation, ToolCall},
    definitions::{COORDINATOR, Definition},
    error::{Error, Result},
    gate::{AgentRole, Tool},
    journal::{self, Journal},
    memory::Memory,
    presence::{self, PresenceStatus},
    providers::ToolSpec,
    run_config::{BuiltInAgent, RunConfig},
    runtime::Host,
    schedules::Scheduler,
    skills::Skill,
    supervisor::{Recorder, RunContext, opening},
    teamwork::{AgentGroup, WorkerRunner, check_team, org, worker_candidates},
    tools::{ToolContext, tool_spec},
    util::off_thread,
};

/// What the engine needs from whoever starts runs.
pub(crate) struct EngineLinks<'a> {
    /// The group that the agent works in, if another agent started it.
    pub group: Option<Arc<AgentGroup>>,
    pub run_worker: WorkerRunner,
    pub scheduler: &'a dyn Scheduler,
}

/// The built-in agent during one run.
pub(super) struct RunningAgent<'a> {
    pub config: &'a Arc<RunConfig>,
    pub built_in: &'a BuiltInAgent,
    pub context: &'a RunContext,
    pub scheduler: &'a dyn Scheduler,
    pub transcript: Transcript<'a>,
    pub journal: Journal,
    pub inbox: RunInbox,
    pub group: Arc<AgentGroup>,
    /// The name by which the others in its group address it.
    pub name: &'a str,
    pub mode: Mode,
    pub role: AgentRole,
    pub memory: Option<Memory>,
    /// The tools that the model is offered.
    pub tools: Vec<ToolSpec>,
    pub tool_context: Arc<ToolContext>,
}

impl<'a> RunningAgent<'a> {
    /// Loads the session so far. It commits nothing, so a refusal leaves no session behind.
    pub async fn open(
        config: &'a Arc<RunConfig>,
        built_in: &'a BuiltInAgent,
        context: &'a RunContext,
        EngineLinks { group, run_worker, scheduler }: EngineLinks<'a>,
        recorder: &'a mut Recorder,
    ) -> Result<Self> {
        let (runtime, definition, placement) =
            (&context.runtime, &built_in.definition, &config.placement);
        let version = Some(env!("CARGO_PKG_VERSION"));
        let journal = opening::identify(config, context, (None, version), recorder).await?;
        let mut conversation = Conversation::default();
        conversation.org.clone_from(&placement.org);
        if config.previous.session.is_some() {
            for recorded in journal::history(&runtime.host.store, journal.runs).await? {
                let Event { fact, mut content, at, .. } = recorded.event;
                if !content.images.is_empty() {
                    let store = &runtime.host.store;
                    store
                        .load_images(&store.client().await?, recorded.position, &mut content)
                        .await?;
                }
                conversation.apply(&fact, &content, at);
            }
        }
        // A worker that the user resumes directly is the root of a group of its own.
        let (group, name) = match group {
            Some(group) => (group, placement.name.as_str()),
            None => {
                let group = AgentGroup::open(config.clone(), context, journal, run_worker).await?;
                check_team(&group).map_err(Error::Invalid)?;
                (group, COORDINATOR)
            }
        };
        let is_worker = placement.root.is_some();
        let (manages, learnings) = (definition.can("management"), &definition.learnings);
        let remembers = !is_worker
            && learnings.enabled.unwrap_or(manages || learnings.extract_memories_enabled);
        let (paths, project) = (runtime.host.paths.clone(), config.workspace.project.clone());
        let memory = off_thread(move || remembers.then(|| Memory::of(&paths, &project)));
        let memory = memory.await.map_err(Error::Refused)?;
        let role = AgentRole {
            is_worker,
            delegates: placement.depth < config.settings.engine.max_depth
                && !worker_candidates(&runtime.host, config).is_empty(),
            is_in_team: group.team().is_some() && (!is_worker || placement.is_team_member),
            manages,
            has_skills: built_in.skills.visible().next().is_some(),
            remembers,
        };
        let inbox = RunInbox::open(config, context, journal, group.clone());
        let stop = inbox.stop.token.clone();
        Ok(Self {
            transcript: Transcript::new(recorder, conversation, &config.limits),
            mode: config.mode,
            tools: Vec::new(),
            tool_context: ToolContext::new(runtime.clone(), config.clone(), journal.session, stop),
            config,
            built_in,
            context,
            scheduler,
            journal,
            inbox,
            group,
            name,
            role,
            memory,
        })
    }

    pub fn definition(&self) -> &'a Definition {
        &self.built_in.definition
    }

    /// The id of whatever `call` sends or stores, which is the same if the call is repeated.
    pub fn effect_id(&self, call: &ToolCall) -> RecordKey {
        RecordKey::derive(&[&self.journal.session.to_string(), &call.id])
    }

    pub fn host(&self) -> &'a Host {
        &self.context.runtime.host
    }

    pub fn check_limits(&self) -> EngineResult {
        if let Some(reason) = self.group.budget.halt_reason() {
            return Err(Halt::failed(reason));
        }
        self.inbox.stop.check()
    }

    pub fn choose_tools(&mut self) {
        let rights = &self.config.limits.rights;
        let own = Tool::ALL.iter().filter(|tool| tool.exists(self.mode, self.role, rights));
        let others = self
            .group
            .servers
            .get()
            .into_iter()
            .flat_map(|servers| servers.specs(self.mode, rights));
        let tools = Vec::from_iter(own.filter_map(|tool| tool_spec(*tool)).chain(others));
        if !self.tools.is_empty() && self.tools != tools {
            self.transcript.conversation.invalidate_reasoning();
        }
        self.tools = tools;
    }

    /// Takes up the changes that MCP servers have made to their tools.
    pub async fn refresh_tools(&mut self) -> EngineResult {
        if let Some(servers) = self.group.servers.get().filter(|it| !it.is_empty()) {
            self.inbox.stop.or(servers.refresh()).await?;
            self.choose_tools();
        }
        Ok(())
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|spec| spec.name == name)
    }

    pub async fn presence_status(&self) -> EngineResult<PresenceStatus> {
        let runtime = &self.context.runtime;
        Ok(presence::presence_status(&runtime.host.store, runtime.host.device)
            .await?
            .at(runtime.now()))
    }

    /// Puts `skill` in the context, unless it is there.
    pub fn load_skill(&mut self, skill: &Skill) {
        if self.has_skill(skill) {
            return;
        }
        match skill.instructions() {
            Ok(text) => {
                _ = self
                    .transcript
                    .add(Fact::SkillLoaded, Content { text, ..Content::subject(&skill.name) })
            }
            Err(cause) => {
                self.transcript.note(format!("The skill {} could not be read: {cause}", skill.name))
            }
        }
    }

    pub fn has_skill(&self, skill: &Skill) -> bool {
        skill.is_always_on || self.transcript.conversation.inlined.contains(&skill.name)
    }

    pub fn count_usage(&mut self, usage: Option<Usage>) {
        if let Some(usage) = usage {
            self.group.budget.spend(&usage);
            self.transcript.add(Fact::UsageReported(usage), Content::default());
        }
    }

    pub fn change_mode(&mut self, mode: Mode) {
        self.mode = mode;
        self.group.set_mode(mode);
        self.transcript.add(Fact::ModeChanged { mode }, Content::default());
        self.choose_tools();
    }

    pub fn create_own_org(&mut self, name: &str) {
        self.transcript.add(
            Fact::OrgJoined { org: uuid::Uuid::new_v4(), root: true },
            Content::subject(name.trim()),
        );
        self.update_manifest();
    }

    pub fn update_manifest(&mut self) {
        if let Some(org) = &self.transcript.conversation.org
            && let Err(fault) =
                org::update_manifest(&self.config.workspace.root, org, self.journal.session)
        {
            self.transcript.note(fault);
        }
    }
}
