//! What the watcher does: it tends the server, and stops it once nobody has used it for a while.

use std::{
    sync::mpsc::RecvTimeoutError,
    time::{Duration, Instant},
};

use rustix::process::Signal;

use super::{
    Cluster, external_paths, files, log, pooler::Pooler, postmaster::Postmaster, processes, server,
    wal::WalWatch,
};
use crate::{Error, error::IoContext};

impl Cluster {
    /// Stops the running server once it has had no lease for `idle` and no other client is
    /// connected, or at once if the home is deleted. Returns as soon as the server has ended,
    /// whatever ended it. Meanwhile it lends connections, and has a long write-ahead log removed.
    pub fn stop_when_idle(&self, idle: Duration) -> Result<(), Error> {
        let layout = &self.layout;
        let Some(postmaster) = Postmaster::find(layout)? else { return Ok(()) };
        // Opened once, so that a home that is renamed is still watched.
        let path = layout.clients_lock();
        let clients = files::open_lock(&path)?;
        let server_log = log::open(layout)?;
        let identity = layout.identity()?;

        // The server must be stopped in time even without it.
        let pooler = Pooler::start(layout).ok();
        let mut wal = WalWatch::default();

        let exit = postmaster.on_exit()?;
        let pause = (idle / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
        let last_release = || clients.metadata().and_then(|lock| lock.modified()).ok();
        let mut seen_release = last_release();
        let mut idle_since = Instant::now();

        while exit.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            if postmaster.is_deleted()? {
                postmaster.signal(Signal::QUIT)?;
                external_paths::remove(&identity);
                continue;
            }
            log::limit(&server_log);
            if let Some(pooler) = &pooler {
                if wal.has_settled_large(layout) {
                    let _ = pooler.run("checkpoint");
                }
                // In good time, since they would pass for clients.
                if idle_since.elapsed() >= idle / 2 {
                    pooler.close_spare();
                }
            }
            // While we hold this lock a new client waits, and then starts a server of its own.
            if !files::try_lock(&clients, &path)? {
                idle_since = Instant::now();
                continue;
            }
            let release = last_release();
            if release != seen_release {
                (seen_release, idle_since) = (release, Instant::now());
            } else if idle_since.elapsed() >= idle {
                if !processes::has_clients(&identity) {
                    server::shut_down(layout, &postmaster)?;
                    external_paths::remove(&identity);
                    break;
                }
                idle_since = Instant::now();
            }
            clients.unlock().context("unlock", &path)?;
        }
        Ok(())
    }
}
