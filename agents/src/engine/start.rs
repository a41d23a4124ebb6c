//! From a session's events to the first request of a run.

use std::{path::Path, sync::Arc};

use annals_domain::{Content, Event, Fact, Outcome, Relation};

use super::{Engine, EngineResult, calls, inbox::RunInbox, transcript::Transcript};
use crate::{
    conversation::Conversation,
    definitions::COORDINATOR,
    error::{Error, Result},
    gate::AgentRole,
    journal,
    memory::Memory,
    run_config::{BuiltInAgent, RunConfig},
    supervisor::{Recorder, RunContext, opening},
    teamwork::{AgentGroup, org, worker_candidates},
    tools::{McpServers, ToolContext, ToolOutput},
    util::off_thread,
};

impl<'a> Engine<'a> {
    /// Commits nothing, so what it refuses leaves no session behind.
    pub(super) async fn open(
        plan: &'a Arc<RunConfig>,
        defined: &'a BuiltInAgent,
        context: &'a RunContext,
        recorder: &'a mut Recorder,
    ) -> Result<Self> {
        let (shared, definition) = (&context.shared, &defined.definition);
        let journal =
            opening::identify(plan, context, (None, Some(env!("CARGO_PKG_VERSION"))), recorder)
                .await?;
        let mut conversation = Conversation::default();
        conversation.org.clone_from(&plan.seat.org);
        if plan.session.is_some() {
            for recorded in journal::history(&shared.host.store, journal.runs).await? {
                let Event { fact, content, at, .. } = recorded.event;
                conversation.apply(&fact, &content, at);
            }
        }
        let family = match &context.family {
            Some(family) => family.clone(),
            None => AgentGroup::open(plan.clone(), context, journal).await?,
        };
        let is_worker = plan.seat.root.is_some();
        if context.family.is_none() {
            family.check_team().map_err(Error::Invalid)?;
        }
        let (manages, learnings) = (definition.can("management"), &definition.learnings);
        let remembers = !is_worker
            && learnings.enabled.unwrap_or(manages || learnings.extract_memories_enabled);
        let (paths, project) = (shared.host.paths.clone(), plan.project.clone());
        let memory = off_thread(move || remembers.then(|| Memory::of(&paths, &project)))
            .await
            .map_err(Error::Refused)?;
        let role = AgentRole {
            is_worker,
            delegates: plan.seat.depth < plan.settings.engine.max_depth
                && !worker_candidates(&shared.host, plan).is_empty(),
            is_in_team: family.roster().is_some() && (!is_worker || plan.seat.is_post),
            manages,
            has_skills: defined.skills.visible().next().is_some(),
            remembers,
        };
        let ear = RunInbox::open(plan, context, journal, family.clone());
        Ok(Self {
            record: Transcript::new(recorder, conversation, &plan.limits),
            // A worker that a person takes up by itself is the root of its own family.
            name: if context.family.is_some() { &plan.seat.name } else { COORDINATOR },
            mode: plan.mode,
            bench: ToolContext::new(
                shared.clone(),
                plan.clone(),
                journal.session,
                ear.stop.token.clone(),
            ),
            tools: Vec::new(),
            encoded: Default::default(),
            fallen_back: 0,
            prefetch: None,
            plan,
            defined,
            context,
            journal,
            family,
            role,
            ear,
            memory,
        })
    }

    pub(super) async fn begin(&mut self) -> EngineResult {
        let plan = self.plan;
        if let Some((parent, steps)) = &plan.fork {
            self.record.add(
                Fact::SessionLinked { parent: *parent, relation: Relation::Fork },
                Content::default(),
            );
            steps.iter().for_each(|step| _ = self.record.adopt(step.clone()));
        }
        opening::begin(plan, self.context.heard, self.record.recorder);
        self.settle_open_calls();
        if !plan.prompt.is_empty() {
            self.take_prompt(&plan.prompt);
        } else if !plan.follows_crash && !self.take_in() && !self.role.is_worker {
            self.record.inject("resumed", "You were stopped. Carry on from where you were.");
        }
        opening::note_place(plan, self.record.recorder);
        self.join_org();
        self.warn();
        self.record.commit().await?;

        let connecting =
            self.family.servers.get_or_init(|| McpServers::connect(&self.context.shared, plan));
        let servers = self.ear.stop.or(connecting).await?;
        if self.context.family.is_none() {
            servers.faults.iter().for_each(|fault| self.record.note(fault));
            self.family.wake();
        }
        self.choose_tools();
        self.instruct().await;
        Ok(())
    }

    /// Gives a result to each call of the last run that is not to be made now.
    fn settle_open_calls(&mut self) {
        for call in self.record.conversation.open_calls() {
            let output = if call.is_started && calls::has_side_effects(&call) {
                ToolOutput::new(
                    Outcome::Unknown,
                    "Annals stopped while this call was running, so it may have been done in whole, in part or not at all. Check before you repeat it.",
                )
            } else if !self.plan.prompt.is_empty() {
                ToolOutput::stopped()
            } else {
                continue;
            };
            self.record.finish(&call.id, output);
        }
    }

    fn join_org(&mut self) {
        match &self.plan.choices.org {
            _ if self.role.is_worker => {}
            Some(name) if self.record.conversation.org.is_none() => self.found_org(name),
            _ => self.keep_manifest(),
        }
    }

    pub(super) fn found_org(&mut self, name: &str) {
        self.record.add(
            Fact::OrgJoined { org: uuid::Uuid::new_v4(), root: true },
            Content::subject(name.trim()),
        );
        self.keep_manifest();
    }

    fn keep_manifest(&mut self) {
        if let Some(org) = &self.record.conversation.org
            && let Err(fault) = org::keep_manifest(&self.plan.workspace, org, self.journal.session)
        {
            self.record.note(fault);
        }
    }

    fn warn(&mut self) {
        let mut warnings = Vec::new();
        if self.plan.session.is_none() && !self.role.is_worker {
            if !self.plan.is_sandboxed() {
                let why = if self.plan.settings.engine.sandbox {
                    "this machine cannot enforce one"
                } else {
                    "agents.sandbox is off"
                };
                warnings.push(format!("There is no sandbox, since {why}. A command that can run code needs your permission, and can then do all that you can."));
            }
            let limits = &self.plan.limits;
            let is_inside = |it: &&String| {
                Path::new(it).starts_with(&self.plan.workspace) && Path::new(it).exists()
            };
            if let Some(path) =
                limits.forbidden.iter().find(is_inside).filter(|_| self.plan.is_sandboxed())
            {
                warnings.push(format!("The forbidden path {path} is in the workspace, so commands cannot create, replace or remove files in the folders above it. The file tools can."));
            }
            let faults = self.defined.catalogue.faults().iter().chain(self.defined.skills.faults());
            warnings.extend(faults.map(|fault| format!("Not loaded: {fault}")));
        }
        warnings.into_iter().for_each(|warning| self.record.note(warning));
    }
}
