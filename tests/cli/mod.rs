//! The commands, as people and scripts meet them.

mod conventions;
mod cost;
mod db;
mod escapes;
mod first_run;
mod limits;
mod list;
mod mark;
mod prices;
mod projects;
mod run;
mod show;
mod statusline;
mod unattended;
mod update;
mod upgrade;
mod usage;

use crate::support::history::{Claude, Codex, History};

/// Three sessions, which differ in everything that reports filter and group by.
fn three_sessions() -> impl History {
    // From a Saturday in February into a Sunday in March, in UTC.
    let night = Claude::new("night")
        .at("2026-02-28T23:50:00Z")
        .prompt("Fix the cart")
        .bash("pytest", "1 failed", [1000, 100, 10, 1])
        .at("2026-03-01T00:10:00Z")
        .branch("fix")
        .reply("Fixed", [2000, 200, 20, 2]);
    let blog = Claude::new("blog").project("/home/dev/Blog").model("claude-opus-4-5");
    let blog = blog.prompt("Write a post").reply("Written", [40_000, 4000, 0, 0]);
    let api = Codex::new("api").prompt("Add a route").exec("ls", "a.rs", [500, 50, 5, 0]);
    (vec![night, blog], api)
}
