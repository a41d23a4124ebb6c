//! Copilot.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "copilot", title: "Copilot", ..Vendor::USUAL };
