//! Recorded text as HTML. None of it can become markup, a script or a request.

mod code;
mod diff;
mod markdown;

pub(crate) use code::{code, warm_up};
pub(crate) use diff::{diff, line_counts, proposed_diff};
pub(crate) use markdown::{document, markdown};

/// `text` as each kind of thing that a page shows.
#[cfg(fuzzing)]
pub fn render_every_way(text: &str) -> [String; 4] {
    let proposed = proposed_diff(&serde_json::from_str(text).unwrap_or_default());
    [markdown(text), document(text), diff(text), diff(&proposed)].map(Into::into)
}

/// The media type of an image that is safe to show. The recorded type could name something that runs.
pub(crate) fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
