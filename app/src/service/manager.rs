//! Starting at login: a systemd user unit, or a launchd agent.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use annals_config::Paths;
use annals_sources::Environment;

use super::{cannot, program};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manager {
    Systemd,
    Launchd,
}

/// A home's entry with the service manager, whether or not it is installed.
pub(crate) struct LoginItem {
    pub manager: Manager,
    /// The unit's name, or the agent's label.
    pub name: String,
    /// The unit or the property list.
    pub file: PathBuf,
    /// `systemctl` or `launchctl`.
    tool: PathBuf,
}

impl LoginItem {
    /// `None` if this machine has neither manager.
    pub fn of(paths: &Paths, environment: &Environment) -> Option<Self> {
        let user_home = environment.home.as_ref()?;
        // Each home can have a service of its own.
        let name = match is_default_home(paths, environment) {
            true => "annals".into(),
            false => {
                let home = PathBuf::from_iter(paths.home().components());
                format!("annals-{:.8}", blake3::hash(home.as_os_str().as_encoded_bytes()).to_hex())
            }
        };
        if let Some(tool) = program::on_path("launchctl", environment) {
            let name = format!("local.{name}");
            let file = user_home.join(format!("Library/LaunchAgents/{name}.plist"));
            return Some(Self { manager: Manager::Launchd, name, file, tool });
        }
        let (tool, name) = (program::on_path("systemctl", environment)?, format!("{name}.service"));
        let config = environment.variables.get("XDG_CONFIG_HOME").map(PathBuf::from);
        let config = config.filter(|it| it.is_absolute()).unwrap_or(user_home.join(".config"));
        let file = config.join("systemd/user").join(&name);
        Some(Self { manager: Manager::Systemd, name, file, tool })
    }

    /// The link that `systemctl --user enable` makes. launchd needs none.
    pub fn enabling_link(&self) -> Option<PathBuf> {
        let wanted = || self.file.with_file_name("default.target.wants").join(&self.name);
        (self.manager == Manager::Systemd).then(wanted)
    }

    pub fn is_enabled(&self) -> bool {
        self.file.exists() && self.enabling_link().is_none_or(|link| link.exists())
    }

    pub fn start(&self) -> Result {
        match self.manager {
            Manager::Systemd => {
                self.call(&["--user", "daemon-reload"])?;
                self.call(&["--user", "start", &self.name])
            }
            Manager::Launchd => {
                // An agent that is loaded keeps its old definition.
                let _ = self.unload();
                self.call(&["bootstrap", &launchd_domain(), &self.file.to_string_lossy()])
            }
        }
    }

    /// Has the manager forget the item, whose file may be gone.
    pub fn unload(&self) -> Result {
        match self.manager {
            Manager::Systemd => self.call(&["--user", "daemon-reload"]),
            Manager::Launchd => {
                self.call(&["bootout", &format!("{}/{}", launchd_domain(), self.name)])
            }
        }
    }

    fn call(&self, arguments: &[&str]) -> Result {
        let output = Command::new(&self.tool).args(arguments).stdin(Stdio::null()).output();
        let output = output.map_err(cannot("run", &self.tool))?;
        output.status.success().then_some(()).ok_or_else(|| {
            let (tool, said) = (self.tool.display(), String::from_utf8_lossy(&output.stderr));
            Error::failed(format!("`{tool} {}` failed: {}", arguments.join(" "), said.trim()))
        })
    }
}

/// Whether the home is found without `ANNALS_HOME`.
pub(crate) fn is_default_home(paths: &Paths, environment: &Environment) -> bool {
    environment.home.as_deref().is_some_and(|home: &Path| home.join(".annals") == paths.home())
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}
