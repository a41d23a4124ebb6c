//! What every reader must do, shown on one sample of each format.

mod conformance;
mod databases;
mod files;
mod memory;
mod mutation;
mod renamed;
mod samples;
mod variants;
