//! What real providers answer with a 400, by their own documents. The scripted model does the same.

use serde_json::Value;

use super::model::{Asked, Wire};

const NO_TEMPERATURE: [&str; 3] = ["claude-sonnet-5", "gpt-5", "gpt-6"];

pub(super) fn of(asked: &Asked) -> Option<&'static str> {
    let (body, model) = (&asked.body, asked.body["model"].as_str()?);
    let replies = || asked.messages().iter().filter(|it| it["role"] == "assistant");
    let calling = || replies().filter(|it| it["tool_calls"].is_array());
    let details = replies().flat_map(|it| list(&it["reasoning_details"]));
    let schemas = || {
        let tools = list(&body["tools"]);
        tools.flat_map(|it| [&it["input_schema"], &it["parameters"], &it["function"]["parameters"]])
    };
    let effort = [&body["output_config"]["effort"], &body["reasoning"]["effort"]];
    let refusals = [
        (
            NO_TEMPERATURE.iter().any(|it| model.starts_with(it)) && !body["temperature"].is_null(),
            "Unsupported parameter: 'temperature' is not supported with this model.",
        ),
        (
            model == "claude-sonnet-4-6" && effort[0] == "xhigh"
                || model == "gpt-5.5" && effort[1] == "max",
            "This model does not support that effort level.",
        ),
        (
            body["thinking"]["display"] == "updates"
                && !asked.head.contains("thinking-display-updates"),
            "thinking.display: Input should be 'summarized' or 'omitted'",
        ),
        (
            { details }.any(|it| {
                it["type"] == "reasoning.text"
                    && !(it["signature"].is_string() && it["text"].is_string())
            }),
            "Invalid `signature` in `thinking` block",
        ),
        (
            ["deepseek", "kimi"].iter().any(|it| model.starts_with(it))
                && calling().any(|it| it["reasoning_content"].as_str().is_none_or(str::is_empty)),
            "thinking is enabled but reasoning_content is missing in assistant tool call message",
        ),
        (
            model.starts_with("gemini")
                && calling().any(|it| {
                    !it["tool_calls"][0]["extra_content"]["google"]["thought_signature"].is_string()
                }),
            "Function call is missing a thought_signature in functionCall parts.",
        ),
        (
            asked.wire != Wire::Chat
                && schemas()
                    .any(|it| ["anyOf", "oneOf", "allOf"].iter().any(|word| !it[word].is_null())),
            "input_schema does not support oneOf, allOf, or anyOf at the top level",
        ),
    ];
    refusals.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
