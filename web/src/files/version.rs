//! A file at a step: a page of its own, and the body of the replay's pane.

use annals_api::{Error, RequestApp, Result, params::Params};
use annals_app::{
    App,
    files::{self, Certainty, FileVersion, FileVersionQuery},
    format, sessions,
};
use annals_domain::SessionId;
use axum::extract::Path;
use maud::{Markup, html};

use super::{MAX_LINES, Options, blame_address, overflow_note, replay_address};
use crate::{
    address::{encode, url},
    layout::{self, Section},
    render,
};

async fn load(app: &App, session: SessionId, options: &Options) -> Result<FileVersion> {
    let file =
        options.path.as_deref().ok_or_else(|| Error::bad_request("Name the file with `path`."))?;
    let wanted =
        FileVersionQuery { file, here: None, step: options.step, reveal: options.reveals() };
    Ok(files::version(app, &session.to_string(), wanted).await?)
}

pub(super) async fn page(
    app: RequestApp,
    Path(name): Path<String>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    let position = app.status().position;
    let session = sessions::get(&app, &name).await?;
    let id = session.id;
    let (version, address) = (load(&app, id, &options).await?, format!("/sessions/{id}/file"));
    let name = format::relative(&version.path, session.folder.as_deref());
    let content = html! {
        div.report.files {
            form.toolbar action=(address) {
                h1 title=(version.path) { (name) }
                (options.reveal_link(&address, version.masked))
                a href=(blame_address(&version.path)) { "Blame" }
                input type="hidden" name="path" value=(version.path);
                label { "After step " input name="step" type="text" inputmode="numeric" size="5" value=(version.step); }
                button { "Show" }
            }
            p.faint { "In " a href=(replay_address(id, version.step, &version.path)) { (format::title(&session)) } }
            div.card { (body(id, &version)) }
        }
    };
    Ok(layout::page(&app, Section::Files, name, position, content))
}

pub(super) async fn piece(
    app: RequestApp,
    Path(id): Path<SessionId>,
    Params(options): Params<Options>,
) -> Result<Markup> {
    Ok(body(id, &load(&app, id, &options).await?))
}

fn body(session: SessionId, version: &FileVersion) -> Markup {
    let latest = version.written_at.iter().max().copied().flatten();
    let last_known = version.last_known_step.map(|step| {
        let options = Options { path: Some(version.path.clone()), step: Some(step), reveal: None };
        (step, url(&format!("/sessions/{session}/file"), &[encode(&options)]))
    });
    html! {
        @if let Some(reason) = &version.reason {
            p.problem {
                strong { @if version.certainty == Certainty::Unknown { "The record cannot give this file: " } @else { "Not confirmed: " } }
                (reason) "."
                @if let Some((step, address)) = last_known { " It was last known " a href=(address) { "at step " (step) } "." }
            }
        }
        @match &version.text {
            Some(text) if text.is_empty() => p.note { "The file is empty." },
            Some(text) => {
                pre.listing {
                    @for (line, step) in text.lines().zip(&version.written_at).take(MAX_LINES) {
                        span.written[step.is_some()].latest[step.is_some() && *step == latest]
                            title=[step.map(|step| format!("Written at step {step}"))] { (line) "\n" }
                    }
                }
                (overflow_note(version.written_at.len(), "cat"))
            }
            None if version.certainty == Certainty::Unknown => @for change in &version.changes {
                h3 { "Changed at step " (change.step) }
                (render::diff(&change.diff))
            },
            None => p.note { "The file does not exist at this step." },
        }
    }
}
