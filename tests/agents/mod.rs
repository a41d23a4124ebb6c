//! Launched agents.
