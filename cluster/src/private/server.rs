//! Starting and stopping the server. The caller holds the control lock.

use std::{fs::File, os::unix::net::UnixStream, time::Duration};

use rustix::process::Signal;

use super::{
    account::ServerAccount,
    binaries::{self, Binaries},
    external_paths, files, initdb,
    layout::{SOCKET, ServerLayout},
    log,
    postmaster::Postmaster,
    processes,
    settings::SETTINGS,
    spawn::Lifetime,
    wait, watcher,
};
use crate::Error;

const QUIET_WAIT: Duration = Duration::from_secs(2);
/// Recovery may have to replay `max_wal_size` of log from a slow disk.
const START_LIMIT: Duration = Duration::from_secs(600);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(120);
const KILL_LIMIT: Duration = Duration::from_secs(30);

/// Spawns the server, after clearing away a crashed one and creating the data if there is none.
pub(super) fn launch(
    layout: &ServerLayout,
    binaries: &Binaries,
    lifetime: Lifetime,
) -> Result<(), Error> {
    let account = ServerAccount::for_server()?;
    let writers = kill_writers(layout)?;
    let bin = if account.can_reach(&binaries.dir) {
        binaries.dir.clone()
    } else {
        external_paths::expose_programs(layout, binaries.prefix())?.join("bin")
    };
    if layout.data_version()?.is_none() {
        initdb::run(layout, &bin, account, &writers)?;
    }

    let data = layout.data();
    // A server started by hand holds none of our locks. One that we killed takes a moment to go.
    if !wait::until(QUIET_WAIT, || Ok(!is_listening(layout)))? {
        return Err(Error::ForeignServer { data });
    }
    // PostgreSQL treats these files as live if any process, even a zombie, has the pid in them.
    files::remove(&layout.pid_file())?;
    files::remove(&data.join(format!("{SOCKET}.lock")))?;
    account.claim_data_dir(&data)?;

    let mut command = binaries::command(&bin.join("postgres"));
    // This must be the first argument, where `processes` looks for it.
    command.arg("-c").arg(format!("cluster_name={}", layout.identity()?));
    command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
    let data = account.prepare(&mut command, &data)?;
    log::capture(layout, &mut command)?;
    Postmaster::spawn(layout, command, lifetime, &[&data, &writers])
}

/// Whether any server accepts connections on the socket in the data directory.
fn is_listening(layout: &ServerLayout) -> bool {
    external_paths::socket_dir(layout)
        .is_ok_and(|dir| UnixStream::connect(dir.join(SOCKET)).is_ok())
}

/// Waits for a server that is starting or stopping. Returns whether it is then ready.
pub(super) fn await_running(layout: &ServerLayout, notice: &dyn Fn(&str)) -> Result<bool, Error> {
    let mut ready = false;
    let mut settled = || {
        ready = Postmaster::is_ready(layout)?;
        // A server whose data was deleted keeps running for a while, but cannot be used.
        Ok(ready || Postmaster::find(layout)?.is_none() || !layout.data().exists())
    };
    if !wait::until(QUIET_WAIT, &mut settled)? {
        notice("Waiting for PostgreSQL…");
        if !wait::until(START_LIMIT, &mut settled)? {
            return Err(log::failure(layout, "is running but does not accept connections"));
        }
    }
    Ok(ready)
}

/// Waits until the server that was just launched accepts connections.
pub(super) fn await_launched(layout: &ServerLayout, notice: &dyn Fn(&str)) -> Result<(), Error> {
    if await_running(layout, notice)? { Ok(()) } else { Err(log::failure(layout, "did not start")) }
}

/// Stops every process of the server. Returns whether a postmaster was running.
pub(super) fn stop(layout: &ServerLayout) -> Result<bool, Error> {
    let postmaster = Postmaster::find(layout)?;
    if let Some(postmaster) = &postmaster {
        shut_down(layout, postmaster)?;
    }
    kill_writers(layout)?;
    watcher::await_watcher_exit(layout)?;
    external_paths::remove(&layout.identity()?);
    Ok(postmaster.is_some())
}

/// Asks for a fast shutdown, which disconnects clients and writes a checkpoint, and waits for it.
pub(super) fn shut_down(layout: &ServerLayout, postmaster: &Postmaster) -> Result<(), Error> {
    if !postmaster.signal(Signal::INT)? && postmaster.is_alive()? {
        return Err(Error::ForeignServer { data: layout.data() });
    }
    if !wait::until(SHUTDOWN_LIMIT, || Ok(!postmaster.is_alive()?))? {
        postmaster.signal(Signal::QUIT)?;
    }
    Ok(())
}

/// Makes sure that nothing writes to the data, and returns the writers' lock.
///
/// A busy backend does not notice that its postmaster was killed. Killing it too loses nothing,
/// as the next start recovers from the write-ahead log either way.
fn kill_writers(layout: &ServerLayout) -> Result<File, Error> {
    let identity = layout.identity()?;
    let path = layout.writers_lock();
    let lock = files::open_lock(&path)?;
    let all_gone = || Ok(!processes::kill_all(&identity) && files::try_lock(&lock, &path)?);
    if wait::until(KILL_LIMIT, all_gone)? {
        Ok(lock)
    } else {
        Err(Error::ForeignServer { data: layout.data() })
    }
}
