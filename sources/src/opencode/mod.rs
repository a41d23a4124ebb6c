//! OpenCode.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "opencode", title: "OpenCode", ..Vendor::USUAL };
