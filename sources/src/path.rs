//! Helpers for paths from any operating system, and for the small files beside a source.

use std::path::Path;

use crate::{Context, Files, json};

/// The file's name, without any `.zst`.
pub(crate) fn file_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy();
    Some(name.strip_suffix(".zst").unwrap_or(&name).to_owned())
}

/// The name of a file of JSON lines, compressed or not.
pub(crate) fn jsonl_name(path: &Path) -> Option<String> {
    file_name(path).filter(|name| name.to_ascii_lowercase().ends_with(".jsonl"))
}

/// The context of a file that is `depth` levels below a `workspaceStorage/<hash>` folder.
pub(crate) fn workspace_context(path: &Path, depth: usize, files: &dyn Files) -> Context {
    let folder = path.ancestors().nth(depth).and_then(|storage| workspace_folder(storage, files));
    Context::from([("folder".into(), folder.unwrap_or_default())])
}

/// The project folder of a `workspaceStorage/<hash>` folder in VS Code or an editor built on it.
fn workspace_folder(storage: &Path, files: &dyn Files) -> Option<String> {
    let workspace = json::embedded(&files.read(&storage.join("workspace.json"))?);
    if let Some(folder) = workspace["folder"].as_str() {
        return Some(of_uri(folder));
    }
    // A workspace of several folders is defined by a file, which is usually in their parent.
    let file = of_uri(workspace["workspace"].as_str()?);
    file.ends_with(".code-workspace").then_some(file.rsplit_once(['/', '\\'])?.0.to_owned())
}

/// The path in a `file:` or `vscode-remote:` URI. A path is returned as it is.
pub(crate) fn of_uri(uri: &str) -> String {
    let Some((scheme, rest)) = uri.split_once("://") else { return uri.into() };
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    match path.as_bytes() {
        [b'/', drive, b':', ..] if drive.is_ascii_alphabetic() => {
            format!("{}{}", drive.to_ascii_uppercase() as char, path[2..].replace('/', "\\"))
        }
        _ if scheme == "file" && !host.is_empty() => format!("//{host}{path}"),
        _ => path.into(),
    }
}

/// Resolves `path` against `folder`. Either may come from another operating system.
pub(crate) fn absolute(folder: &str, path: &str) -> String {
    let is_absolute = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    if is_absolute || folder.is_empty() || path.is_empty() {
        return path.into();
    }
    let (folder, path) = (folder.trim_end_matches(['/', '\\']), path.trim_start_matches("./"));
    if folder.contains('\\') {
        format!("{folder}\\{}", path.replace('/', "\\"))
    } else {
        format!("{folder}/{path}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uris_of_every_system_become_paths() {
        for (uri, path) in [
            ("file:///home/dev/caf%C3%A9%20shop", "/home/dev/café shop"),
            ("file:///c%3A/Users/dev/shop", r"C:\Users\dev\shop"),
            ("file://nas/code/shop", "//nas/code/shop"),
            ("vscode-remote://ssh-remote%2Bbox/srv/shop", "/srv/shop"),
            ("/srv/100%25", "/srv/100%25"),
        ] {
            assert_eq!(of_uri(uri), path);
        }
    }

    #[test]
    fn a_relative_path_takes_the_separators_of_its_folder() {
        assert_eq!(absolute("/shop/", "./src/a.rs"), "/shop/src/a.rs");
        assert_eq!(absolute(r"C:\shop", "src/a.rs"), r"C:\shop\src\a.rs");
        assert_eq!(absolute("/shop", r"D:\a.rs"), r"D:\a.rs");
        assert_eq!(absolute("", "a.rs"), "a.rs");
    }
}
