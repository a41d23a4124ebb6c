//! Starting a session from any step of another.

use std::path::PathBuf;

use annals_config::Settings;
use annals_domain::{
    Content, Event, Fact, SessionId, StepNumber, StreamVersion, brief::DEFAULT_TOKENS,
};
use annals_projections::{brief::brief, sessions, timeline};
use futures_util::future::BoxFuture;

use super::{RunRegistry, RunWatcher, supervision::Supervision};
use crate::{
    clis::{cli_agents, find_cli},
    error::{Error, Result},
    journal::RunOptions,
    run_config::RunRequest,
    runtime::Host,
    supervisor::Attendance,
};

impl RunRegistry {
    /// Starts an agent on `prompt`, knowing `origin` up to `step` or its end. The built-in agent gets
    /// the conversation, and a CLI a brief of it. Files stay as they are now.
    pub fn fork(
        &self,
        origin: SessionId,
        step: Option<StepNumber>,
        options: RunOptions,
        prompt: String,
        attendance: Attendance,
    ) -> BoxFuture<'_, Result<RunWatcher>> {
        Box::pin(async move {
            let Host { store, paths, .. } = self.host();
            annals_projections::catch_up(store).await?;
            let card = sessions::cards(store, &[origin])
                .await?
                .pop()
                .filter(|card| !card.forgotten && card.steps > 0);
            let card = card
                .ok_or_else(|| Error::Refused("that session has no steps to fork from".into()))?;
            let step = step.unwrap_or(StepNumber(card.steps));
            if !(1..=card.steps).contains(&step.0) {
                return Err(Error::Invalid(format!(
                    "that session's steps are 1 to {}",
                    card.steps
                )));
            }
            let earlier = self.state(origin).await.ok();
            let clis = cli_agents(&Settings::load(paths)?.agents)?;
            let is_for_cli =
                options.agent.as_deref().is_some_and(|it| find_cli(&clis, it).is_some());
            let folder = card.folder.as_ref().map(PathBuf::from).filter(|it| it.is_dir());
            let usual = match earlier {
                // A model and an account mean something only to the kind of agent that had them.
                Some(state) if state.is_built_in && !is_for_cli => state.options,
                earlier => RunOptions {
                    agent: Some(crate::definitions::SDE.into()),
                    mode: earlier.and_then(|state| state.options.mode),
                    folder,
                    ..RunOptions::default()
                },
            };
            let usual = RunOptions {
                agent: options.agent.clone().or(usual.agent),
                folder: options.folder.clone().or(usual.folder),
                worktree: options.worktree,
                team: options.team.clone(),
                org: None,
                ..usual
            };
            let (supervision, watch) = Supervision::new(self, attendance);
            let mut config = supervision
                .configure(RunRequest {
                    options: options.after(usual),
                    prompt,
                    ..RunRequest::default()
                })
                .await?;
            if config.built_in.is_some() {
                config.input.fork = Some((origin, self.steps(origin, step).await?));
            } else {
                let prices = annals_config::load_prices(paths)?;
                config.input.hand_off =
                    Some((origin, brief(store, &card, step, DEFAULT_TOKENS, &prices).await?));
            }
            supervision.spawn(config, StreamVersion::ZERO, None);
            Ok(watch)
        })
    }

    /// Copies the steps. They keep their keys, so they are counted once and erased with their
    /// originals. Secrets are left out, since the fork may talk to another provider.
    async fn steps(&self, origin: SessionId, through: StepNumber) -> Result<Vec<Event>> {
        let store = &self.host().store;
        let places = timeline::refs(store, origin, StepNumber(1)..=through).await?;
        let positions = Vec::from_iter(places.iter().map(|place| place.position));
        let placed = store.read_at(&store.client().await?, &positions).await?;
        let (secrets, mut events) = (annals_projections::known_secrets(store).await?, Vec::new());
        for mut step in timeline::load(store, &places).await? {
            let found = placed.binary_search_by_key(&step.place.position, |it| it.position);
            let Ok(index) = found else { continue };
            if !matches!(step.fact, Fact::SubAgentStarted { .. }) {
                step.load_whole(store).await?;
                let mut content = Content { images: Vec::new(), ..step.content };
                secrets.remove_from_content(&mut content);
                events.push(Event { fact: step.fact, content, ..placed[index].event.clone() });
            }
        }
        Ok(events)
    }
}
