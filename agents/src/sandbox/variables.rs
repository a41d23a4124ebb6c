//! Keeps credentials out of a command's environment.

use std::{
    collections::HashMap,
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use annals_domain::credentials;

use super::{
    folders::FolderAccess,
    paths::{is_within, places},
    request::SandboxRequest,
};
use crate::util::disk;

/// npm and pip keep registries and passwords in one file, and ignore it if they cannot read it.
/// Each gets a copy without passwords, through this variable.
const COPIED: [(&str, &[&str]); 2] = [
    ("NPM_CONFIG_USERCONFIG", &[".npmrc"]),
    (
        "PIP_CONFIG_FILE",
        &[".config/pip/pip.conf", ".pip/pip.conf", "Library/Application Support/pip/pip.conf"],
    ),
];

/// Takes out of `variables` the credentials that the command is not granted.
pub(super) fn withhold(
    SandboxRequest { settings, environment, grants, line, scratch, .. }: &SandboxRequest,
    folders: &FolderAccess,
    variables: &mut HashMap<String, OsString>,
) -> io::Result<()> {
    let named = Vec::from_iter(line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let is_granted = |name: &String| {
        settings.sandbox_variables.contains(name)
            || grants.is_approved && named.contains(&name.as_str())
            || grants.programs.iter().any(|program| credentials::is_variable_for(name, program))
            || grants.network && name.to_ascii_lowercase().ends_with("_proxy")
    };
    variables.retain(|name, value| {
        let text = value.to_string_lossy().into_owned();
        if is_granted(name) || !credentials::is_variable(name, &text) {
            return true;
        }
        // Without its registry's address, a package manager would turn to the public one.
        let address = without_logins(&text);
        let is_safe = !credentials::is_variable(name, &address);
        *value = address.into();
        is_safe
    });

    for (variable, files) in COPIED {
        let files = files.iter().filter_map(|file| places(file, environment).into_iter().next());
        let hidden =
            files.filter_map(|it| it.canonicalize().ok()).find(|it| folders.hidden.contains(it));
        if let Some(settings) = hidden.and_then(|file| fs::read_to_string(file).ok()) {
            let copy = scratch.join(variable.to_ascii_lowercase());
            disk::write(&copy, without_credentials(&settings).as_bytes(), None)?;
            variables.remove(&variable.to_ascii_lowercase());
            variables.insert(variable.into(), copy.into());
        }
    }

    // A command that gets the network without approval must not run a program that the agent wrote.
    if grants.network
        && !grants.is_approved
        && let Some(path) = variables.get_mut("PATH")
    {
        let is_safe = |folder: &PathBuf| {
            let is_writable =
                |it: &Path| is_within(it, &folders.guarded) || is_within(it, &folders.free);
            folder.is_absolute()
                && !is_writable(folder)
                && folder.canonicalize().is_ok_and(|it| !is_writable(&it))
        };
        let safe = env::split_paths(path).filter(is_safe).chain(["/usr/bin".into()]);
        *path = env::join_paths(safe).map_err(io::Error::other)?;
    }
    Ok(())
}

fn without_credentials(settings: &str) -> String {
    let is_setting = |line: &&str| {
        let name = line.split_once('=').map(|(name, _)| name.trim());
        let is_other = line.starts_with('[') || line.trim_start().starts_with("http");
        (is_other || name.is_some_and(|name| name != "key" && !name.starts_with(['/', '#', ';'])))
            && !credentials::is_in(line)
    };
    without_logins(settings).lines().filter(is_setting).flat_map(|line| [line, "\n"]).collect()
}

/// `text` with the user name and password removed from each URL.
fn without_logins(text: &str) -> String {
    let mut parts = text.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, part| {
        let authority = part.split(['/', ' ', '\n']).next().unwrap_or_default();
        kept + "://" + &part[authority.rfind('@').map_or(0, |at| at + 1)..]
    })
}
