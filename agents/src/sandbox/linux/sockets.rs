//! Connecting and listening, which the broker does with the command's own socket.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use rustix::io::Errno;
use socket2::{SockAddr, Socket, Type};

use super::{
    BrokerState,
    caller::Caller,
    kernel::{self, Arguments, Reply},
    location::PinnedFile,
};
use crate::{
    sandbox::{network, paths::is_within},
    util::UnpoisonedMutex,
};

const MAX_ADDRESS_BYTES: usize = 128;
const MAX_UNIX_NAME_BYTES: usize = 108;

/// An address that the caller may reach.
pub(super) struct Destination {
    pub address: SockAddr,
    /// The socket's file, to which `address` leads for as long as this is held.
    _file: Option<PinnedFile>,
}

/// The connections that the broker has made to the proxy, which serves no others. For each source
/// port, it holds whether a package manager or git asked for the connection.
#[derive(Default)]
pub(super) struct Admitted(UnpoisonedMutex<HashMap<u16, bool>>);

impl Admitted {
    /// Calls `connect` to connect `socket` to the proxy.
    fn add(
        &self,
        socket: &Socket,
        is_fetcher: bool,
        connect: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        // Held throughout, since the connection can be accepted before `connect` returns.
        let mut admitted = self.0.lock();
        let connected = connect();
        if connected.as_ref().err().is_none_or(|it| it.raw_os_error() == Some(libc::EINPROGRESS)) {
            admitted.extend(socket.local_addr()?.as_socket().map(|from| (from.port(), is_fetcher)));
        }
        connected
    }

    pub fn take(&self, port: u16) -> Option<bool> {
        self.0.lock().remove(&port)
    }
}

pub(super) fn connect(
    state: &BrokerState,
    caller: &Caller,
    [socket, address, length, ..]: Arguments,
) -> io::Result<Reply> {
    let socket = Socket::from(caller.descriptor(socket)?);
    let address = read_address(caller, address, length)?;
    // This form of the call disconnects the socket.
    if i32::from(address.family()) == libc::AF_UNSPEC {
        return socket.connect(&address).map(|()| Reply::Value(0));
    }
    let to = Destination::check(state, caller, &socket, address)?;
    let connect = || caller.as_its_user(|| socket.connect(&to.address));
    let is_for_proxy =
        state.proxy.as_ref().zip(to.address.as_socket()).is_some_and(|(proxy, to)| {
            to.port() == proxy.port() && to.ip().to_canonical() == Ipv4Addr::LOCALHOST
        });
    match is_for_proxy {
        true => state.admitted.add(&socket, network::is_fetching(caller.command_lines()), connect),
        false => connect(),
    }
    .map(|()| Reply::Value(0))
}

pub(super) fn listen(
    state: &BrokerState,
    caller: &Caller,
    [socket, backlog, ..]: Arguments,
) -> io::Result<Reply> {
    let socket = Socket::from(caller.descriptor(socket)?);
    let address = socket.local_addr()?;
    // Listen on loopback only, since a server could send anything to a machine that connects.
    if !state.sandbox.network.is_open
        && address.as_socket().is_some_and(|it| !it.ip().is_loopback())
    {
        let is_bound = socket.device()?.is_some_and(|it| it == b"lo");
        if !is_bound {
            socket.bind_device(Some(b"lo"))?;
        }
    }
    caller.as_its_user(|| socket.listen(backlog as i32))?;
    state.listening.lock().extend(unix_name(&address));
    Ok(Reply::Value(0))
}

pub(super) fn read_address(caller: &Caller, address: u64, length: u64) -> io::Result<SockAddr> {
    let length = Some(length as u32 as usize).filter(|it| (2..=MAX_ADDRESS_BYTES).contains(it));
    let bytes = caller.read(address, length.ok_or(Errno::INVAL)?)?;
    let address = kernel::socket_address(&bytes)?;
    match &bytes[2..] {
        _ if !address.is_unix() => Ok(address),
        name if name.len() > MAX_UNIX_NAME_BYTES => Err(Errno::INVAL.into()),
        [] | [0, ..] => Ok(address),
        // A path ends at its first NUL, or else with the address.
        name => SockAddr::unix(OsStr::from_bytes(name.split(|it| *it == 0).next().unwrap_or(name))),
    }
}

impl Destination {
    pub fn check(
        state: &BrokerState,
        caller: &Caller,
        socket: &Socket,
        address: SockAddr,
    ) -> io::Result<Self> {
        if let Some(to) = address.as_socket() {
            check_host(state, caller, socket, to)?;
        } else if let Some(path) = address.as_pathname() {
            let file = PinnedFile::of(caller, libc::AT_FDCWD as u64, path.as_os_str())?;
            if !may_reach(state, &file.path()?, &file.handle()) {
                return Err(Errno::ACCESS.into());
            }
            return Ok(Self { address: SockAddr::unix(file.handle())?, _file: Some(file) });
        } else {
            let is_own = unix_name(&address).is_some_and(|it| state.listening.lock().contains(&it));
            let is_netlink = [socket.domain()?, address.domain()] == [libc::AF_NETLINK.into(); 2];
            if !is_own && !is_netlink {
                return Err(Errno::ACCESS.into());
            }
        }
        Ok(Self { address, _file: None })
    }
}

fn check_host(
    state: &BrokerState,
    caller: &Caller,
    socket: &Socket,
    to: SocketAddr,
) -> io::Result<()> {
    let (network, port) = (&state.sandbox.network, to.port());
    let host = match to.ip().to_canonical() {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    };
    if network.allows(&host, port, false)
        || network.allows(&host, port, network::is_fetching(caller.command_lines()))
    {
        return Ok(());
    }
    match port {
        53 | 853 => state.notes.add_host("looking up a host's name"),
        // A resolver does this to sort addresses, and sends nothing.
        0 if socket.r#type()? == Type::DGRAM => {}
        _ => state.notes.add_host(format!("a connection to {host}:{port}")),
    }
    Err(Errno::NETUNREACH.into())
}

/// Whether the command may connect to the socket at `path`, to which `handle` leads.
fn may_reach(state: &BrokerState, path: &Path, handle: &Path) -> bool {
    let folders = &state.sandbox.folders;
    // An older one could have been moved or linked there from another temporary folder.
    let birth = |file: &Path| fs::metadata(file).and_then(|it| it.created()).ok();
    let is_new =
        || birth(handle).zip(birth(&folders.scratch)).is_none_or(|(socket, run)| socket >= run);
    let is_own = path.starts_with(&folders.scratch)
        || state.listening.lock().contains(path.as_os_str().as_bytes());
    is_own && is_new() || is_within(path, &folders.own) || is_within(path, &folders.sockets)
}

/// A Unix socket's path, or its abstract name after a NUL.
fn unix_name(address: &SockAddr) -> Option<Vec<u8>> {
    let path = address.as_pathname().map(|it| it.as_os_str().as_bytes().to_vec());
    path.or_else(|| Some([&[0], address.as_abstract_namespace()?].concat()))
}
