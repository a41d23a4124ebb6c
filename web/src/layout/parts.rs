//! The small parts that pages share.

use annals_api::Error;
use annals_app::{format, sessions::Session};
use annals_domain::Timestamp;
use maud::{Markup, html};

pub fn empty_state(heading: &str, body: Markup) -> Markup {
    html! { section.empty { h1 { (heading) } (body) } }
}

/// One of our messages, with what it has between backticks set as code.
pub fn with_code(message: &str) -> Markup {
    html! { @for (index, part) in message.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// An agent's name, after a spot of its colour.
pub fn agent(name: &str) -> Markup {
    html! { span.agent data-agent=(name) title=(format::agent_title(name)) { (name) } }
}

pub fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ "#i-" (name) } {} } }
}

pub fn button(action: &str, picture: &str, label: &str) -> Markup {
    html! { button.icon-button type="button" data-action=(action) title=(label) aria-label=(label) { (icon(picture)) } }
}

pub fn status_badge(session: &Session, now: Timestamp) -> Markup {
    let is_unanswered = session.unanswered(now).is_some();
    html! { span.badge.(session.status(now).name()).warn[is_unanswered] { (format::status(session, now)) } }
}

/// A place for a piece that is fetched when it comes into view.
pub fn chunk(address: &str) -> Markup {
    html! { div.chunk data-src=(address) {} }
}

/// Why a report cannot be shown, beside the form in which that can be corrected.
pub fn problem(error: impl Into<Error>) -> Markup {
    html! { p.problem role="alert" { (with_code(&error.into().message)) } }
}
