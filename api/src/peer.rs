//! Which user is at the other end of a connection on loopback.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    process::Command,
    sync::Arc,
};

use axum::{extract::connect_info::Connected, serve::IncomingStream};
use tokio::{net::TcpListener, sync::OnceCell};

/// The state of a connection in `/proc/net/tcp`. One that is closed no longer shows its owner.
const ESTABLISHED: &str = "01";

/// The other end of one connection.
#[derive(Clone)]
pub(crate) struct Peer {
    address: SocketAddr,
    is_own_user: Arc<OnceCell<bool>>,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        // This is the only call for each new connection.
        let _ = stream.io().set_nodelay(true);
        Self { address: *stream.remote_addr(), is_own_user: Arc::default() }
    }
}

impl Peer {
    /// Whether this process's user, or root, made the connection to our `port`.
    pub async fn is_own_user(&self, port: u16) -> bool {
        let (from, user) = (self.address, rustix::process::geteuid().as_raw());
        let look = move || match fs::read_to_string("/proc/net/tcp") {
            Ok(table) => owner_in(&table, from, port).is_some_and(|it| it == user || it == 0),
            Err(_) => is_listed_by_lsof(user, from, port),
        };
        let look = async || tokio::task::spawn_blocking(look).await.unwrap_or(false);
        *self.is_own_user.get_or_init(look).await
    }
}

fn owner_in(table: &str, from: SocketAddr, port: u16) -> Option<u32> {
    let SocketAddr::V4(from) = from else { return None };
    let hex =
        |host: &Ipv4Addr, port| format!("{:08X}:{port:04X}", u32::from_ne_bytes(host.octets()));
    let (from, to) = (hex(from.ip(), from.port()), hex(&Ipv4Addr::LOCALHOST, port));
    table.lines().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, local, remote, ESTABLISHED, _, _, _, user, ..] if local == from && remote == to => {
            user.parse().ok()
        }
        _ => None,
    })
}

/// For macOS, which has no `/proc`.
fn is_listed_by_lsof(user: u32, from: SocketAddr, port: u16) -> bool {
    let mut lsof = Command::new("/usr/sbin/lsof");
    lsof.args(["-nP", "-Fn", "-a", &format!("-u{user}"), &format!("-iTCP:{}", from.port())]);
    let wanted = format!("n{from}->127.0.0.1:{port}");
    lsof.output().is_ok_and(|it| String::from_utf8_lossy(&it.stdout).lines().any(|it| it == wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn the_owner_is_that_of_the_clients_end_while_it_is_open() {
        let table =
            "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid
            0: 0100007F:128B 0100007F:C001 01 00000000:00000000 00:00000000 00000000  1000 0 11
            1: 0100007F:C001 0100007F:128B 01 00000000:00000000 00:00000000 00000000  1001 0 12
            2: 0100007F:C002 0100007F:128B 05 00000000:00000000 03:00001770 00000000     0 0 0";
        let owner = |from| owner_in(table, (Ipv4Addr::LOCALHOST, from).into(), 4747);
        assert_eq!([0xC001, 0xC002, 0xC003].map(owner), [Some(1001), None, None]);
    }
}
