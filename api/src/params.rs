//! Query strings, checked once. An empty parameter is one left out, as forms send them.

use std::{fmt::Display, str::FromStr};

use annals_domain::{SessionId, Timestamp};
use annals_projections::{
    Filter,
    calendar::{When, Zone},
    search::{HitKey, Pattern, Query, Scope},
    sessions::{self, Selection},
};
use axum::{extract::FromRequestParts, http::request::Parts};
use chrono::Utc;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::IntoParams;

use crate::{
    Server,
    error::{Error, Result},
};

const MAX_QUERY_BYTES: usize = 8 << 10;
const MAX_LIMIT: u32 = 1000;

pub(crate) struct Params<T>(pub T);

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
        let parsed = serde_urlencoded::from_str(&given.join("&"));
        parsed.map(Self).map_err(|error| {
            Error::bad_request(format_args!(
                "A parameter is wrong: {error}. /api/v1/openapi.json describes them."
            ))
        })
    }
}

/// `path` with the query string that `parts` make together.
pub(crate) fn url(path: &str, parts: &[String]) -> String {
    let parts: Vec<_> = parts.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
    format!("{path}{}{}", if parts.is_empty() { "" } else { "?" }, parts.join("&"))
}

pub(crate) fn encode(params: &impl Serialize) -> String {
    serde_urlencoded::to_string(params).unwrap_or_default()
}

fn parse<T: FromStr<Err: Display>>(name: &str, value: Option<&String>) -> Result<Option<T>> {
    value
        .map(|value| {
            value.parse().map_err(|problem| Error::bad_request(format_args!("`{name}`: {problem}")))
        })
        .transpose()
}

/// The session that a path or parameter names: an id, the vendor's, the start of either, or `last`.
pub(crate) async fn session(server: &Server, name: &str) -> Result<SessionId> {
    if sessions::is_last(name) {
        server.pick_up_history().await?;
    }
    let has_card =
        async |id| Ok::<_, Error>(!sessions::cards(&server.store, &[id]).await?.is_empty());
    match name.parse() {
        Ok(id) if has_card(id).await? => Ok(id),
        _ => Ok(sessions::find(&server.store, &annals_domain::text::one_line(name, 200)).await?),
    }
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Filters {
    /// An agent's name.
    pub agent: Option<String>,
    /// A project's name, its folder or one above it; `=FOLDER` for that folder alone.
    pub project: Option<String>,
    /// A git branch.
    pub branch: Option<String>,
    /// Part of a model's name; `=NAME` for that model alone.
    pub model: Option<String>,
    /// `7d`, `yesterday`, `2026-03`, `2026-03-01` or an RFC 3339 time.
    pub since: Option<String>,
    /// The same forms; a day or month is included whole.
    pub until: Option<String>,
    /// The zone in which days begin, such as `Europe/Paris`.
    pub timezone: Option<String>,
}

impl Filters {
    pub fn resolve(&self, server: &Server) -> Result<(Filter, Zone)> {
        let (zone, now) =
            (parse("timezone", self.timezone.as_ref())?.unwrap_or(server.zone), Utc::now());
        let Self { agent, project, branch, model, .. } = self.clone();
        let since =
            parse::<When>("since", self.since.as_ref())?.map(|when| when.bounds(zone, now).0);
        let until =
            parse::<When>("until", self.until.as_ref())?.map(|when| when.bounds(zone, now).1);
        Ok((Filter { session: None, agent, project, branch, model, since, until }, zone))
    }
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Marks {
    /// Only sessions with a star, or only those without.
    pub starred: Option<bool>,
    /// Only archived sessions, or only the others.
    pub archived: Option<bool>,
    /// Part of the title.
    pub title: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Reveal {
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
}

impl Reveal {
    pub fn is_asked(self) -> bool {
        self.reveal == Some(true)
    }
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Page {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// At most this many, up to 1000.
    pub limit: Option<u32>,
}

impl Page {
    pub fn limit(&self, default: u32) -> Result<u32> {
        let limit = self.limit.unwrap_or(default);
        (1..=MAX_LIMIT).contains(&limit).then_some(limit).ok_or_else(|| {
            Error::bad_request("`limit` must be from 1 to 1000. Follow `next` for more.")
        })
    }

    /// For a list whose cursor is the number of items before it.
    pub fn skipped(&self) -> Result<i64> {
        let skipped = self.cursor.as_deref().map_or(Ok(0), str::parse::<u32>);
        skipped.map(Into::into).map_err(|_| {
            Error::bad_request("`cursor` must be the number of the step to start after.")
        })
    }

    pub fn after(&self) -> Result<Option<HitKey>> {
        let decode = |cursor: &String| {
            let (micros, rest) = cursor.split_once('_')?;
            let (session, step) = rest.split_once('_')?;
            let at = Timestamp::from_timestamp_micros(micros.parse().ok()?)
                .filter(|at| at.timestamp() >= 0)?;
            Some((at, session.parse().ok()?, step.parse().ok()?))
        };
        let wrong = || {
            Error::bad_request("`cursor` is not one that this API gave out. Pass `next` as it is.")
        };
        self.cursor.as_ref().map(|cursor| decode(cursor).ok_or_else(wrong)).transpose()
    }

    pub fn selection(
        &self,
        filter: Filter,
        marks: &Marks,
        default_limit: u32,
    ) -> Result<Selection> {
        let Marks { starred, archived, title } = marks.clone();
        let (after, limit) =
            (self.after()?.map(|(at, id, _)| (at, id)), Some(self.limit(default_limit)?.into()));
        Ok(Selection { filter, starred, archived, title, after, limit, ..Selection::default() })
    }
}

/// The cursor for what comes after a hit, or after a session with step 0.
pub(crate) fn cursor((at, session, step): HitKey) -> String {
    format!("{}_{session}_{step}", at.timestamp_micros())
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Search {
    /// What to look for.
    pub q: Option<String>,
    /// Whether it is a regular expression.
    pub regex: Option<bool>,
    /// Whether upper case differs from lower.
    pub case_sensitive: Option<bool>,
    /// Where to look, separated by commas: prompts, replies, reasoning, input, output, notices.
    #[serde(rename = "in")]
    pub scopes: Option<String>,
    /// Only this session, inherited steps included.
    pub session: Option<String>,
    /// The lines to give on either side of a match.
    pub context: Option<u8>,
    /// Whether to leave secrets unmasked.
    pub reveal: Option<bool>,
}

impl Search {
    pub async fn query(&self, server: &Server, mut filter: Filter, page: &Page) -> Result<Query> {
        let text = self.q.as_deref().unwrap_or_default();
        let pattern =
            Pattern::new(text, self.regex == Some(true), self.case_sensitive == Some(true))?;
        if let Some(name) = &self.session {
            filter.session = Some(session(server, name).await?);
        }
        Ok(Query {
            pattern,
            scopes: names("in", self.scopes.as_deref(), &Scope::ALL, Scope::name)?,
            filter,
            context_lines: self.context.unwrap_or(0).into(),
            limit: Some(page.limit(50)? as usize),
            after: page.after()?,
            reveal: self.reveal == Some(true),
        })
    }
}

/// Those of `all` that a comma-separated list names.
pub(crate) fn names<T: Copy>(
    parameter: &str,
    list: Option<&str>,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Result<Vec<T>> {
    let find = |given: &str| {
        all.iter().copied().find(|one| name(*one).eq_ignore_ascii_case(given.trim())).ok_or_else(
            || {
                let known: Vec<_> = all.iter().copied().map(name).collect();
                Error::bad_request(format_args!(
                    "`{parameter}` takes {}, not `{given}`.",
                    known.join(", ")
                ))
            },
        )
    };
    list.into_iter().flat_map(|list| list.split(',')).map(find).collect()
}
