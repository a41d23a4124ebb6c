//! Elsewhere a terminal only hands over lines when asked, and shows whatever is typed.

pub const MAX_LINE_BYTES: usize = usize::MAX;

pub enum Silence {}

impl Silence {
    pub fn begin() -> Option<Self> {
        None
    }
}

pub fn has_line() -> bool {
    false
}

pub fn unended_line() -> Option<String> {
    None
}

pub fn discard_typed() {}
