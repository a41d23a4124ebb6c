//! The list of sessions beside every page.

use annals_api::{
    RequestApp, Result,
    params::{PageFilters, Paging, Params},
};
use annals_app::{
    ErrorKind, Filters, Zone,
    format::{self, ProjectNames},
    paging::{Page, cursor, key_of},
    sessions::{self, Facet, Level, ListFilters, Listing, Session, SessionList, Status},
};
use annals_domain::{Relation, SessionId, Timestamp};
use chrono::{Datelike, NaiveDate, Utc};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{
    Piece,
    layout::{agent, chunk, filter_fields, icon, select},
};
use crate::{
    address::{encode, url},
    layout::with_code,
};

const ADDRESS: &str = "/ui/sidebar";
const PIECE_ROWS: u32 = 60;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Group {
    #[default]
    Day,
    Project,
    Agent,
    /// Within a group, or under a parent.
    None,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Show {
    #[default]
    Current,
    Waiting,
    Starred,
    Archived,
    All,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct View {
    group: Group,
    show: Show,
    title: Option<String>,
    under: Option<SessionId>,
    /// Whether children nest. Decided by the first piece, before groups add filters of their own.
    nested: Option<bool>,
    /// The session to get to: the piece starts near it, and so do those in it that lead to it.
    find: Option<SessionId>,
}

impl View {
    /// For a piece within this one, which may lead to the session to be found.
    fn inner(&self, leads_on: bool) -> Self {
        Self { group: Group::None, find: self.find.filter(|_| leads_on), ..self.clone() }
    }
}

pub(super) fn frame() -> Markup {
    html! {
        aside #sidebar aria-label="Sessions" {
            form #sidebar-form action=(ADDRESS) {
                input name="title" type="search" placeholder="Filter by title" aria-label="Filter by title" autocomplete="off";
                div.choices {
                    (select("group", "Group by", &[("day", "By day"), ("project", "By project"), ("agent", "By agent")], None))
                    (select("show", "Show", &[("current", "Current"), ("waiting", "Waiting"), ("starred", "Starred"), ("archived", "Archived"), ("all", "All")], None))
                }
                details.filters { summary { "Filters" } div.fields { (filter_fields(&Filters::default())) } }
            }
            nav #session-list aria-label="Sessions" {}
        }
    }
}

pub(super) async fn piece(
    app: RequestApp,
    Params(mut view): Params<View>,
    PageFilters(filters): PageFilters,
    Params(paging): Params<Paging>,
) -> Result<Piece> {
    // A match must not hide under a parent that does not match.
    let is_filtered = filters != Filters::default()
        || view.title.is_some()
        || matches!(view.show, Show::Waiting | Show::Starred | Show::Archived);
    let nested = *view.nested.get_or_insert(!is_filtered);
    let own = ListFilters {
        starred: (view.show == Show::Starred).then_some(true),
        archived: matches!(view.show, Show::Current | Show::Archived)
            .then_some(view.show == Show::Archived),
        title: view.title.clone(),
        status: (view.show == Show::Waiting).then(|| Status::Waiting.name().into()),
        ..ListFilters::default()
    };
    let level = view.under.map_or(if nested { Level::Top } else { Level::All }, Level::Under);
    let list = match SessionList::new(&app, &filters, own).await {
        Err(error) if error.kind == ErrorKind::Invalid => {
            return Ok(Piece(html! { p.note role="alert" { (with_code(&error.message)) } }, None));
        }
        list => list?.at(level),
    };
    let found = match view.find {
        Some(session) => list.entry_for(session, nested).await?,
        None => None,
    };
    let names = sessions::project_names(&app).await?;
    let by = async |facet| groups(&list, facet, &view, &filters, found.as_ref(), &names).await;
    let (list, next) = match view.group {
        Group::Project => (by(Facet::Project).await?, None),
        Group::Agent => (by(Facet::Agent).await?, None),
        Group::Day | Group::None => {
            rows(
                &list,
                paging.page(PIECE_ROWS)?,
                &view,
                &filters,
                filters.zone(&app)?,
                found,
                &names,
            )
            .await?
        }
    };
    let is_empty = list.0.is_empty() && paging.cursor.is_none();
    let nothing =
        if is_filtered { "No session matches. Loosen the filters." } else { "No sessions here." };
    Ok(Piece(
        if is_empty {
            html! { p.note { (nothing) } }
        } else {
            list
        },
        next,
    ))
}

async fn groups(
    list: &SessionList<'_>,
    facet: Facet,
    view: &View,
    filters: &Filters,
    found: Option<&Session>,
    names: &ProjectNames,
) -> Result<Markup> {
    let groups = list.groups(facet).await?;
    let holder = found.map(|session| match facet {
        Facet::Agent => session.agent.as_str(),
        Facet::Project => session.project.as_deref().unwrap_or_default(),
    });
    let address = |name: &str| {
        let filters = match facet {
            Facet::Agent => Filters { agent: Some(name.into()), ..filters.clone() },
            Facet::Project => Filters { project: Some(format!("={name}")), ..filters.clone() },
        };
        url(ADDRESS, &[encode(&view.inner(holder == Some(name))), encode(&filters)])
    };
    Ok(html! {
        @for (index, (name, count)) in groups.iter().enumerate() {
            details.group id={ "group-" (&blake3::hash(name.as_bytes()).to_hex()[..12]) } open[index == 0] {
                summary title=(name) {
                    span.name { @if facet == Facet::Agent { (agent(name)) } @else if name.is_empty() { "No project" } @else { (names.of(name)) } }
                    span.count { (format::count(count)) }
                }
                (chunk(&address(name)))
            }
        }
    })
}

async fn rows(
    list: &SessionList<'_>,
    mut page: Page,
    view: &View,
    filters: &Filters,
    zone: Zone,
    found: Option<Session>,
    names: &ProjectNames,
) -> Result<(Markup, Option<String>)> {
    let mut day = page.after.map(|(at, ..)| zone.local(at).date());
    if let Some(found) = &found {
        page.after = list.start_before(found, PIECE_ROWS / 2).await?;
    }
    let from_the_top = [encode(&View { find: None, ..view.clone() }), encode(filters)];
    let Listing { sessions, more } = list.page(page).await?;
    let parents: Vec<_> =
        sessions.iter().map(|session| session.id).filter(|_| view.nested == Some(true)).collect();
    let children = list.nested_counts(&parents).await?;
    let next = sessions.last().filter(|_| more).map(|last| {
        let cursor = format!("cursor={}", cursor(key_of(last)));
        url(ADDRESS, &[from_the_top.as_slice(), &[cursor]].concat())
    });

    let now = Utc::now();
    let is_above = |session: &Session| {
        found.as_ref().is_some_and(|it| it.id == session.id) && view.find != Some(session.id)
    };
    let list = html! {
        @if found.is_some() && page.after.is_some() {
            button.newer type="button" data-action="newest" data-src=(url(ADDRESS, &from_the_top)) { (icon("up")) "Back to the newest" }
        }
        @for session in &sessions {
            @let date = zone.local(session.updated_at).date();
            @if view.group == Group::Day && day.replace(date) != Some(date) {
                h2.day id={ "day-" (date) } { (day_name(date, zone.local(now).date())) }
            }
            (row(session, names, view.group == Group::Day, now, zone))
            @if let Some(count) = children.get(&session.id) {
                details.children id={ "under-" (session.id) } {
                    summary { (format::count(count)) " nested" }
                    (chunk(&url(ADDRESS, &[encode(&View { show: Show::All, under: Some(session.id), ..view.inner(is_above(session)) })])))
                }
            }
        }
    };
    Ok((list, next))
}

fn row(
    session: &Session,
    names: &ProjectNames,
    is_under_its_day: bool,
    now: Timestamp,
    zone: Zone,
) -> Markup {
    let status = session.status(now);
    let when = format::brief_time(
        session.updated_at,
        if is_under_its_day { session.updated_at } else { now },
        zone,
    );
    html! {
        a.session.archived[session.marks.archived].forgotten[session.forgotten] id={ "session-" (session.id) } href={ "/sessions/" (session.id) } data-status=(format::variant(&status)) {
            span.line {
                @if status.is_under_way() || status == Status::Failed { span.dot role="img" aria-label=(status.name()) title=(format::status(session, now)) {} }
                @if session.marks.starred { span.starred role="img" aria-label="Starred" { (icon("star")) } }
                span.title { (format::title(session)) }
                time { (format::session_time(session, when)) }
            }
            span.line.about {
                @if status == Status::Waiting { span.badge.waiting { "waiting" } }
                @if session.unanswered(now).is_some() { span.badge.warn { "unanswered" } }
                @match session.parent {
                    Some((_, Relation::SubAgent)) => span.tag { "sub-agent" },
                    Some((_, Relation::Fork)) => span.tag { "fork" },
                    _ => {},
                }
                span.where { (agent(&session.agent)) @if let Some(project) = &session.project { " · " (names.of(project)) } }
                span title=[format::cost_with_sub_agents(session)] { (format::session_cost(&session.totals, session.with_sub_agents.as_ref())) }
            }
        }
    }
}

fn day_name(date: NaiveDate, today: NaiveDate) -> String {
    match (today - date).num_days() {
        0 => "Today".into(),
        1 => "Yesterday".into(),
        _ if date.year() == today.year() => date.format("%a %-d %b").to_string(),
        _ => date.format("%-d %b %Y").to_string(),
    }
}
