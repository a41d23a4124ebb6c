//! The descriptions and schemas by which a model knows the built-in tools.

use std::{collections::HashMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::Value;

use crate::{gate::Tool, providers::ToolSpec};

/// The description and schema of `tool`.
pub(crate) fn tool_spec(tool: Tool) -> Option<ToolSpec> {
    #[derive(Deserialize)]
    struct Described {
        description: String,
        schema: Value,
    }
    static ALL: LazyLock<HashMap<String, Described>> =
        LazyLock::new(|| serde_json::from_str(include_str!("specs.json")).unwrap_or_default());
    let Described { description, schema } = ALL.get(tool.name())?;
    Some(ToolSpec {
        name: tool.name().into(),
        description: description.clone(),
        schema: schema.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_is_described_with_the_arguments_that_it_requires() {
        for tool in Tool::ALL {
            let schema = tool_spec(*tool).unwrap().schema;
            for name in schema["required"].as_array().unwrap() {
                assert!(
                    schema["properties"][name.as_str().unwrap()]["type"].is_string(),
                    "{tool:?}"
                );
            }
        }
    }
}
