//! The paths of the Annals home, and its small files: settings, prices, policy and the device's id.
//!
//! Every command loads these, so loading is cheap and needs no database. A missing file means the
//! defaults, and a faulty one is an error, never a silent fallback.

pub mod agents;
mod device;
mod error;
pub mod jsonc;
mod loopback;
mod paths;
mod policy;
mod prices;
mod settings;
pub mod spelling;
pub mod state_file;
pub mod team;

pub use device::{device_id, device_key};
pub use error::Error;
pub use loopback::is_loopback;
pub use paths::Paths;
pub use policy::*;
pub use prices::{GeneratedPrices, PriceDataError, generate_prices, load_prices, shipped_prices};
pub use settings::*;
