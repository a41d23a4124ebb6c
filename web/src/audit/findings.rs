//! The lists of commands, files and secrets.

use annals_api::{
    RequestApp, Result,
    params::{PageFilters, Paging, Params},
};
use annals_app::{
    App, Filters, Zone,
    audit::{
        self, AuditQuery, AuditedAction, Command, FileUse, OUTCOMES, SeenSecret, outcome_name,
    },
    format::{self, ProjectNames},
    paging::{HitKey, cursor},
    sessions::project_names,
};
use annals_domain::{Decider, Outcome, policy::Verdict, test_runs::TestResult, text};
use maud::{Markup, html};

use super::{
    super::{
        Piece,
        layout::{chunk, empty_state, filter_box, select},
    },
    tab,
};
use crate::{
    address::{encode, url},
    layout::problem,
};

/// The step has the rest.
const MAX_COMMAND_BYTES: usize = 600;

pub(super) async fn commands_page(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    PageFilters(filters): PageFilters,
) -> Markup {
    let found = commands(&app, &query, &filters, &Paging::default()).await;
    let tests = [("", "Any command"), ("passed", "Tests passed"), ("failed", "Tests failed")];
    let controls = html! {
        (text_box(&query, "Part of a command"))
        (outcomes(&query))
        (select("tests", "Tests", &tests, query.tests.as_deref()))
        (switch("risky", "Risky only", query.risky))
        (switch("reveal", "Reveal secrets", query.reveal))
    };
    let none = if query.risky == Some(true) { "No risky commands" } else { "No commands" };
    listing(&app, ("/audit", "commands"), (&query, &filters), controls, none, found)
}

pub(super) async fn files_page(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    PageFilters(filters): PageFilters,
) -> Markup {
    let found = files(&app, &query, &filters, &Paging::default()).await;
    let uses = [("", "Reads and writes"), ("false", "Reads"), ("true", "Writes")];
    let controls = html! {
        (text_box(&query, "Part of a path"))
        (select("writes", "Use", &uses, query.writes.map(|writes| if writes { "true" } else { "false" })))
        (outcomes(&query))
        (switch("deletes", "Deletions only", query.deletes))
        (switch("risky", "Flagged only", query.risky))
    };
    let none = if query.risky == Some(true) { "No flagged files" } else { "No files" };
    listing(&app, ("/audit/files", "files"), (&query, &filters), controls, none, found)
}

pub(super) async fn secrets_page(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    PageFilters(filters): PageFilters,
) -> Markup {
    let found = async {
        let (seen, zone) = (audit::secrets(&app, &query, &filters).await?.0, filters.zone(&app)?);
        let names = project_names(&app).await?;
        Ok(Piece(
            html! { @for secret in &seen { (secret_row(secret, zone, &names, app.is_local())) } },
            None,
        ))
    };
    let controls = html! {
        p.faint.lead { "A model has seen these, so replace them. Redacting erases one from Annals for good." }
        (switch("all", "Show dismissed", query.all))
    };
    listing(
        &app,
        ("/audit/secrets", "secrets"),
        (&query, &filters),
        controls,
        "No secrets found",
        found.await,
    )
}

pub(super) async fn commands_piece(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    PageFilters(filters): PageFilters,
    Params(paging): Params<Paging>,
) -> Result<Piece> {
    commands(&app, &query, &filters, &paging).await
}

pub(super) async fn files_piece(
    app: RequestApp,
    Params(query): Params<AuditQuery>,
    PageFilters(filters): PageFilters,
    Params(paging): Params<Paging>,
) -> Result<Piece> {
    files(&app, &query, &filters, &paging).await
}

async fn commands(
    app: &App,
    query: &AuditQuery,
    filters: &Filters,
    paging: &Paging,
) -> Result<Piece> {
    let (found, zone) =
        (audit::commands(app, query, filters, paging.page(100)?).await?, filters.zone(app)?);
    let names = project_names(app).await?;
    let rows = html! { @for command in &found.items { (command_row(command, zone, &names)) } };
    Ok(Piece(rows, more("commands", query, filters, found.next)))
}

async fn files(app: &App, query: &AuditQuery, filters: &Filters, paging: &Paging) -> Result<Piece> {
    let (found, zone) =
        (audit::files(app, query, filters, paging.page(100)?).await?, filters.zone(app)?);
    let names = project_names(app).await?;
    let rows = html! { @for used in &found.items { (file_row(used, zone, &names)) } };
    Ok(Piece(rows, more("files", query, filters, found.next)))
}

fn more(name: &str, query: &AuditQuery, filters: &Filters, next: Option<HitKey>) -> Option<String> {
    let cursor = format!("cursor={}", cursor(next?));
    Some(url(&format!("/ui/audit/{name}"), &[encode(query), encode(filters), cursor]))
}

fn listing(
    app: &App,
    (path, name): (&str, &str),
    (query, filters): (&AuditQuery, &Filters),
    controls: Markup,
    none: &str,
    found: Result<Piece>,
) -> Markup {
    let content = html! {
        form.toolbar action=(path) {
            (controls)
            @if let Some(session) = &query.session { label { input type="checkbox" name="session" value=(session) checked; "One session" } }
            a.button download href=(url(&format!("/api/v1/audit/{name}"), &[encode(query), "format=csv".into(), encode(filters)])) { "Export CSV" }
            (filter_box(filters, *filters != Filters::default()))
        }
        div #outcome role="status" {}
        @match found {
            Ok(Piece(rows, _)) if rows.0.is_empty() => (empty_state(none, html! { p { "Nothing in the record matches these filters." } })),
            Ok(Piece(rows, next)) => div.card.findings { (rows) @if let Some(next) = next { (chunk(&next)) } },
            Err(error) => (problem(error)),
        }
    };
    tab(app, path, (query, filters), content)
}

fn text_box(query: &AuditQuery, label: &str) -> Markup {
    html! { input.query name="q" type="search" value=[&query.q] placeholder=(label) aria-label=(label) spellcheck="false"; }
}

fn outcomes(query: &AuditQuery) -> Markup {
    let named = OUTCOMES.map(outcome_name).map(|name| (name, name));
    select(
        "outcome",
        "Outcome",
        &[&[("", "Any outcome")], &named[..]].concat(),
        query.outcome.as_deref(),
    )
}

fn switch(name: &str, label: &str, state: Option<bool>) -> Markup {
    html! { label { input type="checkbox" name=(name) value="true" checked[state == Some(true)]; (label) } }
}

fn command_row(
    Command { action, command, verdict, reasons, exit_code, tests }: &Command,
    zone: Zone,
    names: &ProjectNames,
) -> Markup {
    let (shown, verdict_name) = (text::clip(command, MAX_COMMAND_BYTES), format::variant(verdict));
    let label = html! { @if *verdict != Verdict::Allow { span class={ "verdict " (verdict_name) } title="What the policy says of this command now" { "would " (verdict_name) } } };
    let what = html! {
        code { (text::safe(shown)) @if shown.len() < command.len() { "…" } }
        @if !reasons.is_empty() { span.flags { (reasons.join(" · ")) } }
    };
    row(action, zone, names, label, what, (*exit_code, *tests))
}

fn file_row(
    FileUse { action, path, access, by_command, outside, sensitive, .. }: &FileUse,
    zone: Zone,
    names: &ProjectNames,
) -> Markup {
    let flags = Vec::from_iter(
        outside.then_some("outside the workspace").into_iter().chain(sensitive.as_deref()),
    );
    let label = html! { (access.name()) @if *by_command { small { "by command" } } };
    let what = html! { code { (text::safe(path)) } @if !flags.is_empty() { span.flags { (flags.join(" · ")) } } };
    row(action, zone, names, label, what, (None, None))
}

fn row(
    action: &AuditedAction,
    zone: Zone,
    names: &ProjectNames,
    label: Markup,
    what: Markup,
    (exit_code, tests): (Option<i64>, Option<TestResult>),
) -> Markup {
    let (outcome, ending) = match (action.outcome, tests) {
        (_, Some(TestResult::Failed)) => ("failed", "tests failed"),
        (Outcome::Ok, Some(TestResult::Passed)) => ("ok", "tests passed"),
        (outcome, _) => (outcome_name(outcome), outcome_name(outcome)),
    };
    let decided = if action.outcome == Outcome::Refused { "by" } else { "approved by" };
    html! {
        a.hit.ended href={ "/sessions/" (action.session) "?step=" (action.step) } {
            span.scope { (label) }
            span.lines {
                (what)
                span.about {
                    (format::minute(action.at, zone)) " · " (action.agent)
                    @if let Some(project) = &action.project { " · " (names.of(project)) }
                    @if let Some((_, prompt)) = action.prompt.as_ref().filter(|(_, text)| !text.is_empty()) { " · " q { (prompt) } }
                }
            }
            span class={ "ending " (outcome) } {
                (ending) @if let Some(code) = exit_code.filter(|code| *code != 0) { " (" (code) ")" }
                @if let Some(by) = action.decider { small { (decided) (if by == Decider::Person { " a person" } else { " a rule" }) } }
            }
        }
    }
}

fn secret_row(secret: &SeenSecret, zone: Zone, names: &ProjectNames, is_local: bool) -> Markup {
    let step = secret.step.map(|step| format!("step={step}")).unwrap_or_default();
    html! {
        div.secret {
            a.hit href=(url(&format!("/sessions/{}", secret.session), &[step])) {
                span.scope { code { (secret.id) } }
                span.lines {
                    span {
                        strong { (secret.kind) } " "
                        @if let Some(name) = &secret.name { code { (text::safe(name)) } " " }
                        code { (secret.masked) }
                        @if secret.dismissed { " " span.tag { "dismissed" } }
                    }
                    span.about {
                        @if let Some(project) = &secret.project { (names.of(project)) " · " }
                        "seen " (format::counted(secret.sightings, "time")) " in " (format::counted(secret.sessions, "session"))
                        " · first " (format::minute(secret.first_at, zone)) " · last " (format::minute(secret.last_at, zone))
                    }
                }
            }
            @if is_local {
                button type="button" data-task=(if secret.dismissed { "undismiss" } else { "dismiss" }) data-secret=(secret.id) {
                    @if secret.dismissed { "List again" } @else { "Dismiss" }
                }
                button.danger type="button" data-task="redact" data-secret=(secret.id)
                    data-question={ "Erase this " (secret.kind) " from every session? This cannot be undone." } { "Redact" }
            }
        }
    }
}
