//! The snapshot that diagnostics send.
