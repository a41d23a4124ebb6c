//! `policy.jsonc`: the user's changes to the command policy.
//!
//! The file holds only differences, so that it follows the built-in lists as they improve.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use annals_domain::policy::{Policy, Rule, Verdict};

use crate::{
    Error, Paths,
    jsonc::{self, Document},
    spelling::{self, ProtectedKey},
};

/// The list of built-in rules that are turned off.
const REMOVED: &str = "removed";
/// The `deny` key, with the other words that people write for it.
pub const DENY: ProtectedKey = ProtectedKey::new(
    "deny",
    "denied denyList denyRules block blocked blockList blockedCommands forbid forbidden disallow",
);

/// The default policy with the changes in [`Paths::policy_file`], if it exists.
pub fn load_policy(paths: &Paths) -> Result<Policy, Error> {
    let file = paths.policy_file();
    parse(&file, &jsonc::read_protective(&file)?)
}

fn parse(file: &Path, text: &str) -> Result<Policy, Error> {
    let (document, mut policy) = (Document::parse(file, text)?, Policy::default());
    for list in document.fields()? {
        let verdict = Verdict::ALL.into_iter().find(|verdict| verdict.name() == list.name);
        if verdict.is_none() && list.name != REMOVED {
            let advice = spelling::meant(list.name, &[DENY, ProtectedKey::new("ask", "confirm")])
                .map_or(r#"use "deny", "ask", "allow" or "removed""#.into(), |meant| {
                    format!("did you mean `{meant}`?")
                });
            return Err(list.error(format_args!("unknown list; {advice}")));
        }
        for entry in list.one_or_many() {
            let text: String = entry.string("each command in quotes")?;
            let rule = Rule::new(verdict.unwrap_or_default(), &text);
            let rule = rule.map_err(|error| entry.error(error))?;
            match (verdict, rule.built_in()) {
                (Some(_), _) => policy.add(rule),
                (None, Some(built_in)) => policy.remove(built_in),
                (None, None) => {
                    let problem = "is not a built-in rule; correct it or take it out";
                    return Err(entry.error(format_args!("{text:?} {problem}")));
                }
            }
        }
    }
    Ok(policy)
}

/// Adds `rule` to its list, and removes it from any other. Returns whether that changed anything.
pub fn add_rule(paths: &Paths, rule: &Rule) -> Result<bool, Error> {
    edit(paths, rule, |_| match rule.built_in() {
        Some(built_in) if built_in.verdict() == rule.verdict() => Vec::new(),
        // The strictest list wins, so a built-in denial must be removed for a milder rule to apply.
        Some(built_in) if built_in.verdict() == Verdict::Deny => {
            vec![(rule.verdict().name(), rule), (REMOVED, built_in)]
        }
        _ => vec![(rule.verdict().name(), rule)],
    })
}

/// Removes the user's rule that is like `rule`, or else the built-in one. Returns whether there was
/// either.
pub fn remove_rule(paths: &Paths, rule: &Rule) -> Result<bool, Error> {
    edit(paths, rule, |policy| {
        let is_own = policy.rules().any(|other| !other.is_built_in() && other.is_like(rule));
        Vec::from_iter(rule.built_in().filter(|_| !is_own).map(|built_in| (REMOVED, built_in)))
    })
}

/// Goes back to the built-in lists. Returns the path of the old file's backup, if there was a file.
pub fn reset_policy(paths: &Paths) -> Result<Option<PathBuf>, Error> {
    let file = paths.policy_file();
    let _lock = lock(paths)?;
    let backups = (1u64..).map(|number| file.with_extension(format!("jsonc.{number}.bak")));
    let backup = backups.into_iter().find(|backup| !backup.exists()).unwrap_or_default();
    match fs::rename(&file, &backup) {
        Ok(()) => Ok(Some(backup)),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::io("move", &file, cause)),
    }
}

/// Replaces every entry like `rule` by those that `entries` gives, keeping comments and layout.
fn edit<'a>(
    paths: &Paths,
    rule: &Rule,
    entries: impl FnOnce(&Policy) -> Vec<(&'static str, &'a Rule)>,
) -> Result<bool, Error> {
    let file = paths.policy_file();
    let _lock = lock(paths)?;
    let text = jsonc::read(&file)?;
    let mut missing = entries(&parse(&file, &text)?);
    let root = jsonc::editable(&file, &text)?;
    let (lists, mut is_changed) = (root.object_value_or_set(), false);

    for name in Verdict::ALL.map(Verdict::name).into_iter().chain([REMOVED]) {
        let lone = lists.get(name).and_then(|list| list.value()?.as_string_lit());
        if let Some(text) = lone.and_then(|text| text.decoded_value().ok()) {
            lists.array_value_or_set(name).append(text.into());
        }
        for entry in lists.array_value(name).map_or_else(Vec::new, |list| list.elements()) {
            let text = entry.as_string_lit().and_then(|text| text.decoded_value().ok());
            let written = text.and_then(|text| Rule::new(rule.verdict(), &text).ok());
            if !written.is_some_and(|written| written.is_like(rule)) {
                continue;
            }
            if missing.extract_if(.., |(list, _)| *list == name).count() == 0 {
                entry.remove();
                is_changed = true;
            }
        }
    }
    for (name, rule) in missing {
        let list = lists.array_value_or_set(name);
        list.append(rule.to_string().into());
        list.ensure_multiline();
        is_changed = true;
    }
    if is_changed {
        jsonc::replace(&file, &root.to_string())?;
    }
    Ok(is_changed)
}

fn lock(paths: &Paths) -> Result<File, Error> {
    paths.create()?;
    jsonc::lock(&paths.policy_file())
}
