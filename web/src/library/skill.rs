//! One skill: its text beside a preview, its bundled files, and its scope.

use annals_agents::{
    Library,
    conversation::tokens_in,
    skills::{Skill, SkillStatus, WARNING_TOKENS},
};
use annals_api::{Error, LibraryScope, RequestApp, RequestedLibrary, Result, params::Params};
use annals_app::{
    format,
    library::{self, SkillDetail},
};
use axum::extract::Path;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    Links, dialog, frame, input, member, problems, save_bar,
    skills::{scopes, status},
};
use crate::{
    address::{encode, url},
    render,
};

#[derive(Deserialize)]
pub(super) struct ShownFile {
    /// A bundled file, in place of `SKILL.md`.
    path: Option<String>,
}

pub(super) async fn page(
    app: RequestApp,
    requested: RequestedLibrary,
    Path(name): Path<String>,
    Params(ShownFile { path }): Params<ShownFile>,
) -> Result<Markup> {
    let (uses, place) = (library::skill_uses(&app).await?, requested.scope.clone());
    let page = requested.with(move |library| {
        let detail = SkillDetail::read(library, &name, Some(&uses))?;
        let address = member("skills", &detail.listed.skill.name);
        let view = View { library, place: &place, detail: &detail, address };
        let content = html! {
            (view.heading())
            (view.files(path.as_deref()))
            @match &path { Some(path) => (view.bundled(path)), None => (view.instructions()) }
        };
        Ok((detail.listed.skill.name.clone(), content))
    });
    let (title, content) = page.await?;
    Ok(frame(&app, &title, content))
}

pub(super) async fn preview_piece(Path(name): Path<String>, text: String) -> Result<Markup> {
    if text.len() as u64 > annals_agents::definitions::frontmatter::MAX_BYTES {
        return Err(Error::bad_request("The text is over 1 MB. Split it into files."));
    }
    Ok(preview(&name, &text))
}

fn preview(name: &str, text: &str) -> Markup {
    html! { @match Skill::preview(name, text) {
        Err(fault) => { h2 { "Preview" } (problems([fault])) }
        Ok(skill) => {
            h2 { "Preview" span #estimate.about.over[skill.tokens > WARNING_TOKENS] {
                "About " (format::counted(skill.tokens, "token")) " when loaded, " (tokens_in(name.len() + skill.description.len() + 5)) " in the listing"
            } }
            (problems(&skill.warnings))
            p.listed { strong { (name) } ": " (skill.description) }
            div.prose { (render::document(&skill.body)) }
        }
    } }
}

struct View<'a> {
    library: &'a Library,
    place: &'a LibraryScope,
    detail: &'a SkillDetail,
    /// The same on the pages and in the API.
    address: String,
}

impl View<'_> {
    fn here(&self) -> String {
        self.place.link(&self.address)
    }

    fn send(&self, method: &str, action: &str) -> String {
        self.place.send(method, &format!("{}{action}", self.address))
    }

    fn with_path(&self, action: &str, path: &str) -> String {
        url(&format!("{}{action}", self.address), &[encode(self.place), encode(&[("path", path)])])
    }

    fn heading(&self) -> Markup {
        let SkillDetail { listed, editable, installed, modified, .. } = self.detail;
        let (skill, uses) = (&listed.skill, listed.uses.unwrap_or_default());
        let list = self.place.link("/skills");
        html! {
            div.toolbar {
                h1 { a href=(list) { "Skills" } span.faint { " / " } (skill.name) " " (status(skill)) }
                @if *editable {
                    @if installed.is_some() { button type="button" data-send=(self.send("POST", "/update")) data-then=(self.here()) { "Update" } }
                    button.danger type="button" data-send=(self.send("DELETE", "")) data-then=(list) data-confirm={ "Delete " (skill.name) " and all its files?" } { "Delete" }
                } @else {
                    button.primary type="button" data-send=(self.send("POST", "/import")) data-then=(self.here()) title="Annals only reads this one" { "Copy to edit" }
                }
            }
            p.note.facts {
                span { @match &skill.folder { Some(folder) => code { (self.library.shorten(folder)) }, None => "Built in" } }
                span { @if uses.loads == 0 { "Never used" } @else { "Used " (format::counted(uses.loads, "time")) " in " (format::counted(uses.sessions, "session")) } }
                @if let Some(version) = &skill.version { span { "Version " (version) } }
                @if let Some(license) = &skill.license { span { (license) } }
                @if let Some(receipt) = installed {
                    span title=(receipt.hash) { "From " code { (receipt.url) } " at " code { (receipt.short_commit()) } @if *modified { " " span.badge.warn { "changed since" } } }
                }
            }
        }
    }

    fn files(&self, shown: Option<&str>) -> Markup {
        let then = url(&self.address, &[encode(self.place), "path={path}".into()]);
        let fields = html! { (input("path", "Path", "scripts/run.sh", true)) input type="hidden" name="revision" value=""; };
        html! {
            div.toolbar {
                nav.segments.bundled aria-label="Files" {
                    a href=(self.here()) aria-current=[shown.is_none().then_some("page")] { "SKILL.md" }
                    @for file in &self.detail.files { a href=(self.with_path("", file)) aria-current=[(shown == Some(file)).then_some("page")] { (file) } }
                }
                @if self.detail.editable { (dialog("new-file", ("Add a file", "Add"), &self.send("PUT", "/bundled"), &then, fields)) }
            }
        }
    }

    fn instructions(&self) -> Markup {
        let SkillDetail { listed, text, editable, .. } = self.detail;
        let skill = &listed.skill;
        html! {
            form #skill data-send=(self.send("PATCH", "")) data-then=(self.here()) data-changes {
                input type="hidden" name="revision" value=(text.revision);
                div.choices {
                    label { input type="checkbox" name="enabled" checked[skill.status != SkillStatus::Disabled]; "Switched on" }
                    @if *editable { label title="Changing this moves the whole folder" { span.faint { "Scope" } (scopes(self.library, skill.scope)) } }
                }
                div.panes {
                    // The browser drops the first line break in a text area.
                    textarea.code name="text" aria-label="SKILL.md" readonly[!editable] spellcheck="false" data-preview={ "/ui" (self.address) "/preview" } { "\n" (text.text) }
                    section #skill-preview.card aria-label="Preview" { (preview(&skill.name, &text.text)) }
                }
                (save_bar())
            }
        }
    }

    fn bundled(&self, path: &str) -> Markup {
        let SkillDetail { listed, editable, .. } = self.detail;
        html! {
            form #skill data-send=(self.send("PUT", "/bundled")) data-then=(self.with_path("", path)) data-changes {
                @match listed.skill.text(Some(path.as_ref())) {
                    Err(fault) => p.note { "It cannot be shown here: " (fault) },
                    Ok(file) => {
                        input type="hidden" name="path" value=(path);
                        input type="hidden" name="revision" value=(file.revision);
                        div.panes { textarea.code name="text" aria-label=(path) readonly[!editable] spellcheck="false" { "\n" (file.text) } }
                    }
                }
                @if *editable {
                    div { button.danger type="button" data-send={ "DELETE " (self.with_path("/bundled", path)) } data-then=(self.here()) data-confirm={ "Delete " (path) "?" } { "Delete this file" } }
                    (save_bar())
                }
            }
        }
    }
}
