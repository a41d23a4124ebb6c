//! WorkBuddy.

use crate::Vendor;

pub(crate) static VENDOR: Vendor =
    Vendor { agent: "workbuddy", title: "WorkBuddy", ..Vendor::USUAL };
