//! How a definition inherits from its parent.

use serde_json::{Map, Value};

use super::definition::BASE;

/// The longest chain of inheritance.
pub const MAX_INHERITANCE_DEPTH: usize = 10;

const NEVER_INHERITED: [&str; 5] = ["id", "name", "builtIn", "tier", "inheritsFrom"];
/// The one list of tools that a child replaces rather than adds to.
const RESTRICTION: &str = "systemRestrictToTools";

/// A definition as it is written, before inheritance.
pub type DefinitionLayer = Map<String, Value>;

/// The definition `id` with all that it inherits, or why there is none.
pub fn resolve<'a>(
    id: &'a str,
    find: impl Fn(&str) -> Option<&'a DefinitionLayer>,
) -> Result<DefinitionLayer, String> {
    let (mut ids, mut layers, mut next) = (Vec::new(), Vec::new(), Some(id));
    while let Some(id) = next {
        let is_cycle = ids.contains(&id);
        ids.push(id);
        if is_cycle {
            return Err(format!("its inheritance is circular: {}", ids.join(" → ")));
        }
        if ids.len() > MAX_INHERITANCE_DEPTH {
            return Err(format!(
                "its chain of inheritance has over {MAX_INHERITANCE_DEPTH} definitions"
            ));
        }
        let layer = find(id)
            .ok_or_else(|| format!("it inherits from `{id}`, which is missing or invalid"))?;
        let parent = layer.get("inheritsFrom").and_then(Value::as_str).filter(|it| !it.is_empty());
        next = parent.or((id != BASE).then_some(BASE));
        layers.push(layer);
    }
    Ok(layers.into_iter().rev().fold(DefinitionLayer::new(), inherit))
}

fn inherit(mut merged: DefinitionLayer, child: &DefinitionLayer) -> DefinitionLayer {
    merged.retain(|name, _| !NEVER_INHERITED.contains(&name.as_str()));
    for (name, own) in given(child) {
        match (name.as_str(), merged.get_mut(name), own) {
            ("sovereignPrompt", Some(Value::Bool(true)), _) => {}
            ("capabilities", Some(Value::Object(inherited)), Value::Object(own)) => {
                inherited.extend(given(own).map(|(name, it)| (name.clone(), it.clone())));
            }
            ("agentPolicy", Some(inherited), _) => add_to_policy(inherited, own),
            ("tools", Some(Value::Object(inherited)), Value::Object(own)) => {
                for (list, own) in given(own) {
                    match (inherited.get_mut(list), own) {
                        (Some(Value::Array(names)), Value::Array(own)) if list != RESTRICTION => {
                            names.retain(|name| !own.contains(name));
                            names.extend(own.iter().cloned());
                        }
                        _ => _ = inherited.insert(list.clone(), own.clone()),
                    }
                }
            }
            _ => _ = merged.insert(name.clone(), without_nulls(own)),
        }
    }
    merged
}

/// Merges one `agentPolicy` into another. Lists are joined, and fields that `own` leaves out stay.
pub fn add_to_policy(policy: &mut Value, own: &Value) {
    match (policy, own) {
        (Value::Object(fields), Value::Object(own)) => {
            for (name, own) in given(own) {
                add_to_policy(fields.entry(name).or_insert(Value::Null), own);
            }
        }
        (Value::Array(items), Value::Array(own)) => {
            items.retain(|item| !own.contains(item));
            items.extend(own.iter().cloned());
        }
        (policy, _) => *policy = without_nulls(own),
    }
}

/// The fields that are set. Programs write `null` for those that are not.
fn given(fields: &DefinitionLayer) -> impl Iterator<Item = (&String, &Value)> {
    fields.iter().filter(|(_, value)| !value.is_null())
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            given(fields).map(|(name, value)| (name.as_str(), without_nulls(value))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}
