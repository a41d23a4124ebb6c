//! The background service and `annals setup`, with real processes.

mod access;
mod lifecycle;
mod login;
mod setup;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::PathBuf,
    process::Command,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Home, Request, Run, Running, eventually};

/// A home's service, which is stopped when this is dropped.
struct Service<'a> {
    home: &'a Home,
    port: u16,
}

impl<'a> Service<'a> {
    fn start(home: &'a Home) -> Self {
        Self::started(home, home.ok("service start --port 0 --json"))
    }

    fn started(home: &'a Home, start: Run) -> Self {
        let url = start.json()["url"].as_str().unwrap().to_owned();
        Self { home, port: url.strip_prefix("http://127.0.0.1:").unwrap().parse().unwrap() }
    }

    fn status(&self) -> Value {
        self.home.json("service status")
    }

    /// The token of the server that runs now.
    fn token(&self) -> String {
        let printed = self.home.ok("serve --no-open").says("already running").stdout;
        let start = format!("http://127.0.0.1:{}/?token=", self.port);
        printed.trim().strip_prefix(&start).expect(&printed).into()
    }

    fn api(&self, token: &str, method: &str, path: &str) -> Request {
        Request::new(self.port, method, &format!("/api/v1{path}"))
            .with("authorization", format!("Bearer {token}"))
    }

    #[track_caller]
    fn await_word(&self, word: &str) {
        let search = self.api(&self.token(), "GET", &format!("/search?q={word}"));
        eventually(word, || search.clone().send().json()["items"].get(0).is_some());
    }

    /// Waits until the process that `field` names is no longer `old`, and a server runs.
    #[track_caller]
    fn await_successor(&self, field: &str, old: &Value) -> Value {
        let mut status = Value::Null;
        eventually(&format!("there is a new {field}"), || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            status = self.status();
            status["running"] == true && status[field].is_number() && status[field] != *old
        });
        status
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.status()["log"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Service<'_> {
    fn drop(&mut self) {
        self.home.run("service stop");
    }
}

fn kill(pid: &Value) {
    kill_process(Pid::from_raw(pid.as_i64().unwrap() as i32).unwrap(), Signal::KILL).unwrap();
}

/// Writes a shell script, and gives its path.
fn script(home: &Home, file: &str, body: &str) -> String {
    home.write(file, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(home.path(file), fs::Permissions::from_mode(0o755)).unwrap();
    home.path(file)
}

/// A home whose `PATH` has these programs, and no real agent or service manager.
fn machine(programs: &[&str]) -> Home {
    let mut home = Home::new();
    programs.iter().for_each(|name| drop(script(&home, &format!("bin/{name}"), "exit 1")));
    let bin = home.path("bin");
    home.set("PATH", bin);
    home
}

/// The mode and the content of every file, link and folder outside Annals' own.
fn snapshot(home: &Home) -> BTreeMap<PathBuf, (u32, String)> {
    let (mut found, mut folders) = (BTreeMap::new(), vec![PathBuf::from(home.path(""))]);
    while let Some(folder) = folders.pop() {
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        for path in paths.filter(|path| !path.ends_with(".annals")) {
            let file = path.symlink_metadata().unwrap();
            let content = match fs::read_link(&path) {
                Ok(target) => target.display().to_string(),
                Err(_) => fs::read(&path).unwrap_or_default().escape_ascii().to_string(),
            };
            folders.extend(file.is_dir().then(|| path.clone()));
            found.insert(path, (file.mode(), content));
        }
    }
    found
}

/// Runs `program` with the arguments, environment and folder that `annals` would get.
fn run_as(home: &Home, program: &str, args: &str) -> Run {
    let (usual, mut command) = (home.command(args), Command::new(program));
    command.args(usual.get_args()).current_dir(home.path("")).env_clear();
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Running::start(command).finish()
}
