//! What the built-in agent records before its first request in a run.

use std::path::Path;

use annals_domain::{Content, Fact, Outcome, Relation};
use annals_workspace::Repository;

use super::{agent::RunningAgent, calls, halt::EngineResult, intake::Intake, system_prompt};
use crate::{
    supervisor::opening,
    tools::{McpServers, ToolOutput},
};

/// Records the start of the run and its prompt, and returns the agent its tools and instructions.
pub(super) async fn begin(agent: &mut RunningAgent<'_>, intake: &mut Intake) -> EngineResult {
    let (config, context) = (agent.config, agent.context);
    if let Some((parent, steps)) = &config.input.fork {
        let link = Fact::SessionLinked { parent: *parent, relation: Relation::Fork };
        agent.transcript.add(link, Content::default());
        steps.iter().for_each(|step| _ = agent.transcript.adopt(step.clone()));
    }
    opening::begin(config, context.handled_requests, agent.transcript.recorder);
    settle_open_calls(agent);
    if !config.input.prompt.is_empty() {
        intake.take_prompt(agent, &config.input.prompt).await;
    } else if !config.previous.has_crashed
        && !intake.take_messages(agent).await
        && !agent.role.is_worker
    {
        agent
            .transcript
            .inject("resumed", "You were interrupted. Continue from where you stopped.");
    }
    opening::note_workspace(config, agent.transcript.recorder);
    join_org(agent);
    warn(agent);
    agent.transcript.commit().await?;
    let connecting =
        agent.group.servers.get_or_init(|| McpServers::connect(&context.runtime, config));
    let servers = agent.inbox.stop.or(connecting).await?;
    if !context.is_worker {
        servers.faults.iter().for_each(|fault| agent.transcript.note(fault));
        agent.group.wake();
    }
    agent.choose_tools();
    system_prompt::set_fixed_sections(agent).await;
    Ok(())
}

/// Records a result for each open call of the last run that must not be run now.
fn settle_open_calls(agent: &mut RunningAgent<'_>) {
    for call in agent.transcript.conversation.open_calls() {
        let output = if call.is_started && calls::has_side_effects(&call) {
            ToolOutput::new(
                Outcome::Unknown,
                "Annals stopped while this call was running, so it may have been done fully, partly or not at all. Check before you repeat it.",
            )
        } else if !agent.config.input.prompt.is_empty() {
            ToolOutput::stopped()
        } else {
            continue;
        };
        agent.transcript.finish(&call.id, output);
    }
}

fn join_org(agent: &mut RunningAgent<'_>) {
    match &agent.config.options.org {
        _ if agent.role.is_worker => {}
        Some(name) if agent.transcript.conversation.org.is_none() => agent.create_own_org(name),
        _ => agent.update_manifest(),
    }
}

fn warn(agent: &mut RunningAgent<'_>) {
    let mut warnings = Vec::new();
    if agent.config.previous.session.is_none() && !agent.role.is_worker {
        if !agent.config.is_sandboxed() {
            let why = if agent.config.settings.engine.sandbox {
                "this machine cannot enforce one"
            } else {
                "agents.sandbox is off"
            };
            warnings.push(format!("There is no sandbox, since {why}. A command that can run code needs your permission, and then has the same access as you."));
        }
        let workspace = &agent.config.workspace;
        let distrust = workspace.branch.is_none().then(|| Repository::distrust(&workspace.root));
        warnings.extend(
            distrust.flatten().map(|why| format!("What commands change is not recorded: {why}.")),
        );
        let limits = &agent.config.limits;
        let is_inside = |it: &&String| {
            Path::new(it).starts_with(&agent.config.workspace.root) && Path::new(it).exists()
        };
        let has_landlock = cfg!(target_os = "linux") && agent.config.is_sandboxed();
        if let Some(path) = limits.forbidden.iter().find(is_inside).filter(|_| has_landlock) {
            warnings.push(format!("The forbidden path {path} is in the workspace, so commands cannot create, replace or remove files in the folders above it. The file tools can."));
        }
        let faults = agent.built_in.catalogue.faults().iter().chain(agent.built_in.skills.faults());
        warnings.extend(faults.map(|fault| format!("Not loaded: {fault}")));
    }
    warnings.into_iter().for_each(|warning| agent.transcript.note(warning));
}
