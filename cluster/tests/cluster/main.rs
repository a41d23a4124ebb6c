//! Tests against real PostgreSQL servers, each in a home of its own. They pass as root and as an
//! ordinary user.

#![allow(clippy::unwrap_used, reason = "a panic in a helper fails its test, as it should")]

mod backup;
mod binaries;
mod child;
mod crash;
mod download;
mod home;
mod idle;
mod outside;
mod pooler;
mod programs;
mod start;
mod upgrade;
