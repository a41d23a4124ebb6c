//! Cursor.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "cursor", title: "Cursor", ..Vendor::USUAL };
