//! The sandbox on Linux.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::{
    fs::{FileType, Mode, OFlags},
    thread::{CapabilitySet, capabilities, set_capabilities},
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Sandbox;

const NEWEST: ABI = ABI::V9;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/ptmx"];

/// Before Linux 6.2, any file could be emptied.
pub(super) fn is_available() -> bool {
    governs(AccessFs::Truncate)
}

fn governs(access: AccessFs) -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(access).is_ok()
}

/// Binds this thread, and all that it starts.
pub(super) fn confine(sandbox: &Sandbox) -> io::Result<()> {
    let (all, read) = (AccessFs::from_all(NEWEST), AccessFs::from_read(NEWEST));
    let ruleset =
        Ruleset::default().handle_access(all).and_then(|it| it.scope(Scope::from_all(NEWEST)));
    let ruleset = ruleset.and_then(Ruleset::create).map_err(io::Error::other)?;
    let mut rules = Rules { ruleset, sandbox };
    // A device file of its own making would show root the whole disk.
    let write = all & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    let devices = DEVICES.map(PathBuf::from);
    let grants = [
        (&[PathBuf::from("/")][..], read),
        (&sandbox.opened, read),
        (&sandbox.own, write),
        (&sandbox.shared, write & !AccessFs::ResolveUnix),
        (&devices, write),
    ];
    for (paths, access) in grants {
        paths.iter().try_for_each(|path| rules.grant(path, access))?;
    }
    if rules.ruleset.restrict_self().map_err(io::Error::other)?.ruleset
        == RulesetStatus::NotEnforced
    {
        return Err(io::Error::other("the kernel did not enforce the sandbox"));
    }
    give_up_privileges()?;
    if governs(AccessFs::ResolveUnix) {
        Ok(())
    } else {
        refuse_local_sockets().map_err(io::Error::other)
    }
}

/// Root's other powers would get round Landlock, as by reading another process's environment.
fn give_up_privileges() -> io::Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::FSETID
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = capabilities(None)?;
    (sets.effective, sets.permitted, sets.inheritable) =
        (sets.effective & kept, sets.permitted & kept, sets.inheritable & kept);
    Ok(set_capabilities(None, sets)?)
}

struct Rules<'a> {
    ruleset: RulesetCreated,
    sandbox: &'a Sandbox,
}

impl Rules<'_> {
    /// Landlock only allows, so a folder that holds a forbidden path is granted entry by entry.
    fn grant(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        let Sandbox { forbidden, opened, .. } = self.sandbox;
        let is_opened = |folder: &Path| {
            opened.iter().any(|it| it.starts_with(folder) && it != folder && path.starts_with(it))
        };
        if forbidden.iter().any(|folder| path.starts_with(folder) && !is_opened(folder)) {
            return Ok(());
        }
        let is_dev = path == Path::new("/dev");
        if is_dev || forbidden.iter().any(|inner| inner.starts_with(path)) {
            use std::os::unix::fs::FileTypeExt;
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            let mut entries =
                entries.filter(|it| !it.file_type().is_ok_and(|kind| kind.is_block_device()));
            entries.try_for_each(|entry| self.grant(&entry.path(), access))?;
            // No build works where it cannot list its own folder. That shows the names in a
            // forbidden folder within it, and nothing of their contents.
            let is_workspace = opened.iter().any(|root| path.starts_with(root));
            return if is_workspace { self.allow(path, AccessFs::ReadDir.into()) } else { Ok(()) };
        }
        self.allow(path, access)
    }

    fn allow(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(file) = rustix::fs::open(
            path,
            OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        ) else {
            return Ok(());
        };
        let access = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
            // Where it leads has its own rule, or none.
            FileType::Symlink => return Ok(()),
            FileType::Directory => access,
            _ => access & AccessFs::from_file(NEWEST),
        };
        (&mut self.ruleset)
            .add_rule(PathBeneath::new(file, access))
            .map(drop)
            .map_err(io::Error::other)
    }
}

/// An older kernel cannot tell one socket from another, and the database listens on one.
fn refuse_local_sockets() -> Result<(), seccompiler::Error> {
    let first_is = |value: i32| {
        SeccompCondition::new(
            0,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::Eq,
            value.cast_unsigned().into(),
        )
    };
    let rules = [
        (libc::SYS_socket, vec![SeccompRule::new(vec![first_is(libc::AF_UNIX)?])?]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    let refusal = SeccompAction::Errno(libc::EACCES.cast_unsigned());
    let filter = SeccompFilter::new(
        rules.into(),
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    #[test]
    fn the_fallback_refuses_local_sockets_but_not_pairs() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _listener = UnixListener::bind(&path).unwrap();
        let confined = std::thread::spawn(move || {
            let before = UnixStream::connect(&path).is_ok();
            super::refuse_local_sockets().unwrap();
            (before, UnixStream::connect(&path).is_ok(), UnixStream::pair().is_ok())
        });
        assert_eq!(confined.join().unwrap(), (true, false, true));
    }
}
