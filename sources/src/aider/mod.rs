//! Aider.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "aider", title: "Aider", ..Vendor::USUAL };
