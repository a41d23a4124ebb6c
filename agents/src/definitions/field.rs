//! One field of a definition, as a user types and reads it.

use serde_json::{Value, json};

use super::{definition::Definition, frontmatter};

/// The suffix that a user types after a sub-agent's id to give it a worktree.
const IN_WORKTREE: &str = "@worktree";

/// A field of a definition, by its dotted path, such as `agentPolicy.autonomy`.
#[derive(Clone, Copy, Debug)]
pub struct DefinitionField<'a>(pub &'a str);

impl DefinitionField<'_> {
    /// Its value in `definition`.
    pub fn of(self, definition: &Definition) -> Value {
        let all = serde_json::to_value(definition).unwrap_or_default();
        self.0.split('.').fold(&all, |value, name| &value[name]).clone()
    }

    /// Parses what the user typed for this field. Empty text unsets it.
    pub fn parse(self, text: &str) -> Value {
        let (text, usual) = (text.trim(), self.of(&Definition::default()));
        let is_list = usual.is_array() || self.0 == "tools.systemRestrictToTools";
        let names_something = ["Id", ".model", "From"].iter().any(|end| self.0.ends_with(end));
        let as_json = serde_json::from_str::<Value>(text).ok();
        match as_json {
            _ if text.is_empty() => Value::Null,
            Some(list @ Value::Array(_)) if is_list => list,
            _ if is_list => {
                let names = frontmatter::names(&text.into()).unwrap_or_default().into_iter();
                let item = |it: String| match (self.0, it.strip_suffix(IN_WORKTREE)) {
                    ("subAgents", Some(id)) => json!({ "agentId": id, "isolation": "worktree" }),
                    ("subAgents", None) => json!({ "agentId": it }),
                    _ => json!(it),
                };
                names.map(item).collect()
            }
            Some(value) if !usual.is_string() && !names_something => value,
            _ => text.into(),
        }
    }

    /// `value` as a user would type it.
    pub fn print(value: &Value) -> String {
        match value {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(items) => Vec::from_iter(items.iter().map(Self::print)).join(", "),
            Value::Object(_) if value["agentId"].is_string() => {
                let place = if value["isolation"] == "worktree" { IN_WORKTREE } else { "" };
                Self::print(&value["agentId"]) + place
            }
            other => other.to_string(),
        }
    }
}
