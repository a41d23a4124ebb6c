//! Where a command may read and write.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use annals_domain::credentials::{self, Store};
use annals_sources::Environment;
use serde::{Deserialize, Serialize};

use super::{
    paths::{is_within, places},
    request::SandboxRequest,
};

/// Each program's cache. It is created if a command names the program. None holds programs on
/// `PATH`.
const CACHES: [(&str, &str); 16] = [
    ("cargo", ".cargo/registry"),
    ("cargo", ".cargo/git"),
    ("npm", ".npm"),
    ("pnpm", ".local/share/pnpm/store"),
    ("pnpm", ".cache/pnpm"),
    ("yarn", ".cache/yarn"),
    ("bun", ".bun/install/cache"),
    ("deno", ".cache/deno"),
    ("pip", ".cache/pip"),
    ("uv", ".cache/uv"),
    ("poetry", ".cache/pypoetry"),
    ("go", ".cache/go-build"),
    ("go", "go/pkg"),
    ("mvn", ".m2/repository"),
    ("gradle", ".gradle/caches"),
    ("ccache", ".cache/ccache"),
];
/// The caches that macOS keeps elsewhere.
const MACOS_CACHES: [(&str, &str); 8] = [
    (".local/share/pnpm/store", "Library/pnpm/store"),
    (".cache/pnpm", "Library/Caches/pnpm"),
    (".cache/yarn", "Library/Caches/Yarn"),
    (".cache/deno", "Library/Caches/deno"),
    (".cache/pip", "Library/Caches/pip"),
    (".cache/pypoetry", "Library/Caches/pypoetry"),
    (".cache/go-build", "Library/Caches/go-build"),
    (".cache/ccache", "Library/Caches/ccache"),
];
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

/// The folders that a command may read and write. It may read whatever is not forbidden or hidden.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FolderAccess {
    /// Its working folders. It may connect to sockets there.
    pub own: Vec<PathBuf>,
    /// Its private temporary folder.
    pub scratch: PathBuf,
    /// Where it may write whatever is not protected: `own`, and any temporary folder around that.
    pub guarded: Vec<PathBuf>,
    /// Where it may write anything.
    pub free: Vec<PathBuf>,
    pub forbidden: Vec<PathBuf>,
    /// Credential stores.
    pub hidden: Vec<PathBuf>,
    /// Hidden files that appear not to exist.
    pub absent: Vec<PathBuf>,
    /// What it may read even within a forbidden or hidden folder.
    pub opened: Vec<PathBuf>,
    /// Sockets elsewhere that it may reach.
    pub sockets: Vec<PathBuf>,
    /// Whether it may use the keychain of macOS.
    pub has_keychain: bool,
}

impl FolderAccess {
    pub fn new(request: &SandboxRequest) -> Self {
        let SandboxRequest { limits, environment, grants, scratch, writable: own, .. } = request;
        let mut forbidden = Vec::from_iter(limits.forbidden.iter().map(PathBuf::from));
        // A forbidden path in a workspace restricts the folders above it, so drop one that does not
        // exist.
        forbidden.retain(|it| it.exists() || !own.iter().any(|folder| it.starts_with(folder)));
        let mut opened = Vec::from_iter(
            limits.workspace.iter().filter(|it| !limits.forbids(it)).map(PathBuf::from),
        );
        let approved = grants.reads.iter().filter(|it| !limits.forbids(&it.to_string_lossy()));
        let (approved, mut hidden) = (Vec::from_iter(approved.cloned()), Vec::new());
        for store in credentials::stores() {
            let is_granted = grants.programs.iter().any(|program| store.is_for(program));
            for path in existing(store, environment) {
                if !is_granted && !approved.contains(&path) {
                    hidden.push(path);
                } else if store.path == ".ssh" && limits.rights.forbidden.is_empty() {
                    // `~/.ssh` is forbidden to every agent by default, but an approved push over
                    // SSH needs it.
                    forbidden.retain(|it| *it != path);
                }
            }
        }
        let is_outside = |path: &PathBuf| !is_within(path, own) && !approved.contains(path);
        hidden.extend(secret_files(environment).filter(is_outside));

        // Write access to a folder covers everything in it, including a read-only workspace.
        let holds_more = |folder: &Path| {
            let mut closed = forbidden.iter().chain(&hidden).chain(&opened);
            closed.any(|it| it.starts_with(folder) && !own.contains(it))
        };
        let shared = shared(request).filter(|it| !holds_more(it));
        let shared = shared.filter(|it| !own.iter().any(|folder| it.starts_with(folder)));
        let (mut guarded, mut free): (Vec<_>, Vec<_>) =
            shared.partition(|it| own.iter().any(|folder| folder.starts_with(it)));
        guarded.extend(own.iter().cloned());
        free.push(scratch.clone());

        opened.extend(limits.readable.iter().filter(|it| limits.forbids(it)).map(PathBuf::from));
        opened.extend(approved.into_iter().filter(|it| is_within(it, &hidden)));
        // Yarn 1 reads the `.npmrc` of every folder above it, and stops at one that it cannot read.
        let uses_yarn = request.line.contains("yarn") || request.root.join("yarn.lock").exists();
        let mut absent = Vec::from_iter(
            environment.home.iter().flat_map(|it| it.canonicalize()).map(|it| it.join(".npmrc")),
        );
        absent.retain(|it| uses_yarn && it.canonicalize().is_ok_and(|real| hidden.contains(&real)));
        let sockets = grants.sockets(environment);
        Self {
            own: own.clone(),
            scratch: scratch.clone(),
            guarded,
            free,
            forbidden,
            hidden,
            absent,
            opened,
            sockets,
            has_keychain: grants.has_keyring(),
        }
    }

    /// Whether a change at `path` must go through the broker.
    pub fn is_guarded(&self, path: &Path) -> bool {
        // The guard's own memory is under /proc.
        is_within(path, &self.guarded) && !is_within(path, &self.free) && !path.starts_with("/proc")
    }
}

/// The real paths of `store`. A file in it may be a link, for example into a dotfiles repository.
fn existing(store: Store, environment: &Environment) -> Vec<PathBuf> {
    let places = places(store.path, environment).into_iter().filter(|it| it.exists());
    let with_links = places.flat_map(|place| {
        let entries = fs::read_dir(&place).into_iter().flatten().flatten();
        let links = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.map(|it| it.path()).filter(|it| it.is_file()).chain([place])
    });
    let holds_one = |path: &PathBuf| {
        !store.is_settings || fs::read_to_string(path).is_ok_and(|it| credentials::is_in(&it))
    };
    let real = with_links.filter_map(|it| it.canonicalize().ok());
    real.filter(|it| it.is_file() || it.is_dir()).filter(holds_one).collect()
}

/// The files at the top of the home folder whose names say that they hold secrets, such as `.env`.
fn secret_files(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let entries = environment.home.iter().flat_map(fs::read_dir).flatten().flatten();
    let named = entries.filter(|it| {
        let name = format!("/{}", it.file_name().display());
        annals_domain::paths::holds_secrets(&name) && !credentials::is_store(&name)
    });
    // Downloads may need a company's public certificate.
    let is_certificate = |path: &Path| {
        path.extension().is_some_and(|it| it == "pem")
            && fs::read_to_string(path).is_ok_and(|it| !it.contains("PRIVATE KEY"))
    };
    let real = named.filter_map(|it| it.path().canonicalize().ok());
    real.filter(move |it| it.is_file() && !is_certificate(it))
}

/// The caches and temporary folders that exist.
fn shared(
    SandboxRequest { environment, line, .. }: &SandboxRequest,
) -> impl Iterator<Item = PathBuf> {
    let words = Vec::from_iter(line.split(|c: char| !c.is_ascii_alphabetic()));
    let caches = CACHES.iter().filter_map(move |(program, folder)| {
        let moved = MACOS_CACHES.iter().find(|it| cfg!(target_os = "macos") && it.0 == *folder);
        let folder = places(moved.map_or(folder, |it| it.1), environment).into_iter().next()?;
        if words.contains(program) {
            let _ = fs::create_dir_all(&folder);
        }
        Some(folder)
    });
    let target =
        environment.variables.get("CARGO_TARGET_DIR").and_then(|it| environment.expand(it));
    caches.chain(target).filter_map(|it| it.canonicalize().ok()).chain(temporary_folders())
}

/// The real paths of the temporary folders that all programs share.
pub(super) fn temporary_folders() -> impl Iterator<Item = PathBuf> {
    // Apple's programs, such as `mktemp`, use the user's own folder whatever `TMPDIR` says.
    let of_user =
        cfg!(target_os = "macos").then(env::temp_dir).and_then(|it| it.canonicalize().ok());
    let usual = TEMPORARY.iter().filter_map(|it| Path::new(it).canonicalize().ok());
    usual.chain(of_user.filter(|it| it.starts_with("/private/var/folders")))
}
