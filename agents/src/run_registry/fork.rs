//! Starting a session from any step of another.

use annals_domain::{Content, Event, Fact, SessionId, StepNumber, StreamVersion};
use annals_projections::{sessions, timeline};
use futures_util::future::BoxFuture;

use super::{RunRegistry, RunWatcher, supervision::Supervision};
use crate::{
    error::{Error, Result},
    journal::RunOptions,
    run_config::RunRequest,
    runtime::Host,
    supervisor::Attendance,
};

impl RunRegistry {
    /// Starts the built-in agent on `prompt`, with the conversation of `origin` up to `step` or its
    /// end. Any recorded session can be forked. Files stay as they are now.
    pub fn fork(
        &self,
        origin: SessionId,
        step: Option<StepNumber>,
        options: RunOptions,
        prompt: String,
        attendance: Attendance,
    ) -> BoxFuture<'_, Result<RunWatcher>> {
        Box::pin(async move {
            let Host { store, .. } = self.host();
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
            let own = self.state(origin).await.ok().filter(|state| state.is_built_in);
            let folder = card.folder.map(Into::into).filter(|it: &std::path::PathBuf| it.is_dir());
            let usual = own.map_or(
                RunOptions {
                    agent: Some(crate::definitions::SDE.into()),
                    folder,
                    ..RunOptions::default()
                },
                |it| it.options,
            );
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
            if config.built_in.is_none() {
                return Err(Error::Invalid(format!(
                    "{} cannot start from a fork. Choose a built-in agent",
                    config.agent.title
                )));
            }
            config.input.fork = Some((origin, self.steps(origin, step).await?));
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
