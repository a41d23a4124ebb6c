//! Times, errors and images, which messages and tool calls record in the same way.

use annals_domain::Image;

use crate::{
    json::{self, Fields, Json},
    message::MessageWriter,
};

/// Sets the time of the following events without changing their order.
pub(super) fn date(time: &Json, steps: &mut MessageWriter) {
    if let Some(at) = json::time(time) {
        let place = steps.sink.place;
        steps.sink.date(at);
        steps.sink.place = place;
    }
}

pub(super) fn error_text<'a>(error: &'a Json<'a>) -> &'a str {
    let message = error.get("data").non_empty("message").or(error.non_empty("message"));
    message.or(error.as_str()).unwrap_or(error.str("name"))
}

pub(super) fn image(url: &str) -> Option<Image> {
    json::image_in_url(url).filter(|image| image.media_type.starts_with("image/"))
}
