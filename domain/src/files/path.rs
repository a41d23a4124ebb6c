//! Recorded paths. They may be from another machine, so they are text and not `Path`s.

/// Whether `path` starts at a root, on any system.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

/// `path`, taken from `folder` if it is relative, with `/` between parts and no `.` or `..`.
pub fn resolve(folder: &str, path: &str) -> String {
    let folder = if is_absolute(path) { "" } else { folder };
    let mut parts = Vec::new();
    for part in [folder, path].into_iter().flat_map(|path| path.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let is_rooted = if folder.is_empty() { path } else { folder }.starts_with(['/', '\\']);
    format!("{}{}", if is_rooted { "/" } else { "" }, parts.join("/"))
}

/// The last part of `path`.
pub fn name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// `path` from `folder`, if it is inside. Both are resolved.
pub fn within<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/'))?.strip_prefix('/')
}

/// The folder from which `relative` leads to `path`, if there is one. Both are resolved.
pub fn above<'a>(path: &'a str, relative: &str) -> Option<&'a str> {
    path.strip_suffix(relative)?.strip_suffix('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_resolves_alike() {
        for path in ["src/a.rs", "./src//a.rs", "../shop/src/a.rs", "/dev/shop/src/x/../a.rs"] {
            assert_eq!(resolve("/dev/shop", path), "/dev/shop/src/a.rs");
        }
        assert_eq!(resolve(r"C:\dev", r"src\a.rs"), "C:/dev/src/a.rs");
        assert_eq!(resolve("/dev", r"D:\a.rs"), "D:/a.rs");
        assert_eq!(resolve("", "../../a.rs"), "../../a.rs");
    }

    #[test]
    fn paths_are_compared_by_whole_parts() {
        assert_eq!(within("/dev/shop", "/dev/shop/a.rs"), Some("a.rs"));
        assert_eq!(within("/dev/shop", "/dev/shop2/a.rs"), None);
        assert_eq!(above("/dev/shop/src/a.rs", "src/a.rs"), Some("/dev/shop"));
        assert_eq!(above("/dev/shop/data.rs", "a.rs"), None);
    }
}
