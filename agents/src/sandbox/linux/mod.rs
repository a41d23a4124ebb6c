//! The sandbox on Linux, which needs no privileges and no user namespace.
//!
//! Landlock bounds what a command reads and writes, but can neither leave one file out of a
//! folder nor tell one address from another. So a seccomp filter hands those system calls to the
//! guard's *broker*, which judges each and makes it on the command's behalf. The broker acts only
//! on its own copy of the arguments. A call that it leaves to the kernel is one that Landlock
//! bounds, or whose arguments cannot change.

mod caller;
mod files;
mod filter;
mod kernel;
mod landlock;
mod location;
mod messages;
mod signals;
mod sockets;

use std::{
    collections::BTreeSet,
    env, fs, io,
    process::{Child, Command},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use rustix::{
    fs::Mode,
    io::Errno,
    process,
    thread::{CapabilitySet, capabilities, set_capabilities},
};

use self::{
    caller::Caller,
    filter::OptionalCalls,
    kernel::{Listener, Notification, Reply},
    sockets::Admitted,
};
use super::{Sandbox, blocked::BlockedActions, proxy::Proxy};
use crate::util::UnpoisonedMutex;

/// Caps the Landlock version that the sandbox uses, so that each version can be tested.
const VERSION_VARIABLE: &str = "ANNALS_LANDLOCK_ABI";
/// One is needed for each call that waits, as a blocking `connect` does.
const MAX_THREADS: usize = 256;
/// The capabilities that root keeps. The others could be used to get round Landlock.
const KEPT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// The Landlock version in use, if this machine can enforce the whole sandbox.
pub(super) static USABLE_VERSION: LazyLock<Option<i32>> = LazyLock::new(|| {
    let most = env::var(VERSION_VARIABLE).ok().and_then(|it| it.parse().ok()).unwrap_or(i32::MAX);
    let version = landlock::version().min(most);
    (version >= landlock::OLDEST && can_broker()).then_some(version)
});

/// A container or Yama can forbid reading a child's memory or descriptors, and the kernel allows
/// one broker in a line of processes.
fn can_broker() -> bool {
    let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let may_trace = match yama.trim() {
        "" | "0" | "1" => true,
        "2" => capabilities(None).is_ok_and(|it| it.effective.contains(CapabilitySet::SYS_PTRACE)),
        _ => false,
    };
    let may_copy =
        caller::descriptor_of(process::getpid(), i32::MAX).is_err_and(|it| it == Errno::BADF);
    // A filter binds only its thread, and ends with it.
    may_trace
        && may_copy
        && thread::spawn(|| filter::install(OptionalCalls::default()).is_ok())
            .join()
            .unwrap_or(false)
}

/// Answers one command's system calls.
pub(crate) struct Broker {
    state: Arc<BrokerState>,
    /// The guard's own umask, which is restored at the end.
    umask: Mode,
}

struct BrokerState {
    sandbox: Sandbox,
    listener: Listener,
    proxy: Option<Arc<Proxy>>,
    admitted: Arc<Admitted>,
    notes: Arc<BlockedActions>,
    /// The addresses of the Unix sockets on which the command has listened.
    listening: UnpoisonedMutex<BTreeSet<Vec<u8>>>,
    threads: AtomicUsize,
    idle: AtomicUsize,
    is_finished: AtomicBool,
}

impl Broker {
    /// Starts `command` within `sandbox`, or not at all.
    pub fn spawn(sandbox: &Sandbox, command: &mut Command) -> io::Result<(Child, Self)> {
        let (network, notes) = (&sandbox.network, Arc::<BlockedActions>::default());
        let admitted = Arc::<Admitted>::default();
        let known = admitted.clone();
        let identify = move |from, _| known.take(from);
        let proxy = (!network.is_open).then(|| Proxy::start(network, notes.clone(), identify));
        let proxy = proxy.transpose()?;
        command.envs(proxy.iter().flat_map(|proxy| proxy.variables()));
        let extras = OptionalCalls {
            signals: sandbox.landlock < landlock::SCOPES,
            existence: !sandbox.folders.absent.is_empty(),
        };
        // Restrictions apply to one thread and its children, so the guard's other threads stay
        // free.
        on_new_thread(|| {
            landlock::confine_broker(sandbox)?;
            keep_only(KEPT | CapabilitySet::SYS_PTRACE)?;
            let (listener, child) = on_new_thread(|| {
                landlock::confine_command(sandbox)?;
                keep_only(KEPT)?;
                Ok((filter::install(extras)?, command.spawn()?))
            })?;
            // The broker applies each caller's own umask to the files that it creates for it.
            let umask = process::umask(Mode::empty());
            let (listening, threads, idle, is_finished) = Default::default();
            let sandbox = sandbox.clone();
            let state = BrokerState {
                sandbox,
                listener,
                proxy,
                admitted,
                notes,
                listening,
                threads,
                idle,
                is_finished,
            };
            let state = Arc::new(state);
            state.add_thread();
            Ok((child, Self { state, umask }))
        })
    }

    /// Returns a description of what was blocked, once the command has ended.
    pub fn finish(self) -> String {
        self.state.is_finished.store(true, SeqCst);
        process::umask(self.umask);
        self.state.notes.text()
    }
}

impl BrokerState {
    fn add_thread(self: &Arc<Self>) {
        if self.threads.load(SeqCst) < MAX_THREADS {
            let state = self.clone();
            self.idle.fetch_add(1, SeqCst);
            match thread::Builder::new().spawn(move || state.serve()) {
                Ok(_) => self.threads.fetch_add(1, SeqCst),
                Err(_) => self.idle.fetch_sub(1, SeqCst),
            };
        }
    }

    fn serve(self: Arc<Self>) {
        while !self.is_finished.load(SeqCst) {
            let Ok(notification) = self.listener.receive() else {
                // The caller was interrupted, or the last one has gone.
                thread::sleep(Duration::from_millis(1));
                continue;
            };
            if self.idle.fetch_sub(1, SeqCst) == 1 {
                self.add_thread();
            }
            let reply = self.answer(&notification);
            self.idle.fetch_add(1, SeqCst);
            self.listener.reply(&notification, reply);
        }
    }

    fn answer(&self, notification: &Notification) -> io::Result<Reply> {
        let (call, arguments) = (notification.call, notification.arguments);
        let caller = Caller::of(notification, &self.listener);
        match call {
            libc::SYS_connect => sockets::connect(self, &caller?, arguments),
            libc::SYS_listen => sockets::listen(self, &caller?, arguments),
            libc::SYS_sendto => messages::send_to(self, &caller?, arguments),
            libc::SYS_sendmsg => messages::send_one(self, &caller?, arguments),
            libc::SYS_sendmmsg => messages::send_many(self, &caller?, arguments),
            _ if signals::CALLS.contains(&call) => signals::check(&caller?, call, arguments),
            _ => caller
                .map_or(Ok(Reply::LeaveToKernel), |it| files::change(self, &it, call, arguments)),
        }
    }
}

fn on_new_thread<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    let done = thread::scope(|scope| scope.spawn(work).join());
    done.unwrap_or_else(|_| Err(io::Error::other("the sandbox failed")))
}

fn keep_only(kept: CapabilitySet) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    (sets.effective, sets.permitted, sets.inheritable) =
        (sets.effective & kept, sets.permitted & kept, sets.inheritable & kept);
    Ok(set_capabilities(None, sets)?)
}
