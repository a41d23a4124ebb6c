//! The search palette and the page of results.

use annals_api::{
    RequestApp, Result,
    params::{PageFilters, Paging, Params, Reveal},
};
use annals_app::{
    App, Filters, Zone,
    format::{self, ProjectNames},
    paging::Page,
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
    // A tick that `regex` only implies would stay when that is turned off.
    let wants_exact = query.words == Some(false);
    let query = query.ranked_by_default();
    let position = app.status().position;
    let results = match (&query.q, hits(&app, &query, &filters, &Paging::default())) {
        (None, _) => empty_state(
            "Search everything",
            html! { p { "Type the words that you remember, in any order. Tool output is searched too. " code { "\"Quotes\"" } " make a phrase, and " code { "-word" } " leaves sessions out." } },
        ),
        (Some(_), search) => match search.await {
            Ok(Piece(list, _)) if list.0.is_empty() => empty_state(
                "No matches",
                html! { p { "Try other words or a shorter piece of the text, or loosen the filters." } },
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
                    label title="Every step with this very text, newest first" { input type="checkbox" name="words" value="false" checked[wants_exact]; "Exact text" }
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
    hits(&app, &query.ranked_by_default(), &filters, &paging).await
}

async fn hits(app: &App, query: &SearchQuery, filters: &Filters, paging: &Paging) -> Result<Piece> {
    let with_context = SearchQuery { context: query.context.or(Some(1)), ..query.clone() };
    let limit = paging.limit(if query.is_ranked() { 20 } else { 50 })?;
    let found = search::find(app, &with_context, filters, paging.cursor.as_deref(), limit).await?;
    let next = search::next_page(&found).map(|cursor| {
        url("/ui/hits", &[encode(query), encode(filters), format!("cursor={cursor}")])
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
                @if let Some(missing) = search::missing_words(first) { p.missing { "This session is " (missing) "." } }
                @for (hit, _) in run {
                    a.hit href=(address(hit, query)) {
                        span.scope { (hit.scope.name()) @if hit.scope != Scope::Title { small { "step " (hit.step) } } }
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
    const SESSIONS: u32 = 8;
    const HITS_PER_SESSION: usize = 2;
    let (filters, names) = (Filters::default(), sessions::project_names(&app).await?);
    if query.q.as_deref().is_none_or(|text| text.trim_matches([' ', '"']).is_empty()) {
        let all = SessionList::new(&app, &filters, ListFilters::default()).await?;
        let latest = all.page(Page::first(SESSIONS)).await?.sessions;
        return Ok(html! {
            @for session in &latest {
                a role="option" href={ "/sessions/" (session.id) } { span.scope { "session" } span.lines { span.snippet.prose { (format::title(session)) } span.about { (about(session, &names)) } } }
            }
        });
    }
    let typed = SearchQuery { typing: Some(true), ..query.clone() }.ranked_by_default();
    let found = search::find(&app, &typed, &filters, None, SESSIONS).await?;
    let hits: Vec<_> = found.with_sessions().collect();
    Ok(html! {
        @for run in hits.chunk_by(|(a, _), (b, _)| a.session == b.session) {
            @for (hit, session) in run.iter().take(HITS_PER_SESSION) {
                a role="option" href=(address(hit, &typed)) {
                    span.scope { (hit.scope.name()) }
                    span.lines {
                        (snippet(&hit.excerpt))
                        span.about {
                            @if let Some(missing) = search::missing_words(hit) { (missing) " · " }
                            @if hit.scope != Scope::Title { (format::title(session)) " · " }
                            (about(session, &names))
                        }
                    }
                }
            }
        }
        @if hits.is_empty() { p.note { "No matches. Try other words." } }
        a.all role="option" href=(url("/search", &[encode(&query)])) { (icon("search")) "All results, with filters and regular expressions" }
    })
}

/// The step, with the very text that matched, so that the replay can mark it.
fn address(hit: &Hit, query: &SearchQuery) -> String {
    if hit.scope == Scope::Title {
        return format!("/sessions/{}", hit.session);
    }
    let matched = hit.excerpt.snippet[hit.excerpt.matched.clone()].trim_end_matches('…');
    let text = if query.regex == Some(true) || query.is_ranked() {
        matched
    } else {
        query.q.as_deref().unwrap_or(matched)
    };
    url(
        &format!("/sessions/{}", hit.session),
        &[
            format!("step={}", hit.step),
            encode(&[("q", text.replace('\0', ""))]),
            encode(&Reveal { reveal: query.reveal }),
        ],
    )
}

fn snippet(excerpt: &Excerpt) -> Markup {
    html! { span.snippet { @for (piece, is_match) in excerpt.pieces() { @if is_match { mark { (piece) } } @else { (piece) } } } }
}

fn about(session: &Session, names: &ProjectNames) -> String {
    [Some(session.agent.as_str()), session.project.as_deref().map(|it| names.of(it))]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" · ")
}
