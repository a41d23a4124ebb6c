//! The team server.

/// Who is looking.
pub struct Visitor;
