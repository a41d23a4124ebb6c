//! Sync between machines, and the rules of the team server.
