//! What needs the person now, and how they are doing.

use annals_api::{RequestApp, Result};
use annals_app::{
    App, Zone,
    budgets::BudgetUse,
    format::{self, ProjectNames},
    limits::{self, Limit, NEARLY_USED_PERCENT},
    overview::{Overview, overview},
    questions::Asked,
    sessions::{self, Session},
    usage::Totals,
};
use annals_domain::Timestamp;
use chrono::Utc;
use maud::{Markup, html};

use crate::{
    layout::{agent, status_badge, with_code},
    runs::question,
};

pub(super) async fn piece(app: RequestApp) -> Result<Markup> {
    parts(&app).await
}

/// Each part is replaced by itself when it changes, so an answer that is being typed stays.
pub(super) async fn parts(app: &App) -> Result<Markup> {
    let Overview { waiting, running, ended, limits, today, week, budgets } = overview(app).await?;
    let names = sessions::project_names(app).await?;
    let view = View { names, now: Utc::now(), zone: app.zone() };
    Ok(html! {
        div.toolbar {
            h1 {
                @match waiting.len() {
                    0 => "Nothing needs you",
                    1 => "1 session needs you",
                    count => { (count) " sessions need you" },
                }
            }
            @if app.is_local() && !app.home.is_demo() {
                button #allow-alerts type="button" data-action="allow-alerts" { "Alert me in this browser" }
            }
        }
        @for (session, asked) in &waiting { (view.waiting(app, session, asked)) }
        @if !running.is_empty() {
            section #running.card {
                h2 { "Running" }
                @for (session, step) in &running { (view.row(session, html! { code { (step) } })) }
            }
        }
        div #spending.tiles {
            (spending("Today", "/usage?since=today", &today))
            (spending("This week", "/usage?since=this+week", &week))
            @for budget in &budgets { (view.budget(budget)) }
        }
        section #limits.card {
            h2 { "Limits" }
            @if limits.is_empty() { p.note { (with_code(limits::NONE_KNOWN)) } }
            div.gauges { @for limit in &limits { (view.limit(limit)) } }
            @if limits.iter().any(|limit| limit.estimated) { p.note { (limits::ESTIMATE_NOTE) } }
        }
        @if !ended.is_empty() {
            section #ended.card {
                h2 { "Lately" }
                @for session in &ended { (view.row(session, html! {})) }
            }
        }
    })
}

struct View {
    names: ProjectNames,
    now: Timestamp,
    zone: Zone,
}

impl View {
    fn waiting(&self, app: &App, session: &Session, asked: &[Asked]) -> Markup {
        let kind = session.waiting(self.now).map(|it| it.kind.noun()).unwrap_or_default();
        html! {
            section.card.needs-you id={ "waiting-" (session.id) } {
                (self.row(session, html! { @if asked.is_empty() { "It needs " (kind) ". Answer it where it runs." } }))
                @for open in asked { (question(app, open, false)) }
            }
        }
    }

    fn row(&self, session: &Session, detail: Markup) -> Markup {
        let at = session.waiting(self.now).map_or(session.updated_at, |it| it.since);
        html! {
            a.entry id={ "entry-" (session.id) } href={ "/sessions/" (session.id) } {
                span.title { (format::title(session)) }
                (status_badge(session, self.now))
                span.where { (agent(&session.agent)) @if let Some(project) = &session.project { " · " (self.names.of(project)) } }
                span.cost title=[format::cost_with_sub_agents(session)] { (format::cost(session.whole())) }
                time { (format::session_time(session, format::brief_time(at, self.now, self.zone))) }
                @if !detail.0.is_empty() { span.detail { (detail) } }
            }
        }
    }

    fn budget(&self, budget: &BudgetUse) -> Markup {
        let address =
            budget.session.map_or("/usage".into(), |session| format!("/sessions/{session}"));
        html! {
            a.card href=(address) {
                span { "Budget of " (budget.name()) }
                strong { (budget.spent()) }
                (gauge(budget.used_percent))
                small {
                    @match (budget.stop, budget.is_spent()) {
                        (true, true) => "spent, so sessions are stopped",
                        (true, false) => "stops sessions when spent",
                        (false, _) => { (budget.used_percent.floor()) "% used" },
                    }
                }
            }
        }
    }

    fn limit(&self, limit: &Limit) -> Markup {
        html! {
            div.limit {
                span { (agent(&limit.agent)) " · " (limit.window()) }
                strong { (limit.used()) }
                @if let Some(used) = limit.used_percent { (gauge(used)) }
                small {
                    @if limit.has_reset { "Reset " } @else { "Resets " } (limit.resets(self.now, self.zone))
                    @if let Some(outlook) = limit.outlook(self.now, self.zone) { " · " (outlook) }
                    " · " (limit.age(self.now))
                }
            }
        }
    }
}

fn spending(name: &str, address: &str, totals: &Totals) -> Markup {
    html! {
        a.card href=(address) {
            span { (name) }
            strong { (format::spending(totals)) }
            small { (format::counted(totals.sessions(), "session")) " · " (format::counted(totals.prompts, "prompt")) }
        }
    }
}

fn gauge(used_percent: f64) -> Markup {
    let (is_full, is_high) = (used_percent >= 100.0, used_percent >= NEARLY_USED_PERCENT);
    html! { progress.share-bar.high[is_high].full[is_full] max="100" value=(used_percent.floor()) aria-label="Used" {} }
}
