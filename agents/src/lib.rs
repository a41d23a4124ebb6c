//! Launching and supervising coding agents. Knows no terminal and no page.

/// The runs that this process supervises.
#[derive(Clone, Default)]
pub struct Runs;
