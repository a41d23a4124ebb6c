//! `annals policy`.
