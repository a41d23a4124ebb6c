//! Managing agents' definitions and skills, which are files on this machine.

pub(super) mod definitions;
pub(super) mod skills;

use annals_agents::{Error as LibraryError, Library, RunRegistry};
use axum::{Router, extract::FromRequestParts, http::StatusCode, http::request::Parts};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{
    error::{Error, Result},
    params::Params,
};

pub(super) fn routes() -> Router {
    definitions::routes().merge(skills::routes())
}

/// Whose definitions and skills are meant.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Place {
    /// The project's folder; by default the one in which Annals was started.
    pub project: Option<String>,
    /// The agent whose view of the skills it is; by default `builtin:sde`.
    pub agent: Option<String>,
}

/// Opens the library that a request means.
pub(crate) struct Opener {
    pub place: Place,
    runs: RunRegistry,
}

impl<S: Send + Sync> FromRequestParts<S> for Opener {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Params(place) = Params::from_request_parts(parts, state).await?;
        let runs = parts.extensions.get::<RunRegistry>().cloned();
        let runs = runs.ok_or_else(|| Error::not_found("Only your own machine has these."))?;
        Ok(Self { place, runs })
    }
}

impl Opener {
    /// Does `work` on a thread that may block.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Library) -> Result<T, LibraryError> + Send + 'static,
    ) -> Result<T> {
        let (Place { project, agent }, runs) = (self.place.clone(), self.runs.clone());
        let done = tokio::task::spawn_blocking(move || {
            let (host, folder) = (runs.host(), project.as_deref().unwrap_or("."));
            let environment = host.environment.clone();
            work(&Library::open(&host.paths, environment, folder.as_ref(), agent.as_deref())?)
        });
        let done = done.await.map_err(|it| Error::new(StatusCode::INTERNAL_SERVER_ERROR, it))?;
        // A message may start with a field's name or a path, so it keeps its case.
        done.map_err(|error| match error {
            LibraryError::Invalid(message) => Error::bad_request(message),
            LibraryError::Unknown(message) => Error::not_found(message),
            other => Error::new(StatusCode::CONFLICT, other),
        })
    }
}
