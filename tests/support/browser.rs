//! A stand-in for the desktop's browser.

use std::{env, fs, os::unix::fs::PermissionsExt};

use super::Home;

impl Home {
    /// Puts an opener first on `PATH` that only notes its address.
    pub(super) fn fake_browser(&mut self) {
        let opener = if cfg!(target_os = "macos") { "bin/open" } else { "bin/xdg-open" };
        self.write(opener, "#!/bin/sh\necho \"$1\" > \"$HOME/opened\"\n");
        fs::set_permissions(self.path(opener), fs::Permissions::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", self.path("bin"), env::var("PATH").unwrap());
        self.set("PATH", path);
    }

    /// Waits for the browser to be opened, and gives its address.
    pub fn opened(&self) -> String {
        let read = || fs::read_to_string(self.path("opened")).unwrap_or_default();
        super::eventually("the browser is opened", || read().ends_with('\n'));
        read().trim().into()
    }
}
