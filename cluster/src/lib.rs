//! Where Annals finds its PostgreSQL: a private [`Cluster`] that it runs itself, or an
//! [`outside`] server named by a URL. Either way the result is an [`Endpoint`].
//!
//! Every call blocks, and may be made with or without an async runtime on the thread. The crate
//! reads none of Annals' settings, and of the schema it knows only the names of two tables.

mod endpoint;
mod error;
pub mod outside;
mod private;
mod tls;

pub use endpoint::Endpoint;
pub use error::Error;
pub use private::{
    Cluster, DownloadListener, Lease, RestoreSummary, Status, Upgrade, spawn_detached,
};
pub use tls::{install_cryptography, provider as cryptography};
