//! Settings, keys and stored rules of launched agents.

mod engine;
mod keys;
pub mod stored;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use annals_domain::pasted;

pub use engine::{EngineSettings, ProjectWorker, cents};
pub use keys::{Account, Keys};

use crate::{Error, jsonc::Field, settings::with_plain_spellings};

/// The settings whose keys start with `agents.`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentSettings {
    /// `agents.default`: the agent that runs when none is named.
    pub default: Option<String>,
    /// `agents.custom`: further agents, by name.
    pub custom: BTreeMap<String, CustomAgent>,
    /// `agents.folders`, as written: further folders of agents' definitions.
    pub folders: Vec<PathBuf>,
    /// `agents.answerSeconds`: how long a question waits for a person.
    pub answer_within: Duration,
    /// `agents.silenceSeconds`: how long an agent may print nothing.
    pub max_silence: Duration,
    /// `agents.workspaceOnly`: whether files outside the workspace are out of bounds.
    pub workspace_only: bool,
    /// `~/.ssh`, `~/.aws` and `agents.forbiddenPaths`, as written. Annals' own home is forbidden besides.
    pub forbidden_paths: Vec<PathBuf>,
    /// Those of the built-in agent.
    pub engine: EngineSettings,
}

/// An agent that the person added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomAgent {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The name of the form of its output.
    pub output: String,
    /// The further arguments by which it takes up the session `{session}`, unless it speaks ACP.
    pub resume: Vec<String>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            default: None,
            custom: BTreeMap::new(),
            folders: Vec::new(),
            answer_within: Duration::from_secs(5 * 60),
            max_silence: Duration::from_secs(30 * 60),
            workspace_only: false,
            forbidden_paths: vec!["~/.ssh".into(), "~/.aws".into()],
            engine: EngineSettings::default(),
        }
    }
}

impl AgentSettings {
    /// Says whether `field` is one of them.
    pub(crate) fn take(&mut self, field: Field) -> Result<bool, Error> {
        let seconds = || {
            let seconds =
                field.number::<std::num::NonZeroU32>("a whole number of seconds, 1 or more");
            seconds.map(|seconds| Duration::from_secs(seconds.get().into()))
        };
        match field.name {
            "agents.default" if field.is_null() => {}
            "agents.default" => self.default = Some(field.string("an agent's name, in quotes")?),
            "agents.folders" => {
                let paths = field.one_or_many().into_iter().map(whole_path);
                self.folders = paths.collect::<Result<_, _>>()?;
            }
            "agents.answerSeconds" => self.answer_within = seconds()?,
            "agents.silenceSeconds" => self.max_silence = seconds()?,
            "agents.workspaceOnly" => self.workspace_only = field.boolean()?,
            "agents.forbiddenPaths" => {
                let paths = field.one_or_many().into_iter().map(whole_path);
                self.forbidden_paths.extend(with_plain_spellings(paths.collect::<Result<_, _>>()?));
            }
            "agents.custom" => {
                self.custom = field.fields()?.into_iter().map(custom).collect::<Result<_, _>>()?;
            }
            _ => return self.engine.take(field),
        }
        Ok(true)
    }
}

fn whole_path(field: Field) -> Result<PathBuf, Error> {
    const EXPECTED: &str = r#"whole paths without patterns, such as ["~/.ssh"]"#;
    let path: String = field.string(EXPECTED)?;
    let path = path.trim_matches(|c: char| c.is_whitespace() || pasted::is_invisible(c));
    match (path.starts_with('/') || Path::new(path).starts_with("~")) && !path.contains('*') {
        true => Ok(path.into()),
        false => Err(field.error(format_args!("write {EXPECTED}"))),
    }
}

fn custom(agent: Field) -> Result<(String, CustomAgent), Error> {
    const EXPECTED: &str = r#"the program and its arguments, such as ["goose", "acp"]"#;
    if !is_name(agent.name) {
        return Err(agent.error("name it with lower-case letters, digits, `-`, `_` and `.`"));
    }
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
        true => Ok((agent.name.into(), custom)),
        false => Err(agent.error(format_args!("write {EXPECTED}"))),
    }
}

/// Whether `name` will do for an agent or an account.
pub fn is_name(name: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
    (1..=64).contains(&name.len()) && name.bytes().all(is_plain)
}
