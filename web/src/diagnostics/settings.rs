//! The settings, and exactly what diagnostics would send under them.

use annals_api::{RequestApp, Result};
use annals_app::{
    App, diagnostics,
    format::{self, count, counted},
};
use annals_config::{Setting, SettingKind};
use annals_diagnostics::settings::{self, SettingValue};
use maud::{Markup, html};
use serde_json::Value;

use crate::layout::{self, Section, with_code};

/// An id, a heading, and how the keys under it start.
const GROUPS: [(&str, &str, &[&str]); 6] = [
    ("privacy", "Privacy", &["privacy.", "diagnostics."]),
    ("alerts", "Alerts, budgets and hooks", &["alerts.", "budgets", "hooks."]),
    ("memory", "Memory limits", &["memory."]),
    ("import", "Import", &["import."]),
    ("general", "General", &["report.", "database."]),
    ("agents", "Agents", &["agents.", "agent."]),
];

pub(super) async fn page(app: RequestApp) -> Result<Markup> {
    let position = app.status().position;
    let listed = settings::list(&app.home.paths);
    let snapshots = snapshots(&app).await;
    let snapshots =
        snapshots.unwrap_or_else(|error| html! { p.problem { (with_code(&error.to_string())) } });
    let content = html! {
        div.report.settings {
            div.toolbar { h1 { "Settings" } span.faint.verbatim { (app.home.paths.settings_file().display()) } }
            @match &listed {
                Err(error) => p.problem role="alert" { (error) },
                Ok(listed) => {
                    @for problem in listed.iter().filter(|it| it.about.is_none()).filter_map(|it| it.problem.as_ref()) { p.problem { (with_code(problem)) } }
                    @for (id, title, starts) in GROUPS {
                        section.card id=(id) {
                            h2 { (title) }
                            @for (setting, now) in Setting::ALL.iter().zip(listed).filter(|(it, _)| starts.iter().any(|start| it.key.starts_with(start))) {
                                (row(setting, now))
                            }
                            @if id == "privacy" { div #snapshots { (snapshots) } }
                        }
                    }
                },
            }
        }
    };
    Ok(layout::page(&app, Section::Settings, "Settings", position, content))
}

fn row(setting: &Setting, now: &SettingValue) -> Markup {
    let (key, value) = (setting.key, text_of(&now.value));
    html! {
        form.setting novalidate data-stored=(now.value) {
            div { label for=(key) { (setting.title) } " " code.faint { (key) } p.faint { (with_code(setting.about)) } }
            @match setting.kind {
                SettingKind::Flag => input id=(key) name=(key) type="checkbox" checked[now.value == true];,
                SettingKind::Number => input id=(key) name=(key) type="text" inputmode="numeric" value=(value) placeholder=(setting.default_value()) autocomplete="off";,
                SettingKind::Text(example) => input id=(key) name=(key) type="text" value=(value) placeholder=(example) autocomplete="off" spellcheck="false";,
                SettingKind::Folders => textarea id=(key) name=(key) rows="2" placeholder="A folder on each line" spellcheck="false" { (value) },
                SettingKind::List(example) => textarea id=(key) name=(key) rows=(value.lines().count().clamp(2, 8)) placeholder={ (example) ", one on each line" } spellcheck="false" { (value) },
                SettingKind::Object(example) => textarea id=(key) name=(key) rows="2" placeholder=(example) spellcheck="false" data-json { (value) },
                SettingKind::Choice(choices) => select id=(key) name=(key) {
                    @if now.problem.is_some() { option selected disabled { (value) } }
                    @for choice in choices { option selected[choice.eq_ignore_ascii_case(value.trim())] { (choice) } }
                },
            }
            (layout::save_button(setting.title))
            output.problem[now.problem.is_some()] for=(key) { (with_code(now.problem.as_deref().unwrap_or_default())) }
        }
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.iter().any(Value::is_object) => {
            Vec::from_iter(items.iter().map(text_of)).join("\n")
        }
        other => other.to_string(),
    }
}

async fn snapshots(app: &App) -> annals_app::Result<Markup> {
    let outbox = diagnostics::outbox(app).await?;
    let (next, status) = (outbox.preview().await?.pop(), outbox.status()?);
    let held_back =
        app.home.is_demo().then(|| "these are sample sessions".into()).or(status.held_back);
    Ok(html! {
        div.sending {
            p role="status" {
                @match (&held_back, &status.collector) {
                    (None, Some(collector)) => { "Snapshots go to " code { (collector) } ". " },
                    (_, None) => "Nothing is sent: no collector is named. ",
                    (Some(reason), _) => { "Nothing is sent: " (with_code(reason)) ". " },
                }
                @if let Some(at) = status.sent_at { (counted(status.sent, "snapshot")) " sent, the last at " (format::minute(at, app.zone())) ". " }
                @if status.waiting > 0 { (count(status.waiting)) " waiting." }
            }
            button #send-snapshots type="button" disabled[held_back.is_some()] { "Send now" }
        }
        @for problem in status.failure.iter().chain(&status.warnings) { p.problem { (with_code(problem)) } }
        details #next-snapshot { summary { "Show the next snapshot" } pre { (serde_json::to_string_pretty(&next).unwrap_or_default()) } }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_is_in_a_group() {
        let starts = Vec::from_iter(GROUPS.iter().flat_map(|(_, _, starts)| *starts));
        for Setting { key, .. } in Setting::ALL {
            assert!(starts.iter().any(|start| key.starts_with(*start)), "{key}");
        }
    }
}
