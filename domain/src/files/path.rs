//! The parts of recorded paths.

pub use crate::paths::{is_absolute, resolve};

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
    fn paths_are_compared_by_whole_parts() {
        assert_eq!(within("/dev/shop", "/dev/shop/a.rs"), Some("a.rs"));
        assert_eq!(within("/dev/shop", "/dev/shop2/a.rs"), None);
        assert_eq!(above("/dev/shop/src/a.rs", "src/a.rs"), Some("/dev/shop"));
        assert_eq!(above("/dev/shop/data.rs", "a.rs"), None);
    }
}
