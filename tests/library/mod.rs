//! Managing agents' definitions and skills, by command and through the API.

mod definitions;
mod install;
mod skills;
mod web;

use std::fs;

use serde_json::Value;

use crate::support::Home;

fn skill_text(description: &str) -> String {
    format!("---\ndescription: {description}\n---\nThe steps\n")
}

fn read(home: &Home, path: &str) -> String {
    fs::read_to_string(home.path(path)).unwrap()
}

/// The names in a folder, hidden ones too.
fn names(home: &Home, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(home.path(folder)).into_iter().flatten();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// The first in `list` that is called `name`.
#[track_caller]
fn named(list: &Value, name: &str) -> Value {
    let found = list.as_array().unwrap().iter().find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list:#}")).clone()
}
