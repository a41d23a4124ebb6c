//! Managing agents' definitions and skills, which are files on this machine.

mod definitions;
mod skills;

use annals_agents::Library;
use annals_app::{App, library};
use axum::{
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;

use crate::{
    error::{Error, Result},
    params::Params,
};

pub(super) fn local() -> OpenApiRouter {
    definitions::local().merge(skills::local())
}

/// Whose definitions and skills are meant.
#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LibraryScope {
    /// The project's folder; by default the one in which Annals was started.
    pub project: Option<String>,
    /// The agent whose view of the skills it is; by default `builtin:sde`.
    pub agent: Option<String>,
}

/// Extracts the library that a request means.
pub struct RequestedLibrary {
    /// Whose it is.
    pub scope: LibraryScope,
    app: App,
}

impl<S: Send + Sync> FromRequestParts<S> for RequestedLibrary {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Params(scope) = Params::from_request_parts(parts, state).await?;
        let app = parts.extensions.get::<App>().filter(|app| app.is_local()).cloned();
        Ok(Self {
            scope,
            app: app.ok_or_else(|| Error::not_found("Only your own machine has these."))?,
        })
    }
}

impl RequestedLibrary {
    /// Opens it and does `work`, on a thread that may block.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Library) -> annals_agents::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (LibraryScope { project, agent }, home) = (self.scope.clone(), self.app.home.clone());
        let done = tokio::task::spawn_blocking(move || {
            let folder = project.as_deref().unwrap_or(".");
            Ok(work(&library::open(&home, folder.as_ref(), agent.as_deref())?)?)
        });
        done.await.map_err(|cause| Error::new(StatusCode::INTERNAL_SERVER_ERROR, cause))?
    }
}
