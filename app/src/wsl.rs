//! The Windows side of a machine on which Annals runs under WSL.

use std::{
    io::{Read, Seek},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use annals_config::{Paths, state_file};
use annals_domain::Timestamp;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::{environment, service::program, variable};

const PROFILE_FILE: &str = "windows-profile.json";
/// Starting a Windows program is slow, so its answer is kept for this long, and so is its failure.
const ASK_EVERY: TimeDelta = TimeDelta::days(1);
/// When WSL's link to Windows is broken, a Windows program hangs.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct KnownProfile {
    folder: Option<PathBuf>,
    asked_at: Timestamp,
}

/// Whether this process was started from a WSL shell. A container or a service was not.
pub fn is_wsl() -> bool {
    variable("WSL_DISTRO_NAME").is_some()
}

/// The profile folder of the Windows user who is running WSL. Only Windows can say which that is.
/// The service cannot ask, and uses the answer that a command last got.
pub(crate) fn profile() -> Option<PathBuf> {
    let paths = Paths::from_env().ok()?;
    let (file, now) = (paths.home().join(PROFILE_FILE), Utc::now());
    let known = state_file::read::<KnownProfile>(&file);
    let is_current = known.as_ref().is_some_and(|it| (now - it.asked_at).abs() < ASK_EVERY);
    let mut folder = known.and_then(|it| it.folder);
    if !is_current && is_wsl() {
        folder = ask_for_profile().or(folder);
        let known = KnownProfile { folder: folder.clone(), asked_at: now };
        if let Err(error) = paths.create().and_then(|()| state_file::write(&file, &known)) {
            tracing::warn!(%error, "cannot note where the Windows profile is");
        }
    }
    folder
}

fn ask_for_profile() -> Option<PathBuf> {
    let cmd = windows_program("", "cmd.exe")?;
    // `/d` skips the user's start-up script, and `/u` prints UTF-16 whatever the code page is.
    let mut command = Command::new(&cmd);
    command.args(["/d", "/u", "/c", "set", "USERPROFILE"]).current_dir(cmd.parent()?);
    let bytes = output_of(command)?;
    let units = Vec::from_iter(bytes.as_chunks().0.iter().map(|it| u16::from_le_bytes(*it)));
    let text = String::from_utf16(&units).ok()?;
    linux_path(text.lines().find_map(|line| line.strip_prefix("USERPROFILE="))?)
}

/// A command that opens `url` in the browser of Windows, if this is WSL.
pub fn browser(url: &str) -> Option<Command> {
    let shell =
        is_wsl().then(|| windows_program(r"WindowsPowerShell\v1.0\", "powershell.exe"))??;
    let mut command = Command::new(shell);
    // In a variable, the address cannot be taken for script. `WSLENV` passes it to Windows.
    command.args(["-NoProfile", "-NonInteractive", "-Command", "Start-Process $env:ANNALS_URL"]);
    command.env("ANNALS_URL", url).env("WSLENV", "ANNALS_URL");
    Some(command)
}

/// A program in `folder` of `System32`. Many people keep Windows' folders off their `PATH`.
fn windows_program(folder: &str, name: &str) -> Option<PathBuf> {
    let usual = || linux_path(&format!(r"C:\Windows\System32\{folder}{name}"));
    program::on_path(name, &environment()).or_else(|| usual().filter(|it| it.is_file()))
}

fn linux_path(windows_path: &str) -> Option<PathBuf> {
    let mut command = Command::new(program::on_path("wslpath", &environment())?);
    command.args(["-u", windows_path]);
    let path = String::from_utf8(output_of(command)?).ok()?;
    Some(Path::new(path.trim_end_matches('\n'))).filter(|it| it.is_absolute()).map(Into::into)
}

fn output_of(mut command: Command) -> Option<Vec<u8>> {
    // Not a pipe, which WSL's own processes could keep open.
    let mut output = tempfile::tempfile().ok()?;
    command.stdin(Stdio::null()).stdout(output.try_clone().ok()?).stderr(Stdio::null());
    let (mut child, started) = (command.spawn().ok()?, Instant::now());
    while child.try_wait().ok()?.is_none() && started.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(5));
    }
    let _ = child.kill();
    child.wait().ok().filter(|it| it.success())?;
    let mut bytes = Vec::new();
    output.rewind().and_then(|()| output.read_to_end(&mut bytes)).ok().map(|_| bytes)
}
