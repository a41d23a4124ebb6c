//! Rewrites an MCP tool's JSON schema into what providers take, since one that they refuse fails
//! every request. The result is never stricter, and the server still checks the arguments.

use serde_json::{Map, Value, json};

const COMBINATIONS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// References can form a loop.
const MAX_BRANCHES: usize = 200;

/// `schema` as one plain object, which is all that Anthropic and OpenAI allow at the top.
pub(crate) fn plain_object(schema: &Map<String, Value>) -> Value {
    let root = Value::Object(schema.clone());
    let (mut properties, mut required) = (Map::new(), Vec::new());
    let (mut branches, mut next) = (vec![(&root, true)], 0);
    while let Some(&(branch, always_applies)) = branches.get(next).filter(|_| next < MAX_BRANCHES) {
        next += 1;
        for (name, property) in branch["properties"].as_object().into_iter().flatten() {
            match properties.get_mut(name) {
                None => _ = properties.insert(name.clone(), property.clone()),
                Some(known) if known == property => {}
                Some(Value::Object(known)) if known.len() == 1 && known.contains_key("anyOf") => {
                    known["anyOf"]
                        .as_array_mut()
                        .into_iter()
                        .for_each(|it| it.push(property.clone()));
                }
                Some(known) => *known = json!({"anyOf": [known.take(), property]}),
            }
        }
        for name in list(&branch["required"]).filter(|_| always_applies) {
            required.extend((!required.contains(&name)).then_some(name));
        }
        let target = branch["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
        branches.extend(target.map(|it| (it, always_applies)));
        for word in COMBINATIONS {
            branches.extend(list(&branch[word]).map(|it| (it, always_applies && word == "allOf")));
        }
    }
    let mut plain = schema.clone();
    if branches.len() > 1 {
        plain.remove("additionalProperties");
    }
    plain.retain(|word, _| {
        !COMBINATIONS.contains(&&**word) && !["$ref", "enum", "not", "required"].contains(&&**word)
    });
    plain.insert("type".into(), "object".into());
    plain.insert("properties".into(), properties.into());
    plain.extend((!required.is_empty()).then(|| ("required".into(), json!(required))));
    plain.into()
}

/// `schema` without `const`, lists of types, or an `enum` of anything but text.
pub(super) fn for_gemini(schema: &Value) -> Value {
    let Some(mut schema) = schema.as_object().cloned() else { return schema.clone() };
    for (word, value) in &mut schema {
        match (word.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(|it| *it = for_gemini(it));
            }
            ("allOf" | "anyOf" | "oneOf" | "items" | "prefixItems", Value::Array(all)) => {
                all.iter_mut().for_each(|it| *it = for_gemini(it));
            }
            ("items" | "additionalProperties", one) => *one = for_gemini(one),
            _ => {}
        }
    }
    if let Some(Value::Array(types)) = schema.get("type").cloned() {
        schema.remove("type");
        match &Vec::from_iter(types.into_iter().filter(|it| it != "null"))[..] {
            [] => {}
            [only] => _ = schema.insert("type".into(), only.clone()),
            several => {
                let each = several.iter().map(|it| json!({"type": it}));
                schema.insert("anyOf".into(), each.collect());
            }
        }
    }
    match schema.remove("const").map(|only| json!([only])).or(schema.remove("enum")) {
        Some(values) if list(&values).all(Value::is_string) => {
            schema.extend([("type".into(), "string".into()), ("enum".into(), values)]);
        }
        Some(values) => {
            let said = schema.get("description").and_then(Value::as_str).unwrap_or_default();
            schema.insert("description".into(), format!("{said} One of {values}.").trim().into());
        }
        None => {}
    }
    schema.into()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain(schema: Value) -> Value {
        plain_object(schema.as_object().unwrap())
    }

    #[test]
    fn alternatives_at_the_top_become_optional_fields() {
        let by = |kind: &str| json!({"properties": {"by": {"const": kind}, kind: {}}, "required": ["by", kind]});
        let schema = json!({
            "allOf": [{"$ref": "#/$defs/base"}],
            "oneOf": [by("id"), by("name"), by("url")],
            "$defs": {"base": {"properties": {"wiki": {}}, "required": ["wiki"], "$ref": "#/$defs/base"}},
        });
        let made = plain(schema.clone());
        let kinds = json!({"anyOf": [{"const": "id"}, {"const": "name"}, {"const": "url"}]});
        let properties = json!({"by": kinds, "id": {}, "name": {}, "url": {}, "wiki": {}});
        assert_eq!(
            made,
            json!({"type": "object", "properties": properties, "required": ["wiki"], "$defs": schema["$defs"]})
        );
        assert_eq!(plain(made.clone()), made);
        assert_eq!(plain(json!({})), json!({"type": "object", "properties": {}}));
    }

    #[test]
    fn gemini_is_told_in_words_what_it_refuses_as_keywords() {
        let schema = json!({"properties": {
            "const": {"const": "a"},
            "size": {"type": ["integer", "null"], "enum": [1, 2], "description": "In kB."},
            "keys": {"items": {"type": ["string", "number"]}},
        }});
        let expected = json!({"properties": {
            "const": {"type": "string", "enum": ["a"]},
            "size": {"type": "integer", "description": "In kB. One of [1,2]."},
            "keys": {"items": {"anyOf": [{"type": "string"}, {"type": "number"}]}},
        }});
        assert_eq!(for_gemini(&schema), expected);
    }
}
