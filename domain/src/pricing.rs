//! What model calls cost at list prices.
//!
//! The log holds tokens, never money, so a corrected price corrects every report. A call whose
//! price is not known has no cost: it is never free, and never priced as a similar model.

mod band;
mod error;
mod money;
mod name;
mod price;
mod table;

pub use band::ContextBand;
pub use error::PriceError;
pub use money::{Cost, Rate};
pub use name::{LOCAL_SERVERS, OTHER_SERVER, plainest_name, served_by};
pub use price::{Hours, Price, Rates};
pub use table::PriceTable;
