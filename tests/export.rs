//! `annals export`.
