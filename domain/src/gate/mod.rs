//! The gate that decides every tool call.
