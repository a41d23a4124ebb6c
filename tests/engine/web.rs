//! Web pages. `tests/mcp` has MCP servers, since those need the official SDK.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::json;

use super::*;
use crate::support::model::call;

/// The address of a site with a page, and redirects to it and to another site.
fn site() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut connection in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&connection).lines().map(Result::unwrap);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let status = match head[0].split(' ').nth(1).unwrap() {
                "/page" => "200 OK\r\ncontent-type: text/html",
                "/moved" => "302 Found\r\nlocation: /page",
                "/away" => "302 Found\r\nlocation: http://127.0.0.1:1/",
                _ => "404 Not Found",
            };
            let page = "<script>alert(1)</script><h1>Prices</h1><p>Low.</p>";
            let response = format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{page}");
            connection.write_all(response.as_bytes()).unwrap();
        }
    });
    url
}

fn allow(home: &Home, rules: &[&str]) {
    home.write("shop/.annals/permissions.json", json!({"allow": rules}).to_string());
    home.write(".annals/trust.json", json!({home.path("shop"): rules}).to_string());
}

#[test]
fn a_page_is_fetched_only_with_permission_and_no_redirect_takes_that_elsewhere() {
    let (home, url) = (shop(), site());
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
}
