//! Cursor's settings for one run.
//!
//! Whether Cursor asks about a command depends on its settings, and it never asks about a read or
//! an edit. So each run gets a settings folder in which commands are asked about, and files that
//! the gate would not simply allow are denied. Everything else in it is a link to the user's own
//! folder.

use std::{fs, io, path::Path};

use annals_domain::{paths, policy::Access};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    definitions::frontmatter,
    gate::Gate,
    run_config::RunConfig,
    runtime::Host,
    util::{os, variable},
};

pub(crate) const FOLDER_VARIABLE: &str = "CURSOR_CONFIG_DIR";
const FILE: &str = "cli-config.json";
/// These folders must outlast the run, so that a follow-up can resume it.
const SESSION_FOLDERS: [&str; 2] = ["acp-sessions", "chats"];

pub(crate) fn prepare(config: &RunConfig, host: &Host) -> io::Result<TempDir> {
    let environment = &host.environment;
    let in_xdg = variable(environment, "XDG_CONFIG_HOME").map(|it| format!("{it}/cursor"));
    let own = variable(environment, FOLDER_VARIABLE).or(in_xdg.as_deref()).unwrap_or("~/.cursor");
    let own = Path::new(&config.gate(host).locate(own)).to_owned();
    for name in SESSION_FOLDERS {
        fs::create_dir_all(own.join(name))?;
    }
    let folder = os::private_folder("annals-cursor-")?;
    for entry in frontmatter::entries(&own).iter().filter(|entry| !entry.ends_with(FILE)) {
        let link = folder.path().join(entry.file_name().unwrap_or_default());
        os::symlink(entry.as_os_str().as_encoded_bytes(), &link)?;
    }

    let mut settings = match fs::read(own.join(FILE)) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            json!({"version": 1, "editor": {"vimMode": false}})
        }
        read => serde_json::from_slice(&read?).ok().filter(Value::is_object).ok_or_else(|| {
            io::Error::other(format!(
                "{} is not a JSON object; correct it",
                own.join(FILE).display()
            ))
        })?,
    };
    let mut denied = settings["permissions"]["deny"].as_array().cloned().unwrap_or_default();
    let ours = config.gate(host).with_gate(config.mode, denials).map_err(io::Error::other)?;
    denied.extend(ours.into_iter().map(Value::from));
    settings["approvalMode"] = "allowlist".into();
    settings["permissions"] = json!({"allow": [], "deny": denied});
    fs::write(folder.path().join(FILE), settings.to_string())?;
    Ok(folder)
}

/// Cursor's rules for the files that `gate` denies or asks about.
fn denials(gate: &Gate) -> Vec<String> {
    let [mut reads, mut writes] = [false, true].map(paths::sensitive_globs);
    for path in &gate.limits.forbidden {
        // A worktree can be inside Annals' home. Then only the files directly in that folder are
        // denied.
        let within = if paths::is_within(gate.folder, path) { "*" } else { "**" };
        for globs in [&mut reads, &mut writes] {
            globs.extend([path.clone(), format!("{path}/{within}")]);
        }
    }
    for restriction in gate.restrictions() {
        let pattern = restriction.pattern;
        let glob = if paths::is_absolute(&pattern) { pattern } else { format!("**/{pattern}") };
        let deeper = glob.ends_with('*').then(|| format!("{glob}/**"));
        match restriction.access {
            Access::Read => reads.extend(deeper.into_iter().chain([glob])),
            Access::Write => writes.extend(deeper.into_iter().chain([glob])),
            Access::List => {}
        }
    }
    if !gate.mode.changes_files() || gate.limits.rights.read_only {
        writes = vec!["**".into()];
    }
    let holds_workspace = |glob: &String| {
        let folder = glob.strip_prefix("**").and_then(|it| it.strip_suffix("**"));
        folder.is_some_and(|it| !it.is_empty() && format!("{}/", gate.folder).contains(it))
    };
    let rules = |tool, globs: Vec<String>| {
        let globs = globs.into_iter().filter(|glob| !holds_workspace(glob));
        Vec::from_iter(globs.map(|glob| format!("{tool}({glob})")))
    };
    [rules("Read", reads), rules("Write", writes)].concat()
}
