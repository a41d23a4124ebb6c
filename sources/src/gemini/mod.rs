//! Gemini CLI.

use crate::Vendor;

pub(crate) static VENDOR: Vendor = Vendor { agent: "gemini", title: "Gemini CLI", ..Vendor::USUAL };
