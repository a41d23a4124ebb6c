//! Every route: the API's from its OpenAPI document, and the pages'.

use serde_json::{Value, json};

use super::{batch, illustrated, step_links};
use crate::support::{
    Home, Request, Server,
    history::{Claude, FEW},
};

/// A sound request.
#[derive(Clone)]
pub struct Route {
    pub request: Request,
    /// Whether its method is one that may write.
    pub writes: bool,
    pub status: u16,
}

/// A home that has something for every route to work on.
pub fn furnished() -> Home {
    let home = Home::new();
    crate::agents::hide_agents(&home);
    let (file, text) = (home.path("shop/walrus.txt"), "A walrus lives in this file\n");
    home.write("shop/walrus.txt", text);
    let session = illustrated();
    let session = session.call("Write", json!({"file_path": file, "content": text}), FEW);
    let session = session.result("Written", json!({"type": "create", "content": text}));
    // Blame serves only the files of a recorded project.
    let in_shop = Claude::new("other").project(&home.path("shop")).prompt("Hello");
    home.add(&vec![session, in_shop, Claude::new("doomed").prompt("Forget me")]);
    home.import();
    home
}

/// Every route of a server in a [`furnished`] home.
pub fn every_route(home: &Home, server: &Server) -> Vec<Route> {
    let document = server.json("/openapi.json");
    let base = document["servers"][0]["url"].as_str().unwrap();
    let id = server.json("/sessions/s")["id"].as_str().unwrap().to_owned();
    let file = format!("?path={}", home.path("shop/walrus.txt"));
    let mut routes = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let name = path.rsplit('/').next().unwrap();
        let session = if name == "forget" { "doomed" } else { &id };
        let path =
            path.replace("{session}", session).replace("{step}", "1").replace("{index}", "0");
        let query = match name {
            "search" => "?q=walrus",
            "file" | "blame" => &file,
            _ => "",
        };
        for method in methods.as_object().unwrap().keys() {
            let request = server.request(&method.to_uppercase(), &format!("{base}{path}{query}"));
            let request = match (method.as_str(), name) {
                ("get", _) | ("post", "forget" | "restore" | "send" | "cancel") => request,
                ("patch", "settings") => request.body(json!({"diagnostics.intervalHours": 6})),
                ("patch", _) => request.body(json!({"starred": true})),
                ("post", "events") => request.body(batch("Hello")),
                ("post", "messages") => request.body(json!({"text": "Hello"})),
                ("post", "runs") => request.body(json!({"text": "Hello", "folder": "/"})),
                ("post", "answers") => request.body(json!({"question": id, "answer": "deny"})),
                ("post", "check") => request.body(json!({"command": "ls"})),
                ("post", "redactions") => request.body(json!({"secret": "narwhal7"})),
                ("post", "verify") => request.body(server.json("/seal")),
                ("post", "bundles") => request.body(home.ok("export s -f bundle").stdout),
                _ => panic!("no example of {method} {path}"),
            };
            // An imported session cannot be steered, and no agent is installed.
            let is_refused = ["messages", "answers", "cancel", "runs"].contains(&name);
            let status = if is_refused { 409 } else { 200 };
            routes.push(Route { request, writes: method != "get", status });
        }
    }
    assert!(routes.len() >= 12, "{document:#}");

    let rows = format!("/ui/sessions/{id}/steps");
    let pages = [
        "/api/v1/openapi.json",
        "/",
        "/sessions",
        "/sessions/s",
        &step_links(&server.get(&rows).is(200).text())[0],
        "/search?q=walrus",
        "/usage",
        "/new",
        "/diagnostics",
        "/diagnostics/health",
        "/settings",
        &format!("/ui/sessions/{id}/dock"),
        "/audit",
        "/audit/files",
        "/audit/secrets",
        "/audit/proof",
        "/sessions/s/forget",
        "/sessions/s/diff",
        &format!("/sessions/s/file{file}"),
        &format!("/blame{file}"),
        "/ui/audit/commands",
        "/ui/audit/files",
        &format!("/ui/sessions/{id}/file{file}"),
        "/ui/sidebar",
        "/ui/palette?q=walrus",
        "/ui/hits?q=walrus",
        &format!("/ui/sessions/{id}/header"),
        &rows,
        &format!("{rows}/1"),
    ];
    routes.extend(pages.map(|page| Route {
        request: server.request("GET", page),
        writes: false,
        status: if page == "/" || page.starts_with("/steps/") { 303 } else { 200 },
    }));
    routes
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => {
            fields.values().flat_map(references).chain(value["$ref"].as_str()).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_documented_route_answers_and_every_reference_resolves() {
    let home = furnished();
    let server = home.serve();
    for Route { request, status, .. } in every_route(&home, &server) {
        request.send().is(status);
    }

    let document = server.json("/openapi.json");
    let references = references(&document);
    assert!(!references.is_empty());
    for reference in references {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
}
