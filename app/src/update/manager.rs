//! Who put this program where it is. Every package holds the same file, so only its place tells.

use std::{fs, path::Path};

/// The package manager that a copy of Annals belongs to.
pub(crate) struct Manager {
    pub name: &'static str,
    /// What completes "Update it with".
    pub update: &'static str,
    /// If it fetched the copy for one run, into a cache: the command that installs one for good.
    pub install: Option<&'static str>,
}

impl Manager {
    /// `None` for a copy from an archive. `program` is no link.
    pub fn of(program: &Path) -> Option<Self> {
        let is_under = |name: &str| program.iter().any(|part| part == name);
        let prefix = program.ancestors().nth(2)?;
        let has = |name: &str| prefix.join(name).exists();
        let crates = fs::read_to_string(prefix.join(".crates.toml")).unwrap_or_default();
        let (name, update, install) = match () {
            () if is_under("_npx") => ("npx", "`npx annals@latest`", Some("npm install -g annals")),
            () if is_under("node_modules") => ("npm", "`npm install -g annals@latest`", None),
            () if is_under("Cellar") => ("Homebrew", "`brew upgrade annals`", None),
            () if has("uv-receipt.toml") => ("uv", "`uv tool upgrade annals-cli`", None),
            () if has("pyvenv.cfg") && is_in_cache(prefix) => (
                "uvx or pipx",
                "`uvx --from annals-cli@latest annals`",
                Some("uv tool install annals-cli"),
            ),
            () if has("pipx_metadata.json") => ("pipx", "`pipx upgrade annals-cli`", None),
            () if has_wheel(prefix) => ("pip", "`pip install --upgrade annals-cli`", None),
            () if crates.contains("\"annals ") => ("Cargo", "the same `cargo install`", None),
            () if prefix == Path::new("/usr") || prefix.starts_with("/nix/store") => {
                ("the system", "its package manager", None)
            }
            () => return None,
        };
        Some(Self { name, update, install })
    }
}

/// Both uv and pipx mark their caches as the Cache Directory Tagging Specification asks. uv marks
/// every environment too, so the environment's own mark says nothing.
fn is_in_cache(environment: &Path) -> bool {
    environment.ancestors().skip(1).take(2).any(|folder| folder.join("CACHEDIR.TAG").exists())
}

/// Whether pip has a record of the wheel under `prefix`, such as `~/.local`.
fn has_wheel(prefix: &Path) -> bool {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let folders = entries(&prefix.join("lib"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|it| python.path().join(it)));
    let mut packages = folders.flat_map(|folder| entries(&folder));
    packages.any(|it| it.file_name().as_encoded_bytes().starts_with(b"annals_cli-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_package_manager_is_known_by_its_layout() {
        for (prefix, files, expected) in [
            (".local", "lib/python3.12/site-packages/other-1.dist-info/RECORD", None),
            (".local", "lib/python3.12/site-packages/annals_cli-1.dist-info/RECORD", Some("pip")),
            ("homebrew/Cellar/annals/1.0.0", "", Some("Homebrew")),
            ("lib/node_modules/annals/node_modules/annals-linux-x64", "", Some("npm")),
            (".npm/_npx/1f/node_modules/annals-linux-x64", "", Some("npx")),
            ("uv/tools/annals-cli", "pyvenv.cfg CACHEDIR.TAG uv-receipt.toml", Some("uv")),
            ("uv/archive-v0/1f", "pyvenv.cfg ../../CACHEDIR.TAG", Some("uvx or pipx")),
            ("pipx/venvs/annals-cli", "pyvenv.cfg pipx_metadata.json", Some("pipx")),
            (".cargo", ".crates.toml", Some("Cargo")),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let prefix = scratch.path().join(prefix);
            for file in files.split_whitespace().map(|file| prefix.join(file)) {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, "\"annals 0.1.0 (path+file:///annals)\" = [\"annals\"]").unwrap();
            }
            let found = Manager::of(&prefix.join("bin/annals")).map(|it| it.name);
            assert_eq!(found, expected, "{prefix:?}");
        }
    }
}
