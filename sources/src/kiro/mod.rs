//! Kiro.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "kiro", title: "Kiro", ..Vendor::USUAL };
