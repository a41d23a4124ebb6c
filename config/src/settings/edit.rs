//! Reads and changes single keys of `settings.jsonc`, even if other keys are invalid.

use std::{fs, path::Path};

use annals_domain::text::BOM;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObjectProp};
use serde_json::{Value, json};

use super::{Setting, Settings};
use crate::{
    Error, Paths,
    jsonc::{self, Document, Field},
    spelling,
};

/// A key that is set in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenSetting {
    /// The key.
    pub key: String,
    /// Its value, as written.
    pub value: Value,
    /// Why it has no effect, if it has none.
    pub problem: Option<String>,
}

/// Why a setting was not changed.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    /// There is no such setting, or it does not take that value.
    #[error("{0}")]
    Refused(String),
    /// The file could not be read or written.
    #[error(transparent)]
    File(#[from] Error),
}

/// The keys in the file, in the file's order.
pub fn written_settings(paths: &Paths) -> Result<Vec<WrittenSetting>, Error> {
    let file = paths.settings_file();
    let text = jsonc::read(&file)?;
    let document = Document::parse(&file, &text)?;
    let written = |field: Field| WrittenSetting {
        key: field.name.into(),
        value: field.to_json(),
        problem: problem_with(field),
    };
    Ok(document.fields()?.into_iter().filter(|field| !field.is_null()).map(written).collect())
}

fn problem_with(field: Field) -> Option<String> {
    match Settings::default().apply(field) {
        Ok(true) => None,
        Ok(false) => Some(no_such_setting(field.name)),
        Err(Error::Invalid { problem, .. }) => Some(problem),
        Err(other) => Some(other.to_string()),
    }
}

/// The error message for a key that is not a setting, with a suggestion if there is one.
pub fn no_such_setting(key: &str) -> String {
    let last_part = |key: &str| key.rsplit('.').next().unwrap_or_default().to_lowercase();
    let keys = || Setting::ALL.iter().map(|setting| setting.key);
    let same_name = keys().find(|known| last_part(known) == last_part(key));
    let advice = match same_name.or_else(|| spelling::nearest(key, keys())) {
        Some(known) => format!("Did you mean `{known}`?"),
        None => "`annals settings` lists them".into(),
    };
    format!("`{key}` is not a setting. {advice}")
}

/// Sets each key to its value, or removes it if that is null. Either all changes apply or none do.
/// Comments and layout are kept.
pub fn change_settings(paths: &Paths, changes: &[(&str, Value)]) -> Result<(), ChangeError> {
    let file = paths.settings_file();
    paths.create()?;
    let _lock = jsonc::lock(&file)?;
    let before = jsonc::read(&file)?;
    let after = changed(&file, &before, changes)?;
    if after != before {
        // Some Windows editors need the mark to recognise UTF-8.
        let had_bom = fs::read(&file).is_ok_and(|old| old.starts_with(BOM.as_bytes()));
        jsonc::replace(&file, &format!("{}{after}", if had_bom { BOM } else { "" }))?;
    }
    Ok(())
}

fn changed(file: &Path, text: &str, changes: &[(&str, Value)]) -> Result<String, ChangeError> {
    // Never overwrite a file that cannot be parsed.
    Document::parse(file, text)?.fields()?;
    let root = jsonc::editable(file, text)?;
    let settings = root.object_value_or_set();
    for (key, value) in changes {
        match (settings.get(key), value) {
            (Some(entry), Value::Null) => remove(entry),
            (None, Value::Null) if Setting::find(key).is_some() => {}
            (None, Value::Null) => return Err(ChangeError::Refused(no_such_setting(key))),
            (Some(entry), _) => {
                let checked = checked(file, key, value)?;
                match (entry.value().and_then(|old| old.as_array()), value) {
                    (Some(list), Value::Array(wanted)) => edit_list(&list, wanted),
                    _ => entry.set_value(checked),
                }
            }
            (None, _) => drop(settings.append(key, checked(file, key, value)?)),
        }
    }
    Ok(root.to_string())
}

/// Removing an entry would remove the comments on its line, so an entry with comments becomes null.
fn remove(entry: CstObjectProp) {
    let is_on_the_line = |node: &CstNode| !node.is_newline();
    let before = entry.previous_siblings().take_while(is_on_the_line);
    let after = entry.next_siblings().take_while(is_on_the_line);
    if before.chain(after).chain(entry.children()).any(|node| node.is_comment()) {
        entry.set_value(CstInputValue::Null);
    } else {
        entry.remove();
    }
}

/// Edits in place, so that a string that stays keeps the comment beside it.
fn edit_list(list: &CstArray, wanted: &[Value]) {
    let mut wanted = wanted.iter().peekable();
    for element in list.elements() {
        let text = element.as_string_lit().and_then(|text| text.decoded_value().ok());
        if wanted.next_if(|next| text.is_some() && next.as_str() == text.as_deref()).is_none() {
            element.remove();
        }
    }
    wanted.for_each(|rest| drop(list.append(jsonc::input(rest))));
}

fn checked(file: &Path, key: &str, value: &Value) -> Result<CstInputValue, ChangeError> {
    let alone = json!({ key: value }).to_string();
    let document = Document::parse(file, &alone)?;
    match document.fields()?.into_iter().find_map(problem_with) {
        Some(problem) => Err(ChangeError::Refused(problem)),
        None => Ok(jsonc::input(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(text: &str, key: &str, value: Value) -> Result<String, String> {
        let home = tempfile::tempdir().unwrap();
        let paths = Paths::at(home.path());
        fs::write(paths.settings_file(), text).unwrap();
        change_settings(&paths, &[(key, value)]).map_err(|error| error.to_string())?;
        Ok(fs::read_to_string(paths.settings_file()).unwrap())
    }

    #[test]
    fn comments_and_line_ends_survive_setting_and_unsetting() {
        let saved = |lines: &[&str]| format!("{BOM}// Mine.\r\n{{\r\n{}\r\n}}", lines.join("\r\n"));
        let (offline, idle) =
            (r#"  "privacy.offlineMode": true, // Train."#, r#"  "database.idleMinutes": 5,"#);
        let text = saved(&[offline, idle]);
        for (key, value, expected) in [
            ("privacy.offlineMode", json!(false), vec![&offline.replace("true", "false"), idle]),
            ("privacy.offlineMode", json!(null), vec![&offline.replace("true", "null"), idle]),
            ("database.idleMinutes", json!(null), vec![offline]),
            ("memory.softLimitMb", json!(0), vec![offline, idle, r#"  "memory.softLimitMb": 0,"#]),
        ] {
            assert_eq!(change(&text, key, value), Ok(saved(&expected)));
        }
    }

    #[test]
    fn a_folder_that_stays_keeps_its_comment() {
        let text = "{\n  \"import.extraFolders\": [\n    \"/a\",\n    \"/b\", // Laptop.\n  ],\n}";
        assert_eq!(
            change(text, "import.extraFolders", json!(["/b", "/c"])).unwrap(),
            "{\n  \"import.extraFolders\": [\n    \"/b\", // Laptop.\n    \"/c\",\n  ],\n}"
        );
    }

    #[test]
    fn a_file_of_comments_alone_gains_its_first_setting() {
        let text = change("// Later.", "privacy.diagnosticsLevel", json!("off")).unwrap();
        let settings = Settings::parse(Path::new("f"), &text).unwrap();
        assert!(text.contains("// Later.") && settings.diagnostics.level.name() == "off", "{text}");
    }

    #[test]
    fn what_would_not_load_is_refused() {
        for (text, key, value, said) in [
            ("", "offlineMode", json!(true), "Did you mean `privacy.offlineMode`?"),
            ("", "agents.keepAwak", json!(true), "Did you mean `agents.keepAwake`?"),
            ("", "diagnostics.intervalHours", json!(25), "a whole number from 1 to 24"),
            ("", "diagnostics.collector", json!("http://example.test"), "use https"),
            ("", "diagnostics.collector", json!("http://localhost.example.test"), "use https"),
            ("", "diagnostics.collector", json!("https://a:b@example.test"), "password"),
            ("", "diagnostics.collector", json!("example.test:443"), "write an address"),
            ("{ oops", "privacy.offlineMode", json!(true), "settings.jsonc:1: "),
        ] {
            let refusal = change(text, key, value).unwrap_err();
            assert!(refusal.contains(said), "{refusal}");
        }
    }
}
