//! The search palette and the page of results.

use annals_projections::{
    Filter,
    calendar::Zone,
    search::{self, Excerpt, Found, Hit, Scope},
    sessions::{self, Session},
};
use maud::{Markup, html};

use super::{
    Piece,
    layout::{self, Section, chunk, empty_state, filter_fields, icon, select},
};
use crate::{
    Server, Shared,
    error::Result,
    format,
    params::{self, Filters, Marks, Page, Params, Reveal, Search, encode, url},
};

pub(super) async fn page(
    server: Shared,
    Params(wanted): Params<Search>,
    Params(filters): Params<Filters>,
) -> Markup {
    let position = server.position();
    let results = match (&wanted.q, hits(&server, &wanted, &filters, &Page::default())) {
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
        &server,
        Section::Search,
        wanted.q.as_deref().unwrap_or("Search"),
        position,
        html! {
            div.report {
                form.toolbar action="/search" {
                    input.query name="q" type="search" value=[&wanted.q] placeholder="Search" aria-label="Search" autofocus[wanted.q.is_none()] spellcheck="false";
                    (select("in", "Where to look", &scopes, wanted.scopes.as_deref()))
                    label { input type="checkbox" name="regex" value="true" checked[wanted.regex == Some(true)]; "Regex" }
                    label { input type="checkbox" name="case_sensitive" value="true" checked[wanted.case_sensitive == Some(true)]; "Match case" }
                    label title="Without this, nothing is found inside a secret" { input type="checkbox" name="reveal" value="true" checked[wanted.reveal == Some(true)]; "Reveal secrets" }
                    @if let Some(session) = &wanted.session { label { input type="checkbox" name="session" value=(session) checked; "One session" } }
                    button { "Search" }
                    details.filters open[filters != Filters::default()] { summary { "Filters" } div.fields { (filter_fields(&filters)) } }
                }
                div.hits { (results) }
            }
        },
    )
}

pub(super) async fn more_hits(
    server: Shared,
    Params(wanted): Params<Search>,
    Params(filters): Params<Filters>,
    Params(page): Params<Page>,
) -> Result<Piece> {
    hits(&server, &wanted, &filters, &page).await
}

async fn hits(server: &Server, wanted: &Search, filters: &Filters, page: &Page) -> Result<Piece> {
    let (filter, zone) = filters.resolve(server)?;
    let with_context = Search { context: wanted.context.or(Some(1)), ..wanted.clone() };
    let found =
        search::search(&server.store, &with_context.query(server, filter, page).await?).await?;
    let next = found.next().map(|key| {
        url(
            "/ui/hits",
            &[encode(wanted), encode(filters), format!("cursor={}", params::cursor(key))],
        )
    });
    Ok(Piece(grouped(&found, wanted, zone), next))
}

fn grouped(found: &Found, wanted: &Search, zone: Zone) -> Markup {
    let hits: Vec<_> = found.with_sessions().collect();
    html! {
        @for run in hits.chunk_by(|(a, _), (b, _)| a.session == b.session) {
            @let (first, session) = run[0];
            section.card {
                h2 { a href={ "/sessions/" (session.id) } { (format::title(session)) } span.about { (about(session)) " · " (format::minute(first.at, zone)) } }
                @for (hit, _) in run {
                    a.hit href=(address(hit, wanted)) {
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

pub(super) async fn palette(server: Shared, Params(wanted): Params<Search>) -> Result<Markup> {
    let few = |limit| Page { cursor: None, limit: Some(limit) };
    let by_title = few(if wanted.q.is_some() { 4 } else { 8 }).selection(
        Filter::default(),
        &Marks { title: wanted.q.clone(), ..Marks::default() },
        1,
    )?;
    let titled = sessions::list(&server.store, &by_title, &server.prices).await?.sessions;
    let found = match wanted.q {
        Some(_) => Some(
            search::search(
                &server.store,
                &wanted.query(&server, Filter::default(), &few(12)).await?,
            )
            .await?,
        ),
        None => None,
    };
    Ok(html! {
        @for session in &titled {
            a role="option" href={ "/sessions/" (session.id) } { span.scope { "session" } span.lines { span.snippet.prose { (format::title(session)) } span.about { (about(session)) } } }
        }
        @if let Some(found) = found {
            @for (hit, session) in found.with_sessions() {
                a role="option" href=(address(hit, &wanted)) {
                    span.scope { (hit.scope.name()) }
                    span.lines { (snippet(&hit.excerpt)) span.about { (format::title(session)) " · " (about(session)) } }
                }
            }
            @if found.hits.is_empty() && titled.is_empty() { p.note { "No matches. Try a shorter piece of the text." } }
            a.all role="option" href=(url("/search", &[encode(&wanted)])) { (icon("search")) "All results, with filters and regular expressions" }
        }
    })
}

/// The step, with the very text that matched, so that the replay can mark it.
fn address(hit: &Hit, wanted: &Search) -> String {
    let matched = hit.excerpt.snippet[hit.excerpt.matched.clone()].trim_end_matches('…');
    let text =
        if wanted.regex == Some(true) { matched } else { wanted.q.as_deref().unwrap_or(matched) };
    url(
        &format!("/sessions/{}", hit.session),
        &[
            format!("step={}", hit.step),
            encode(&[("q", text.replace('\0', ""))]),
            encode(&Reveal { reveal: wanted.reveal }),
        ],
    )
}

fn snippet(Excerpt { snippet, matched, .. }: &Excerpt) -> Markup {
    html! { span.snippet { (snippet[..matched.start]) mark { (snippet[matched.clone()]) } (snippet[matched.end..]) } }
}

fn about(session: &Session) -> String {
    [Some(session.agent.as_str()), session.project.as_deref().map(format::folder_name)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" · ")
}
