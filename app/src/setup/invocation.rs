//! The shell commands that run Annals: writing them, and recognising them again.

use std::path::Path;

use annals_config::Paths;
use annals_sources::Environment;

use crate::{
    Error, Result,
    service::{manager::is_default_home, program},
};

pub(super) const HOME_VARIABLE: &str = "ANNALS_HOME";

/// This program, and the home that it works on.
pub(super) struct Annals {
    pub program: String,
    pub home: String,
    pub is_default_home: bool,
}

/// A command that runs some copy of Annals.
pub(super) struct Invocation {
    pub program: String,
    pub arguments: Vec<String>,
}

impl Annals {
    pub fn new(paths: &Paths, environment: &Environment) -> Result<Self> {
        let text = |path: &Path| {
            let text = path.to_str().filter(|text| !text.contains(char::is_control));
            text.map(String::from).ok_or_else(|| {
                Error::failed(format!("{path:?} cannot be written in a settings file. Rename it"))
            })
        };
        let (program, home) = (text(program::path()?)?, text(paths.home())?);
        Ok(Self { program, home, is_default_home: is_default_home(paths, environment) })
    }

    /// The command that runs this with `arguments`, which are already quoted.
    pub fn command(&self, arguments: &str) -> String {
        let command = format!("{} {arguments}", quoted_path(&self.program));
        match self.is_default_home {
            true => command,
            false => format!("{HOME_VARIABLE}={} {command}", quoted_path(&self.home)),
        }
    }

    /// What `command` runs, if that is Annals, wherever that was at the time.
    pub fn recognise(&self, command: &str) -> Option<Invocation> {
        let is_home = |word: &String| word.split_once('=').is_some_and(|it| it.0 == HOME_VARIABLE);
        let mut words = shlex::split(command)?.into_iter().skip_while(is_home);
        let program = words.next().filter(|program| self.is_named_like(program))?;
        Some(Invocation { program, arguments: words.collect() })
    }

    pub fn is_named_like(&self, program: &str) -> bool {
        let name = Path::new(program).file_name().unwrap_or_default();
        program == self.program || name.as_encoded_bytes().starts_with(b"annals")
    }
}

impl Invocation {
    /// Setup always writes the whole path, so anything else is the person's own.
    pub fn is_from_setup(&self) -> bool {
        Path::new(&self.program).is_absolute()
    }
}

/// `text` as one word of a shell command.
pub(super) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn quoted_path(path: &str) -> String {
    match path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-+".contains(&byte)) {
        true => path.into(),
        // Gemini CLI expands `$NAME` in its settings, whatever the quotes.
        false => quoted(path).replace('$', "$''"),
    }
}
