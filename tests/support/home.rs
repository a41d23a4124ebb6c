//! A person's machine: a scratch `HOME`, and an environment that holds nothing of the real one.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{Run, Running, history::History, postgres, run::Args};

/// No home may download a PostgreSQL of its own, and a server that outlives a killed test run soon stops.
const SETTINGS: &str = r#""privacy.offlineMode": true, "database.idleMinutes": 5"#;
const SETTINGS_FILE: &str = ".annals/settings.jsonc";

pub struct Home {
    root: PathBuf,
    variables: BTreeMap<String, OsString>,
    _folder: TempDir,
}

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("annals-e2e-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut home = Self { root: root.clone(), variables: BTreeMap::new(), _folder: folder };
        home.set("HOME", root).set("TZ", "UTC").set("ANNALS_AUTO_IMPORT", "0");
        home.set("ANNALS_PG_BIN", postgres());
        home.fake_browser();
        home.configure("");
        home
    }

    /// A home in which `history` has been imported.
    pub fn with(history: &impl History) -> Self {
        let home = Self::new();
        home.add(history);
        home.import();
        home
    }

    pub fn set(&mut self, variable: &str, value: impl Into<OsString>) -> &mut Self {
        self.variables.insert(variable.into(), value.into());
        self
    }

    pub fn unset(&mut self, variable: &str) {
        self.variables.remove(variable);
    }

    /// Writes the settings file with `entries` in it.
    pub fn configure(&self, entries: &str) {
        self.write(SETTINGS_FILE, format!("{{ {SETTINGS}, {entries} }}"));
    }

    /// The absolute path of something in the home.
    pub fn path(&self, relative: &str) -> String {
        self.root.join(relative).to_str().unwrap().into()
    }

    /// Does not empty the file first, which a command that is watching it would take for a rewrite.
    pub fn write(&self, relative: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        let mut file = File::options().write(true).create(true).truncate(false).open(path).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        file.set_len(bytes.as_ref().len() as u64).unwrap();
    }

    /// Puts `history` where its vendor would, over any earlier state of it.
    pub fn add(&self, history: &impl History) {
        history.files().iter().for_each(|file| self.write(&file.path, &file.bytes));
    }

    pub fn delete(&self, history: &impl History) {
        history.files().iter().for_each(|file| fs::remove_file(self.path(&file.path)).unwrap());
    }

    pub fn command(&self, args: impl Args) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_annals"));
        command.args(args.words()).env_clear().envs(&self.variables).current_dir(&self.root);
        command
    }

    pub fn start(&self, args: impl Args) -> Running {
        Running::start(self.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: impl Args) -> Run {
        self.start(args).finish()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: impl Args) -> Run {
        self.run(args).exits(0)
    }

    /// What a command that must succeed prints with `--json`.
    #[track_caller]
    pub fn json(&self, args: impl Args) -> Value {
        let mut words = args.words();
        words.insert(words.iter().position(|word| *word == "--").unwrap_or(words.len()), "--json");
        self.ok(words).json()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // The test may have spoilt either.
        self.unset("ANNALS_DATABASE_URL");
        self.configure("");
        let stop = self.run("db stop");
        if !std::thread::panicking() {
            stop.exits(0);
        }
    }
}
