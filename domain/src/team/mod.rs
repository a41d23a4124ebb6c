//! Organisations, and what may leave a machine.
