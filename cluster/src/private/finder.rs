//! Finds PostgreSQL's programs on this machine, or downloads them.

use std::{
    cmp::Reverse,
    collections::HashSet,
    env, fs,
    path::{Path, PathBuf},
};

use super::{
    account::ServerAccount,
    binaries::{Binaries, command, leading_number, real_dir},
    download::{self, Downloader},
    install_hint,
    layout::ServerLayout,
    releases::DEFAULT_MAJOR,
};
use crate::Error;

/// Where packages install each version: the parent directory, the prefix of the version's
/// directory, and the path below it.
const PACKAGE_DIRS: [(&str, &str, &str); 9] = [
    ("/usr/lib/postgresql", "", "bin"),         // Debian, Ubuntu
    ("/usr", "pgsql-", "bin"),                  // postgresql.org's RPMs
    ("/usr/lib", "postgresql", "bin"),          // SUSE
    ("/opt", "pgsql-", "bin"),                  // Arch's postgresql-old-upgrade
    ("/usr/libexec", "postgresql", ""),         // Alpine
    ("/opt/homebrew/opt", "postgresql", "bin"), // Homebrew, Apple silicon
    ("/usr/local/opt", "postgresql", "bin"),    // Homebrew, Intel
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql", "bin"), // Homebrew, Linux
    ("/Applications/Postgres.app/Contents/Versions", "", "bin"), // Postgres.app
];

/// Finds an installed PostgreSQL, or downloads one.
#[derive(Clone)]
pub(super) struct BinaryFinder {
    pub(super) chosen: Option<PathBuf>,
    /// Whether others are looked for if the chosen programs are of the wrong version.
    looks_past_chosen: bool,
    pub(super) use_installed: bool,
    pub(super) downloader: Downloader,
    /// Where a download goes.
    pub(super) downloads: PathBuf,
    /// The home's own downloads, which are elsewhere if it shares another's.
    own_downloads: PathBuf,
    /// The folder of the notes on which programs last ran each major version.
    notes: PathBuf,
}

impl BinaryFinder {
    pub(super) fn new(layout: &ServerLayout) -> Self {
        let downloads = layout.downloads();
        Self {
            notes: layout.root().join("used"),
            chosen: None,
            looks_past_chosen: false,
            use_installed: true,
            downloader: Downloader::default(),
            own_downloads: downloads.clone(),
            downloads,
        }
    }

    /// The user's choice of programs is for the current data, and may not open this.
    pub(super) fn for_older_data(&self) -> Self {
        Self { looks_past_chosen: true, ..self.clone() }
    }

    /// Programs that can open the data of `layout`, downloaded if there are none.
    pub(super) fn provide(
        &self,
        layout: &ServerLayout,
        notice: &dyn Fn(&str),
    ) -> Result<Binaries, Error> {
        let Some(needed) = layout.data_version()? else { return self.provide_any(notice) };
        if let Some(binaries) = self.find(Some(needed))? {
            return Ok(binaries);
        }
        let found = Vec::from_iter(self.candidates()?.map(|binaries| binaries.version));
        self.download(needed, notice).map_err(|reason| Error::VersionMismatch {
            data: layout.data(),
            needed,
            found: if found.is_empty() { "none".to_owned() } else { found.join(", ") },
            reason,
            install: install_hint::command(Some(needed), &self.downloads),
        })
    }

    /// Programs of any supported version, downloaded if there are none.
    pub(super) fn provide_any(&self, notice: &dyn Fn(&str)) -> Result<Binaries, Error> {
        self.find_or_download(None, notice)
    }

    /// Programs of the `major` version, downloaded if there are none.
    pub(super) fn provide_version(
        &self,
        major: u32,
        notice: &dyn Fn(&str),
    ) -> Result<Binaries, Error> {
        self.find_or_download(Some(major), notice)
    }

    /// The best programs on this machine, of the `needed` major version if one is given.
    pub(super) fn find(&self, needed: Option<u32>) -> Result<Option<Binaries>, Error> {
        Ok(self.candidates()?.find(|found| needed.is_none_or(|major| major == found.major)))
    }

    /// The best programs of the highest major version on this machine.
    pub(super) fn newest(&self) -> Result<Option<Binaries>, Error> {
        Ok(self.candidates()?.min_by_key(|found| Reverse(found.major)))
    }

    /// Notes where `binaries` are, since a later command, or the service at login, may have another
    /// `PATH`. Without the note they are only looked for as usual.
    pub(super) fn remember(&self, binaries: &Binaries) {
        let note = self.notes.join(binaries.major.to_string());
        if fs::read_link(&note).ok().as_ref() != Some(&binaries.dir) {
            _ = fs::create_dir_all(&self.notes);
            _ = fs::remove_file(&note);
            _ = std::os::unix::fs::symlink(&binaries.dir, note);
        }
    }

    fn may_search(&self) -> bool {
        self.chosen.is_none() || self.looks_past_chosen
    }

    /// The programs that the server's account can run, best first.
    fn candidates(&self) -> Result<impl Iterator<Item = Binaries>, Error> {
        let account = ServerAccount::for_server()?;
        let chosen = self.chosen.as_ref().map(|dir| inspect_chosen(dir, account)).transpose()?;
        let installed = (self.may_search() && self.use_installed)
            .then(|| installed_dirs().chain(versioned_dirs(&self.notes, "", "")));
        let installed = installed.into_iter().flatten().filter_map(|dir| real_dir(&dir));
        let downloads = self.may_search().then_some([&self.downloads, &self.own_downloads]);
        let downloaded = downloads.into_iter().flatten();
        let mut seen = HashSet::new();
        let dirs = installed
            .filter(move |dir| account.can_reach(dir))
            .chain(downloaded.flat_map(|dir| versioned_dirs(dir, download::PREFIX, "bin")))
            .filter(move |dir| seen.insert(dir.clone()));
        Ok(chosen.into_iter().chain(dirs.filter_map(|dir| Binaries::inspect(&dir).ok())))
    }

    fn find_or_download(
        &self,
        needed: Option<u32>,
        notice: &dyn Fn(&str),
    ) -> Result<Binaries, Error> {
        if let Some(binaries) = self.find(needed)? {
            return Ok(binaries);
        }
        let major = needed.unwrap_or(DEFAULT_MAJOR);
        self.download(major, notice).map_err(|reason| Error::NotInstalled {
            wanted: needed.map_or_else(|| "15 or later".to_owned(), |major| major.to_string()),
            reason,
            install: install_hint::command(needed, &self.downloads),
        })
    }

    fn download(&self, major: u32, notice: &dyn Fn(&str)) -> Result<Binaries, String> {
        match self.chosen.as_ref().filter(|_| !self.may_search()) {
            Some(dir) => Err(format!("Annals was told to use only {}", dir.display())),
            None => self.downloader.install(major, &self.downloads, notice),
        }
    }
}

fn inspect_chosen(dir: &Path, account: ServerAccount) -> Result<Binaries, Error> {
    let unusable = |reason| Error::UnusableBinaries { dir: dir.to_owned(), reason };
    let binaries = Binaries::inspect(dir).map_err(unusable)?;
    if !account.can_reach(&binaries.dir) {
        return Err(unusable("only root can reach them, and PostgreSQL refuses root".to_owned()));
    }
    Ok(binaries)
}

/// Directories that may hold an installation, best first. `pg_config` runs only if it is reached.
fn installed_dirs() -> impl Iterator<Item = PathBuf> {
    let mut path: Vec<PathBuf> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // A relative entry would run whatever lies in the project that the user happens to be in.
    path.retain(|dir| dir.is_absolute());
    let pg_config = path.iter().map(|dir| dir.join("pg_config")).find(|file| file.is_file());
    let configured = pg_config.into_iter().filter_map(|pg_config| {
        let output = command(&pg_config).arg("--bindir").output().ok()?;
        Some(PathBuf::from(String::from_utf8(output.stdout).ok()?.trim_end()))
    });
    let packaged = PACKAGE_DIRS
        .into_iter()
        .flat_map(|(parent, prefix, rest)| versioned_dirs(Path::new(parent), prefix, rest));
    path.into_iter()
        .chain(configured.filter(|dir| dir.is_absolute()))
        .chain(packaged)
        .chain(["/usr/bin", "/usr/local/pgsql/bin"].map(PathBuf::from))
}

/// `parent/prefix*/rest`, newest version first.
fn versioned_dirs(parent: &Path, prefix: &str, rest: &str) -> Vec<PathBuf> {
    let versioned = |entry: fs::DirEntry| {
        let name = entry.file_name();
        let version = name.to_str()?.strip_prefix(prefix)?.trim_start_matches('@');
        Some((leading_number(version), entry.path().join(rest)))
    };
    let mut dirs: Vec<_> =
        fs::read_dir(parent).into_iter().flatten().flatten().filter_map(versioned).collect();
    dirs.sort();
    dirs.into_iter().rev().map(|(_, dir)| dir).collect()
}
