//! Two layers of Landlock: one around the broker and the command, and a tighter one within it.

use std::{
    fs, io,
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};

use crate::sandbox::{Sandbox, folders::FolderAccess};

/// Before this version (Linux 6.2), any file could be truncated.
pub(super) const OLDEST: i32 = 3;
/// From this version (Linux 6.12), Landlock restricts signals.
pub(super) const SCOPES: i32 = 6;
const NEWEST: i32 = 9;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx"];

/// The newest Landlock version that this kernel fully supports.
pub(super) fn version() -> i32 {
    let has = |version: &i32| {
        let abi = ABI::from(*version);
        let ruleset = strict().handle_access(AccessFs::from_all(abi));
        ruleset.is_ok_and(|it| *version < SCOPES || it.scope(Scope::from_all(abi)).is_ok())
    };
    (1..=NEWEST).rev().find(has).unwrap_or(0)
}

/// Restricts this thread and its children to what the broker may do for the command.
pub(super) fn confine_broker(Sandbox { folders, landlock, .. }: &Sandbox) -> io::Result<()> {
    let abi = ABI::from(*landlock);
    // The broker itself decides which sockets are reached.
    let handled = AccessFs::from_all(abi) & !AccessFs::ResolveUnix;
    let (read, write) = (AccessFs::from_read(abi), writing(handled));
    let ruleset = strict().handle_access(handled).map_err(io::Error::other)?;
    let grants = [
        (&[PathBuf::from("/")][..], read),
        (&folders.opened, read),
        (&folders.guarded, write),
        (&folders.free, write),
        (&DEVICES.map(PathBuf::from), write),
        // Some calls return their results in the caller's memory.
        (&[PathBuf::from("/proc")], AccessFs::WriteFile.into()),
    ];
    restrict(ruleset, folders, abi, &grants)
}

/// Restricts this thread further, so that only the broker can change a guarded folder.
pub(super) fn confine_command(Sandbox { folders, landlock, .. }: &Sandbox) -> io::Result<()> {
    let abi = ABI::from(*landlock);
    let handled = AccessFs::from_write(abi);
    let write = writing(handled) & !AccessFs::ResolveUnix;
    let mut ruleset = strict().handle_access(handled).map_err(io::Error::other)?;
    if *landlock >= SCOPES {
        ruleset = ruleset.scope(Scope::from_all(abi)).map_err(io::Error::other)?;
    }
    let grants = [
        (&folders.free[..], write),
        (&DEVICES.map(PathBuf::from), write),
        (&folders.guarded, AccessFs::MakeSock.into()),
    ];
    restrict(ruleset, folders, abi, &grants)
}

/// Fails rather than enforce less than it is asked to.
fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// Write access without the right to create device files, through which root could read the whole
/// disk.
fn writing(handled: BitFlags<AccessFs>) -> BitFlags<AccessFs> {
    handled & !(AccessFs::MakeBlock | AccessFs::MakeChar)
}

fn restrict(
    ruleset: Ruleset,
    folders: &FolderAccess,
    abi: ABI,
    grants: &[(&[PathBuf], BitFlags<AccessFs>)],
) -> io::Result<()> {
    let mut rules = Rules { ruleset: ruleset.create().map_err(io::Error::other)?, folders, abi };
    for (paths, access) in grants {
        paths.iter().try_for_each(|path| rules.grant(path, *access))?;
    }
    rules.ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

struct Rules<'a> {
    ruleset: RulesetCreated,
    folders: &'a FolderAccess,
    abi: ABI,
}

impl Rules<'_> {
    /// Landlock only allows, so a folder that holds a closed path is granted entry by entry.
    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        let FolderAccess { forbidden, hidden, opened, .. } = self.folders;
        let closed = || forbidden.iter().chain(hidden);
        let is_opened = |folder: &Path| {
            opened.iter().any(|it| it.starts_with(folder) && it != folder && path.starts_with(it))
        };
        if closed().any(|folder| path.starts_with(folder) && !is_opened(folder)) {
            return Ok(());
        }
        if path != Path::new("/dev") && !closed().any(|inner| inner.starts_with(path)) {
            return self.allow(path, access);
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        let mut entries =
            entries.filter(|it| !it.file_type().is_ok_and(|kind| kind.is_block_device()));
        entries.try_for_each(|entry| self.grant(&entry.path(), access))?;
        // Listing a folder also shows the names in a closed folder within it, but not their
        // contents. That is accepted for forbidden names only in a workspace, which builds must be
        // able to list.
        let is_workspace = opened.iter().any(|root| path.starts_with(root));
        if is_workspace || !forbidden.iter().any(|inner| inner.starts_with(path)) {
            self.allow(path, access & AccessFs::ReadDir)?;
        }
        Ok(())
    }

    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(file) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
        let access = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
            // The link's target has its own rule, or none.
            FileType::Symlink => return Ok(()),
            FileType::Directory => access,
            _ => access & AccessFs::from_file(self.abi),
        };
        if !access.is_empty() {
            (&mut self.ruleset)
                .add_rule(PathBeneath::new(file, access))
                .map_err(io::Error::other)?;
        }
        Ok(())
    }
}
