//! What is scheduled.

use annals_agents::schedules::Schedule;
use annals_api::{RequestApp, RequestedLibrary, Result};
use annals_app::{
    App, format,
    schedules::{self, next_due},
};
use annals_domain::text;
use maud::{Markup, html};

use super::{Links, dialog, frame, heading, input};
use crate::{layout::with_code, runs::AgentChoices};

const PROMPT_CHARS: usize = 300;

pub(super) async fn page(app: RequestApp, requested: RequestedLibrary) -> Result<Markup> {
    let (place, offer) = (&requested.scope, AgentChoices::load(&app, &requested).await?);
    let (schedules, here) = (schedules::list(&app).await?, place.link("/schedules"));
    let fields = html! {
        (input("name", "Name", "nightly", true))
        label.field { span { "Prompt" } textarea name="text" rows="4" required placeholder="What should it do?" {} }
        div.fields { (input("cron", "Cron line", "30 9 * * mon-fri", false)) (input("at", "Or once, at", "tomorrow 09:00", false)) }
        div.fields {
            label.field { span { "Agent" } select name="agent" { (offer.agents(None)) } }
            (input("zone", "Time zone", &app.zone().to_string(), false))
        }
        label.field { span { "Folder" } input name="folder" type="text" required value=(offer.project.display()) autocomplete="off" spellcheck="false"; }
    };
    let content = html! {
        (heading(place, "/schedules", dialog("new-schedule", ("New schedule", "Add"), "POST /schedules", &here, fields)))
        div.card #schedules data-live {
            @if schedules.is_empty() { p.note { "Nothing is scheduled." } } @else {
                table.sessions.shelf {
                    thead { tr { th { "Schedule" } th.minor { "When" } th { "Next" } th.minor { "Runs" } th.minor { "Last run" } th {} } }
                    tbody { @for schedule in schedules { (row(&app, &schedule, &here)) } }
                }
            }
        }
        p.note { "Schedules fire while Annals is running. The latest missed run still starts if it is less than a day late." }
    };
    Ok(frame(&app, "Schedules", content))
}

fn row(app: &App, schedule: &Schedule, here: &str) -> Markup {
    let routine = &schedule.routine;
    html! {
        tr {
            td.title {
                strong { (routine.name) }
                @if routine.prompt != routine.name { p.faint { (text::one_line(&routine.prompt, PROMPT_CHARS)) } }
                @if let Some(fault) = &schedule.last_fault { p.missed { "It did not run: " (with_code(fault)) } }
            }
            td.minor.timing { (schedules::describe(&routine.timing)) }
            td { (next_due(schedule, app.zone())) }
            td.minor { @match routine.session {
                Some(session) => { "in " a href={ "/sessions/" (session) } { (format::short_id(session)) } },
                None => (routine.options.agent.as_deref().unwrap_or_default()),
            } }
            td.minor { @if let Some(session) = schedule.last_session { a href={ "/sessions/" (session) } { (format::short_id(session)) } } }
            td { button.danger type="button" data-send={ "DELETE /schedules/" (schedule.id) } data-then=(here) data-confirm={ "Remove the schedule " (routine.name) "?" } { "Remove" } }
        }
    }
}
