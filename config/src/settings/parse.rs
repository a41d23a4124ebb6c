//! Parsers for the values of settings. Each error says what to write instead.

use std::{
    collections::BTreeMap,
    num::NonZeroU32,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};

use annals_domain::{
    AlertKind,
    agent::{Presence, PresenceLimits},
    pasted,
};
use url::Url;

use super::values::Settings;
use crate::{
    Error,
    agents::{CustomAgent, ProjectWorker, cents, is_name},
    jsonc::Field,
};

/// Where the team server receives snapshots.
const TEAM_PATH: &str = "/sync/v1/diagnostics";

pub(super) fn number_in(
    field: Field,
    range: RangeInclusive<u32>,
    expected: &str,
) -> Result<u32, Error> {
    let number = Some(field.number(expected)?).filter(|number| range.contains(number));
    number.ok_or_else(|| field.error(format_args!("write {expected}")))
}

pub(super) fn megabytes(field: Field) -> Result<u32, Error> {
    field.number("a whole number of megabytes, or 0 for no limit")
}

pub(super) fn seconds(field: Field) -> Result<Duration, Error> {
    let seconds: NonZeroU32 = field.number("a whole number of seconds, 1 or more")?;
    Ok(Duration::from_secs(seconds.get().into()))
}

pub(super) fn dollars_as_cents(field: Field) -> Result<u64, Error> {
    let dollars: String = field.number("an amount in dollars")?;
    cents(&dollars).map_err(|problem| field.error(problem))
}

/// One word or a list of words, each made of letters, digits and `signs`.
pub(super) fn words(list: Field, signs: &str, expected: &str) -> Result<Vec<String>, Error> {
    let word = |field: Field| {
        let word: String = field.string(expected)?;
        let is_valid = word.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c));
        (is_valid && !word.is_empty())
            .then_some(word)
            .ok_or_else(|| field.error(format_args!("write {expected}")))
    };
    list.one_or_many().into_iter().map(word).collect()
}

/// One path on this machine, or a list of them.
pub(super) fn local_paths(list: Field) -> Result<Vec<PathBuf>, Error> {
    list.one_or_many().into_iter().map(local_path).collect()
}

/// One path or a list of them, which may come from history that was written on Windows.
pub(super) fn recorded_paths(list: Field) -> Result<Vec<PathBuf>, Error> {
    let is_absolute = |path: &str| path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    let paths = list.one_or_many().into_iter().filter(|field| !field.is_null());
    paths.map(|field| path(field, is_absolute, "~/work/client")).collect()
}

pub(super) fn local_path(field: Field) -> Result<PathBuf, Error> {
    path(field, |path| path.starts_with('/'), "~/.ssh")
}

/// A relative path or a pattern is refused, because it would silently match nothing.
pub(super) fn path(
    field: Field,
    is_absolute: fn(&str) -> bool,
    example: &str,
) -> Result<PathBuf, Error> {
    let expected = format!("whole paths without patterns, such as [{example:?}]");
    let path: String = field.string(&expected)?;
    let path = path.trim_matches(|c: char| c.is_whitespace() || pasted::is_invisible(c));
    match (is_absolute(path) || Path::new(path).starts_with("~")) && !path.contains('*') {
        true => Ok(path.into()),
        false => Err(field.error(format_args!("write {expected}"))),
    }
}

/// A path pasted from a document may hold odd characters. It then also protects the folder that it
/// looks like.
pub(super) fn with_plain_spellings(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths
        .iter()
        .flat_map(|path| pasted::readings(&path.to_string_lossy()))
        .map(Into::into)
        .collect()
}

/// Sets one limit for each presence that the object `limits` names.
pub(super) fn by_presence(
    settings: &mut Settings,
    limits: Field,
    most: u32,
    limit: fn(&mut PresenceLimits) -> &mut u32,
) -> Result<(), Error> {
    let expected = format!("a whole number from 0, for no limit, to {most}");
    for field in limits.fields()? {
        let presence =
            Presence::ALL.into_iter().find(|it| field.name.eq_ignore_ascii_case(it.name()));
        let presence = presence.ok_or_else(|| field.error("use online, invisible or away"))?;
        *limit(&mut settings.agents.engine.patience[presence as usize]) =
            number_in(field, 0..=most, &expected)?;
    }
    Ok(())
}

/// An object whose keys are names of agents, and whose values `parse` reads.
pub(super) fn by_name<T>(
    object: Field,
    parse: fn(Field) -> Result<T, Error>,
) -> Result<BTreeMap<String, T>, Error> {
    let entry = |field: Field| match is_name(field.name) {
        true => Ok((field.name.into(), parse(field)?)),
        false => Err(field.error("name it with lower-case letters, digits, `-`, `_` and `.`")),
    };
    object.fields()?.into_iter().map(entry).collect()
}

pub(super) fn collector(field: Field) -> Result<Option<Url>, Error> {
    let mut url = web_address(field)?;
    url.iter_mut().filter(|url| url.path() == "/").for_each(|url| url.set_path(TEAM_PATH));
    Ok(url)
}

pub(super) fn alert_kinds(list: Field) -> Result<Vec<AlertKind>, Error> {
    let expected = format!("any of {}", AlertKind::ALL.map(AlertKind::name).join(", "));
    list.one_or_many().into_iter().map(|kind| kind.string(&expected)).collect()
}

pub(super) fn web_address(field: Field) -> Result<Option<Url>, Error> {
    const EXPECTED: &str = r#"an address such as "https://annals.example.com""#;
    let written: String = field.string(EXPECTED)?;
    if written.trim().is_empty() {
        return Ok(None);
    }
    let url = Url::parse(&written).ok().filter(|url| ["https", "http"].contains(&url.scheme()));
    let url = url.ok_or_else(|| field.error(format_args!("write {EXPECTED}")))?;
    if url.scheme() == "http" && !crate::is_loopback(&url) {
        return Err(field.error("use https; plain http is only for this machine"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(field.error("take the user name and password out of the address"));
    }
    Ok(Some(url))
}

pub(super) fn custom_agent(agent: Field) -> Result<CustomAgent, Error> {
    const EXPECTED: &str = r#"the program and its arguments, such as ["goose", "acp"]"#;
    let words = |list: Field| -> Result<Vec<String>, Error> {
        list.one_or_many().into_iter().map(|word| word.string(EXPECTED)).collect()
    };
    let mut custom = CustomAgent { command: Vec::new(), output: "acp".into(), resume: Vec::new() };
    match agent.fields() {
        Err(_) => custom.command = words(agent)?,
        Ok(fields) => {
            for field in fields {
                match field.name {
                    "command" => custom.command = words(field)?,
                    "resume" => custom.resume = words(field)?,
                    "output" => custom.output = field.string(r#"a name such as "acp""#)?,
                    _ => {
                        return Err(field.error(r#"unknown; use "command", "output" and "resume""#));
                    }
                }
            }
        }
    }
    match custom.command.first().is_some_and(|program| !program.is_empty()) {
        true => Ok(custom),
        false => Err(agent.error(format_args!("write {EXPECTED}"))),
    }
}

pub(super) fn project_worker(entry: Field) -> Result<ProjectWorker, Error> {
    let fields = entry.fields()?;
    let field = |name: &str| fields.iter().copied().find(|field| field.name == name);
    let needed = |name| field(name).ok_or_else(|| entry.error(format_args!("give its {name:?}")));
    let description = field("description").map(|it| it.string("text in quotes")).transpose()?;
    Ok(ProjectWorker {
        folder: local_path(needed("folder")?)?,
        agent: needed("agent")?.string("an agent's name, in quotes")?,
        description: description.unwrap_or_default(),
    })
}
