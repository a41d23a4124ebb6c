//! The form controls that filter reports.

use std::path::Path;

use annals_api::Result;
use annals_app::{App, Filters, sessions};
use maud::{Markup, html};

const PERIODS: [(&str, Option<&str>); 4] = [
    ("7 days", Some("7d")),
    ("30 days", Some("30d")),
    ("90 days", Some("90d")),
    ("All time", None),
];
const FOLDERS_OFFERED: usize = 30;

/// A drop-down, from pairs of value and label. Among a report's filters it applies at once.
pub fn select(name: &str, label: &str, options: &[(&str, &str)], chosen: Option<&str>) -> Markup {
    html! {
        select name=(name) aria-label=(label) {
            @for (value, text) in options { option value=(value) selected[chosen == Some(value)] { (text) } }
        }
    }
}

/// The button of a form that shows a stored value. It stands out while that has been changed.
pub fn save_button(what: &str) -> Markup {
    html! { button.saves title={ "Save: " (what) } { "Save" } }
}

pub fn field(name: &str, label: &str, example: &str, value: Option<&String>) -> Markup {
    html! { label.field { span { (label) } input name=(name) type="text" placeholder=(example) value=[value] autocomplete="off" spellcheck="false"; } }
}

/// The inputs for the filters that every report shares.
pub fn filter_fields(filters: &Filters) -> Markup {
    html! {
        (field("agent", "Agent", "codex", filters.agent.as_ref()))
        (field("project", "Project", "name or folder", filters.project.as_ref()))
        (field("branch", "Branch", "main", filters.branch.as_ref()))
        (field("model", "Model", "opus", filters.model.as_ref()))
        (field("since", "Since", "7d", filters.since.as_ref()))
        (field("until", "Until", "2026-03-01", filters.until.as_ref()))
    }
}

/// The same, folded away unless `is_open`.
pub fn filter_box(filters: &Filters, is_open: bool) -> Markup {
    html! { details.filters open[is_open] { summary { "Filters" } div.fields { (filter_fields(filters)) button { "Apply" } } } }
}

/// A link for each of the usual periods.
pub fn periods(filters: &Filters, address: impl Fn(&Filters) -> String) -> Markup {
    html! {
        nav.segments aria-label="Period" {
            @for (label, since) in PERIODS {
                @let period = Filters { since: since.map(Into::into), until: None, ..filters.clone() };
                a href=(address(&period)) aria-current=[(period == *filters).then_some("true")] { (label) }
            }
        }
    }
}

/// Whether `filters` say more than [`periods`] can show.
pub fn is_more_than_a_period(filters: &Filters) -> bool {
    Filters { since: None, ..filters.clone() } != Filters::default()
        || PERIODS.iter().all(|(_, since)| *since != filters.since.as_deref())
}

/// The folders that agents have worked in, the latest first.
pub async fn recent_folders(app: &App) -> Result<Vec<String>> {
    let folders = sessions::project_folders(app).await?.into_iter();
    Ok(folders.filter(|it| Path::new(it).is_absolute()).take(FOLDERS_OFFERED).collect())
}
