//! TLS from a given certificate.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use axum::serve::Listener;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

use crate::Result;

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);

/// A certificate and its key.
pub struct Tls(TlsAcceptor);

impl Tls {
    /// Reads a chain and a key in PEM.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, String> {
        let unusable = |file: &Path, cause: &dyn std::fmt::Display| {
            format!("cannot use {}: {cause}. Give a file in PEM", file.display())
        };
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(|cause| unusable(certificate, &cause))?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable(key, &cause))?;
        let builder = ServerConfig::builder_with_provider(annals_cluster::cryptography().into())
            .with_safe_default_protocol_versions();
        let config =
            builder.and_then(|it| it.with_no_client_auth().with_single_cert(chain, secret));
        let config = config.map_err(|cause| {
            format!(
                "cannot use {} with {}: {cause}. Give a certificate and its own key",
                certificate.display(),
                key.display()
            )
        })?;
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) fn listen(&self, plain: TcpListener) -> io::Result<Handshakes> {
        Ok(Handshakes {
            address: plain.local_addr()?,
            plain,
            acceptor: self.0.clone(),
            under_way: JoinSet::new(),
        })
    }
}

/// Shakes hands with many clients at once, so that a slow one holds up nobody.
pub(super) struct Handshakes {
    plain: TcpListener,
    address: SocketAddr,
    acceptor: TlsAcceptor,
    under_way: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for Handshakes {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (socket, peer) = Listener::accept(&mut self.plain) => {
                    drop(socket.set_nodelay(true));
                    let handshake = tokio::time::timeout(HANDSHAKE_WITHIN, self.acceptor.accept(socket));
                    self.under_way.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(ended) = self.under_way.join_next() => if let Ok(Some(ready)) = ended {
                    return ready;
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.address)
    }
}
