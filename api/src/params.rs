//! Query strings, checked once. An empty parameter is one left out, as forms send them.

use annals_app::{Filters, paging::Page};
use annals_config::spelling::nearest;
use axum::{extract::FromRequestParts, http::request::Parts};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::IntoParams;

use crate::error::{Error, Result};

const MAX_QUERY_BYTES: usize = 8 << 10;
const MAX_LIMIT: u32 = 1000;

/// Extracts the fields of `T` from the query string.
pub struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = parts.uri.query().unwrap_or_default();
        if query.len() > MAX_QUERY_BYTES || query.contains("%00") {
            return Err(Error::bad_request(
                "The query string is over 8 kB, or has a NUL in it. Shorten or correct it.",
            ));
        }
        let given: Vec<_> = query
            .split('&')
            .filter(|pair| pair.split_once('=').is_some_and(|(_, value)| !value.is_empty()))
            .collect();
        let given = given.join("&");
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(given.as_bytes()));
        serde_path_to_error::deserialize(pairs).map(Self).map_err(|error| {
            Error::bad_request(format_args!(
                "A parameter is wrong: {error}. /api/v1/openapi.json describes them."
            ))
        })
    }
}

/// The filters of a page. Its other parameters are not declared, so only a slip is refused.
pub struct PageFilters(pub Filters);

impl<S: Sync> FromRequestParts<S> for PageFilters {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let Params(filters) = Params::from_request_parts(parts, state).await?;
        let known = Filters::into_params(|| None);
        for (name, _) in form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()) {
            let near = nearest(&name, known.iter().map(|filter| filter.name.as_str()));
            if let Some(near) = near.filter(|near| *near != name) {
                return Err(Error::bad_request(format_args!(
                    "There is no filter `{name}`. Did you mean `{near}`?"
                )));
            }
        }
        Ok(Self(filters))
    }
}

/// Whether to leave secrets unmasked.
#[derive(Clone, Copy, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Reveal {
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
}

impl Reveal {
    pub(crate) fn is_asked(self) -> bool {
        self.reveal == Some(true)
    }
}

/// Which page of a list to give.
#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// At most this many, up to 1000.
    pub limit: Option<u32>,
}

impl Paging {
    /// The page of a list that is ordered by time.
    pub fn page(&self, default_limit: u32) -> Result<Page> {
        Ok(Page::after(self.cursor.as_deref(), self.limit(default_limit)?)?)
    }

    /// How many to give.
    pub fn limit(&self, default: u32) -> Result<u32> {
        let limit = self.limit.unwrap_or(default);
        (1..=MAX_LIMIT).contains(&limit).then_some(limit).ok_or_else(|| {
            Error::bad_request("`limit` must be from 1 to 1000. Follow `next` for more.")
        })
    }

    /// For a list whose cursor is the number of items before it.
    pub(crate) fn skipped(&self) -> Result<u32> {
        self.cursor.as_deref().map_or(Ok(0), str::parse).map_err(|_| {
            Error::bad_request("`cursor` must be the number of the step to start after.")
        })
    }
}
