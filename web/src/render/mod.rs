//! Recorded text as HTML. None of it can become markup, a script or a request.

mod code;
mod diff;
mod markdown;

pub(crate) use code::{code, warm_up};
pub(crate) use diff::{diff, line_counts};
pub(crate) use markdown::{document, markdown};

/// `text` as each kind of thing that a page shows.
#[cfg(fuzzing)]
pub fn render_every_way(text: &str) -> [String; 4] {
    let proposed =
        annals_app::steps::proposed_diff(&serde_json::from_str(text).unwrap_or_default());
    [markdown(text), document(text), diff(text), diff(&proposed)].map(Into::into)
}
