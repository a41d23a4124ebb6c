//! Connects Annals to this machine and its agents, and disconnects it.
//!
//! Entries are added to a file's value, and only the difference is written to its text. A journal
//! gives back the exact bytes, for as long as nobody else has changed the file. After that, entries
//! are recognised by what they run.

mod agents;
mod connections;
mod disk;
mod document;
mod entries;
mod invocation;
mod journal;
mod login;

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use annals_config::Paths;
use annals_domain::secrets::Masker;
use annals_sources::Environment;
use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;

use self::{agents::Agent, document::Document, invocation::Annals, journal::Journal};
use crate::{
    Error, Result, environment,
    service::{self, cannot, manager::LoginItem},
};

pub use connections::Connection;

/// Something that can be connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The service, started at login.
    Service,
    /// Agents' hooks.
    Hooks,
    /// Claude Code's status line.
    Statusline,
    /// The MCP server's registration.
    Mcp,
}

impl Part {
    /// In the order in which they are offered.
    pub const ALL: [Self; 4] = [Self::Service, Self::Hooks, Self::Statusline, Self::Mcp];

    /// Its option.
    pub fn name(self) -> &'static str {
        match self {
            Self::Service => "service",
            Self::Hooks => "hooks",
            Self::Statusline => "statusline",
            Self::Mcp => "mcp",
        }
    }

    /// What a person calls it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Service => "Start at login",
            Self::Hooks => "Hooks",
            Self::Statusline => "Status line",
            Self::Mcp => "MCP server",
        }
    }
}

/// Whether a part is to be added or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Add it, or bring it up to date.
    Connect,
    /// Remove it.
    Undo,
}

/// What setting a part up would change, or has changed.
#[derive(Default, Serialize)]
pub struct Outcome {
    /// The files that change.
    pub changes: Vec<Change>,
    /// What the person should know or do.
    pub notes: Vec<String>,
    /// What was left alone or failed, each with the reason.
    pub problems: Vec<String>,
    /// Whether there is nothing on this machine to connect it to.
    pub is_unavailable: bool,
}

/// A change to one file.
#[derive(Serialize)]
pub struct Change {
    /// Its path.
    pub file: String,
    /// The difference, in the unified format, with secrets masked.
    pub diff: String,
}

/// A file's text now and as it should be. `None` stands for no file.
struct Rewrite {
    path: PathBuf,
    before: Option<String>,
    after: Option<String>,
    /// What it would be without Annals.
    original: Option<String>,
}

/// This machine, as setup sees it.
pub struct Setup {
    paths: Paths,
    environment: Environment,
    annals: Annals,
}

/// Whether setup has connected anything to this home.
pub fn has_connected(paths: &Paths) -> bool {
    journal::file(paths).exists()
}

impl Setup {
    /// For the home at `paths`, and the agents that this process's environment leads to.
    pub fn new(paths: &Paths) -> Result<Self> {
        let environment = environment();
        Ok(Self { annals: Annals::new(paths, &environment)?, paths: paths.clone(), environment })
    }

    /// What [`apply`](Self::apply) would change. It writes nothing.
    pub fn preview(&self, part: Part, direction: Direction) -> Outcome {
        self.go_through(part, direction, &mut Journal::load(&self.paths), |_, _| Ok(()))
    }

    /// Makes the changes. Each file is read afresh, since its agent may have just written to it.
    pub async fn apply(&self, part: Part, direction: Direction) -> Result<Outcome> {
        self.paths.create()?;
        let home = self.paths.home();
        let turn = File::open(home).and_then(|folder| folder.lock().map(|()| folder));
        let turn = turn.map_err(cannot("lock", home))?;
        let mut journal = Journal::load(&self.paths);
        let mut outcome = self.go_through(part, direction, &mut journal, Rewrite::write);
        let item = LoginItem::of(&self.paths, &self.environment)
            .filter(|_| part == Part::Service && !outcome.changes.is_empty());
        let linked = item.as_ref().map(|item| link(item, direction, &mut journal));
        journal.save(&self.paths)?;
        drop(turn);
        if let Some((item, linked)) = item.zip(linked) {
            let switched = self.switch_service(&item, direction).await;
            match linked.and(switched) {
                Ok(note) => outcome.notes.push(note),
                Err(error) => outcome.problems.push(error.message),
            }
        }
        Ok(outcome)
    }

    /// Plans each file's change, and hands it to `write`. One file's failure does not stop the rest.
    fn go_through(
        &self,
        part: Part,
        direction: Direction,
        journal: &mut Journal,
        write: fn(&Rewrite, &mut Journal) -> Result,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        let mut take = |planned: Result<Rewrite>, journal: &mut Journal| {
            let change = planned.and_then(|rewrite| {
                if rewrite.before != rewrite.after {
                    disk::check_writable(&rewrite.path)?;
                    write(&rewrite, journal)?;
                    outcome.changes.push(rewrite.change());
                }
                Ok(rewrite.before != rewrite.after)
            });
            change.map_err(|error| outcome.problems.push(format!("left alone: {error}"))).ok()
        };
        let mut notes = Vec::new();
        match (part, direction) {
            (Part::Service, _) => match LoginItem::of(&self.paths, &self.environment) {
                Some(item) => {
                    let is_changed = take(self.plan_login(&item, direction), journal);
                    let link = item.enabling_link().filter(|_| is_changed == Some(false));
                    if let Some(link) = link.filter(|_| item.file.exists() && !item.is_enabled()) {
                        let diff = format!("+a link to {}\n", item.file.display());
                        outcome.changes.push(Change { file: link.display().to_string(), diff });
                    }
                }
                None => outcome.is_unavailable = direction == Direction::Connect,
            },
            (_, Direction::Connect) => {
                for (agent, file) in self.files(part) {
                    let add = |settings: &mut _| entries::add(settings, part, agent, &self.annals);
                    let Some(is_changed) = take(self.plan(&file, journal, add), journal) else {
                        continue;
                    };
                    notes.extend(agent.next_step(part).filter(|_| is_changed).map(String::from));
                    notes.extend(agent.obstacle(part, &file).map(|it| format!("Note that {it}.")));
                }
                outcome.is_unavailable = self.files(part).next().is_none();
            }
            (_, Direction::Undo) => {
                for file in self.files_to_undo(part, journal) {
                    let planned = self.plan(&file, journal, |settings| {
                        entries::remove(settings, part, &self.annals);
                        Ok(())
                    });
                    // One that setup never wrote to need not be readable.
                    if planned.is_ok() || journal.files.contains_key(&file) {
                        take(planned, journal);
                    }
                }
            }
        }
        Outcome { notes, ..outcome }
    }

    /// Where `part` goes, for each agent that is installed.
    fn files(&self, part: Part) -> impl Iterator<Item = (Agent, PathBuf)> {
        let installed = Agent::ALL.into_iter().filter(|it| it.is_installed(&self.environment));
        installed.filter_map(move |agent| Some((agent, agent.file(part, &self.environment)?)))
    }

    /// Includes the files of agents whose variables have changed since.
    fn files_to_undo(&self, part: Part, journal: &Journal) -> BTreeSet<PathBuf> {
        let is_settings =
            |file: &&PathBuf| file.extension().is_some_and(|it| it == "json" || it == "toml");
        let known = Agent::ALL.into_iter().filter_map(|it| it.file(part, &self.environment));
        known.chain(journal.files.keys().filter(is_settings).cloned()).collect()
    }

    fn plan(
        &self,
        path: &Path,
        journal: &Journal,
        edit: impl FnOnce(&mut Value) -> Result<(), String>,
    ) -> Result<Rewrite> {
        let document = Document::read(path)?;
        let mut wanted = document.value.clone();
        edit(&mut wanted)
            .map_err(|reason| Error::failed(format!("{}: {reason}", path.display())))?;
        let original = self.original(&document, journal.files.get(path))?;
        let is_undone = wanted != document.value
            && wanted == entries::without_any(wanted.clone(), &self.annals);
        let after = if is_undone { original.clone() } else { document.text_for(&wanted)? };
        Ok(Rewrite { path: path.into(), before: document.text, after, original })
    }

    /// The text that `document` would have if setup had never touched it.
    fn original(
        &self,
        document: &Document,
        record: Option<&journal::FileRecord>,
    ) -> Result<Option<String>> {
        let theirs = entries::without_any(document.value.clone(), &self.annals);
        let exact = record.zip(document.text.as_deref()).and_then(|(it, text)| it.original(text));
        let text = if exact.is_some() { exact } else { document.text_for(&theirs)? };
        let is_blank =
            |text: &String| text.chars().all(|it| it.is_whitespace() || "{}".contains(it));
        let was_created = record.is_some_and(|it| it.was_created) && theirs == json!({});
        Ok(text.filter(|text| !(was_created && is_blank(text))))
    }

    fn plan_login(&self, item: &LoginItem, direction: Direction) -> Result<Rewrite> {
        let before = disk::read(&item.file)?;
        let is_theirs = before.as_ref().is_some_and(|text| !text.contains(login::SIGNATURE));
        let after = match direction {
            Direction::Connect if is_theirs => {
                let file = item.file.display();
                return Err(Error::conflict(format!("{file} was not written by `annals setup`")));
            }
            Direction::Connect => {
                Some(login::definition(item.manager, &item.name, &self.annals, &self.environment))
            }
            Direction::Undo => before.clone().filter(|_| is_theirs),
        };
        Ok(Rewrite { path: item.file.clone(), before, after, original: None })
    }

    async fn switch_service(&self, item: &LoginItem, direction: Direction) -> Result<String> {
        if direction == Direction::Undo {
            service::stop_supervised(&self.paths).await?;
            // It may never have been loaded, and it will not be again.
            let _ = item.unload();
            return Ok("The service is stopped.".into());
        }
        let was_running = service::status(&self.paths).supervisor_pid.is_some();
        let status = service::start(&self.paths).await?;
        let remark = match status.warning {
            Some(warning) => format!("Note that {warning}."),
            None if was_running => "The change applies from its next start.".into(),
            None => "`annals` opens it.".into(),
        };
        Ok(format!("Annals is running at {}. {remark}", status.url.unwrap_or_default()))
    }
}

/// Enables the unit as `systemctl --user enable` would, but also where systemd cannot be reached.
fn link(item: &LoginItem, direction: Direction, journal: &mut Journal) -> Result {
    let Some(link) = item.enabling_link() else { return Ok(()) };
    if link.is_symlink() {
        fs::remove_file(&link).map_err(cannot("delete", &link))?;
    }
    if direction == Direction::Connect {
        journal.folders.extend(disk::missing_folders(&link));
        let linked =
            fs::create_dir_all(link.with_file_name("")).and_then(|()| symlink(&item.file, &link));
        linked.map_err(cannot("create", &link))?;
    }
    Ok(())
}

impl Rewrite {
    fn write(&self, journal: &mut Journal) -> Result {
        // A running agent writes to its own settings, and a large file takes a while to edit.
        if disk::read(&self.path)? != self.before {
            let path = self.path.display();
            return Err(Error::conflict(format!("{path} has just been changed. Try again")));
        }
        journal.folders.extend(disk::missing_folders(&self.path));
        disk::write(&self.path, self.after.as_deref())?;
        match self.after.as_deref().filter(|_| self.after != self.original) {
            Some(written) => journal.record(&self.path, self.original.as_deref(), written),
            None => drop(journal.files.remove(&self.path)),
        }
        Ok(())
    }

    fn change(&self) -> Change {
        let [before, after] =
            [&self.before, &self.after].map(|it| it.as_deref().unwrap_or_default());
        let diff = TextDiff::from_lines(before, after);
        let diff = diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string();
        let diff = Masker::default().text(&diff).into_owned();
        Change { file: self.path.display().to_string(), diff }
    }
}
