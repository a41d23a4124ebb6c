//! Writes a session's originals back.
