//! The projects that are kept out of the log.

use std::path::{Path, PathBuf};

/// Folders whose sessions are not imported. This includes their subfolders and worktrees.
#[derive(Clone, Debug, Default)]
pub struct ExcludedProjects {
    folders: Vec<String>,
    digest: String,
}

impl ExcludedProjects {
    /// Excludes `folders`, which need not exist and may be another system's.
    pub fn new(folders: &[PathBuf]) -> Self {
        let given = Vec::from_iter(folders.iter().map(|folder| folder.to_string_lossy()));
        let mut folders = Vec::from_iter(given.iter().flat_map(|folder| spellings(folder)));
        folders.sort();
        folders.dedup();
        let digest = blake3::hash(folders.join("\0").as_bytes()).to_hex();
        Self { digest: if folders.is_empty() { "" } else { &digest[..16] }.into(), folders }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.folders.is_empty()
    }

    /// A digest of the list, which is empty if the list is.
    pub(crate) fn digest(&self) -> &str {
        &self.digest
    }

    /// Whether sessions in `folder` are excluded.
    pub fn cover(&self, folder: &str) -> bool {
        // Some vendors replace a path's separators with dashes, so the real path can only be
        // guessed.
        let words = |path: &str| path.replace(|c: char| !c.is_alphanumeric(), "/");
        let within = |folder: &str, excluded: &str| {
            folder.strip_prefix(excluded).is_some_and(|rest| rest.starts_with('/'))
                || folder == excluded
                || words(folder) == words(excluded) && !Path::new(folder).exists()
        };
        !self.is_empty()
            && spellings(folder).any(|it| self.folders.iter().any(|excluded| within(&it, excluded)))
    }
}

/// Whether `folder` is an absolute path that is not on a network share.
pub(crate) fn is_local(folder: &str) -> bool {
    let is_remote = folder.bytes().take(2).all(|byte| matches!(byte, b'/' | b'\\'));
    Path::new(folder).is_absolute() && !is_remote
}

/// Normalises `folder` for comparison, both as written and with symlinks resolved.
fn spellings(folder: &str) -> impl Iterator<Item = String> + use<> {
    let real = is_local(folder).then(|| Path::new(folder).canonicalize().ok()).flatten();
    let real = real.map(|real| real.to_string_lossy().into_owned());
    let own = Vec::from_iter([folder.to_owned()].into_iter().chain(real));
    let across = Vec::from_iter(own.iter().filter_map(|it| across_wsl(it)));
    own.into_iter().chain(across).map(|folder| {
        let folder = folder.trim_start_matches(r"\\?\");
        let is_case_blind = cfg!(target_os = "macos") || folder.get(1..2) == Some(":");
        let mut parts = Vec::new();
        for part in folder.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")) {
            if part == ".." { _ = parts.pop() } else { parts.push(part) }
        }
        let folder = String::from_iter(parts.into_iter().flat_map(|part| ["/", part]));
        if is_case_blind { folder.to_lowercase() } else { folder }
    })
}

/// What the other side of WSL calls `folder`: `C:/a` for `/mnt/c/a`, and `/a` for `\\wsl$\Ubuntu\a`.
fn across_wsl(folder: &str) -> Option<String> {
    let folder = folder.trim_start_matches(r"\\?\UNC").replace('\\', "/") + "/";
    let (top, rest) = folder.trim_start_matches('/').split_once('/')?;
    let (name, rest) = rest.split_once('/')?;
    match top.to_ascii_lowercase().as_str() {
        "mnt" if name.len() == 1 => Some(format!("{name}:/{rest}")),
        "wsl$" | "wsl.localhost" => Some(format!("/{rest}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_excluded_under_its_name_on_either_side_of_wsl() {
        let folders = ["/mnt/c/Code/shop", r"D:\blog", "/home/ada/diary"];
        let exclusions = ExcludedProjects::new(&folders.map(PathBuf::from));
        for (folder, expected) in [
            (r"C:\code\Shop\api", true),
            ("/mnt/d/Blog", true),
            (r"\\wsl.localhost\Ubuntu\home\ada\diary", true),
            (r"\\wsl$\Ubuntu\home\ada\diary\2026", true),
            (r"D:\code\shop", false),
            (r"\\server\share\home\ada\diary", false),
        ] {
            assert_eq!(exclusions.cover(folder), expected, "{folder}");
        }
    }

    #[test]
    fn a_folder_covers_what_is_in_it_however_that_is_spelt() {
        let exclusions = ExcludedProjects::new(&["/no/such_shop/".into(), r"C:\Code\Shop".into()]);
        for folder in
            ["/no/such_shop", "/no//x/../such_shop/api", "/no/such/shop", "c:/code/shop/a"]
        {
            assert!(exclusions.cover(folder), "{folder}");
        }
        for folder in ["/no/such_shop-2", "/no", "/no/such_shop/../blog", r"C:\Code\Shopping"] {
            assert!(!exclusions.cover(folder), "{folder}");
        }
    }
}
