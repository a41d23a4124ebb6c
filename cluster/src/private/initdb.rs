//! Creating the data directory.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::account::ServerAccount;
use super::layout::ServerLayout;
use super::lease::OWNER;
use super::spawn::{self, Inheritance, Lifetime};
use super::{binaries, files, log};
use crate::Error;
use crate::error::IoContext;

/// Keeps the server off the network, with its socket in the usual place, even if someone starts it
/// with `pg_ctl`.
const PRIVATE_SETTINGS: &[u8] = b"listen_addresses = ''\nunix_socket_directories = '.'\n";

/// Creates the data directory atomically and durably. `writers` is the writers' lock.
pub(super) fn run(
    layout: &ServerLayout,
    bin: &Path,
    account: ServerAccount,
    writers: &File,
) -> Result<(), Error> {
    let unfinished = layout.unfinished_data();
    files::remove(&unfinished)?;
    files::create_private_dirs(&unfinished)?;
    account.claim_data_dir(&unfinished)?;

    let program = bin.join("initdb");
    let mut command = binaries::command(&program);
    // Trust is safe because only the owner can reach the socket. We sync faster than initdb does.
    command.args(["--username", OWNER, "--auth-local=trust", "--auth-host=reject"]);
    command.args(["--encoding=UTF8", "--locale=C", "--no-sync", "--no-instructions"]);
    // Two segments of the write-ahead log stay on disk, however little of them is in use.
    command.arg("--wal-segsize=4");
    let data = account.prepare(&mut command, &unfinished)?;
    log::capture(layout, &mut command)?;
    let inheritance =
        Inheritance { lifetime: Lifetime::Attached, files: &[&data, writers], locked: None };
    let status = spawn::spawn(command, &inheritance).and_then(|mut child| child.wait());
    if !status.context("run", program)?.success() {
        return Err(log::failure(layout, "could not create its data directory"));
    }
    let settings = unfinished.join("postgresql.conf");
    let appended = File::options().append(true).open(&settings);
    appended.and_then(|mut file| file.write_all(PRIVATE_SETTINGS)).context("write", settings)?;
    files::sync_tree(&unfinished)?;
    files::rename_durably(&unfinished, &layout.data())?;
    files::sync_parent(layout.root())
}
