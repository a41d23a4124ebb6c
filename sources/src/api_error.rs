//! Words a provider's error as a sentence. Vendors often record the whole JSON response.

use serde_json::Value;

/// The fields that lead to an error's own words, best first.
const WORDS: [&str; 6] = ["formatted", "error", "message", "detail", "cause", "code"];
/// An error is seldom wrapped more often than this.
const MAX_DEPTH: usize = 8;
/// The codes that Node and Bun give a failed connection, with what they mean.
const CODES: &[(&[&str], &str)] = &[
    (&["ECONNREFUSED", "ConnectionRefused"], "The connection was refused."),
    (&["ECONNRESET", "ConnectionClosed", "EPIPE", "UND_ERR_SOCKET"], "The connection was closed."),
    (&["ETIMEDOUT", "UND_ERR_CONNECT_TIMEOUT"], "The connection timed out."),
    (&["ENOTFOUND", "EAI_AGAIN"], "The server's name could not be resolved."),
    (&["EHOSTUNREACH", "ENETUNREACH", "FailedToOpenSocket"], "The server could not be reached."),
];

/// `text` with the JSON in it replaced by its status and message, or the meaning of the code that it
/// is. `None` if it is neither.
pub(crate) fn sentence(text: &str) -> Option<String> {
    reworded(text, MAX_DEPTH)
}

fn reworded(text: &str, depth: usize) -> Option<String> {
    if let Some((_, meaning)) = CODES.iter().find(|(codes, _)| codes.contains(&text)) {
        return Some((*meaning).into());
    }
    let (before, json) = text.split_at(text.find('{')?);
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
    let error = values.next()?.ok()?;
    let after = &json[values.byte_offset()..];
    let status = [&error["status"], &error["error"]["code"]].into_iter().find_map(Value::as_u64);
    let words = words(&error, depth).or(status.map(|_| "The request failed".into()))?;
    let is_news = |status: &String| !before.contains(status) && !words.contains(status);
    Some(match status.map(|status| status.to_string()).filter(is_news) {
        Some(status) => format!("{before}{status} {words}{after}"),
        None => format!("{before}{words}{after}"),
    })
}

fn words(error: &Value, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    if let Some(text) = error.as_str().map(str::trim).filter(|text| !text.is_empty()) {
        return Some(reworded(text, depth).unwrap_or_else(|| text.into()));
    }
    // Beside a message, an `error` that is a string is only the name of its kind.
    let is_kind =
        |field: &str| field == "error" && error[field].is_string() && error["message"].is_string();
    WORDS
        .into_iter()
        .filter(|field| !is_kind(field))
        .find_map(|field| words(error.get(field)?, depth))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_is_reduced_to_its_status_and_message() {
        for (recorded, said) in [
            (r#"{"status":529,"headers":{},"error":{"error":{"message":"Busy"}}}"#, "529 Busy"),
            (
                r#"API Error: 500 {"error":{"message":"Oops"}} · Try again"#,
                "API Error: 500 Oops · Try again",
            ),
            (
                r#"{"error":{"code":429,"message":"{\"error\":{\"message\":\"Slow\"}}"}}"#,
                "429 Slow",
            ),
            (r#"{"status":529,"formatted":"529 Busy","message":"529 {}"}"#, "529 Busy"),
            (r#"{"error":"bad_request","message":"No such model"}"#, "No such model"),
            (r#"{"cause":{"code":"ECONNRESET"}}"#, "The connection was closed."),
            (r#"{"cause":{"code":"ENOVEL"}}"#, "ENOVEL"),
            ("ConnectionRefused", "The connection was refused."),
            (r#"{"status":502,"headers":{}}"#, "502 The request failed"),
        ] {
            assert_eq!(sentence(recorded).as_deref(), Some(said));
        }
    }

    #[test]
    fn any_other_text_is_left_alone() {
        for text in ["Timed out", "Expected { here", r#"Bad argument {"path":"a"}"#] {
            assert_eq!(sentence(text), None);
        }
    }
}
