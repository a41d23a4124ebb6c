//! What kind of machine this is, and whether the downloadable builds run on it.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;

use super::binaries;

/// What the builds were linked against: Debian 12's and Alpine 3.19's.
const OLDEST_GLIBC: &str = "2.36";
const OLDEST_MUSL: &str = "1.2.4";

const GLIBC_LOADERS: [&str; 2] = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"];

/// The contents of `/etc/os-release`.
pub(super) struct OsRelease(pub(super) String);

impl OsRelease {
    pub(super) fn read() -> Self {
        Self(fs::read_to_string("/etc/os-release").unwrap_or_default())
    }

    /// Empty if the file does not have it.
    pub(super) fn field(&self, name: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_default().trim().trim_matches(['"', '\''])
    }
}

/// The machine's C library, which may differ from the one that Annals was built with. A version is
/// empty if it is not known.
pub(super) enum Platform {
    MacOs,
    Glibc(String),
    Musl(String),
    /// Ordinary Linux programs do not start on it.
    NoLoader,
}

impl Platform {
    pub(super) fn detect() -> Self {
        if OS == "macos" {
            return Self::MacOs;
        }
        // It has a loader that only prints an error.
        if OsRelease::read().field("ID") == "nixos" {
            return Self::NoLoader;
        }
        // Either system can have the other's loader too, so this is asked first.
        if let Some(version) = version_from("getconf", &["GNU_LIBC_VERSION"], "glibc ") {
            return Self::Glibc(version);
        }
        let musl = format!("/lib/ld-musl-{ARCH}.so.1");
        if Path::new(&musl).exists() {
            Self::Musl(version_from(&musl, &[], "Version ").unwrap_or_default())
        } else if GLIBC_LOADERS.iter().any(|loader| Path::new(loader).exists()) {
            Self::Glibc(String::new())
        } else {
            Self::NoLoader
        }
    }

    /// The target triple in an archive's name.
    pub(super) fn target(&self) -> String {
        match self {
            Self::MacOs => format!("{ARCH}-apple-darwin"),
            Self::Glibc(_) | Self::NoLoader => format!("{ARCH}-unknown-{OS}-gnu"),
            Self::Musl(_) => format!("{ARCH}-unknown-{OS}-musl"),
        }
    }

    /// Why the builds would not run here, if that is known.
    pub(super) fn obstacle(&self) -> Option<String> {
        let (library, found, oldest) = match self {
            Self::MacOs => return None,
            Self::NoLoader => return Some("the builds do not run on this kind of Linux".into()),
            Self::Glibc(found) => ("glibc", found, OLDEST_GLIBC),
            Self::Musl(found) => ("musl", found, OLDEST_MUSL),
        };
        let numbers = |it: &str| Vec::from_iter(it.split('.').map_while(binaries::leading_number));
        (!found.is_empty() && numbers(found) < numbers(oldest))
            .then(|| format!("the builds need {library} {oldest}, and this system has {found}"))
    }
}

/// The rest of the line that `program` prints with `prefix`.
fn version_from(program: &str, arguments: &[&str], prefix: &str) -> Option<String> {
    let output = binaries::command(program.as_ref()).args(arguments).output().ok()?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).ok()?;
    printed.lines().find_map(|line| line.strip_prefix(prefix)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::Platform::*;

    #[test]
    fn only_a_library_that_is_known_to_be_older_is_an_obstacle() {
        for version in ["2.36", "2.100", "2.41.9000", "3.0", ""] {
            assert_eq!(Glibc(version.into()).obstacle(), None, "{version}");
        }
        assert_eq!(Musl("1.2.4_git20230717".into()).obstacle(), None);
        let old = [Glibc("2.35".into()), Glibc("2.4".into()), Musl("1.2.3".into()), NoLoader];
        assert_eq!(
            old.map(|platform| platform.obstacle().unwrap_or_default()),
            [
                "the builds need glibc 2.36, and this system has 2.35",
                "the builds need glibc 2.36, and this system has 2.4",
                "the builds need musl 1.2.4, and this system has 1.2.3",
                "the builds do not run on this kind of Linux",
            ]
        );
    }
}
