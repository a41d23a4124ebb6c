//! `annals doctor`.
