//! Time travel and blame, on a real repository that agents and a person take turns to edit.

mod blame;
pub mod repository;
mod review;
mod travel;
mod web;
