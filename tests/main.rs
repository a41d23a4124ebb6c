//! End-to-end tests: the real binary, and the store's library, against a real PostgreSQL.
//!
//! Each test has a home and a server of its own. Starting one takes about a second, so a test
//! checks a group of related things.

#![allow(clippy::unwrap_used)]

mod agents;
mod attention;
mod audit;
mod cli;
mod continuing;
mod dependencies;
mod diagnostics;
mod digest;
mod doctor;
mod engine;
mod export;
mod files;
mod filters;
mod import;
mod layers;
mod library;
mod policy;
mod ranked_search;
mod readers;
mod search;
mod service;
mod store;
mod support;
mod team;
mod verify;
mod web;
