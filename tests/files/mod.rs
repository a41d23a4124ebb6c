//! Time travel and blame.
