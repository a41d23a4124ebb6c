//! The folders and rights that bound an agent, whatever its mode.

use annals_domain::{Action, gate::Call, paths, plain_shell};

use super::rights::Rights;

/// What an agent may do whatever its mode. All paths are absolute, with links resolved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// The folders that it works in.
    pub workspace: Vec<String>,
    /// Whether files elsewhere are out of bounds. If not, writing to one needs the user's
    /// permission.
    pub workspace_only: bool,
    /// What it may neither read nor write.
    pub forbidden: Vec<String>,
    /// Folders that may be read wherever they are, such as those of its skills.
    pub readable: Vec<String>,
    /// Folders outside the workspace to which a command may write without permission.
    pub scratch: Vec<String>,
    /// Its own lists of tools and commands.
    pub rights: Rights,
    /// Whether its commands should run in a sandbox, and there is none.
    pub lacks_sandbox: bool,
}

impl Limits {
    pub(super) fn runs_code_unconfined(&self, call: &Call) -> bool {
        self.lacks_sandbox
            && call.action == Action::RunCommand
            && plain_shell::can_run_code(&call.subject)
    }

    /// Whether `path` may be read in spite of the other limits.
    pub fn is_readable_anyway(&self, path: &str) -> bool {
        self.readable.iter().any(|folder| paths::is_within(path, folder))
    }

    /// Whether the content of the file at `path` must be kept from the model and the record.
    pub fn keeps_private(&self, path: &str) -> bool {
        let within =
            self.workspace.iter().find_map(|root| path.strip_prefix(root)?.strip_prefix('/'));
        self.forbids(path) || paths::sensitivity(within.unwrap_or(path)).is_some()
    }

    /// Whether `path` is forbidden. A workspace is exempt even inside a forbidden folder, since the
    /// worktrees that Annals makes are in its own home.
    pub fn forbids(&self, path: &str) -> bool {
        let is_opened = |folder: &str| {
            let mut roots = self.workspace.iter().filter(|root| *root != folder);
            roots.any(|root| paths::is_within(root, folder) && paths::is_within(path, root))
        };
        // A Mac's disk ignores case, and so do Windows' drives, which WSL mounts in /mnt.
        let is_within =
            |folder: &str| match cfg!(target_os = "macos") || folder.starts_with("/mnt/") {
                true => paths::is_within(&path.to_lowercase(), &folder.to_lowercase()),
                false => paths::is_within(path, folder),
            };
        self.forbidden.iter().any(|folder| is_within(folder) && !is_opened(folder))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_forbidden_in_any_case_where_the_disk_ignores_case() {
        let forbidden = vec!["/mnt/c/Vault".into(), "/srv/Vault".into()];
        let limits = Limits { forbidden, ..Limits::default() };
        assert!(limits.forbids("/mnt/c/vAULT/gold"));
        assert_eq!(limits.forbids("/srv/vAULT/gold"), cfg!(target_os = "macos"));
    }
}
