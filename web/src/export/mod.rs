//! One HTML file, which runs nothing and asks for nothing.

use annals_app::{
    export::{Block, Entry, Heading, Renderer, Voice},
    format, steps,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::render;

/// Everything recorded is escaped. This is for the day that something is not.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
const STYLE: &str = include_str!("style.css");

/// Renders a document as one HTML file.
pub struct Html;

impl Renderer for Html {
    fn heading(&self, Heading { session, title, is_first, facts }: &Heading) -> String {
        let markup = html! {
            @if *is_first {
                (DOCTYPE)
                // Left open, since the rest comes in later pieces.
                (PreEscaped("<html lang=\"en\">"))
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta http-equiv="x-dns-prefetch-control" content="off";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) }
                    style { (PreEscaped(STYLE)) }
                }
                (PreEscaped("<body><main>\n"))
            }
            header.nested[!is_first] id={ "session-" (session) } {
                p.kicker { @if *is_first { "Session" } @else { "Sub-agent" } }
                h1 { (title) }
                dl { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } }
            }
        };
        markup.0 + "\n"
    }

    fn end(&self, note: &str) -> String {
        format!("</main>{}</body></html>\n", html! { footer { (note) } }.0)
    }

    fn entry(&self, entry: &Entry) -> String {
        let Entry { at: (day, time), voice, blocks, .. } = entry;
        let id = format!("{}-{}", format::short_id(entry.session), entry.step);
        let line = html! {
            b { (entry.label) }
            span.subject { (entry.subject) }
            @for mark in &entry.marks { span.tag { (mark) } }
            @if let Some(trouble) = &entry.trouble { span.tag.bad { (trouble) } }
            time { @if *voice == Voice::Person { (day) " " } (time) }
        };
        let body = html! { div.body { @for one in blocks { (block(one)) } } };
        let leads_on = blocks.iter().any(|block| matches!(block, Block::SubAgent(_)));
        let markup = html! {
            article.person[*voice == Voice::Person].agent[*voice == Voice::Agent] id=(id) {
                a.number href={ "#" (id) } { (entry.step) }
                @if *voice == Voice::Detail && !blocks.is_empty() {
                    details open[leads_on] { summary.line { (line) } (body) }
                } @else {
                    div { p.line { (line) } @if !blocks.is_empty() { (body) } }
                }
            }
        };
        markup.0 + "\n"
    }

    fn embeds_images(&self) -> bool {
        true
    }
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Verbatim(text) => p.verbatim { (text.trim_end()) },
            Block::Markdown(text) => div.prose { (render::markdown(text)) },
            Block::Code(text, language) => (render::code(text.trim_end(), language)),
            Block::Diff(text) => (render::diff(text)),
            Block::Caption(text) => p.caption { (text) },
            Block::SubAgent(id) => p { a href={ "#session-" (id) } { "Go to the sub-agent's steps" } },
            Block::Image(image) => @match steps::image_type(&image.bytes) {
                Some(kind) => { img src={ "data:" (kind) ";base64," (BASE64_STANDARD.encode(&image.bytes)) } alt="An image from the session"; },
                None => p.caption { "An image of type " (image.media_type) " is left out" },
            },
        }
    }
}
