//! The search palette and the page of results.

use annals_api::{
    RequestApp, Result,
    params::{PageFilters, Paging, Params, Reveal},
};
use annals_app::{
    App, Filters, Zone,
    format::{self, ProjectNames},
    paging::{Page, cursor},
    search::{self, Excerpt, Hit, Scope, SearchQuery, SearchResults},
    sessions::{self, ListFilters, Session, SessionList},
};
use maud::{Markup, html};

use super::{
    Piece,
    layout::{self, Section, chunk, empty_state, filter_fields, icon, select},
};
use crate::address::{encode, url};

pub(super) async fn page(
    app: RequestApp,
    Params(query): Params<SearchQuery>,
    PageFilters(filters): PageFilters,
) -> Markup {
    let position = app.status().position;
    let results = match (&query.q, hits(&app, &query, &filters, &Paging::default())) {
        (None, _) => empty_state(
            "Search everything",
            html! { p { "Any part of a word, path or command, in any language. Tool output is searched too." } },
        ),
        (Some(_), search) => match search.await {
            Ok(Piece(list, _)) if list.0.is_empty() => empty_state(
                "No matches",
                html! { p { "Try a shorter piece of the text, or loosen the filters." } },
            ),
            Ok(Piece(list, next)) => html! { (list) @if let Some(next) = next { (chunk(&next)) } },
            // Beside the form, so that what was typed can be corrected.
            Err(error) => html! { pre.problem role="alert" { (error.message) } },
        },
    };
    let scopes: Vec<_> = [("", "Everywhere")]
        .into_iter()
        .chain(Scope::ALL.map(|scope| (scope.name(), scope.name())))
        .collect();
    layout::page(
        &app,
        Section::Search,
        query.q.as_deref().unwrap_or("Search"),
        position,
        html! {
            div.report {
                form.toolbar action="/search" {
                    input.query name="q" type="search" value=[&query.q] placeholder="Search" aria-label="Search" autofocus[query.q.is_none()] spellcheck="false";
                    (select("in", "Where to look", &scopes, query.scopes.as_deref()))
                    label { input type="checkbox" name="regex" value="true" checked[query.regex == Some(true)]; "Regex" }
                    label { input type="checkbox" name="case_sensitive" value="true" checked[query.case_sensitive == Some(true)]; "Match case" }
                    label title="Without this, nothing is found inside a secret" { input type="checkbox" name="reveal" value="true" checked[query.reveal == Some(true)]; "Reveal secrets" }
                    @if let Some(session) = &query.session { label { input type="checkbox" name="session" value=(session) checked; "One session" } }
                    button { "Search" }
                    details.filters open[filters != Filters::default()] { summary { "Filters" } div.fields { (filter_fields(&filters)) } }
                }
                div.hits { (results) }
            }
        },
    )
}

pub(super) async fn more_hits(
    app: RequestApp,
    Params(query): Params<SearchQuery>,
    PageFilters(filters): PageFilters,
    Params(paging): Params<Paging>,
) -> Result<Piece> {
    hits(&app, &query, &filters, &paging).await
}

async fn hits(app: &App, query: &SearchQuery, filters: &Filters, paging: &Paging) -> Result<Piece> {
    let with_context = SearchQuery { context: query.context.or(Some(1)), ..query.clone() };
    let found = search::find(app, &with_context, filters, paging.page(50)?).await?;
    let next = found.next().map(|key| {
        url("/ui/hits", &[encode(query), encode(filters), format!("cursor={}", cursor(key))])
    });
    let names = sessions::project_names(app).await?;
    Ok(Piece(grouped(&found, query, filters.zone(app)?, &names), next))
}

fn grouped(found: &SearchResults, query: &SearchQuery, zone: Zone, names: &ProjectNames) -> Markup {
    let hits: Vec<_> = found.with_sessions().collect();
    html! {
        @for run in hits.chunk_by(|(a, _), (b, _)| a.session == b.session) {
            @let (first, session) = run[0];
            section.card {
                h2 { a href={ "/sessions/" (session.id) } { (format::title(session)) } span.about { (about(session, names)) " · " (format::minute(first.at, zone)) } }
                @for (hit, _) in run {
                    a.hit href=(address(hit, query)) {
                        span.scope { (hit.scope.name()) small { "step " (hit.step) } }
                        span.lines {
                            @for line in &hit.excerpt.before { span.context { (line) } }
                            (snippet(&hit.excerpt))
                            @for line in &hit.excerpt.after { span.context { (line) } }
                        }
                    }
                }
            }
        }
    }
}

pub(super) async fn palette(app: RequestApp, Params(query): Params<SearchQuery>) -> Result<Markup> {
    let (filters, by_title) =
        (Filters::default(), ListFilters { title: query.q.clone(), ..ListFilters::default() });
    let few = Page::first(if query.q.is_some() { 4 } else { 8 });
    let titled = SessionList::new(&app, &filters, by_title).await?.page(few).await?.sessions;
    let found = match query.q {
        Some(_) => Some(search::find(&app, &query, &filters, Page::first(12)).await?),
        None => None,
    };
    let names = sessions::project_names(&app).await?;
    Ok(html! {
        @for session in &titled {
            a role="option" href={ "/sessions/" (session.id) } { span.scope { "session" } span.lines { span.snippet.prose { (format::title(session)) } span.about { (about(session, &names)) } } }
        }
        @if let Some(found) = found {
            @for (hit, session) in found.with_sessions() {
                a role="option" href=(address(hit, &query)) {
                    span.scope { (hit.scope.name()) }
                    span.lines { (snippet(&hit.excerpt)) span.about { (format::title(session)) " · " (about(session, &names)) } }
                }
            }
            @if found.hits.is_empty() && titled.is_empty() { p.note { "No matches. Try a shorter piece of the text." } }
            a.all role="option" href=(url("/search", &[encode(&query)])) { (icon("search")) "All results, with filters and regular expressions" }
        }
    })
}

/// The step, with the very text that matched, so that the replay can mark it.
fn address(hit: &Hit, query: &SearchQuery) -> String {
    let matched = hit.excerpt.snippet[hit.excerpt.matched.clone()].trim_end_matches('…');
    let text =
        if query.regex == Some(true) { matched } else { query.q.as_deref().unwrap_or(matched) };
    url(
        &format!("/sessions/{}", hit.session),
        &[
            format!("step={}", hit.step),
            encode(&[("q", text.replace('\0', ""))]),
            encode(&Reveal { reveal: query.reveal }),
        ],
    )
}

fn snippet(Excerpt { snippet, matched, .. }: &Excerpt) -> Markup {
    html! { span.snippet { (snippet[..matched.start]) mark { (snippet[matched.clone()]) } (snippet[matched.end..]) } }
}

fn about(session: &Session, names: &ProjectNames) -> String {
    [Some(session.agent.as_str()), session.project.as_deref().map(|it| names.of(it))]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" · ")
}
