//! Annals' own agent. Only the model is scripted.

mod awake;
mod clock;
mod continuing;
mod crashes;
mod images;
mod memory;
mod ownership;
mod policy;
mod providers;
mod sandbox;
mod secrets;
mod skills;
mod teams;
mod tools;
mod turn;
mod web;
mod wires;
mod workers;

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    agents::{events, of_kind},
    support::{
        Home, Run, Running, eventually,
        model::{Model, Reply, Wire},
    },
};

const CART: &str = "def total(prices):\n    return sum(prices) + 1\n";

/// A home with the repository `shop`, whose one test fails.
fn shop() -> Home {
    stocked(Home::new())
}

fn stocked(home: Home) -> Home {
    home.write(".gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n");
    home.write("shop/cart.py", CART);
    home.write(
        "shop/test_cart.py",
        "from cart import total\nassert total([1, 2]) == 3\nprint('passed')\n",
    );
    home.write("shop/AGENTS.md", "Prices are in cents.\n");
    home.write("shop/.gitignore", ".env\nbuild/\n__pycache__/\n");
    for line in ["init -q -b main", "add .", "commit -q -m Start"] {
        git(&home, line);
    }
    home
}

fn git(home: &Home, line: &str) -> String {
    let mut git = Command::new("git");
    git.env_clear().env("HOME", home.path("")).current_dir(home.path("shop"));
    let output = git.args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `annals` in the shop.
fn in_shop(home: &Home, words: &[&str]) -> Running {
    let mut command = home.command(words.to_vec());
    command.current_dir(home.path("shop"));
    Running::start(command)
}

/// Starts `annals run` against `model`, in the chat format unless `options` name a model.
fn start(home: &Home, model: &Model, options: &str, prompt: &str) -> Running {
    let url = model.url();
    let mut words = vec!["run", "--json", "--base-url", &url];
    words.extend(
        ["--model", Wire::Chat.model()].into_iter().filter(|_| !options.contains("--model")),
    );
    words.extend(options.split_whitespace().chain((!prompt.is_empty()).then_some(prompt)));
    in_shop(home, &words)
}

fn run(home: &Home, model: &Model, options: &str, prompt: &str) -> Run {
    start(home, model, options, prompt).finish()
}

/// Plays `replies` to the end, and gives the output of each call.
fn results(home: &Home, options: &str, replies: impl IntoIterator<Item = Reply>) -> Vec<String> {
    let model = Model::playing(replies);
    run(home, &model, options, "Go").exits(0);
    model.last().results().into_iter().map(Into::into).collect()
}

/// Has these be the person's own agents. Each inherits from the SDE unless it says otherwise.
fn define(home: &Home, agents: impl IntoIterator<Item = Value>) {
    let whole = agents.into_iter().map(|mut agent| {
        let (id, fields) = (agent["id"].clone(), agent.as_object_mut().unwrap());
        fields.entry("name").or_insert(id);
        fields.entry("inheritsFrom").or_insert(json!("builtin:sde"));
        agent
    });
    home.write(".annals/agent-definitions.json", Value::from_iter(whole).to_string());
}

fn read(home: &Home, file: &str) -> String {
    fs::read_to_string(home.path(file)).unwrap_or_default()
}

fn session(run: &Run) -> String {
    events(run)[0]["session"].as_str().unwrap().into()
}

/// Waits for the `nth` event of `kind`, from 1.
fn await_event(run: &mut Running, kind: &str, nth: usize) -> Value {
    let mut found = None;
    eventually(kind, || {
        let (has_ended, so_far) = (run.has_ended(), run.so_far());
        found = events(&so_far).into_iter().filter(|it| it["kind"] == kind).nth(nth - 1);
        assert!(found.is_some() || !has_ended, "{so_far}");
        found.is_some()
    });
    found.unwrap()
}

#[track_caller]
fn assert_each_has(texts: &[impl AsRef<str>], parts: &[&str]) {
    let texts = Vec::from_iter(texts.iter().map(AsRef::as_ref));
    assert_eq!(texts.len(), parts.len(), "{texts:#?}");
    for (text, part) in texts.iter().zip(parts) {
        assert!(text.contains(part), "{part:?} is not in {text:?}, of {texts:#?}");
    }
}
