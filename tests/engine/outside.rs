//! Web pages and MCP servers.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use super::*;
use crate::support::model::{KEY, call};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/engine/server.js");

/// It ends when its input closes.
fn site() -> (std::process::Child, String) {
    let mut child = Command::new("node")
        .args([SERVER, "http"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (child, url)
}

fn allow(home: &Home, rules: &[&str]) {
    home.write("shop/.annals/permissions.json", json!({"allow": rules}).to_string());
    home.write(".annals/trust.json", json!({home.path("shop"): rules}).to_string());
}

#[test]
fn a_page_is_fetched_only_with_leave_and_no_redirect_takes_that_elsewhere() {
    let (home, (mut site, url)) = (shop(), site());
    let fetch = |path: &str| call("web_fetch", json!({"url": format!("{url}/{path}")}));
    assert_each_has(
        &results(&home, "", [fetch("page")]),
        &["it sends a request to http://127.0.0.1"],
    );
    allow(&home, &[&format!("web_fetch({url}/*)")]);
    let told = results(
        &home,
        "",
        [
            fetch("moved"),
            fetch("away"),
            fetch("missing"),
            call("web_fetch", json!({"url": "file:///etc/passwd"})),
        ],
    );
    assert_each_has(&told, &["# Prices\n", "leads to another site", "404", "Denied"]);
    assert!(!told[0].contains("<h1>") && !told[0].contains("alert"));
    site.wait().unwrap();
}

#[test]
fn mcp_servers_lend_their_tools_over_stdio_and_http() {
    let (mut home, (mut site, url)) = (shop(), site());
    home.set("OPENAI_API_KEY", KEY);
    let servers = json!({
        "near": {"command": "node", "args": [SERVER], "env": {"GREETING": "hello"}},
        "far": {"url": format!("{url}/mcp"), "headers": {"x-greeting": "hail"}},
        "broken": {"command": "/nowhere/server"},
    });
    home.write(".annals/mcp.json", json!({"mcpServers": servers}).to_string());
    allow(&home, &["mcp__near__greet", "mcp__far__greet"]);
    let model = Model::playing(
        ["near__greet", "far__greet", "near__wipe"]
            .map(|it| call(&format!("mcp__{it}"), json!({"name": "Ada"}))),
    );
    run(&home, &model, "", "Go").exits(0).prints("The MCP server broken is left out");
    assert_each_has(
        &model.last().results(),
        &["hello Ada, with no key", "hail Ada", "it is a tool of the MCP server near"],
    );

    define(&home, [json!({"id": "picky", "tools": {"disabledMcpServers": ["far"]}})]);
    for (options, expected) in [
        ("--mode ask", ["mcp__far__greet", "mcp__near__greet"]),
        ("--agent picky", ["mcp__near__greet", "mcp__near__wipe"]),
    ] {
        let model = Model::playing([]);
        run(&home, &model, options, "Go").exits(0);
        assert_eq!(
            Vec::from_iter(model.last().tools().into_iter().filter(|it| it.starts_with("mcp__"))),
            expected
        );
    }
    site.wait().unwrap();
}

#[test]
fn what_an_mcp_server_started_ends_with_the_run() {
    let (home, arguments) = (shop(), r#"sleep 600 & echo $! > "$HOME/pid"; exec node "$0""#);
    let server = json!({"command": "sh", "args": ["-c", arguments, SERVER]});
    home.write(".annals/mcp.json", json!({"mcpServers": {"near": server}}).to_string());
    let model = Model::playing([]);
    run(&home, &model, "", "Go").exits(0);
    assert!(model.last().tools().contains(&"mcp__near__greet"));
    // One that has ended has no command line, even while nobody has reaped it.
    let command = format!("/proc/{}/cmdline", read(&home, "pid").trim().parse::<u32>().unwrap());
    eventually("its child ends", || fs::read(&command).unwrap_or_default().is_empty());
}
