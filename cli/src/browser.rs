//! The user's web browser.

use std::{
    io,
    process::{Command, Stdio},
    thread,
};

use annals_app::{variable, wsl};

/// Whether a browser on this machine is likely to be in front of the user.
pub(crate) fn is_available() -> bool {
    let has_display = !cfg!(target_os = "linux")
        || wsl::is_wsl()
        || variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some();
    has_display && variable("SSH_CONNECTION").is_none()
}

/// Opens `url`, and does not wait for the browser.
pub(crate) fn open(url: &str) -> io::Result<()> {
    // On `PATH` as on Linux, so that the user can put another opener first.
    let of_macos = cfg!(target_os = "macos").then(|| {
        let mut command = Command::new("open");
        command.arg(url);
        command
    });
    let started = of_macos.or_else(|| wsl::browser(url)).and_then(|mut opener| {
        opener.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    });
    match started {
        Some(mut opener) => thread::Builder::new().spawn(move || opener.wait()).map(drop),
        None => open::that_detached(url),
    }
}
