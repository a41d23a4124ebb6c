//! The content of a message or a tool's result.

use annals_domain::Content;

use crate::json::{self, Fields, Json};

/// The text and images of a message, whose content is a string, a part or a list of parts.
pub(super) fn parts(content: &Json) -> Content {
    let mut written = Content::default();
    for part in content.as_array().unwrap_or(std::slice::from_ref(content)) {
        let text = part.as_str().unwrap_or(part.str("text"));
        if !part.flag("thought") {
            written.text.push_str(text);
        }
        let data = part.get("inlineData");
        if data.str("mimeType").starts_with("image/") {
            written.images.extend(json::image(data.str("mimeType"), data.str("data")));
        }
    }
    written
}
