//! Windsurf.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "windsurf", title: "Windsurf", ..Vendor::USUAL };
